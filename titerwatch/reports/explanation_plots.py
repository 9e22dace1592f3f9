"""The figures of the root-cause report."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.ccpca import ClusterMap
from titerwatch.analysis.rootcause.comparison import Comparison
from titerwatch.analysis.rootcause.evidence.findings import Evidence
from titerwatch.analysis.rootcause.explanation import Explanation
from titerwatch.analysis.rootcause.features.feature import SPREADS, Feature
from titerwatch.analysis.rootcause.features.span import Axis
from titerwatch.analysis.rootcause.features.transitions import SIZE
from titerwatch.analysis.rootcause.grouping import Group
from titerwatch.reports.explanation_curves import Curve, close_view, curve_of, median_curve, value_range
from titerwatch.reports.page import COLOURS, INK, figure, packed, plot_text, step_marks

Trace = dict[str, Any]
MOST_LINES = 20
FEW_LINES = 5
MOST_BARS = 12
SHADE = "rgba(230, 159, 0, 0.14)"
GREY = "#8a94a3"
SYMBOLS = ("circle", "square", "triangle-up", "cross", "x", "triangle-down")


def titled(name: str, unit: str = "") -> dict[str, Any]:
    return {"title": {"text": plot_text(f"{name} ({unit})" if unit and unit not in name else name)}}


def time_axis(axis: Axis) -> dict[str, Any]:
    return titled(axis.noun if axis.scale == 1 else f"{axis.noun}s from the start")


class Plots:
    """Each group keeps one colour and one symbol throughout. The focus batch is black, and on top."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation
        self.focus = explanation.focus.story.case if explanation.focus else None
        groups = explanation.split.groups
        if explanation.comparisons:
            main = explanation.comparisons[0]
            groups = tuple(dict.fromkeys((main.good, main.bad, *groups)))
        self._style = {group: number % len(COLOURS) for number, group in enumerate(groups)}
        others = tuple(case.name for case in explanation.cases if case is not self.focus)
        self.groups = groups or (Group("other batches", "other batches", "", others),)

    def colour(self, group: Group) -> str:
        return COLOURS[self._style[group]] if group in self._style else GREY

    def _rows(self, group: Group) -> list[int]:
        cases = self.explanation.cases
        return [
            row for row, case in enumerate(cases) if case.name in group.batches and case is not self.focus
        ]

    def _markers(
        self, groups: Iterable[Group], x: Sequence[Any] | Floats, y: Sequence[Any] | Floats
    ) -> list[Trace]:
        """A point for each batch, from `x` and `y` in the order of the cases."""
        cases = self.explanation.cases
        sets = [
            (group.name, self._rows(group), self.colour(group), SYMBOLS[self._style.get(group, 0)], 8)
            for group in groups
        ]
        if self.focus:
            own = [row for row, case in enumerate(cases) if case is self.focus]
            sets.append((self.focus.name, own, INK, "diamond", 12))
        return [
            {
                "x": [x[row] for row in rows],
                "y": [y[row] for row in rows],
                "text": [plot_text(cases[row].name) for row in rows],
                "name": plot_text(name),
                "mode": "markers",
                "marker": {"color": colour, "symbol": symbol, "size": size, "opacity": 0.85},
                "hovertemplate": "%{text}: %{y:.5~r}<extra></extra>",
            }
            for name, rows, colour, symbol, size in sets
            if any(y[row] is not None for row in rows)
        ]

    def outcomes(self) -> Markup:
        explanation = self.explanation
        values = [case.outcome if isinstance(case.outcome, float) else None for case in explanation.cases]
        if sum(value is not None for value in values) < 2:
            return Markup()
        names = [plot_text(short(case.name, 14)) for case in explanation.cases]
        ticks = list(range(0, len(names), -(-len(names) // 34)))
        lines = [
            {
                "type": "line",
                "xref": "paper",
                "x0": 0,
                "x1": 1,
                "y0": each,
                "y1": each,
                "line": {"dash": "dot", "width": 1},
            }
            for each in explanation.split.thresholds
        ]
        layout = {
            "xaxis": {
                "tickvals": ticks,
                "ticktext": [names[tick] for tick in ticks],
                "tickangle": -45,
                "showgrid": False,
            },
            "yaxis": titled(explanation.outcome, explanation.outcome_unit),
            "shapes": lines,
            "showlegend": True,
        }
        traces = self._markers(self.groups, range(len(names)), values)
        return figure(traces, layout, label=f"{explanation.outcome} of each batch", height=280)

    def trajectories(
        self, feature: Feature, groups: Sequence[Group], *, size: float | None = None, small: bool = False
    ) -> Markup:
        """Each group's batches and their median, with the feature's span shaded.

        The view closes in until a difference of `size` can be seen.
        """
        explanation, offline = self.explanation, feature.source == "offline"
        units = explanation.described.inputs.measurements if offline else explanation.described.inputs.tags
        base = (
            explanation.described.offline.get(feature.variable) if offline else explanation.described.timeline
        )
        if feature.variable not in units or base is None:
            return Markup()
        timeline = explanation.described.timeline
        view = close_view(feature, size, timeline.length / base.axis.scale) if timeline and size else None
        thin, bold, drawn = [], [], []
        for group in sorted(groups, key=lambda each: -len(each.batches)):
            cases = [explanation.cases[row] for row in self._rows(group)]
            curves = [curve for case in cases if (curve := curve_of(case, feature, base.axis, view))]
            if not curves:
                continue
            shown = np.linspace(0, len(curves) - 1, min(len(curves), FEW_LINES if small else MOST_LINES))
            style = {"legendgroup": plot_text(group.name), "legendrank": groups.index(group)}
            line = {"color": self.colour(group), "width": 1}
            thin += [
                {**_trace(curves[index]), **style, "line": line, "opacity": 0.4, "showlegend": False}
                for index in shown.astype(int)
            ]
            name = f"{group.name} ({len(curves)})"
            bold.append({**_trace(median_curve(name, curves)), **style, "line": {**line, "width": 2.5}})
            drawn += curves
        if self.focus and (curve := curve_of(self.focus, feature, base.axis, view)):
            bold.append({**_trace(curve), "line": {"color": INK, "width": 2}})
            drawn.append(curve)
        title = f"{feature.variable}, running SD" if feature.kind in SPREADS else feature.variable
        if view and feature.kind == SIZE:
            title = f"change in {title}"
        layout = {
            "xaxis": time_axis(base.axis),
            "yaxis": {**titled(title, units[feature.variable]), "range": value_range(drawn, feature, size)},
            "shapes": ([] if feature.span.series == "batch" else shaded(feature.span.start, feature.span.end))
            + step_marks({step.name: float(base.axis(step.start)) for step in base.axis.steps}),
            "showlegend": True,
        }
        return figure(thin + bold, layout, label=f"{title} over time", height=210 if small else 300)

    def values(self, evidence: Evidence, comparison: Comparison) -> Markup:
        """The number that was tested, for each batch, with each group's mean as a bar."""
        groups, change = (comparison.good, comparison.bad), evidence.difference
        x = np.full(len(evidence.values), 2.0)
        for number, group in enumerate(groups):
            rows = self._rows(group)
            x[rows] = number + (np.arange(len(rows)) * 0.618 % 1 - 0.5) * 0.5
        shown = [group.name for group in groups] + ([self.focus.name] if self.focus else [])
        names = [plot_text(short(name, 14)) for name in shown]
        layout = {
            "xaxis": {
                "tickvals": [0, 1, 2],
                "ticktext": names,
                "range": [-0.6, len(names) - 0.4],
                "showgrid": False,
            },
            "yaxis": _measure_axis(evidence, comparison),
            "shapes": [
                {
                    "type": "line",
                    "x0": at - 0.38,
                    "x1": at + 0.38,
                    "y0": each.mean,
                    "y1": each.mean,
                    "line": {"width": 1.5},
                }
                for at, each in enumerate((change.reference, change.other))
            ],
            "showlegend": False,
        }
        label = f"{evidence.feature}, for each batch"
        return figure(self._markers(groups, x, evidence.counted), layout, label=label, height=300)

    def scatter(self, evidence: Evidence, comparison: Comparison) -> Markup:
        """An outcome that was tested as a number against the feature, with the least-squares line."""
        explanation, target, x = self.explanation, comparison.target, evidence.counted
        if evidence.slope is None or target.outcome is None:
            return Markup()
        y = np.full(len(x), np.nan)
        y[target.rows] = target.outcome
        y = target.levelled(y)
        both = np.isfinite(x + y)
        ends = np.array([x[both].min(), x[both].max()])
        fitted = y[both].mean() + evidence.slope.value * (ends - x[both].mean())
        line = {"x": ends, "y": fitted, "mode": "lines", "line": {"color": GREY}, "hoverinfo": "skip"}
        layout = {
            "xaxis": _measure_axis(evidence, comparison),
            "yaxis": titled(
                "adjusted " * bool(target.allowance) + explanation.outcome, explanation.outcome_unit
            ),
            "showlegend": False,
        }
        traces = [line, *self._markers((comparison.good, comparison.bad), x, y)]
        return figure(traces, layout, label=f"{explanation.outcome} against {evidence.feature}", height=300)

    def map(self, clusters: ClusterMap, comparison: Comparison) -> Markup:
        reach = max(1.15, 1.1 * float(np.abs(clusters.points[:, 0]).max()))
        across = f"← like {comparison.good.name}     first component     like {comparison.bad.name} →"
        layout = {"xaxis": {**titled(across), "range": [-reach, reach]}, "yaxis": titled("second component")}
        traces = self._markers(self.groups, *clusters.points.T)
        for trace in traces:
            trace["hovertemplate"] = "%{text}<extra></extra>"
        return figure(traces, layout, label="The ccPCA map of the batches", height=340)

    def contributions(self, clusters: ClusterMap, comparison: Comparison) -> Markup:
        """Each variable has at most three bars, so that one variable cannot hide the runners-up."""
        bars: dict[Feature, float] = {}
        for feature, loading in clusters.contributions:
            if len(bars) < MOST_BARS and sum(bar.variable == feature.variable for bar in bars) < 3:
                bars[feature] = abs(loading)
        trace = {
            "type": "bar",
            "orientation": "h",
            "x": list(bars.values()),
            "y": [plot_text(f"{short(bar.variable)}, {bar.span}") for bar in bars],
            "hovertext": [plot_text(bar.kind) for bar in bars],
            "hoverinfo": "text+x",
            "marker": {"color": "#44546a" if comparison.reliable else "#b9c0ca"},
        }
        layout = {"xaxis": titled("contribution"), "yaxis": {"autorange": "reversed", "ticksuffix": " "}}
        return figure([trace], layout, label="The largest ccPCA contributions", height=340)

    def basis_fit(self, tag: str) -> Markup:
        fits = [fit for fit in self.explanation.described.fits if fit.tag == tag]
        timeline = self.explanation.described.timeline
        if not fits or timeline is None:
            return Markup()
        traces = [
            {
                "x0": fit.time[0],
                "dx": fit.time[1] - fit.time[0],
                "y": packed(values),
                "mode": "lines",
                "line": {"color": colour, "width": width},
                "name": name,
                "showlegend": fit is fits[0],
                "hoverinfo": "skip",
            }
            for fit in fits
            for name, values, colour, width in (
                ("data", fit.curve, "#b9c0ca", 1),
                ("fit", fit.fitted, INK, 1.6),
            )
        ]
        layout = {
            "xaxis": time_axis(timeline.axis),
            "yaxis": titled(tag, self.explanation.described.inputs.tags[tag]),
        }
        return figure(traces, layout, label=f"The basis fit of {tag}", height=240)


def _measure_axis(evidence: Evidence, comparison: Comparison) -> dict[str, Any]:
    name = "mean" if evidence.feature.kind in ("level", "value") else evidence.feature.kind
    return titled("adjusted " * bool(comparison.target.allowance) + name, evidence.feature.unit)


def short(name: str, most: int = 24) -> str:
    """Names often differ at one end only, so the middle goes."""
    return name if len(name) <= most else f"{name[: most - 5]}…{name[-4:]}"


def _trace(curve: Curve) -> Trace:
    steps = np.diff(curve.time)
    even = len(steps) and np.allclose(steps, steps[0])
    return {
        **({"x0": curve.time[0], "dx": steps[0]} if even else {"x": packed(curve.time)}),
        "y": packed(curve.values),
        "name": plot_text(curve.name),
        "mode": "lines+markers" if len(curve.time) < 30 else "lines",
        "marker": {"size": 4},
        "hovertemplate": plot_text(curve.name) + ": %{y:.5~r}<extra></extra>",
    }


def shaded(start: float, end: float) -> list[dict[str, Any]]:
    shape = {"yref": "paper", "y0": 0, "y1": 1, "x0": start, "x1": end}
    return [
        {
            **shape,
            "type": "rect",
            "fillcolor": SHADE,
            "line": {"color": SHADE, "width": 14 * (start == end)},
        }
    ]
