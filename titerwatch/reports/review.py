"""A campaign review as report.json, and as report.html, which is drawn from that JSON alone."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from titerwatch import __version__
from titerwatch.analysis.case import Exclusion
from titerwatch.analysis.listing import listed
from titerwatch.analysis.review.chart import BEYOND, moving_ranges
from titerwatch.analysis.review.coincidences import LabelChange
from titerwatch.analysis.review.review import BASELINE, Chart, Event, Review
from titerwatch.analysis.review.shifts import FEWEST
from titerwatch.analysis.rootcause.evidence.difference import Difference
from titerwatch.reports.explanation_words import amount
from titerwatch.reports.page import figure, plain, render, write_json, write_text
from titerwatch.reports.review_plots import control_chart

# Charts that are drawn because they moved, beside the outcome's and those with a specification.
MOST_DRAWN = 8
# A signal among so many latest batches is news.
RECENT = 3


def content_of(
    review: Review,
    *,
    product: str | None,
    order: str = "",
    excluded: Sequence[Exclusion] = (),
    links: Mapping[int, str] | None = None,
) -> dict[str, Any]:
    """`order` warns of how the batches were ordered. `links` lead from a shift's row to its own report."""
    names, outcome = [case.name for case in review.cases], review.charts[0]
    shifts = [
        _shift(event, review, (links or {}) if event.chart is outcome else {}) for event in review.events
    ]
    moved = [chart.series.name for chart in review.moved if chart is not outcome]
    specified = [chart.series.name for chart in review.charts if chart.spec]
    summary = list(_summary(review, shifts, moved))
    content = {
        "outcome": outcome.series.name,
        "product": product,
        "headline": summary[0],
        "summary": summary,
        "warnings": [*filter(None, [order]), *_warnings(review)],
        "batches": [{"batch": case.name, "start": case.started} for case in review.cases],
        "baseline": [names[row] for row in review.baseline],
        "shifts": shifts,
        "moved": moved,
        "drawn": list(dict.fromkeys([outcome.series.name, *specified, *moved[:MOST_DRAWN]])),
        "charts": [_chart(chart, names) for chart in review.charts],
        "excluded": [{"batch": each.name, "reason": each.reason} for each in excluded],
        "version": __version__,
    }
    return plain(content)


def page_of(content: Mapping[str, Any]) -> str:
    charts = {chart["name"]: chart for chart in content["charts"]}
    figures = {
        name: figure(*control_chart(content, charts[name]), label=f"Control chart of {name}", height=330)
        for name in content["drawn"]
    }
    title = "Campaign review" + (f" of {content['product']}" if content["product"] else "")
    return render("review.html", title=title, report=content, charts=charts, figures=figures, amount=amount)


def write(content: dict[str, Any], out_dir: Path) -> dict[str, Any]:
    write_text(out_dir / "report.html", page_of(content))
    write_json(out_dir / "report.json", content)
    return content


def _chart(chart: Chart, names: Sequence[str]) -> dict[str, Any]:
    series, limits, ranges = chart.series, chart.limits, moving_ranges(chart.series.values)
    return {
        "name": series.name,
        "variable": series.variable,
        "meaning": series.meaning,
        "unit": series.unit,
        "centre": limits.centre,
        "lower": limits.lower,
        "upper": limits.upper,
        "sigma": limits.sigma,
        "frozen": chart.frozen,
        "specification": chart.spec,
        "cpk": chart.cpk and chart.cpk.value,
        "cpk_interval": chart.cpk and chart.cpk.interval,
        "ppk": chart.ppk and chart.ppk.value,
        "ppk_interval": chart.ppk and chart.ppk.interval,
        "out_of_specification": [names[row] for row in chart.outside],
        "signals": [{"batch": names[row], "rule": rule} for row, rule in chart.signals],
        "moved": bool(chart.shifts),
        "shifted_at": [names[shift.row] for shift in chart.shifts],
        "values": series.values,
        "moving_range": {
            "centre": limits.moving_range,
            "upper": limits.range_limit,
            "values": ranges,
            "signals": [names[row] for row in np.flatnonzero(ranges > limits.range_limit).tolist()],
        },
    }


def _moved_by(name: str, unit: str, change: Difference) -> str:
    before, after = change.reference.mean, change.other.mean
    verb = "rose" if change.value > 0 else "fell"
    return f"{name} {verb} from {amount(before, '', change.value)} to {amount(after, unit, change.value)}"


def _label(change: LabelChange, names: Sequence[str]) -> dict[str, Any]:
    rarity = "its only change" if change.changes == 1 else f"one of its {change.changes} changes"
    sides = f"from {listed(change.before, 3) or 'none'} to {listed(change.after, 3) or 'none'}"
    return {
        "name": change.column,
        "batch": names[change.row],
        "before": change.before,
        "after": change.after,
        "text": f"{change.column} went {sides} at batch {names[change.row]} ({rarity})",
    }


def _shift(event: Event, review: Review, links: Mapping[int, str]) -> dict[str, Any]:
    names, shift, series = [case.name for case in review.cases], event.shift, event.chart.series
    started = review.cases[shift.row].started
    first, last = (names[row] for row in shift.plausible)
    when = f"{'gradually, around' if shift.gradual else 'at'} batch {names[shift.row]}"
    when += f" ({started:%Y-%m-%d})" if started else ""
    features = [
        {
            "name": other.name,
            "before": change.reference.mean,
            "after": change.other.mean,
            "text": _moved_by(other.name, other.unit, change),
        }
        for other, change in event.features
    ]
    return {
        "name": series.name,
        "batch": names[shift.row],
        "start": started,
        "earliest": first,
        "latest": last,
        "gradual": shift.gradual,
        "before": event.change.reference.mean,
        "after": event.change.other.mean,
        "difference": event.change.value,
        "interval": event.change.interval,
        "p_value": shift.p_value,
        "text": f"{_moved_by(series.name, series.unit, event.change)} {when}.",
        "batches_before": names[shift.since : shift.row],
        "batches_after": names[shift.row : shift.until],
        "compared": [event.change.reference.count, event.change.other.count],
        "labels": [_label(each, names) for each in event.labels],
        "features": features,
        "report": links.get(shift.row),
    }


def _summary(review: Review, shifts: Sequence[Mapping[str, Any]], moved: Sequence[str]) -> Iterator[str]:
    outcome, names = review.charts[0], [case.name for case in review.cases]
    name, rows = outcome.series.name, np.flatnonzero(np.isfinite(outcome.series.values))
    if own := [shift for shift in shifts if shift["name"] == name]:
        yield own[-1]["text"]
        if also := [each["name"] for each in (*own[-1]["labels"], *own[-1]["features"])]:
            yield f"What else changed then: {listed(also, 5)}."
        if own[:-1]:
            yield f"It had shifted before, at batch {listed([shift['batch'] for shift in own[:-1]])}."
    elif len(rows) < FEWEST:
        yield f"{len(rows)} values of {name} are too few to look for a shift, which takes {FEWEST}."
    else:
        yield f"No lasting shift of {name} was found in {len(rows)} batches."
    for chart in (outcome, *(each for each in review.charts[1:] if each.spec)):
        yield from _signals(chart, names)
    if others := len(review.charts) - 1:
        which = f"these shifted: {listed(moved, 5)}" if moved else "none shifted"
        yield f"Of {others} other chart{'s' * (others > 1)}, {which}."


def _signals(chart: Chart, names: Sequence[str]) -> Iterator[str]:
    name, latest = chart.series.name, np.flatnonzero(np.isfinite(chart.series.values))[-RECENT:]
    if beyond := [names[row] for row, rule in chart.signals if rule == BEYOND]:
        yield f"Beyond the control limits of {name}: {listed(beyond)}."
    if recent := [(row, rule) for row, rule in chart.signals if row in latest and rule != BEYOND]:
        yield f"The latest run signal of {name} is at batch {names[recent[-1][0]]}: {recent[-1][1]}."
    if chart.outside:
        yield f"Out of specification for {name}: {listed([names[row] for row in chart.outside])}."


def _warnings(review: Review) -> Iterator[str]:
    outcome, names = review.charts[0], [case.name for case in review.cases]
    name, limits, values = outcome.series.name, outcome.limits, outcome.series.values
    if limits.count < BASELINE / 2:
        yield f"The limits rest on only {limits.count} batches, so they are rough. {BASELINE} are usual."
    if limits.sigma == 0:
        yield f"All baseline batches have the same {name}, so any other value signals."
    if inside := [
        names[each.row] for each in outcome.shifts if {each.row - 1, each.row} <= {*review.baseline}
    ]:
        yield (
            f"{name} shifted inside the baseline, at batch {listed(inside)}, so the limits mix two levels. "
            "Choose a baseline on one side of it."
        )
    elif wild := [names[row] for row, rule in outcome.signals if rule == BEYOND and row in review.baseline]:
        yield f"The baseline itself is beyond its limits at {listed(wild)}, which widens them."
    if unstable := [chart.series.name for chart in review.charts if chart.spec and chart.shifts]:
        yield f"Cpk and Ppk assume a stable process, and these have shifted: {listed(unstable)}."
    if lacking := [name for name, value in zip(names, values, strict=True) if np.isnan(value)]:
        yield f"No number for {name}: {listed(lacking)}."
