"""A story's two figures: the origin against the good batches' band, and the timeline of what followed."""

from typing import Any

import numpy as np
from markupsafe import Markup

from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.monitor.excursions import Excursion
from titerwatch.reports.explanation_plots import GREY, shaded, short, time_axis, titled
from titerwatch.reports.explanation_stories import Narrator
from titerwatch.reports.page import COLOURS, INK, figure, packed, plot_text

# The plot opens on the origin, with this many times its length, or this share of the batch, on each side.
MARGIN, LEAST_MARGIN = 2.0, 0.05
MOST_ROWS = 14


def origin_plot(narrator: Narrator) -> Markup:
    story, axis = narrator.story, narrator.axis
    origin, profile = story.excursions[0], story.case.profile
    if origin.kind == "lab" or profile is None:
        days, values = story.case.samples(origin.variable)
        time = days * DAY
    else:
        time, values = profile.time, profile.mean[:, profile.tags.index(origin.variable)]
    low, centre, high = story.baseline.band(origin.variable, time, profile.landmarks if profile else ())
    x = axis(time + narrator.since_start(origin, 0.0))
    start, end = axis(np.array(narrator.times(origin)))
    margin = max(MARGIN * (end - start), LEAST_MARGIN * (x[-1] - x[0]))
    view = [max(x[0], start - margin), min(x[-1], end + margin)]
    low, high = _within_experience(narrator, low), _within_experience(narrator, high)
    shown = np.array([values, centre, low, high])[:, (x >= view[0]) & (x <= view[1])]
    bottom, top = _value_range(shown[:2], shown[2:])
    known = np.isfinite(low + high)
    band = {"fill": "toself", "fillcolor": "#cfe4f2", "line": {"width": 0}, "hoverinfo": "skip"}
    traces = [
        _line(
            np.r_[x[known], x[known][::-1]],
            np.r_[low[known], high[known][::-1]],
            narrator.others,
        )
        | band,
        _line(x, centre, "usual") | {"line": {"color": COLOURS[0], "width": 1.2}},
        _line(x, values, story.case.name)
        | {"line": {"color": INK, "width": 2}, "mode": "lines+markers" if origin.kind == "lab" else "lines"},
    ]
    layout = {
        "xaxis": {**time_axis(axis), "range": view},
        "yaxis": {
            **titled(origin.variable, origin.unit),
            "range": [bottom, top],
        },
        "shapes": shaded(start, end),
        "legend": {"traceorder": "reversed"},
    }
    return figure(
        traces, layout, label=f"{origin.variable} against {narrator.others}", height=_height(narrator)
    )


def _within_experience(narrator: Narrator, edge: Floats) -> Floats:
    """The band's edge, but no further out than any good batch ever was: a flow has no band below zero."""
    origin, readings = narrator.story.excursions[0], []
    for case in narrator.story.baseline.cases:
        if origin.kind == "lab":
            readings.append(case.samples(origin.variable)[1])
        elif case.profile and origin.variable in case.profile.tags:
            readings.append(case.profile.mean[:, case.profile.tags.index(origin.variable)])
    return np.clip(edge, *_extent(np.concatenate(readings)))


def _value_range(lines: Floats, band: Floats) -> tuple[float, float]:
    """All of the lines, and as much of the band as leaves them half of the height."""
    (low, high), (lowest, highest) = _extent(lines), _extent(band)
    room = (high - low) / 2
    bottom, top = np.clip(lowest, low - room, low), np.clip(highest, high, high + room)
    return bottom - room / 6, top + room / 6


def _extent(values: Floats) -> tuple[float, float]:
    return np.fmin.reduce(values, None, initial=np.nan), np.fmax.reduce(values, None, initial=np.nan)


def timeline_plot(narrator: Narrator) -> Markup:
    """A row for each variable that went off course, in the order in which they did."""
    story, axis, rows = narrator.story, narrator.axis, _rows(narrator)
    bars = [each for each in story.excursions if each.variable in rows]
    spans = axis(np.array([narrator.times(each) for each in bars]))
    first, last = axis(np.array([0.0, narrator.length]))

    def colour(excursion: Excursion) -> str:
        return COLOURS[1] if excursion is bars[0] else GREY

    trace = {
        "type": "bar",
        "orientation": "h",
        "base": spans[:, 0],
        "x": np.maximum(spans[:, 1] - spans[:, 0], (last - first) / 150),
        "y": [rows.index(each.variable) for each in bars],
        "width": 0.6,
        "marker": {"color": [colour(each) for each in bars]},
        "hovertext": [plot_text(narrator.sentence(each)) for each in bars],
        "hoverinfo": "text",
    }
    names = {"tickvals": list(range(len(rows))), "ticktext": [plot_text(short(each)) for each in rows]}
    layout = {
        "xaxis": {**time_axis(axis), "range": [first, last]},
        "yaxis": {**names, "range": [max(len(rows), 5) - 0.5, -0.5]},
        "barmode": "overlay",
    }
    return figure([trace], layout, label="When each variable was off course", height=_height(narrator))


def _rows(narrator: Narrator) -> list[str]:
    return list(dict.fromkeys(each.variable for each in narrator.story.excursions))[:MOST_ROWS]


def _height(narrator: Narrator) -> int:
    return max(270, 80 + 16 * len(_rows(narrator)))


def _line(x: Floats, y: Floats, name: str) -> dict[str, Any]:
    return {"x": packed(x), "y": packed(y), "name": plot_text(name), "mode": "lines"}
