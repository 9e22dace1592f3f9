"""Join a campaign's inline, offline and outcome tables into one case for each batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from titerwatch.analysis.batch import Batch
from titerwatch.analysis.calculated.formula import sources_of
from titerwatch.analysis.calculated.lab_values import with_calculated_lab
from titerwatch.analysis.case import Case
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.api.declaring import Declarations
from titerwatch.api.threads import in_threads
from titerwatch.connector.files.cells.numbers import NO_NUMBER
from titerwatch.connector.files.inline import as_batch, read_ordered
from titerwatch.connector.files.lab.replicates import SAMPLES_APART
from titerwatch.connector.files.names import PRODUCT, ByBatch, first_of, label_key, match_name, require_name
from titerwatch.connector.files.offline import NO_TIME, read_offline
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.outcomes import Outcomes, read_last_labels, read_outcomes
from titerwatch.connector.files.sources import Source
from titerwatch.errors import InputError


@dataclass
class CampaignTables:
    """`outcome` is spelled as its table has it. `skipped` says why inline columns were not read.

    `labels` has the product, reactor and lots that each batch's inline table names. `reading` has the keys
    by which JSON tells what was not read.
    """

    outcome: str
    unit: str = ""
    declared: DeclaredTags = NOTHING_DECLARED
    declarations: Declarations = field(default_factory=Declarations)
    cases: ByBatch[Case] = field(default_factory=ByBatch)
    skipped: dict[str, str] = field(default_factory=dict)
    labels: ByBatch[dict[str, str]] = field(default_factory=ByBatch)
    notes: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    _products: dict[str, str] = field(default_factory=dict)

    def product(self, written: str | None) -> str | None:
        """A product's first spelling, whatever case and spaces it is `written` with."""
        return written and self._products.setdefault(label_key(written), written)


def read_campaign(
    inline: Source | None,
    offline: Source | None,
    outcomes: Source | pd.Series | None,
    outcome: str,
    options: ReadOptions,
    on_batch: Callable[[str], None],
    declarations: Declarations = Declarations(),  # noqa: B008 (frozen)
    keep: Callable[[Batch], None] = lambda batch: None,
) -> CampaignTables:
    """Without `outcomes`, a batch's outcome is the last value of that offline column.

    A case has only a profile of its raw samples. `keep` is offered these, with their calculated tags.
    What was left is logged, unless `options` have an account; `campaign.notes` has it in either case.
    """
    with options.job() as options:
        table = outcomes_table(outcomes, outcome)
        campaign = _read(inline, offline, table, outcome, options, on_batch, declarations, keep)
    campaign.notes += options.report_lines()
    campaign.reading = options.report()
    return campaign


def outcomes_table(outcomes: Source | pd.Series | None, outcome: str) -> Source | None:
    """Outcomes may also be given as a Series, by batch."""
    if isinstance(outcomes, pd.Series):
        return pd.DataFrame({"batch": outcomes.index, outcome: outcomes.to_numpy()})
    return outcomes


def file_names(**sources: Any) -> dict[str, str]:
    """The name of each source that is a file or folder, for a report to cite."""
    return {name: Path(each).name for name, each in sources.items() if isinstance(each, Path | str)}


def _read(
    inline: Source | None,
    offline: Source | None,
    outcomes: Source | None,
    outcome: str,
    options: ReadOptions,
    on_batch: Callable[[str], None],
    declarations: Declarations,
    keep: Callable[[Batch], None],
) -> CampaignTables:
    if outcomes is None and offline is None:
        raise InputError(
            f"Nothing gives each batch's {outcome}. Give --outcomes, or --offline with that column."
        )
    # The small table comes first, so that a mistake in it is reported before the long read.
    known = None if outcomes is None else read_outcomes(outcomes, outcome, options)
    lab_options = options
    if known is None and offline is not None:
        # Ignoring the outcome asks to keep it out of the inputs, which the analysis does anyway.
        ignore = tuple(name for name in options.ignore if not match_name(name, [outcome]))
        known = read_last_labels(offline, outcome, options)
        lab_options = replace(options, keep=(*options.keep, outcome), ignore=ignore)
    starts = ByBatch(known.started.items() if known else ())
    declarations = declarations.looked_up(inline, offline, lab_options, starts)
    campaign = CampaignTables(outcome, declarations=declarations)
    profiles: ByBatch[BatchProfile] = (
        ByBatch() if inline is None else _profiles(inline, options, campaign, on_batch, keep)
    )
    campaign.declared = declarations.checked(tag for profile in profiles.values() for tag in profile.tags)
    for name, profile in profiles.items():
        if profile.clock.origin:
            starts[name] = profile.clock.origin
    frames: ByBatch[pd.DataFrame] = (
        ByBatch()
        if offline is None
        else read_offline(offline, lab_options, starts, [*profiles, *(known.values if known else ())])
    )
    calculated = campaign.declared.calculated
    frames = ByBatch((name, with_calculated_lab(frame, calculated)) for name, frame in frames.items())
    known = known or _last_values(frames, outcome, options)
    campaign.outcome, campaign.unit = known.column, known.unit
    campaign.notes += [
        f"Batch {name}: the {known.column} of {sign}{known.values[name]} counts as that limit."
        for name, sign in known.limits.items()
    ]
    for name in ByBatch((name, None) for name in (*profiles, *frames, *known.values)):
        labels = campaign.labels.get(name, {}) | (frames[name].attrs["labels"] if name in frames else {})
        product = labels.pop(first_of(PRODUCT, list(labels)) or "", None)
        campaign.cases[name] = Case(
            name,
            profiles.get(name),
            frames.get(name),
            known.values.get(name),
            campaign.product(known.products.get(name, product)),
            starts.get(name),
            labels | known.context.get(name, {}),
            sources_of(calculated),
        )
    return campaign


def _profiles(
    inline: Source,
    options: ReadOptions,
    campaign: CampaignTables,
    on_batch: Callable[[str], None],
    keep: Callable[[Batch], None],
) -> ByBatch[BatchProfile]:
    """Summarise each batch in a thread while the next is read."""

    def jobs() -> Iterator[Callable[[], BatchProfile]]:
        for recording in read_ordered(inline, options):
            on_batch(recording.name)
            campaign.skipped |= recording.skipped
            campaign.labels[recording.name] = recording.labels
            keep(batch := campaign.declarations.completed(as_batch(recording)))
            yield partial(profile_of, batch, campaign.declarations.among(batch.tags))

    return ByBatch((profile.name, profile) for profile in in_threads(jobs()))


def _last_values(frames: ByBatch[pd.DataFrame], outcome: str, options: ReadOptions) -> Outcomes:
    columns = dict.fromkeys(name for frame in frames.values() for name in frame.columns)
    column = require_name(
        outcome, columns, "With no --outcomes table, the offline data must hold the outcome, but it"
    )
    for cell in options.unread:
        # An earlier day's value would pass for the outcome.
        if cell.column == column and cell.reason in (NO_NUMBER, NO_TIME) and any(map(str.isdigit, cell.text)):
            raise InputError(f"{cell}. As it may be a batch's outcome, correct it or leave it blank.")
    values: ByBatch[float | str | None] = ByBatch()
    unit = ""
    for name, frame in frames.items():
        if column in frame and len(measured := frame[column].dropna()):
            values[name] = float(measured.iloc[-1])
            if len(measured) > 1 and measured.index[-1] - measured.index[-2] < 2 * SAMPLES_APART:
                options.note(f"Batch {name} ends with several samples, and the last one's {column} counts")
            unit = unit or frame.attrs["units"].get(column, "")
    return Outcomes(values, column=column, unit=unit)
