"""`import` and `adopt`: bringing in the plant's history."""

from pathlib import Path
from typing import Annotated

import typer

from titerwatch.cli.option_groups import with_groups
from titerwatch.cli.options import Changing
from titerwatch.cli.table_options import Alias, Confirm, DryRun, Reading, pairs
from titerwatch.errors import InputError

app = typer.Typer()

Unit = Annotated[str | None, typer.Option(help="The unit that ran the batches, unless the outcomes name it.")]
Product = Annotated[str | None, typer.Option(help="The batches' product. [default: the unit's]")]
Offline = Annotated[Path | None, typer.Option(help="Offline data: a folder, or a file with a batch column.")]
Outcomes = Annotated[Path | None, typer.Option(help="A row for each batch: outcome, reactor, lots, product.")]
Outcome = Annotated[str | None, typer.Option(help="The outcome's column. [default: outcome.name]")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Let new data win over those on record. Needs --why.")
]


@app.command("import")
@with_groups
def import_files(
    path: Annotated[
        Path | None, typer.Argument(help="Inline data: a folder, or a file with a batch column.")
    ] = None,
    inline: Annotated[Path | None, typer.Option(help="The same as PATH.")] = None,
    offline: Offline = None,
    outcomes: Outcomes = None,
    outcome: Outcome = None,
    unit: Unit = None,
    product: Product = None,
    alias: Alias = None,
    same_unit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OWN=PLANT'S", help="Two spellings of one unit, such as slpm=L/min; repeatable."
        ),
    ] = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    confirm: Confirm = False,
    *,
    change: Changing,
    options: Reading,
) -> None:
    """Import earlier batches from files. It is harmless to repeat."""
    from titerwatch.cli.import_summary import print_summary, show_progress
    from titerwatch.service.importing.history import import_history
    from titerwatch.service.importing.request import ImportRequest

    if path and inline:
        raise InputError("Give the inline data once: as PATH, or with --inline.")
    options = options.accounted()
    request = ImportRequest(
        inline=path or inline,
        offline=offline,
        outcomes=outcomes,
        outcome=outcome,
        unit=unit,
        product=product,
        aliases=pairs(alias, "--alias"),
        same_units=pairs(same_unit, "--same-unit"),
        options=options,
        dry_run=dry_run,
        replace=replace,
        confirm=confirm,
    )
    with change.site(dry_run) as site:
        with show_progress() as progress:
            summary = import_history(site, request, change.actor, progress)
        print_summary(summary, options, dry_run, change.as_json)


@app.command()
@with_groups
def adopt(
    batch: Annotated[str | None, typer.Argument(help="The batch's id.")] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Such as '2026-03-14 08:30'.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    batches: Annotated[
        Path | None, typer.Option(help="A table with the columns batch, start and end.")
    ] = None,
    measurement: Annotated[
        str | None, typer.Option(help="Copy from this InfluxDB measurement, which another program wrote.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only series with this tag; repeatable.")
    ] = None,
    field: Annotated[list[str] | None, typer.Option(help="Only this field; repeatable.")] = None,
    tag_key: Annotated[str | None, typer.Option(help="The InfluxDB tag that holds the tags' names.")] = None,
    database: Annotated[str | None, typer.Option(help="[default: historian.database]")] = None,
    url: Annotated[str | None, typer.Option(help="Another InfluxDB than the historian.")] = None,
    username: Annotated[str | None, typer.Option(help="For --url, on InfluxDB 1.x.")] = None,
    secret_env: Annotated[
        str | None, typer.Option(help="For --url: the environment variable with the password or token.")
    ] = None,
    allow_password_in_clear: Annotated[
        bool, typer.Option("--allow-password-in-clear", help="For an http:// --url on another host.")
    ] = False,
    offline: Offline = None,
    outcomes: Outcomes = None,
    outcome: Outcome = None,
    unit: Unit = None,
    product: Product = None,
    alias: Alias = None,
    dry_run: DryRun = False,
    replace: Replace = False,
    confirm: Confirm = False,
    *,
    change: Changing,
    options: Reading,
) -> None:
    """Make batches, by their start and end, of samples that are in the historian or in an InfluxDB."""
    from titerwatch.cli.import_summary import print_summary, show_progress
    from titerwatch.connector.measurement import Measurement
    from titerwatch.service.importing import adopting
    from titerwatch.service.importing.request import ImportRequest

    if not measurement and (where or field or tag_key or database or url):
        raise InputError("Name the InfluxDB --measurement to copy from.")
    options = options.accounted()
    request = ImportRequest(
        offline=offline,
        outcomes=outcomes,
        outcome=outcome,
        unit=unit,
        product=product,
        aliases=pairs(alias, "--alias"),
        options=options,
        dry_run=dry_run,
        replace=replace,
        confirm=confirm,
    )
    with change.site(dry_run) as site:
        if batch and start and end and not batches:
            spans = [adopting.typed_span(site, batch, start, end)]
        elif batches and not (batch or start or end):
            spans = adopting.listed_spans(site, batches, request)
        else:
            raise InputError(
                "Give a batch with its --start and --end, or else a table of them with --batches."
            )
        if measurement:
            server = adopting.server_of(site, url, database, username, secret_env, allow_password_in_clear)
            source = Measurement(server, measurement, pairs(where, "--where"), field or (), tag_key)
            with show_progress() as progress:
                summary = adopting.adopt_measurement(site, spans, source, request, change.actor, progress)
        else:
            summary = adopting.adopt_recorded(site, spans, request, change.actor)
        print_summary(summary, options, dry_run, change.as_json)
