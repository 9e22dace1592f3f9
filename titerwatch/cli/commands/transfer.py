"""`titerwatch transfer` and `titerwatch predict`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from titerwatch.cli.options import Json
from titerwatch.cli.table_options import Reading, reads_tables
from titerwatch.errors import InputError

app = typer.Typer()


@app.command()
@reads_tables
def transfer(
    source: Annotated[Path, typer.Option(help="The older product: a table with a row for each batch.")],
    target: Annotated[Path, typer.Option(help="The new product, with at least five batches.")],
    outcome: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The folder for the report, the model and the predictions.")],
    predict: Annotated[Path | None, typer.Option(help="Further target batches, to predict.")] = None,
    splits: Annotated[int, typer.Option(help="How many random train and test splits to try.")] = 10,
    seed: Annotated[int, typer.Option(help="The seed of the random splits.")] = 0,
    as_json: Json = False,
    *,
    options: Reading,
) -> None:
    """Predict a new product's quality with help from an older one's batches."""
    from titerwatch.api import transfer as api
    from titerwatch.reports import transfer as report

    _spare_inputs(out, source, target, predict)
    result = api.transfer(source, target, outcome, predict, out, splits=splits, seed=seed, options=options)
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps(report.as_json(result)))
        return
    print(result.summary, end="\n\n")
    print(f"{'Method':<14}{'Test RMSE':>10}")
    for method, rmse in result.rmse.items():
        print(f"{method:<14}{rmse:>10.4g}{'  recommended' if method == result.recommended else ''}")
    print(f"\nReport: {out / 'report.html'}")
    if predict:
        print(f"Predictions: {out / 'predictions.csv'}")


@app.command()
@reads_tables
def predict(
    file: Annotated[Path, typer.Argument(help="A table with a row for each batch to predict.")],
    model: Annotated[Path, typer.Option(help="A model.json that `titerwatch transfer` wrote.")],
    out: Annotated[Path | None, typer.Option(help="A folder for predictions.csv. Default: print it.")] = None,
    as_json: Json = False,
    *,
    options: Reading,
) -> None:
    """Predict further batches of a new product from its saved model."""
    from titerwatch.api import transfer as api
    from titerwatch.reports import transfer as report

    predictions = api.predict(model, file, options=options)
    if out:
        _spare_inputs(out, file)
        print(f"Predictions: {report.write_predictions(predictions, out)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"predictions": report.labelled(predictions).to_dict("records")} | options.report()))
    elif not out:
        print(report.as_csv(predictions), end="")


def _spare_inputs(out: Path, *inputs: Path | None) -> None:
    for path in filter(None, inputs):
        if path.resolve() == (out / "predictions.csv").resolve():
            raise InputError(f"The results would overwrite {path}. Choose another --out folder.")
