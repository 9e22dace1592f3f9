"""`titerwatch inspect`: what is understood of some files, and what is left."""

from pathlib import Path
from typing import Annotated, Any

import typer

from titerwatch.cli.option_groups import with_groups
from titerwatch.cli.options import Json
from titerwatch.cli.output import print_json, print_table
from titerwatch.cli.table_options import Reading

app = typer.Typer()

_COLUMN = ["name", "unit", "batches", "values", "missing", "lowest", "highest"]
_TABLES = {
    "Inline data": ("batches", ["batch", "start", "end", "samples", "step", "tags", "time_column"]),
    "Tags": ("tags", _COLUMN),
    "Offline data": ("offline", ["batch", "samples", "first_day", "last_day"]),
    "Measurements": ("measurements", _COLUMN),
    "Outcomes": ("outcomes", ["batch", "value", "unit"]),
}


@app.command()
@with_groups
def inspect(
    path: Annotated[Path | None, typer.Argument(help="Inline data: a table, or a folder of them.")] = None,
    offline: Annotated[Path | None, typer.Option(help="Lab samples: a table, or a folder of them.")] = None,
    outcomes: Annotated[Path | None, typer.Option(help="A table with a row for each batch.")] = None,
    outcome: Annotated[str | None, typer.Option(help="The outcome's column in --outcomes.")] = None,
    as_json: Json = False,
    *,
    options: Reading,
) -> None:
    """Show the batches, tags and units that are read from files, and what is left. It needs no plant."""
    from titerwatch.api import inspection

    options = options.accounted()
    found = inspection.inspect(path, offline, outcomes, outcome=outcome, **vars(options))
    if as_json:
        print_json(found)
        return
    for title, (key, columns) in _TABLES.items():
        if found[key]:
            print(title)
            header = [column.replace("_", " ").capitalize() for column in columns]
            print_table(header, ([_shown(row, column) for column in columns] for row in found[key]))
            print()
    lines = options.report_lines()
    print_table([], [[line] for line in lines + ["Everything was read."] * (not options.unread)])


def _shown(row: dict[str, Any], column: str) -> object:
    if column == "step" and row[column] is not None:
        return f"{row[column]:g} {row['step_unit']}"
    return len(row[column]) if column == "tags" else row[column]
