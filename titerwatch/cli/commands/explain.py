"""`titerwatch explain`: the root-cause report, from files."""

import json
from pathlib import Path
from typing import Annotated

import typer

from titerwatch.cli.campaign_options import GroupKeywords, TableKeywords, TagKeywords
from titerwatch.cli.options import Json
from titerwatch.cli.output import progress
from titerwatch.cli.table_options import Reading, reads_tables

app = typer.Typer()


@app.command()
@reads_tables
def explain(
    *,
    tables: TableKeywords,
    groups: GroupKeywords,
    out: Annotated[Path, typer.Option(help="The folder for report.html, report.json and features.csv.")],
    focus: Annotated[str | None, typer.Option(help="A batch whose story to tell first.")] = None,
    change: Annotated[
        str | None, typer.Option(help="Check a remedy: the first batch after the change, or its date.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="The first batch, or date, that counts as before the change.")
    ] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(help="A column with a known factor to allow for, such as strain or scale; repeatable."),
    ] = None,
    product: Annotated[str | None, typer.Option(help="The product to compare, if there are several.")] = None,
    bases: Annotated[
        Path | None, typer.Option(help="A table of bases to use, with columns variable, phase, basis, count.")
    ] = None,
    tags: TagKeywords,
    as_json: Json = False,
    options: Reading,
) -> None:
    """Report what differed between good and bad batches."""
    from titerwatch.api.explain import explain as run

    result = run(
        **tables,
        **groups,
        out=out,
        focus=focus,
        change=change,
        since=since,
        within=within or (),
        product=product,
        bases=bases,
        on_batch=progress("Read batch"),
        **tags,
        **vars(options),
    )
    if as_json:
        print(json.dumps(result, indent=1))
        return
    for line in result["summary"]:
        typer.echo(line)
    for warning in result["warnings"]:
        typer.echo(f"Warning: {warning}")
    typer.echo(f"Report: {out / 'report.html'}")
