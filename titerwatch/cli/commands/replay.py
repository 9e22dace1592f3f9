"""`titerwatch replay`: what the live analysis would have told, from files."""

import json
import re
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
def replay(
    *,
    tables: TableKeywords,
    groups: GroupKeywords,
    batch: Annotated[
        list[str] | None,
        typer.Option(
            help="A batch to play, and to keep out of the history; repeatable. Default: each in turn."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for report.html, with plots, and report.json.")
    ] = None,
    product: Annotated[str | None, typer.Option(help="Play this product's batches alone.")] = None,
    tags: TagKeywords,
    as_json: Json = False,
    options: Reading,
) -> None:
    """Show which warnings and forecasts recorded batches would have had, and when."""
    from titerwatch.api.replay import replay as run

    result = run(
        **tables,
        **groups,
        batches=batch or (),
        out=out,
        product=product,
        on_batch=progress("Playing batch"),
        **tags,
        **vars(options),
    )
    if as_json:
        print(json.dumps(result, indent=1))
        return
    for played in result["batches"]:
        name, verdict = played["batch"], {True: " (good)", False: " (bad)", None: ""}[played["good"]]
        typer.echo(f"{name}{verdict}" + ("" if played["warnings"] else ": no warning"))
        for alert in (each for each in result["alerts"] if each["batch"] == name):
            if alert["severity"] == "warning":
                ended = "" if alert["end"] is None else f", until {_brief(alert['end'])}"
                since = f"{alert['kind']} since {_brief(alert['start'])}{ended}"
                typer.echo(f"  {_brief(alert['detected_at'])}  {since}: {alert['text']}")
                for update in alert["updates"]:
                    typer.echo(f"    {_brief(update['detected_at'])}  update: {update['text']}")
        if days := [f"day {f['day']} {f['value']:.3g}" for f in result["forecasts"] if f["batch"] == name]:
            typer.echo(f"  forecasts: {', '.join(days)}")
    typer.echo("\n" + "\n".join(result["summary"]))
    for warning in (each for each in result["warnings"] if each not in options.report_lines()):
        typer.echo(f"Warning: {warning}")
    if out is not None:
        typer.echo(f"Report: {out / 'report.html'}")


def _brief(time: str | float) -> str:
    return re.sub(r"\.\d+", "", time) if isinstance(time, str) else f"{round(time, 3):.12g}"
