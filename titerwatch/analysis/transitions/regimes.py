"""Regimes: a tag's slopes, or its readings about their trend, leave their old neighbours for new ones."""

import math
from functools import cache

import numpy as np

from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import RESIDUE, is_switch
from titerwatch.analysis.transitions.constants import Constants
from titerwatch.analysis.transitions.knn_kernel import Singles, contrast, sort_into
from titerwatch.analysis.transitions.shifts import GOLDEN, PATTERN, SLOPE, TINY, Records, Shift, push

PICKS = 8  # readings that stand for a block
_MIDDLE_SDS = 2.56  # what the middle 80% of a normal distribution span


@cache
def regime_scale(c: Constants) -> np.dtype[np.void]:
    """One tag at one scale: the slopes between blocks, and the swings of picked readings."""
    blocks = 2 * c.hold + 1
    return np.dtype(
        [(name, np.int64) for name in ("size", "seen", "pick")]
        + [("total", np.float64), ("level", np.float64)]
        + [(name, np.float64, (PICKS + 1,)) for name in ("picks", "means")]
        + [("slopes", np.float32, (blocks,)), ("swings", np.float32, (PICKS * blocks,))]
        + [("scores", np.float32, (2, 3))],
        align=True,
    )


@compiled(allocates=False, inline="always")
def pick(scale: np.void, reading: float, row: int) -> None:
    """Of each stride, keep one reading's swing about the trend of all the readings around it."""
    stride, picks, means = scale["size"] // PICKS, scale["picks"], scale["means"]
    means[-1] += reading / stride
    if row <= scale["pick"] + 1:
        picks[-1] = reading
    if not row & (stride - 1):
        trend = (means[-1] - means[0]) / PICKS
        late = (_place(row - (PICKS // 2 + 1) * stride, stride) + 0.5) / stride - 0.5
        push(scale["swings"], picks[PICKS // 2] - sum(means) / len(means) - trend * late)
        push(picks, reading)
        push(means, 0.0)
        scale["pick"] = row + _place(row, stride)


@compiled(allocates=False)
def _place(row: int, stride: int) -> int:
    """Which reading is picked from the stride after `row`: one by chance, so in step with no cycle."""
    return ((row // stride) ** 2 * GOLDEN & 0xFFFF) * stride >> 16


@compiled(allocates=False)
def seek_regime(
    tag: np.void, step: Shift, scale: np.void, c: Constants, scratch: Singles, found: Records, count: int
) -> int:
    """At a block's end: the new count of `found`. A regime begins where its two sides' contrast peaks."""
    size, blocks = scale["size"], min(scale["seen"], 2 * c.hold + 1)
    push(scale["slopes"], scale["total"] / size - scale["level"])
    scale["level"], scale["total"], scale["seen"] = scale["total"] / size, 0.0, scale["seen"] + 1
    least = max(c.faint * step.span, RESIDUE * abs(scale["level"]), TINY)
    for feature in range(SLOPE, PATTERN + (size > PICKS)):
        each = 1 if feature == SLOPE else PICKS
        series = scale["slopes"][-blocks:] if feature == SLOPE else scale["swings"][-PICKS * blocks :]
        scores, side, score = scale["scores"][feature - SLOPE], each * c.hold, 0.0
        if 2 * blocks >= 3 * c.hold:
            old, new = _sides(series[-2 * side :], side, scratch)
            score, k = TINY, min(math.ceil(c.neighbours * c.hold), len(old))
            if feature == SLOPE and not (old[-k] >= new[k - 1] and new[-k] >= old[k - 1]):  # unless mingled
                # Each must be far from the other, as a curve that settles is not.
                score = min(contrast(old, new, k, least)) / c.slope_threshold
            elif feature == PATTERN and max(old[-1], new[-1]) > least:
                digit = min(tag["sizes"])  # The one step of an on-off output is none.
                digit *= not is_switch(digit, max(tag["highest"], -tag["lowest"]))
                close = max(least, digit / 2, c.close * max(_scatter(old), _scatter(new)))
                score = pattern_contrast(old, new, k, close) / c.pattern_threshold
        push(scores, score)
        if score and scores[0] <= scores[1] > max(score, 1.0):
            old, new = _sides(series[:-each], side, scratch)
            found[count] = step
            shift = found[count]
            shift.feature, shift.block, shift.closed = feature, size, True
            shift.start = shift.end = step.known - (c.hold + 1) * size - size // 2
            shift.before = old[len(old) // 2] / size if feature == SLOPE else _scatter(old)
            shift.after = new[len(new) // 2] / size if feature == SLOPE else _scatter(new)
            shift.score = scores[1] * c.threshold
            count += feature == PATTERN or _is_kink(series, (shift.after - shift.before) * size, c)
    return count


@compiled(allocates=False)
def pattern_contrast(old: Singles, new: Singles, k: int, close: float) -> float:
    """Above 1 if the scatter or the shape has changed: noise that became a two-level cycle, say."""
    back, forth = contrast(old, new, k, close)
    return math.sqrt(back * forth)


@compiled(allocates=False, inline="always")
def _sides(series: Singles, latest: int, scratch: Singles) -> tuple[Singles, Singles]:
    old, new = scratch[latest : len(series)], scratch[:latest]
    sort_into(series[:-latest], old)
    sort_into(series[-latest:], new)
    return old, new


@compiled(allocates=False)
def _scatter(swings: Singles) -> float:
    """The SD of sorted `swings`, judged without the outer tenths, where a step would lie."""
    tenth = len(swings) // 10
    return (swings[-1 - tenth] - swings[tenth]) / _MIDDLE_SDS


@compiled(allocates=False)
def _is_kink(slopes: Singles, change: float, c: Constants) -> bool:
    """Whether most of the slope's `change` came at once, as it does not in growth or a daily cycle."""
    for index in range(2, len(slopes)):  # noqa: SIM110 (numba has no generator expressions)
        if (slopes[index] - slopes[index - 2]) / change > c.sudden:
            return True
    return False
