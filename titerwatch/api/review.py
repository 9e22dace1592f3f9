"""Review a campaign, or test whether two sets of its batches agree, from files or DataFrames."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from titerwatch.analysis.case import Case, Exclusion
from titerwatch.analysis.listing import listed
from titerwatch.analysis.review.equivalence import Margin, equivalence
from titerwatch.analysis.review.review import Review, baseline_rows
from titerwatch.analysis.review.review import review as review_series
from titerwatch.analysis.review.series import Series, series_of
from titerwatch.analysis.rootcause.explain import explain
from titerwatch.analysis.rootcause.grouping import Grouping
from titerwatch.analysis.rootcause.groups.selection import chosen_product, in_order, tidied
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.api.calculating import Calculate
from titerwatch.api.campaign import CampaignTables, file_names, outcomes_table, read_campaign
from titerwatch.api.declaring import Declarations, Ranges, Roles, Twins, checked_range
from titerwatch.api.report_folder import check_report_folder
from titerwatch.connector.files.batch_facts import BatchFacts, read_batch_facts
from titerwatch.connector.files.names import batch_key, require_name
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.sources import Source
from titerwatch.errors import InputError
from titerwatch.reports import explanation, review_equivalence
from titerwatch.reports import review as report

# Before-and-after reports are written for so many shifts of the outcome, the latest ones.
MOST_EXPLAINED = 3


def review(
    inline: Source | None = None,
    offline: Source | None = None,
    outcomes: Source | pd.Series | None = None,
    *,
    outcome: str,
    baseline: int | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    product: str | None = None,
    out: Path | str | None = None,
    roles: Roles | None = None,
    twins: Twins | None = None,
    ranges: Ranges | None = None,
    calculate: Calculate | None = None,
    **read_options: Any,
) -> dict[str, Any]:
    """Chart a campaign, and return what report.json holds. With `out`, write the report into that folder.

    `baseline` counts the first batches, which set the control limits. `limits` maps columns or charts to
    their specification (low, high), with None for an open side. The rest is as for `explain`.
    """
    specs = {name: _specification(name, span) for name, span in (limits or {}).items()}
    tables = _read(
        inline,
        offline,
        outcomes,
        outcome,
        out,
        Declarations.of(roles, twins, ranges, calculate),
        read_options,
    )
    product = chosen_product(tables.cases, None, tables.campaign.product(product))
    cases, order = _in_time([case for case in tables.cases if case.product == product], tables.facts.order)
    series = tables.series(cases, list(specs))
    result = review_series(cases, series, baseline_rows(baseline, len(cases)), by_series(specs, series))
    others = [
        Exclusion(case.name, f"its product is {case.product or 'not known'}")
        for case in tables.cases
        if case.product != product
    ]
    content = report.content_of(
        result,
        product=product,
        order=order,
        excluded=others,
        links={} if out is None else explain_shifts(result, tables.campaign.declared, Path(out)),
    )
    return content | tables.reading if out is None else report.write(content | tables.reading, Path(out))


def compare(
    inline: Source | None = None,
    offline: Source | None = None,
    outcomes: Source | pd.Series | None = None,
    *,
    outcome: str,
    margins: Mapping[str, float | str],
    by: str | None = None,
    reference: str | Sequence[str] | None = None,
    other: str | Sequence[str] | None = None,
    out: Path | str | None = None,
    roles: Roles | None = None,
    twins: Twins | None = None,
    ranges: Ranges | None = None,
    calculate: Calculate | None = None,
    **read_options: Any,
) -> dict[str, Any]:
    """Test whether two sets of batches agree, and return what report.json holds.

    `margins` maps columns or charts to the largest difference that does not matter, such as 0.4 or "10%".
    `reference` and `other` are values of the column `by`, or without it batch names, where * is any text.
    """
    stated = {name: Margin.of(name, given) for name, given in margins.items()}
    if not stated:
        raise InputError(
            f"State the largest difference that does not matter, such as --margin {outcome}=10%. "
            "Choose it before you look at the results."
        )
    declarations = Declarations.of(roles, twins, ranges, calculate)
    tables = _read(inline, offline, outcomes, outcome, out, declarations, read_options, [by] if by else [])
    (first, own), (second, others) = _two_sets(in_order(tables.cases), by, reference, other)
    cases = own + others
    series = tables.series(cases, list(stated))
    names, marks = [case.name for case in cases], np.arange(len(cases)) < len(own)
    result = equivalence(names, marks, series, by_series(stated, series))
    rest = [Exclusion(case.name, "it is in neither set") for case in tables.cases if case.name not in names]
    content = review_equivalence.content_of(result, (first, second), rest) | tables.reading
    return content if out is None else review_equivalence.write(content, Path(out))


def by_series(given: Mapping[str, Any], series: Sequence[Series]) -> dict[str, Any]:
    """`given`, with each name as its series spells it."""
    names = [each.name for each in series]
    return {require_name(name, names, "The campaign"): value for name, value in given.items()}


@dataclass(frozen=True)
class _Tables:
    campaign: CampaignTables
    cases: list[Case]
    facts: BatchFacts
    reading: dict[str, Any]

    def series(self, cases: Sequence[Case], named: Sequence[str]) -> list[Series]:
        campaign, facts = self.campaign, self.facts
        given = [
            Series(
                name, name, facts.units[name], np.array([each.get(c.name, np.nan) for c in cases]), "table"
            )
            for name, each in facts.numbers.items()
        ]
        return series_of(cases, campaign.outcome, campaign.unit, campaign.declared, given, named)


def _read(
    inline: Source | None,
    offline: Source | None,
    outcomes: Source | pd.Series | None,
    outcome: str,
    out: Path | str | None,
    declarations: Declarations,
    read_options: Mapping[str, Any],
    as_labels: Sequence[str] = (),
) -> _Tables:
    check_report_folder(out)
    outcomes = outcomes_table(outcomes, outcome)
    with ReadOptions(**read_options).job() as options:
        campaign = read_campaign(inline, offline, outcomes, outcome, options, lambda _: None, declarations)
        facts = BatchFacts() if outcomes is None else read_batch_facts(outcomes, outcome, options, as_labels)
    cases = []
    for case in map(tidied, campaign.cases.values()):
        labels = {column: each[case.name] for column, each in facts.labels.items() if case.name in each}
        started = case.started or facts.dates.get(case.name)
        cases.append(replace(case, context={**case.context, **labels}, started=started))
    files = file_names(inline=inline, offline=offline, outcomes=outcomes)
    notes = list(dict.fromkeys(note for note in campaign.notes if note.startswith("Batch ")))
    return _Tables(campaign, cases, facts, options.report() | {"provenance": files, "notes": notes})


def _specification(name: str, span: Any) -> tuple[float, float]:
    if isinstance(span, tuple | list) and len(span) == 2:
        span = -np.inf if span[0] is None else span[0], np.inf if span[1] is None else span[1]
    checked = checked_range(name, span, "specification")
    if not np.isfinite(checked).any():
        raise InputError(f"The specification of {name!r} needs a number on at least one side.")
    return checked


def _in_time(cases: Sequence[Case], table: Sequence[str]) -> tuple[list[Case], str]:
    """The batches by their start, and a warning where their order had to be taken from something else."""
    ordered, basis = in_order([replace(case, started=None) for case in cases]), "their names"
    rows = {batch_key(name): row for row, name in enumerate(table)}
    if len({re.sub(r"\d+", "0", case.name) for case in cases}) > 1 and rows:
        ordered.sort(key=lambda case: rows.get(batch_key(case.name), len(rows)))
        basis = "the outcomes table"
    named = {case.name: case for case in cases}
    ordered = [named[case.name] for case in ordered]
    starts = pd.Series([case.started.timestamp() if case.started else np.nan for case in ordered])
    if starts.nunique() < 2:
        return ordered, f"The batches have no start dates, so they are in the order of {basis}."
    undated = [case.name for case in ordered if case.started is None]
    note = f"Placed by {basis}, for lack of a start date: {listed(undated)}." if undated else ""
    return [ordered[row] for row in starts.ffill().bfill().argsort(kind="stable")], note


def explain_shifts(result: Review, declared: DeclaredTags, out: Path) -> dict[int, str]:
    """Write the before-and-after report of the outcome's shifts. Returns each one's path, by its row."""
    links, outcome = {}, result.charts[0].series
    for shift in result.charts[0].shifts[-MOST_EXPLAINED:]:
        cases = result.cases[shift.since : shift.until]
        if [case.name for case in in_order(cases)] != [case.name for case in cases]:
            continue
        try:
            explained = explain(
                cases,
                outcome=outcome.name,
                grouping=Grouping(change=result.cases[shift.row].name),
                declared=declared,
                outcome_unit=outcome.unit,
            )
        except InputError:
            # Outcomes alone, or a side without tags or lab values, leave nothing to compare.
            continue
        folder = f"shift-{shift.row + 1}"
        explanation.write(explained, out / folder)
        links[shift.row] = f"{folder}/report.html"
    return links


def _two_sets(
    cases: Sequence[Case], by: str | None, reference: Any, other: Any
) -> list[tuple[str, list[Case]]]:
    """Each set's title and batches. Without `other`, the second set is all the rest."""
    labels = {case.name: case.name for case in cases}
    if by:
        contexts = {case.name: {"product": case.product, **case.context} for case in cases}
        columns = dict.fromkeys(key for each in contexts.values() for key, value in each.items() if value)
        by = require_name(by, columns, "The batches' table of labels")
        labels = {name: label for name, each in contexts.items() if (label := each.get(by))}
    values = list(dict.fromkeys(labels.values()))
    choices = f"The {f'values of {by}' if by else 'batches'} are: {listed(values)}."

    def meant(given: Any) -> list[str]:
        found = []
        for each in map(str, given if isinstance(given, list | tuple) else [given]):
            key = batch_key(each)
            exact = [value for value in values if batch_key(value) == key]
            if not (matches := exact or [value for value in values if fnmatchcase(batch_key(value), key)]):
                raise InputError(f"Nothing matches {each!r}. {choices}")
            found += matches
        return list(dict.fromkeys(found))

    if reference in (None, []) and not (by and len(values) == 2):
        raise InputError(f"Name the two sets with --reference and --other, or a column with --by. {choices}")
    second = [] if other in (None, []) else meant(other)
    first = (
        [each for each in values if each not in second][:1] if reference in (None, []) else meant(reference)
    )
    second = second or [value for value in values if value not in first]
    if set(first) & set(second) or not (first and second):
        raise InputError(f"The two sets must both have batches, and share none. {choices}")
    titles = (
        [f"{by} {listed(side, 3)}" for side in (first, second)] if by else ["the reference", "the other set"]
    )
    return [
        (title, [case for case in cases if labels.get(case.name) in side])
        for title, side in zip(titles, (first, second), strict=True)
    ]
