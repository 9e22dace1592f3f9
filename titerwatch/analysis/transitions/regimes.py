"""Regimes: a tag's slope or scatter moves to other values and stays there, whatever its level does."""

import math

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.transitions.blocks import TINY
from titerwatch.analysis.transitions.constants import Constants
from titerwatch.analysis.transitions.knn_kernel import Singles, distance, ranked


@compiled(allocates=False)
def _distances(values: Floats, window: Floats, k: int, share: float, span: float, scratch: Singles) -> float:
    """The Equation 7 distance to `window` that `share` of `values` do not exceed."""
    each = scratch[-len(values) :]
    for index in range(len(values)):
        each[index] = distance(values[index], window, k, span, scratch) / span
    return ranked(each, max(1, round(share * len(values))), scratch) * span


@compiled(allocates=False)
def separation(series: Floats, least: float, c: Constants, scratch: Singles) -> float:
    """How far nearly all of the latest blocks are from those before, over the distances within each side."""
    before, after = series[: -c.hold], series[-c.hold :]
    span, higher = max(series) - min(series), 0
    for new in after:
        for old in before:
            higher += new > old
    # Sides that interleave cannot lie far apart, and most do.
    if span <= c.regime_threshold * least or 1 - c.usual < higher / (len(after) * len(before)) < c.usual:
        return 0.0
    k = math.ceil(c.neighbours * c.hold)
    across = _distances(after, before, min(k, len(before) // 2), 1 - c.usual, span, scratch)
    # Within a side, each block is also its own nearest neighbour.
    within = max(
        _distances(before, before, k + 1, 0.5, span, scratch),
        _distances(after, after, k + 1, 0.5, span, scratch),
    )
    return across / max(within, least)


@compiled(allocates=False)
def _median(values: Floats, scratch: Singles) -> float:
    low, above = min(values), scratch[-len(values) :]
    span = max(values) - low + TINY
    for index in range(len(values)):
        above[index] = (values[index] - low) / span
    return low + span * ranked(above, (len(values) + 1) // 2, scratch)


@compiled(allocates=False)
def is_kink(slopes: Floats, change: float, c: Constants) -> bool:
    """Whether most of the slope's `change` came at once, as it does not in growth or a daily cycle."""
    for index in range(2, len(slopes)):  # noqa: SIM110 (numba has no generator expressions)
        if (slopes[index] - slopes[index - 2]) / change > c.sudden:
            return True
    return False


@compiled(allocates=False)
def boundary(series: Floats, c: Constants, scratch: Singles) -> tuple[int, float, float]:
    """How many of the latest blocks belong to the new regime, and the median of each side."""
    old, new = _median(series[: -c.hold], scratch), _median(series[-c.hold :], scratch)
    blocks, best, total = 0, 0.0, 0.0
    for count in range(1, len(series)):
        total += min(max((series[-count] - old) / (new - old), 0.0), 1.0) - 0.5
        if total > best:
            blocks, best = count, total
    return blocks, old, new
