"""Find and date lasting shifts on many charts at once, with one chance of a false one for them all.

A pattern's strength is the log-likelihood ratio of two levels against one. Shuffling the batches, for all
charts together, shows how strong the strongest pattern gets by chance. That assumes no distribution, and
charts that move together count once. A shift must then also stand if each batch partly follows the last.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.special import logsumexp, softmax

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.noise import MAD_TO_SD, Changes, rounding_error

SHUFFLES = 999
# The batches that a level must last: at either end of a stretch, and inside it.
LASTING, EPISODE = 3, 5
FEWEST = 8
# In robust SDs from the median. No batch counts as further out than this.
_CLIP = 2.5
# What the choice of a date adds to a strength by chance. An episode has one more to choose than a step.
_CHOICE = 5.0
# Dates whose strength is this close to the best are plausible: a 95% set (Siegmund, 1988).
_PLAUSIBLE = 7.35
# In SDs from the median of the batches around it.
_LONE = 4.0
# How closely each batch may follow the one before it. All count as equally likely.
_CORRELATIONS = np.arange(10)[:, None] / 10
# A shift must be this much likelier than wandering alone: 10 to 1, as a strength.
_ODDS = 2 * math.log(10)
# A date is chosen to be right within this many batches. Being exact counts this much more.
NEAR, _EXACT = 2, 0.15
_CELLS_AT_A_TIME = 200_000


@dataclass(frozen=True)
class LevelShift:
    """`row` is the first batch at the new level. The old one held from `since`, the new one up to `until`.

    `plausible` are the earliest and latest rows that fit too. `gradual` says that a straight line fits
    better than a step. `p_value` allows for all the charts that were searched together.
    """

    row: int
    since: int
    until: int
    plausible: tuple[int, int]
    gradual: bool
    strength: float
    p_value: float


def find_shifts(values: Floats, level: float, skip_lone: bool = False) -> list[list[LevelShift]]:
    """Each chart's shifts in `values` (batches, charts). Stable charts show any with the chance `level`.

    `skip_lone` finds a shift more often among failed batches. The shuffles do not repeat it, so it adds a
    little to that chance for each chart, which is too much for many.
    """
    known = [np.flatnonzero(np.isfinite(own)) for own in values.T]
    usable = [
        column
        for column, rows in enumerate(known)
        if len(rows) >= FEWEST and np.ptp(values[rows, column]) > rounding_error(values[rows, column])
    ]
    by_chance = _strongest_by_chance(values[:, usable])
    limit = float(np.sort(by_chance)[-int(level * (SHUFFLES + 1))])
    found: list[list[LevelShift]] = [[] for _ in known]
    for column in usable:
        rows = known[column][~_lone(values[known[column], column])] if skip_lone else known[column]
        own, places = values[rows, column], [*rows.tolist(), len(values)]
        edges = _confirmed(own, [0, *_divide(own, limit), len(own)], limit)
        for first, cut, last in zip(edges, edges[1:], edges[2:], strict=False):
            evidence = _Evidence(own[first:last])
            best = evidence.steps.max()
            near = [cut, *(first + LASTING + np.flatnonzero(evidence.steps >= best - _PLAUSIBLE))]
            shift = LevelShift(
                row=places[cut],
                since=places[first],
                until=places[last],
                plausible=(places[min(near)], places[max(near)]),
                gradual=bool(evidence.line > best),
                strength=evidence.strength,
                p_value=float((1 + np.sum(by_chance >= evidence.strength)) / (SHUFFLES + 1)),
            )
            found[column].append(shift)
    return found


def _lone(values: Floats) -> NDArray[np.bool_]:
    """Batches far from those around them, such as failed ones. They say nothing about the level."""
    noise = Changes(values).noise or np.inf
    return np.abs(values - median_filter(values, 2 * LASTING - 1, mode="mirror")) > _LONE * noise


def _scores(values: Floats) -> Floats:
    """Clipped, with a mean of 0 and a sum of squares of 1; or all 0. The order plays no part."""
    away = values - np.median(values)
    scale = MAD_TO_SD * np.median(np.abs(away)) or np.abs(away).mean()
    clipped = np.clip(away, -_CLIP * scale, _CLIP * scale)
    clipped -= clipped.mean()
    return clipped / (np.linalg.norm(clipped) or 1.0)


def _strength(explained: Floats | float, count: int) -> Floats:
    """From the share of the variance that two levels explain."""
    return -(count - 2) * np.log(np.maximum(1 - np.asarray(explained, float), 1e-4))


def _steps(scores: Floats) -> Floats:
    """The share explained by a step at each row from `LASTING` on. `scores` may have more axes."""
    count = len(scores)
    sizes = np.arange(LASTING, count - LASTING + 1)
    return (np.cumsum(scores, axis=0)[sizes - 1].T ** 2 * (count / (sizes * (count - sizes)))).T


class _Evidence:
    """The strengths of `steps` at each row from `LASTING` on, and of a `line`, against wandering alone.

    All are autoregressions of order 1. Less the share that it takes from the batch before, a step is one
    whole jump, and `fading` of it from then on. `odds` sums them up. `strength` is at least the best
    pattern's, at the correlation that is left beside it.
    """

    def __init__(self, values: Floats) -> None:
        count, fading, first = len(values), 1 - _CORRELATIONS, np.sqrt(1 - _CORRELATIONS**2)
        level, news, slope = (
            np.hstack([first * each[0], each[1:] - _CORRELATIONS * each[:-1]])
            for each in (np.ones(count), _scores(values), np.arange(count))
        )
        size = _dot(level, level)
        news, slope = (each - level * _dot(level, each) / size for each in (news, slope))
        rows = np.arange(LASTING, count - LASTING + 1)
        later, totals = count - 1 - rows, news.cumsum(axis=1)
        along = news[:, rows] + fading * (totals[:, -1:] - totals[:, rows])
        by_step = along**2 / (1 + fading**2 * later - (fading + fading**2 * later) ** 2 / size)
        by_line, scatter = _dot(news, slope) ** 2 / _dot(slope, slope), _dot(news, news).clip(1e-9)
        without = np.log(first) - (count - 2) / 2 * np.log(scatter)
        given = _strength(np.hstack([by_step, by_line]) / scatter, count)
        strengths = 2 * (logsumexp(without + given / 2, axis=0) - logsumexp(without))
        self.steps, self.line = strengths[:-1], float(strengths[-1])
        # Steps count by their mean likelihood, as wandering makes one date fit more often than many.
        self.odds = max(self.line - _CHOICE, float(2 * logsumexp(self.steps / 2, b=1 / len(rows))))
        best = given[:, strengths.argmax()]
        self.strength = max(self.odds + _CHOICE, float(softmax(without[:, 0] + best / 2) @ best))


def _dot(left: Floats, right: Floats) -> Floats:
    return (left * right).sum(axis=1, keepdims=True)


def _patterns(scores: Floats) -> Iterator[tuple[Floats, int, float]]:
    """For a step and each length of episode: the share explained from each row, the length and a penalty."""
    yield _steps(scores), 0, 0.0
    count, totals = len(scores), np.cumsum(scores, axis=0)[LASTING - 1 : -LASTING]
    lengths = (EPISODE * 1.25 ** np.arange(math.ceil(math.log(count, 1.25)))).round().astype(int)
    for length in lengths[lengths < len(totals)].tolist():
        sums = totals[length:] - totals[:-length]
        yield sums * sums * (count / (length * (count - length))), length, _CHOICE


def _strongest_by_chance(values: Floats) -> Floats:
    keys = np.random.default_rng(0).random((len(values), SHUFFLES))
    strongest = np.zeros(SHUFFLES)
    gaps, kinds = np.unique(np.isfinite(values), axis=1, return_inverse=True)
    for kind, has in enumerate(gaps.T):
        scores = np.apply_along_axis(_scores, 0, values[has][:, kinds.ravel() == kind]).astype(np.float32)
        orders, width = keys[has].argsort(axis=0), _CELLS_AT_A_TIME // scores.size + 1
        for first in range(0, SHUFFLES, width):
            part = strongest[first : first + width]
            for explained, _, penalty in _patterns(scores[orders[:, first : first + width]]):
                np.maximum(
                    part, _strength(explained.max(axis=0).max(axis=1), len(scores)) - penalty, out=part
                )
    # A shuffle that only ties with the real order must count against it, whatever the rounding.
    return strongest * 1.001


def _divide(values: Floats, limit: float) -> list[int]:
    """Cut at the strongest step or episode, and then within each part."""
    if len(values) < 2 * LASTING:
        return []
    strength, first, length = max(
        (_strength(explained.max(), len(values)) - penalty, LASTING + int(explained.argmax()), length)
        for explained, length, penalty in _patterns(_scores(values))
    )
    if strength <= limit:
        return []
    cuts = {first, first + length}
    parts = pairwise([0, *sorted(cuts), len(values)])
    return sorted(cuts | {a + cut for a, b in parts for cut in _divide(values[a:b], limit)})


def _confirmed(values: Floats, edges: list[int], limit: float) -> list[int]:
    """Date each cut between its neighbours, and drop the weakest until all stand against wandering."""
    while len(edges) > 2:
        margins = []
        for at in range(1, len(edges) - 1):
            evidence = _Evidence(values[edges[at - 1] : edges[at + 1]])
            chances = np.exp((evidence.steps - evidence.steps.max()) / 2)
            nearby = np.convolve(chances, np.ones(2 * NEAR + 1))[NEAR:-NEAR] + _EXACT * chances
            edges[at] = edges[at - 1] + LASTING + int(nearby.argmax())
            margins.append(min(evidence.strength - limit, evidence.odds - _ODDS))
        if min(margins) > 2 * math.log(len(margins)):
            break
        del edges[1 + int(np.argmin(margins))]
    return edges
