"""A batch's trajectory, thinned for a plot, and the view that makes a small difference visible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.rootcause.features import transitions
from titerwatch.analysis.rootcause.features.feature import SPREADS, Feature
from titerwatch.analysis.rootcause.features.span import Axis

POINTS = 300
# A difference under this share of the axis is hard to see.
VISIBLE = 0.1


@dataclass(frozen=True)
class Curve:
    name: str
    time: Floats
    values: Floats


def curve_of(case: Case, feature: Feature, axis: Axis, view: tuple[float, float] | None) -> Curve | None:
    """The feature's variable over time, or its running SD where that is what differs."""
    if feature.source == "offline":
        days, values = case.samples(feature.variable)
        return Curve(case.name, axis(days * DAY), values) if len(days) else None
    profile = case.profile
    if profile is None or feature.variable not in profile.tags:
        return None
    time, column = axis.of_batch(profile, profile.time), profile.tags.index(feature.variable)
    if feature.kind in SPREADS:
        size = max(5, 4 * len(time) // POINTS)
        values = _running_sd(profile, column, size)
    else:
        rows = slice(*np.searchsorted(time, view)) if view else slice(None)
        time = time[rows]
        size = len(time) // POINTS + 1
        values = _blocks(profile.mean[rows, column], size).mean(axis=1)
        if view and feature.kind == transitions.SIZE:
            # Batches start a step from different levels, which would hide how far each went.
            values = values - next(iter(values[np.isfinite(values)]), np.nan)
    return Curve(case.name, _blocks(time, size).mean(axis=1), values) if np.isfinite(values).any() else None


def _blocks(values: Floats, size: int) -> Floats:
    return values[: len(values) // size * size].reshape(-1, size)


def _running_sd(profile: BatchProfile, column: int, size: int) -> Floats:
    blocks, line = _blocks(profile.mean[:, column], size), np.linspace(-1, 1, size)
    residual = blocks - blocks.mean(axis=1, keepdims=True) - np.outer(blocks @ line / (line @ line), line)
    values = np.sqrt(np.mean(residual**2 + _blocks(profile.spread[:, column], size) ** 2, axis=1))
    for transition in profile.division.transitions:
        first, last = np.searchsorted(profile.time, [transition.start, transition.end]) // size
        values[first : last + 1] = np.nan
    return values


def median_curve(name: str, curves: Sequence[Curve]) -> Curve:
    """At the times of the longest curve, wherever at least half of the curves have a value."""
    time = max(curves, key=lambda curve: len(curve.time)).time
    slack = float(np.min(np.diff(time), initial=np.inf)) / 2
    table = np.array([np.interp(time, curve.time, curve.values) for curve in curves])
    table[[(time <= each.time[0] - slack) | (time >= each.time[-1] + slack) for each in curves]] = np.nan
    count = np.isfinite(table).sum(axis=0)
    middle = np.take_along_axis(np.sort(table, axis=0), np.array([(count - 1) // 2, count // 2]), axis=0)
    return Curve(name, time, np.where(count >= len(curves) / 2, middle.mean(axis=0), np.nan))


def close_view(feature: Feature, size: float, length: float) -> tuple[float, float] | None:
    """The times to show of a transition, in a batch of `length`. Other findings show the whole batch."""
    if feature.kind not in (transitions.TIME, transitions.SIZE):
        return None
    margin = max(length / 40, 2 * size if feature.kind == transitions.TIME else 0.0)
    return feature.span.start - margin, feature.span.end + margin


def value_range(curves: Sequence[Curve], feature: Feature, size: float | None) -> list[float] | None:
    """The values inside the feature's span, where the whole range would hide a shift of `size`."""
    if not size or not curves or feature.kind not in ("level", "value"):
        return None
    time, values = np.hstack([(curve.time, curve.values) for curve in curves])
    inside = values[(time >= feature.span.start) & (time <= feature.span.end) & np.isfinite(values)]
    whole = np.nanmax(values) - np.nanmin(values)
    if not len(inside) or size > VISIBLE * whole:
        return None
    low, high = np.quantile(inside, [0.03, 0.97])
    margin = max((high - low) / 2, size)
    return [low - margin, high + margin] if high - low < whole / 3 else None
