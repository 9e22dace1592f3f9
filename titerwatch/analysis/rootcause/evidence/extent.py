"""The real extent of a difference: the test finds it in a fixed span, which it seldom fills exactly."""

from dataclasses import replace

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.evidence.permutation import scores
from titerwatch.analysis.rootcause.evidence.target import Target
from titerwatch.analysis.rootcause.features.feature import EXTREMES, Feature
from titerwatch.analysis.rootcause.features.inline import MEASURES, measure
from titerwatch.analysis.rootcause.features.offline import SECOND, SHARED, VALUE
from titerwatch.analysis.rootcause.features.span import FEW_DAYS
from titerwatch.analysis.rootcause.features.table import Description

# Ends that move by less than this share of a phase leave the difference in that phase.
SAME_PHASE = 0.1
# The score that continues a difference which is reliable later. Chance gives it 1 time in 160.
STANDS_OUT = 2.5


def real_extent(feature: Feature, described: Description, target: Target) -> Feature:
    """The feature over the stretch in which the groups differ by half as much as in its own span, or more.

    A difference that grew slowly is traced further back, for as long as it stands out.
    """
    name, span, timeline = feature.variable, feature.span, described.timeline
    if feature.kind in (VALUE, SECOND):
        sampled = described.offline[name].of(feature.kind)
        cells, values = [sampled.span(day, day) for day in range(len(sampled.times))], sampled.values
    elif timeline and feature.kind in MEASURES and feature.kind not in EXTREMES:
        cells = timeline.moments if feature.kind == "level" else timeline.windows(1)
        values = measure(timeline, [name], cells)[feature.kind][0]
    else:
        return feature
    # The span must end where most batches still run, or few would have a figure for it.
    batches = np.isfinite(values[:, target.rows]).sum(axis=1)
    count = 1 + np.flatnonzero(batches >= SHARED * batches.max())[-1]
    cells, values = cells[:count], values[:count]
    within = np.flatnonzero([span.start <= (cell.start + cell.end) / 2 <= span.end for cell in cells])
    gaps, standing = np.nan_to_num(target.gap(values.T)), scores(values.T, target)
    if not len(within) or not (sign := np.sign(gaps[within].sum())):
        return feature
    first, last = stretch(gaps * sign, within[0], within[-1] + 1)
    while first and standing[first - 1] * sign >= STANDS_OUT:
        first -= 1
    real = replace(cells[first], end=cells[last - 1].end)
    if real.series == "window" and span.axis.noun == "day" and real.end - real.start >= FEW_DAYS:
        real = replace(real, start=round(real.start, 1), end=min(round(real.end, 1), cells[-1].end))
    moved = max(abs(real.start - span.start), abs(real.end - span.end))
    if span.series in ("phase", "step") and moved < SAME_PHASE * (span.end - span.start):
        return feature
    return replace(feature, span=real)


def stretch(gaps: Floats, first: int, last: int) -> tuple[int, int]:
    """The run of `gaps`, overlapping `first:last`, in which most are over half of its own mean there.

    A gap counts from −½, if it is none, to +½, if it reaches that mean, and the run has the largest sum.
    A second pass is needed where the difference fills little of `first:last`.
    """
    start, end, size = first, last, 0.0
    for _ in range(2):
        size = max(size, gaps[max(start, first) : min(end, last)].mean())
        running = np.r_[0.0, np.cumsum(np.clip(gaps / size, 0, 1) - 0.5)]
        inside = running[first : last + 1]
        end = first + int((inside - np.minimum.accumulate(inside)).argmax())
        start, end = int(running[:end].argmin()), end + int(running[end:].argmax())
    return start, end
