"""Level, slope, variability, noise and extremes of each tag, over phases and over windows of time."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.rootcause.features.feature import EXTREMES, RUN, Feature, per
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.timeline import Timeline

MEASURES = ("level", "slope", "variability", "noise", *EXTREMES)
# A span needs this share of its blocks. A batch that ends in it may lack less, or a trend would bias it.
COVERED = 0.7
LACKING_AT_END = 0.05
# Under this share of a tag's range, a slope or a spread is floating-point residue.
ROUNDING = 1e-6


@compiled(allocates=False)
def _measure_stretch(
    mean: Floats, spread: Floats, lowest: Floats, highest: Floats, residue: float, out: Floats
) -> None:
    """Puts the `MEASURES` of one tag's run of blocks into `out`, unless too many of them are missing.

    The slope is the least-squares line's, for each block, and the variability is the SD about that line.
    The noise is the SD from block to block: second differences cancel a ramp, with six times its square.
    """
    count, middle, level = 0, 0.0, 0.0
    for row in range(len(mean)):
        if math.isfinite(mean[row]):
            count, middle, level = count + 1, middle + row, level + mean[row]
    if count < max(COVERED * len(mean), 1):
        return
    middle, level, high, low = middle / count, level / count, np.nan, np.nan
    tt = ty = yy = inside_blocks = bends = bend_squares = 0.0
    for row in range(len(mean)):
        if math.isfinite(mean[row]):
            t, y = row - middle, mean[row] - level
            tt, ty, yy = tt + t * t, ty + t * y, yy + y * y
            high, low = np.fmax(high, highest[row]), np.fmin(low, lowest[row])
            inside_blocks += spread[row] ** 2 / count if spread[row] > 0 else 0.0
        bend = mean[row] - 2 * mean[row - 1] + mean[row - 2] if row >= 2 else np.nan
        if math.isfinite(bend):
            bends, bend_squares = bends + 1, bend_squares + bend * bend
    slope = ty / tt if count > 2 else np.nan
    variability = math.sqrt(abs(yy - slope * ty) / (count - 2) + inside_blocks)
    noise = math.sqrt(bend_squares / bends / 6 + inside_blocks)
    out[0], out[4], out[5] = level, high, low
    out[1] = slope * (abs(slope) * count > residue)
    out[2], out[3] = variability * (variability > residue), noise * (noise > residue)


@compiled()
def _measure_batch(tables: tuple[Floats, ...], columns: np.ndarray, rows: np.ndarray, out: Floats) -> None:
    mean, spread, lowest, highest = tables
    for tag, column in enumerate(columns):
        if column < 0:
            continue
        least = np.nanmin(mean[:, column])
        residue = ROUNDING * max(np.nanmax(mean[:, column]) - least, abs(least) * 1e-3)
        for span in range(len(rows)):
            own = slice(rows[span, 0], rows[span, 1]), column
            _measure_stretch(mean[own], spread[own], lowest[own], highest[own], residue, out[tag, span])


def measure(timeline: Timeline, tags: Sequence[str], spans: Sequence[Span]) -> dict[str, Floats]:
    """(tags, spans, batches) for each of the `MEASURES`, with NaN where a batch has too little of a span."""
    values = np.full((len(timeline.profiles), len(tags), len(spans), len(MEASURES)), np.nan)
    for profile, bounds, own in zip(timeline.profiles, timeline.bounds_of(spans), values, strict=True):
        if profile is None or len(profile.time) < 2:
            continue
        block, (start, end) = profile.time[1] - profile.time[0], bounds.T
        rows = np.searchsorted(profile.time, bounds - 1e-3 * block)
        rows[end >= profile.duration - 1e-3 * block, 1] = len(profile.time)
        rows[~(end - profile.duration <= LACKING_AT_END * (end - start) + block)] = 0
        columns = np.array([profile.tags.index(tag) if tag in profile.tags else -1 for tag in tags], int)
        tables = profile.mean, profile.spread, profile.lowest, profile.highest
        _measure_batch(tables, columns, rows, own)
        own[..., MEASURES.index("slope")] *= timeline.axis.scale / block
    return dict(zip(MEASURES, values.transpose(3, 1, 2, 0), strict=True))


def unit_of(kind: str, unit: str, timeline: Timeline) -> str:
    """Of a measure, given the tag's."""
    return per(unit, timeline.axis.unit) if kind == "slope" else unit


def inline_features(
    timeline: Timeline, units: Mapping[str, str], windows: bool
) -> Iterator[tuple[Feature, Floats]]:
    """`units` names the tags to describe. `windows` adds each window, and each run of three."""
    spans = [*(timeline.steps or (timeline.phases.values() if timeline.expected else ())), timeline.whole]
    spans += [*timeline.windows(1), *timeline.windows(RUN)] if windows and len(timeline.edges) > 2 else []
    for kind, of_kind in measure(timeline, tuple(units), spans).items():
        for tag, of_tag in zip(units, of_kind, strict=True):
            for span, values in zip(spans, of_tag, strict=True):
                if kind not in EXTREMES or span.series != "window":
                    yield Feature(tag, kind, span, unit_of(kind, units[tag], timeline)), values
