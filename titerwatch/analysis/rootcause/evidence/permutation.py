"""The max-statistic permutation test: how often a shuffled outcome goes so closely with any feature.

A feature's score is z = sign(r) √(−(n − k − 1.5) ln(1 − r²)), where r correlates it with the target over the
n batches that have it, once the allowance's k terms are out of both. That is Student's t on a normal scale,
so features with gaps compete fairly. The target is shuffled inside its strata, which is exact for any
distribution; with a drift, what the drift leaves of it is shuffled, which is nearly so.
"""

import math

import numpy as np

from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.evidence.target import Flags, Target
from titerwatch.analysis.rootcause.features.feature import SPREADS, FeatureSet

# The share of reports with no real difference that are called reliable. It leaves a margin under 1 in 20.
LEVEL = 0.04
# Caps the score of a feature that parts the groups perfectly, such as a feed that one group lacks.
LEAST_UNEXPLAINED = 1e-3
TIE = 2e-3


def comparable(features: FeatureSet) -> Floats:
    """The values, with spreads as logarithms. A feature that only rounding moves becomes NaN."""
    values = features.values.copy()
    spreads = np.array([feature.kind in SPREADS for feature in features.features], dtype=bool)
    typical = mean_present(values[:, spreads])
    values[:, spreads] = np.log(values[:, spreads] + np.where(typical > 0, 0.05 * typical, 1.0))
    low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    values[:, ~(high - low > 1e-7 * np.abs(high))] = np.nan
    return values


def _standard(values: Floats) -> tuple[Floats, Flags]:
    known = np.isfinite(values)
    centred = np.where(known, values - mean_present(values), 0.0)
    length = np.linalg.norm(centred, axis=0)
    flat = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    return centred / np.where(flat, np.inf, length), known


@np.errstate(invalid="ignore", divide="ignore")
def _score(cross: Floats, squares: Floats, bad: Floats, count: Floats, target: Target) -> Floats:
    """r is `cross` over the root of `squares`. Of the `count` batches that have a feature, `bad` are so."""
    fewest = 3 if target.smaller > 4 else min(2, target.smaller)
    freedom = np.fmax(count - target.allowance.terms.shape[1] - 1.5, 0.1)
    score = np.sqrt(-freedom * np.log(np.clip(1 - cross**2 / squares, LEAST_UNEXPLAINED, 1)))
    return np.where((np.minimum(bad, count - bad) >= fewest) & (squares > 1e-9), np.sign(cross) * score, 0.0)


@np.errstate(invalid="ignore", divide="ignore")
def scores(values: Floats, target: Target, leaving_out: bool = False) -> Floats:
    """Each feature's z, positive where bad batches are higher. `leaving_out` gives a row without each one."""

    def total(each: np.ndarray) -> Floats:
        return each.sum(axis=0) - (each if leaving_out else 0)

    x, known = _standard(target.tamed(values))
    y, count = target.badness[:, None] * known, total(known)
    xy, xx, yy = (total(a * b) - total(a) * total(b) / count for a, b in ((x, y), (x, x), (y, y)))
    return _score(xy, xx * yy, total(target.bad[:, None] & known), count, target)


@np.errstate(invalid="ignore", divide="ignore")
def null_maxima(values: Floats, target: Target) -> Floats:
    """The largest |z| among all features, for each of the target's orders.

    Features with the same gaps share their counts, so only the largest sum of each such set is scored.
    """
    standard, known = _standard(target.tamed(values))
    _, gaps = np.unique(np.packbits(known, axis=0), axis=1, return_inverse=True)
    order = np.argsort(gaps.ravel(), kind="stable")
    starts = np.flatnonzero(np.diff(gaps.ravel()[order], prepend=-1))
    single, patterns = standard[:, order].astype(np.float32), known[:, order[starts]].astype(float)
    terms, count, maxima = np.linalg.qr(target.allowance.terms[target.rows])[0], patterns.sum(axis=0), []
    for block in np.array_split(target.orders, math.ceil(len(target.orders) / 128)):
        y = target.badness[block] - target.badness[block] @ terms @ terms.T
        cross = np.maximum.reduceat(np.abs(y.astype(np.float32) @ single), starts, axis=1).astype(float)
        squares = y**2 @ patterns - (y @ patterns) ** 2 / count
        maxima.append(_score(cross, squares, target.bad[block] @ patterns, count, target).max(axis=1))
    return np.concatenate(maxima)


def p_values(observed: Floats | float, maxima: Floats) -> Floats:
    """The share of orders that reach each observed |z|. The real order is one of them."""
    return np.maximum(len(maxima) - np.searchsorted(np.sort(maxima), np.abs(observed) - TIE), 1) / len(maxima)


def smallest_p(target: Target) -> float:
    """The p-value of a feature that is the target itself."""
    matches = np.abs(target.badness[target.orders] @ target.badness)
    return float(np.mean(matches >= (1 - 1e-9) * matches[0]))
