"""A replay's alerts and forecasts as JSON, as a summary and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from markupsafe import Markup

from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE
from titerwatch.analysis.batch import DAY, HOUR, Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.listing import listed
from titerwatch.analysis.monitor.events import Incident, Notice
from titerwatch.analysis.monitor.forecast import Forecast
from titerwatch.analysis.monitor.watch import Watch
from titerwatch.analysis.profile import BatchProfile
from titerwatch.reports.page import COLOURS, figure, packed, plain, plot_text, render, write_json, write_text

_MOST_TAG_PLOTS = 24
_ROW_PIXELS = 16


@dataclass(frozen=True)
class Played:
    """One batch's replay. `band` is the good batches' (low, centre, high) of the tag first warned of."""

    case: Case
    profile: BatchProfile
    good: bool | None
    history: int
    false_alarm_rate: float | None
    events: Sequence[Incident]
    forecasts: Sequence[Forecast]
    band: tuple[Floats, Floats, Floats] | None

    @staticmethod
    def of(
        case: Case, good: bool | None, baseline: Baseline, watch: Watch, forecasts: Sequence[Forecast]
    ) -> "Played":
        profile = case.profile
        assert profile is not None
        tags = next((each.first.tags for each in watch.events if each.first.severity == "warning"), ())
        drawn = tags and tags[0] in profile.tags
        band = baseline.band(tags[0], profile.time, profile.landmarks) if drawn else None
        rate = baseline.false_alarm_rate if baseline.ready else None
        return Played(case, profile, good, len(baseline.batches), rate, watch.events, forecasts, band)

    @property
    def warnings(self) -> list[Incident]:
        return [event for event in self.events if event.first.severity == "warning"]

    def end_of(self, event: Incident) -> float | None:
        return event.end(self.profile.duration)


def content_of(batches: Sequence[Played], rule: str, notes: Sequence[str]) -> dict[str, Any]:
    def told(notice: Notice, batch: Played) -> dict[str, Any]:
        label = batch.profile.clock.label
        times = {"start": label(notice.start), "detected_at": label(notice.known_at)}
        return {"kind": notice.kind, **times, "tags": list(notice.tags), "text": notice.text}

    alerts = [
        {"batch": batch.case.name, "severity": event.first.severity, **told(event.first, batch)}
        | {"end": None if (end := batch.end_of(event)) is None else batch.profile.clock.label(end)}
        | {"updates": [told(update, batch) for update in event.updates]}
        for batch in batches
        for event in batch.events
    ]
    rates = [batch.false_alarm_rate for batch in batches if batch.false_alarm_rate is not None]
    rate = sum(rates) / len(rates) if rates else None
    content = {
        "summary": _summary(batches, rule, rate),
        "false_alarm_rate": rate,
        "batches": [
            {"batch": each.case.name, "outcome": each.case.outcome, "good": each.good}
            | {"history": each.history, "warnings": len(each.warnings)}
            for each in batches
        ],
        "alerts": alerts,
        "forecasts": [{"batch": each.case.name, **vars(day)} for each in batches for day in each.forecasts],
        "warnings": [*notes, *_short_history(batches)],
    }
    return plain(content)


def _summary(batches: Sequence[Played], rule: str, rate: float | None) -> list[str]:
    lines = [f"Batches played: {len(batches)}. A good one has {rule}."]
    for good, words in ((True, "Good batches"), (False, "Bad batches"), (None, "Batches with no outcome")):
        group = [batch for batch in batches if batch.good is good]
        warned = [batch for batch in group if batch.warnings]
        line = f"{words} with a warning: {len(warned)} of {len(group)}."
        if good and rate is not None:
            line += f" About {rate:.0%} are expected to have a false one."
        elif warned:
            share = median(each.warnings[0].first.known_at / each.profile.duration for each in warned)
            count = median(len(each.warnings) for each in warned)
            line += f" Typically each had {count:g}, and the first came {share:.0%} of the way through it."
        lines += [line] if group else []
    return lines


def _short_history(batches: Sequence[Played]) -> list[str]:
    names = [batch.case.name for batch in batches if batch.false_alarm_rate is None]
    text = (
        f"Departures need {FEWEST_TO_JUDGE} other good batches, and so were not watched in {listed(names)}."
    )
    return [text] if names else []


def write(batches: Sequence[Played], content: dict[str, Any], folder: Path) -> None:
    write_json(folder / "report.json", content)
    length = median(batch.profile.duration for batch in batches)
    axis = (DAY, "day") if length > 3 * DAY else (HOUR, "hour") if length > 3 * HOUR else (60.0, "minute")
    axis = axis if batches[0].profile.clock.in_seconds else (1.0, "time since the start")
    warned = [batch for batch in batches if batch.warnings]
    plots = {
        batch.case.name: _first_tag(batch, batch.band, *axis)
        for batch in warned[:_MOST_TAG_PLOTS]
        if batch.band
    }
    page = render(
        "replay.html",
        title="What titerwatch would have told",
        content=content,
        timeline=_timeline(batches, *axis),
        batches=[batch for batch in batches if batch.warnings or batch.forecasts],
        plots=plots,
        scale=axis[0],
        noun=axis[1],
    )
    write_text(folder / "report.html", page)


def _timeline(batches: Sequence[Played], scale: float, noun: str) -> Markup:
    """A line for each batch, thick while a warning was open, with a mark where it was raised."""
    traces: list[dict[str, Any]] = []
    for good, name, colour in (
        (True, "good", COLOURS[0]),
        (False, "bad", COLOURS[1]),
        (None, "no outcome", "#777"),
    ):
        rows = [(row, batch) for row, batch in enumerate(batches) if batch.good is good]
        warnings = [(row, batch, event) for row, batch in rows for event in batch.warnings]
        whole = [(row, 0.0, batch.profile.duration) for row, batch in rows]
        spans = [(row, e.first.start, b.end_of(e) or b.profile.duration) for row, b, e in warnings]
        for width, lines in ((1, whole), (6, spans)):
            x = [time for _, start, end in lines for time in (start / scale, end / scale, None)]
            y = [row for row, _, _ in lines for _ in range(3)]
            style = {"mode": "lines", "line": {"color": colour, "width": width}, "hoverinfo": "skip"}
            traces.append({"x": x, "y": y, "name": name, "showlegend": width > 1, **style})
        traces.append(
            {
                "x": [event.first.known_at / scale for _, _, event in warnings],
                "y": [row for row, _, _ in warnings],
            }
            | {"text": [plot_text(event.first.text) for _, _, event in warnings], "hoverinfo": "text"}
            | {"mode": "markers", "marker": {"color": "#000", "symbol": "diamond"}, "showlegend": False}
        )
    names = {"tickvals": list(range(len(batches))), "ticktext": [plot_text(b.case.name) for b in batches]}
    layout = {
        "xaxis": {"title": {"text": noun}},
        "yaxis": {**names, "range": [len(batches), -1], "zeroline": False},
    }
    return figure(traces, layout, label="Each batch's warnings", height=130 + _ROW_PIXELS * len(batches))


def _first_tag(batch: Played, band: Sequence[Floats], scale: float, noun: str) -> Markup:
    first, profile = batch.warnings[0].first, batch.profile
    low, _, high = band
    x, values = packed(profile.time / scale), profile.mean[:, profile.tags.index(first.tags[0])]
    edge: dict[str, Any] = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    traces = [
        edge | {"y": packed(low), "showlegend": False},
        edge
        | {"y": packed(high), "fill": "tonexty", "fillcolor": "rgba(0,114,178,0.2)", "name": "good batches"},
        {
            "x": x,
            "y": packed(values),
            "line": {"color": COLOURS[1], "width": 1},
            "name": plot_text(batch.case.name),
        },
    ]
    raised = {"type": "line", "x0": first.known_at / scale, "x1": first.known_at / scale, "yref": "paper"}
    layout = {
        "xaxis": {"title": {"text": noun}},
        "yaxis": {"title": {"text": plot_text(first.tags[0])}},
        "shapes": [raised | {"y0": 0, "y1": 1, "line": {"dash": "dash", "width": 1}}],
    }
    return figure(traces, layout, label=first.text, height=260)
