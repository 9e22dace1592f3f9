"""A page that draws each batch's tags, distance, threshold and detected phases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from titerwatch.analysis.batch import DAY, HOUR, Floats
from titerwatch.analysis.transitions.results import Transition
from titerwatch.reports import phase_list
from titerwatch.reports.page import COLOURS, INK, figure, packed, plot_text, render, step_marks, write_text
from titerwatch.reports.phase_list import Divided, Plotted

MOST_TAGS = 12
_PANEL_PIXELS = 84
_MOST_POINTS = 2048
_HIGHEST = 10  # thresholds; a tag without noise scores without limit, and would flatten every other peak


def write(batches: Sequence[Divided], path: Path) -> None:
    sections = [
        {
            "headline": phase_list.headline(batch),
            "warnings": batch.warnings,
            "table": phase_list.table(batch),
            "settings": phase_list.settings(batch),
            "figure": _figure(batch, batch.trace),
            "hidden": max(0, len(batch.trace.profile.tags) - MOST_TAGS),
        }
        for batch in batches
        if batch.trace
    ]
    write_text(path, render("phases.html", title="Detected phases", sections=sections))


def _figure(batch: Divided, trace: Plotted) -> Markup:
    profile, transitions = trace.profile, batch.division.transitions
    zero, per_unit, axis_title = _time_axis(batch, profile.duration)
    panels = []
    for tag in _shown_tags(trace, transitions):
        unit = profile.units.get(tag, "")
        name = f"{tag} ({unit})" if unit and not tag.endswith(("]", ")")) else tag
        panels.append((name, profile.time, profile.mean[:, profile.tags.index(tag)], COLOURS[0]))
    distance = np.minimum(trace.distance, _HIGHEST * trace.threshold)
    panels.append(("distance, and its threshold", *_peaks(trace.time, distance), INK))

    traces: list[dict[str, Any]] = []
    titles: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"showlegend": False}
    for number, (name, time, values, colour) in enumerate(panels, 1):
        axis = "" if number == 1 else str(number)
        top = 1 - (number - 0.75) / len(panels)
        layout[f"yaxis{axis}"] = {"domain": [1 - number / len(panels), top], "nticks": 4}
        titles.append(
            {"text": plot_text(name), "x": 0, "y": top, "xref": "paper", "yref": "paper"}
            | {"xanchor": "left", "yanchor": "bottom", "showarrow": False}
        )
        traces.append(
            {"x": packed(zero + time / per_unit), "y": packed(values), "yaxis": f"y{axis}"}
            | {"mode": "lines", "line": {"color": colour, "width": 1}, "hoverinfo": "x+y"}
        )
    ends = [zero, zero + profile.duration / per_unit]
    traces.append(
        {"x": ends, "y": [trace.threshold] * 2, "yaxis": f"y{axis}", "mode": "lines", "hoverinfo": "y"}
        | {"line": {"color": COLOURS[1], "width": 1, "dash": "dash"}}
    )
    bands = [
        {"type": "rect", "x0": zero + each.start / per_unit, "x1": zero + each.end / per_unit}
        | {"yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.45}
        | {"fillcolor": COLOURS[4], "line": {"color": COLOURS[4], "width": 2}}
        for each in transitions
    ]
    numbers = [
        {"text": str(number), "x": zero + (phase.start + phase.end) / 2 / per_unit, "y": 1, "yref": "paper"}
        | {"yanchor": "bottom", "showarrow": False}
        for number, phase in enumerate(batch.division.phases, 1)
    ]
    layout["xaxis"] = {"title": {"text": axis_title}, "anchor": f"y{axis}", "range": ends}
    steps = step_marks({each.name: zero + each.start / per_unit for each in batch.recipe})
    layout |= {"shapes": bands + steps, "annotations": titles + numbers}
    return figure(traces, layout, label=phase_list.headline(batch), height=70 + _PANEL_PIXELS * len(panels))


def _time_axis(batch: Divided, duration: float) -> tuple[float, float, str]:
    """The axis's first value, the batch time in one of its units, and its title."""
    if batch.clock.origin is None:
        return batch.clock.first, batch.clock.unit_seconds or 1.0, "time, as in the file"
    return (0.0, DAY, "days since the start") if duration > 3 * DAY else (0.0, HOUR, "hours since the start")


def _shown_tags(trace: Plotted, transitions: Sequence[Transition]) -> list[str]:
    """Tags that lead a transition are chosen first, then others that moved, then those that vary at all."""
    profile = trace.profile

    def rank(tag: str) -> tuple[float, bool]:
        places = [each.tags.index(tag) for each in transitions if tag in each.tags]
        return min(places, default=np.inf), not np.fmax.reduce(
            np.abs(np.diff(profile.mean[:, profile.tags.index(tag)])), initial=0
        )

    chosen = sorted(profile.tags, key=rank)[:MOST_TAGS]
    return [tag for tag in profile.tags if tag in chosen]


def _peaks(time: Floats, distance: Floats) -> tuple[Floats, Floats]:
    """Fewer points, each the highest of its stretch, so that no crossing of the threshold is lost."""
    firsts = np.arange(0, len(time), -(-len(time) // _MOST_POINTS))
    return time[firsts], np.fmax.reduceat(distance, firsts)
