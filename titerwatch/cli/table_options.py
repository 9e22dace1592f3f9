"""The options of every command that reads tables."""

import functools
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from titerwatch.cli.option_groups import OptionGroup, with_groups
from titerwatch.cli.output import print_table
from titerwatch.connector.files.options import ReadOptions, pairs

__all__ = ["Alias", "DryRun", "Reading", "pairs", "reads_tables"]

MOST_LINES = 20

TimeColumn = Annotated[str | None, typer.Option("--time-column", help="The column that holds the time.")]
BatchColumn = Annotated[str | None, typer.Option("--batch-column", help="The column that names the batch.")]
TagColumn = Annotated[
    str | None, typer.Option("--tag-column", help="In a table with a row for each value: the tag's name.")
]
ValueColumn = Annotated[
    str | None, typer.Option("--value-column", help="In a table with a row for each value: the value.")
]
StepColumn = Annotated[
    str | None, typer.Option("--step-column", help="The column or tag that names the recipe's steps.")
]
Blanks = Annotated[
    str | None, typer.Option("--blanks", help="hold, if a blank cell means unchanged; or missing.")
]
Ignore = Annotated[list[str] | None, typer.Option("--ignore", help="A column to leave out; repeatable.")]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", help="A column to read although it looks like a label or a clock; repeatable."),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first", help="How to read 01/02/2024 where the dates do not settle it."
    ),
]
Timezone = Annotated[
    str | None, typer.Option("--timezone", help="The zone of times without an offset, such as Europe/Berlin.")
]
Decimal = Annotated[str | None, typer.Option("--decimal", help='The decimal mark, "." or ",".')]
TimeUnit = Annotated[
    str | None, typer.Option("--time-unit", help="ms, s, min, h or d, for a time column that states no unit.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The one sheet of a workbook to read.")]
Encoding = Annotated[str | None, typer.Option("--encoding", help="A text file's encoding, such as cp932.")]

Alias = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=NAME", help="Another name for a column or tag; repeatable."),
]
Confirm = Annotated[bool, typer.Option("--confirm", help="Store unlikely lab values as they are.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what was understood, and store nothing.")]


def _read_options(
    time_column: TimeColumn = None,
    batch_column: BatchColumn = None,
    tag_column: TagColumn = None,
    value_column: ValueColumn = None,
    step_column: StepColumn = None,
    alias: Alias = None,
    blanks: Blanks = None,
    ignore: Ignore = None,
    keep: Keep = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
    decimal: Decimal = None,
    time_unit: TimeUnit = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> ReadOptions:
    return ReadOptions(**locals())


Reading = Annotated[ReadOptions, OptionGroup(_read_options)]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with `options: Reading`: list on standard error what it left of its tables."""

    @functools.wraps(command)
    def listing(*, options: ReadOptions, **given: Any) -> None:
        with options.accounted().job() as options:
            command(**given, options=options)
        lines = options.report_lines()
        if len(lines) > MOST_LINES:
            more = f"And {len(lines) - MOST_LINES} more; --json and `titerwatch inspect` list them all."
            lines = [*lines[:MOST_LINES], more]
        with redirect_stdout(sys.stderr):
            for line in lines:
                print_table([], [[line]])

    return with_groups(listing)
