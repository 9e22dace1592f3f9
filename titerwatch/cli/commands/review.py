"""`review` and `compare` on files, and `report review` and `report freeze` on a plant."""

from pathlib import Path
from typing import Annotated, Any

import typer

from titerwatch.cli.campaign_options import TableKeywords, TagKeywords
from titerwatch.cli.commands.report import report
from titerwatch.cli.options import DEFAULT_CONFIG, Config, Json, Who, Why
from titerwatch.cli.output import print_json, print_table
from titerwatch.cli.table_options import Reading, reads_tables
from titerwatch.cli.tag_options import Margins, limits, margins_of

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The folder for report.html and report.json.")]
Baseline = Annotated[
    int | None, typer.Option(metavar="N", help="So many batches set the control limits. [default: 20]")
]
Specs = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="COLUMN=LOW:HIGH", help="A specification; one side may be empty."),
]
Product = Annotated[str | None, typer.Option(help="[default: that of the latest finished batch]")]


def show(content: dict[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        print_json(content)
        return
    warnings = [f"Warning: {each}" for each in content["warnings"]]
    for line in (*content["summary"], *warnings, f"Report: {out / 'report.html'}"):
        print_table([], [[line]])


@app.command()
@reads_tables
def review(
    *,
    tables: TableKeywords,
    baseline: Baseline = None,
    specs: Specs = None,
    product: Annotated[str | None, typer.Option(help="The product to review, if there are several.")] = None,
    out: Out,
    tags: TagKeywords,
    as_json: Json = False,
    options: Reading,
) -> None:
    """Chart a campaign batch by batch, and date what shifted."""
    from titerwatch.api.review import review as run

    content = run(
        **tables,
        baseline=baseline,
        limits=dict(limits(text, "--limit") for text in specs or ()),
        product=product,
        out=out,
        **tags,
        **vars(options),
    )
    show(content, out, as_json)


@app.command()
@reads_tables
def compare(
    *,
    tables: TableKeywords,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What tells the sets apart: scale, site, product.")
    ] = None,
    reference: Annotated[
        list[str] | None, typer.Option(help="A value of --by, or else a batch; * is any text. Repeatable.")
    ] = None,
    other: Annotated[
        list[str] | None, typer.Option(help="The same, for the second set. [default: the rest]")
    ] = None,
    margins: Margins = None,
    out: Out,
    tags: TagKeywords,
    as_json: Json = False,
    options: Reading,
) -> None:
    """Test whether two scales, sites or products agree within stated margins."""
    from titerwatch.api.review import compare as run

    content = run(
        **tables,
        margins=margins_of(margins),
        by=by,
        reference=reference,
        other=other,
        out=out,
        **tags,
        **vars(options),
    )
    show(content, out, as_json)


@report.command("review")
def review_plant(
    out: Out, product: Product = None, config: Config = DEFAULT_CONFIG, as_json: Json = False
) -> None:
    """Write a product's campaign review from the plant's records."""
    from titerwatch.cli.session import open_site
    from titerwatch.service.review.campaign import write_review

    with open_site(config) as site:
        show(write_review(site, product, out), out, as_json)


@report.command()
def freeze(
    product: Product = None,
    first: Annotated[str | None, typer.Option(metavar="BATCH", help="[default: the review's first]")] = None,
    last: Annotated[str | None, typer.Option(metavar="BATCH", help="[default: the 20th from there]")] = None,
    config: Config = DEFAULT_CONFIG,
    who: Who = "",
    why: Why = "",
) -> None:
    """Freeze a product's control limits, from a baseline of batches."""
    from titerwatch.cli.session import open_site
    from titerwatch.service.review.campaign import freeze_limits
    from titerwatch.storage.records.audit import Actor

    with open_site(config) as site:
        frozen = freeze_limits(site, product, first, last, Actor.local(who, why))
    span = f"{len(frozen.baseline)} batches, {frozen.baseline[0]} to {frozen.baseline[-1]}"
    print_table([], [[f"Froze the limits of {len(frozen.charts)} charts, from {span}."]])
