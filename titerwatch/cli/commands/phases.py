"""`titerwatch phases`: the transitions and detected phases of batches in files."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from titerwatch.cli.options import Json
from titerwatch.cli.table_options import Reading, reads_tables
from titerwatch.cli.tag_options import CalculateOption, RangeOption, RoleOption, tag_keywords

app = typer.Typer()


class Method(StrEnum):
    AUTO = "auto"
    PAPER = "paper"


@app.command()
@reads_tables
def phases(
    file: Annotated[
        Path, typer.Argument(help="A table of inline data, or a folder with one for each batch.")
    ],
    online: Annotated[
        bool, typer.Option("--online", help="Replay through the live detector, which sees no later sample.")
    ] = False,
    history: Annotated[Path | None, typer.Option(help="Earlier batches to calibrate on.")] = None,
    json_only: Json = False,
    plot: Annotated[
        Path | None, typer.Option(help="An HTML file to draw tags, distance, threshold and phases in.")
    ] = None,
    sensitivity: Annotated[
        float, typer.Option(help="Higher lets smaller moves count; 4 finds boluses.")
    ] = 1.0,
    method: Annotated[Method, typer.Option(help="paper: Equation 7 as printed, in raw units.")] = Method.AUTO,
    half_window: Annotated[int | None, typer.Option(help="Equation 7's window, L.")] = None,
    k: Annotated[int | None, typer.Option("--k", help="Equation 7's number of nearest neighbours.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The distance that makes a transition.")] = None,
    roles: RoleOption = None,
    ranges: RangeOption = None,
    calculate: CalculateOption = None,
    *,
    options: Reading,
) -> None:
    """Find the transitions and detected phases of batches in files."""
    from titerwatch.analysis.transitions.parameters import PhaseParameters
    from titerwatch.api.declaring import Declarations
    from titerwatch.api.phases import divide_all
    from titerwatch.reports.phase_list import as_json, as_text

    parameters = PhaseParameters(method.value, sensitivity, half_window, k, threshold)
    declarations = Declarations.of(**tag_keywords(roles, None, ranges), calculate=calculate)
    batches = divide_all(file, history, parameters, declarations, options, online, plot)
    for batch in batches:
        for warning in batch.warnings:
            print(warning, file=sys.stderr)
    if json_only:
        print(json.dumps(as_json(batches) | options.report(), indent=1, allow_nan=False))
    else:
        print("\n\n".join(map(as_text, batches)))
    if plot is not None:
        print(f"Plot: {plot}", file=sys.stderr)
