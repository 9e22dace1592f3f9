"""`lab`: lab results."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from titerwatch.cli.option_groups import with_groups
from titerwatch.cli.options import DEFAULT_CONFIG, Changing, Config, Json, Who, Why
from titerwatch.cli.output import print_json, print_table
from titerwatch.cli.table_options import Alias, Confirm, DryRun, Reading, pairs

if TYPE_CHECKING:
    from titerwatch.service.lab.changes import LabChange, LabSummary
    from titerwatch.service.site import Site
    from titerwatch.storage.records.lab import LabResult

app = typer.Typer()
lab = typer.Typer(no_args_is_help=True, help="Add, correct, list and assign lab results.")
app.add_typer(lab, name="lab")

Batch = Annotated[str, typer.Argument(help="The batch's id.")]
Day = Annotated[float | None, typer.Option(help="The sample's culture day.")]
Value = Annotated[str, typer.Argument(help="Such as 4.2, '4.2 g/L' or '<0.1'.")]
Numbers = Annotated[
    list[int], typer.Argument(metavar="NUMBER...", max=2**62, help="As the lists of results show them.")
]


@lab.command("import")
@with_groups
def import_file(
    path: Annotated[Path, typer.Argument(help="A table, a folder of tables, or an analyser's export.")],
    batch: Annotated[
        str | None, typer.Option(help="The batch, for a file that does not name its own.")
    ] = None,
    alias: Alias = None,
    confirm: Confirm = False,
    dry_run: DryRun = False,
    *,
    change: Changing,
    options: Reading,
) -> None:
    """Add a file's results. Values that differ from those on record correct them."""
    from titerwatch.service.lab.results import add_file, preview

    aliases = pairs(alias, "--alias")
    with change.site(dry_run) as site:
        if dry_run:
            summary = preview(site, path, options, batch=batch, aliases=aliases, confirm=confirm)
        else:
            summary = add_file(
                site, path, change.actor, options, batch=batch, aliases=aliases, confirm=confirm
            )
        _print_changes(site, summary, change.as_json, dry_run)


@lab.command(context_settings={"ignore_unknown_options": True})  # so that -0.2 is a value
@with_groups
def add(
    batch: Batch,
    measurement: Annotated[str, typer.Argument(help="Such as titer or glucose.")],
    value: Value,
    day: Day = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When the sample was taken.")] = None,
    sample: Annotated[str, typer.Option(help="The sample's name, if its day has several.")] = "",
    confirm: Confirm = False,
    *,
    change: Changing,
) -> None:
    """Add or correct one result. Without --day or --at, it is the batch's final result."""
    from titerwatch.service.lab.entry import add_value

    with change.site() as site:
        summary = add_value(
            site, batch, measurement, value, change.actor, day=day, at=at, sample=sample, confirm=confirm
        )
        _print_changes(site, summary, change.as_json)


@lab.command(context_settings={"ignore_unknown_options": True})
@with_groups
def correct(
    number: Annotated[int, typer.Argument(max=2**62, help="As the lists of results show it.")],
    value: Value,
    confirm: Confirm = False,
    *,
    change: Changing,
) -> None:
    """Give one result, matched or not, another value. Needs --why."""
    from titerwatch.service.lab import entry

    with change.site() as site:
        _print_changes(
            site, entry.correct(site, number, value, change.actor, confirm=confirm), change.as_json
        )


@lab.command("list")
def list_results(batch: Batch, config: Config = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List a batch's results."""
    from titerwatch.cli.session import open_site

    with open_site(config) as site:
        results = site.records.lab.of(site.records.batches.get(batch).id)
        _print_results(site, results, as_json, f"Batch {batch} has no lab results.")


@lab.command()
def unmatched(config: Config = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the results that have no batch yet, and why."""
    from titerwatch.cli.session import open_site

    with open_site(config) as site:
        _print_results(site, site.records.lab.unmatched(), as_json, "All results have their batch.")


@lab.command()
@with_groups
def assign(
    batch: Batch,
    numbers: Numbers,
    day: Day = None,
    confirm: Confirm = False,
    *,
    change: Changing,
) -> None:
    """Give unmatched results their batch."""
    from titerwatch.service.lab import entry

    with change.site() as site:
        summary = entry.assign(site, numbers, batch, change.actor, day=day, confirm=confirm)
        _print_changes(site, summary, change.as_json)


@lab.command()
def withdraw(numbers: Numbers, config: Config = DEFAULT_CONFIG, who: Who = "", why: Why = "") -> None:
    """Take results out of use. They stay in the audit trail."""
    from titerwatch.cli.session import changing
    from titerwatch.service.lab import entry
    from titerwatch.storage.records.audit import Actor

    with changing(config) as site:
        print(f"Withdrawn: {entry.withdraw(site, numbers, Actor.local(who, why)).count('withdrawn')}.")


_COLUMNS = ["Number", "Batch", "Sample", "When", "Measurement", "Value"]


def _cells(site: "Site", result: "LabResult") -> list[object]:
    from titerwatch.storage.instants import show

    times = ["" if result.day is None else f"day {result.day:.4g}", show(result.sampled, site.plant.timezone)]
    when = ", ".join(filter(None, times)) or ("final" if result.batch else "")
    return [result.id or "", result.batch or "", result.label, when, result.measurement, result.written]


def _remark(change: "LabChange") -> str:
    was = ", ".join(f"{old.written} (number {old.id})" for old in change.was)
    was = was and f"{'replaces' if change.state == 'corrected' else 'on record:'} {was}"
    return "; ".join(filter(None, (change.result.problem, was)))


def _print_results(site: "Site", results: Sequence["LabResult"], as_json: bool, empty: str) -> None:
    from titerwatch.service.lab.views import result_view

    if as_json:
        print_json([result_view(site, result) for result in results])
        return
    rows = [[*_cells(site, result), result.source, result.problem] for result in results]
    print_table([*_COLUMNS, "Source", "Problem"], rows, empty)


def _print_changes(site: "Site", summary: "LabSummary", as_json: bool, dry_run: bool = False) -> None:
    from titerwatch.service.lab.views import summary_view

    if as_json:
        unread = [each.as_json() for each in summary.left]
        print_json(summary_view(site, summary) | {"unread": unread, "dry_run": dry_run})
        return
    # A long list of plain additions would hide the rows that need a look.
    brief = len(summary.changes) > 40 and not dry_run
    rows = [
        [*_cells(site, each.result), each.state, _remark(each)]
        for each in summary.changes
        if not brief or each.state not in ("new", "unchanged")
    ]
    if rows:
        print_table([*_COLUMNS, "State", ""], rows)
    lines = [f"{note}." for note in summary.notes] + [f"Not read: {text}." for text in summary.unread]
    if summary.questions:
        lines.append("If the unlikely values are right, give the file again with --confirm.")
    lines.append(f"Results: {summary.text}." + " This was a dry run; nothing was stored." * dry_run)
    print_table([], [[line] for line in lines])
