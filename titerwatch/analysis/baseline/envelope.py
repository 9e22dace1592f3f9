"""How far from their course good batches go in each view, and the limits that follow from it.

A limit is a band of several SDs at that time, which is all that a well-behaved variable needs, and an
allowance at any time for the upsets that good batches have had. So a pulse or a swing that comes at random
is no news, yet it does not hide a smaller fault that lasts, which a wider view sees.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.special import stdtrit

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.course import Course, at, fit_course, without_each
from titerwatch.analysis.baseline.trace import Grid, Ints, Traces
from titerwatch.analysis.baseline.views import (
    RESTS,
    Quantity,
    Seen,
    View,
    delayed,
    lasting,
    mean_present,
    running_views,
)
from titerwatch.analysis.batch import Floats


@dataclass(frozen=True)
class Envelope:
    """`bands` are tables like the course's, and `allowances` are (below and above, variables).

    `replayed` has each good batch's highest score against limits that were set without it, and `faulty`
    tells those that were very far out for long.
    """

    grid: Grid
    course: Course
    bands: Mapping[View, Floats]
    allowances: Mapping[View, Floats]
    replayed: Floats
    faulty: NDArray[np.bool_]

    @cached_property
    def heights(self) -> dict[View, float]:
        """The factor on each limit at which good batches would not have crossed. It is 1 in a calm plant.

        A plant that has surprised will again, perhaps in another variable, and most surprises are brief. So
        the brief views give way to the worst good batch, and the others to the second worst. Freaks count
        as one. No culture makes a tag stick.
        """
        second, worst = np.unique([0, 1, *self.replayed.clip(0, constants.FREAK)])[-2:].clip(1).tolist()
        brief = {view for view in self.bands if view.quantity == "level" and view.width <= constants.WIDENING}
        return {view: worst if view in brief else second for view in self.bands} | {View("stuck"): 1.0}

    def for_step(self, step: float) -> "Envelope":
        """For a batch that is sampled less often than the history, and whose means are so much noisier."""
        if step <= self.grid.step:
            return self
        widening = np.ones(len(self.grid.variables))
        widening[: len(self.grid.tags)] = (step / self.grid.step) ** 0.5
        levels = {view: band * widening for view, band in self.bands.items() if view.measure == "level"}
        return replace(self, bands={**self.bands, **levels})

    def scores(self, seen: Seen, slots: Ints) -> tuple[Floats, Floats]:
        """Each value as a share of its limit, and of the distance that is unusual. 0 where there is none."""
        view, (below, above) = seen.view, self.allowances[seen.view]
        band, sizes = at(self.bands[view], _slots(view, slots)), np.abs(seen.values)
        limit = self.heights[view] * band + np.where(seen.values < 0, below, above)
        return np.fmax(sizes / limit, 0), np.fmax(sizes / (constants.UNUSUAL * band), 0)


def views_of(grid: Grid, offsets: Mapping[Quantity, Floats], slots: Ints) -> Iterator[Seen]:
    """All that is judged. Each lab result stands by itself, so a change in it is no news."""
    level, longest = offsets["level"], grid.ticks_in(1 / 3)
    previous = delayed(level, 1)
    for view, values, news in running_views("level", level, 1, longest):
        news = np.full(values.shape, news)
        if grid.tick <= grid.step:  # One sample proves nothing: the last two must both bear the view out.
            news &= 2 * np.minimum(view.rows(level) * values, view.rows(previous) * values) > values**2
        news[..., len(grid.tags) :] = not view.change
        yield Seen(view, values, news)
        if view.width > constants.WIDENING and not view.change:
            yield lasting(level, view.width)
    for view, values, news in running_views(
        "variability", offsets["variability"], constants.SCATTER_TICKS, longest
    ):
        yield Seen(view, values, news & (values > 0))  # Smooth running is no fault, short of a rest.
    for rest in RESTS:
        yield Seen(View(rest), offsets[rest])
    if grid.additions:
        yield _additions(grid, level, slots)


def _additions(grid: Grid, level: Floats, slots: Ints) -> Seen:
    """How much more than usual each expected addition brought: a test made once, just after it."""
    width, sizes = grid.ticks_in(constants.JITTER), np.full_like(level, np.nan)
    for (column, opens, closes), batch in product(grid.additions, range(len(level))):
        before, after = np.argmax(slots[batch] >= opens), np.argmax(slots[batch] >= closes) + width
        if before >= width and width < after <= level.shape[1]:
            sides = [level[batch, end - width : end, column] for end in (before, after)]
            sizes[batch, after - 1, column] = mean_present(sides[1]) - mean_present(sides[0])
    return Seen(View("addition", 2 * width, change=True), sizes)


def fit_envelope(grid: Grid, traces: Traces, resolutions: Floats) -> Envelope:
    """Judges each good batch against the others, and sets the limits by how far they went."""
    course, slots = fit_course(traces, resolutions), traces.slots
    bands, allowances, replayed, faulty = {}, {}, np.zeros(len(slots)), np.zeros(len(slots), bool)
    resting = np.flatnonzero(mean_present(course.moving[-1]) < 0.5)
    for view, values, news in views_of(grid, course.offsets(traces), slots):
        if view.quantity in RESTS:
            table = _rests(grid, view, values)
        elif view.quantity != "lasting":  # That has the band of the level before it, and has fewer upsets.
            table = _bands(grid, course, view, values, slots)
        bands[view], band = table[-1:].copy(), at(table, _slots(view, slots))
        if view.quantity == "addition":  # It is planned, so it has no upsets and says nothing of the plant's.
            allowances[view] = np.zeros((2, 1))
            continue
        upsets = np.array([_highest(side - constants.UNUSUAL * band) for side in (-values, values)])
        if view.quantity in ("shut", "saturated"):  # A controller may need no output for a good while.
            rest = grid.ticks_in(constants.QUIET * max(constants.AMPLE / len(slots), 1))
            upsets = np.maximum(upsets, rest / constants.RECORD_MARGIN)
        second, record = constants.RECORD_MARGIN * np.sort(upsets, axis=1)[:, -2:, None].swapaxes(0, 1)
        below, above = np.where(upsets == upsets.max(axis=1, keepdims=True), second, record)[:, :, None]
        scores = np.abs(values) * news / (band + np.where(values < 0, below, above))
        allowances[view], peaks = record[:, 0], _highest(scores)
        faulty |= (peaks > constants.FREAK).any(axis=1) & (view.quantity == "lasting")
        # A tag that is mostly at rest has no scale, so its first pulse says nothing of the other tags.
        peaks[:, resting] *= peaks[:, resting] <= constants.FREAK
        replayed = np.maximum(replayed, peaks.max(axis=1, initial=0))
    return Envelope(grid, course.of_all(), bands, allowances, replayed, faulty)


def _bands(grid: Grid, course: Course, view: View, values: Floats, slots: Ints) -> Floats:
    """So many of the good batches' SDs that normal ones would keep to the rate.

    An SD may be low by luck, so it is never under its mean for the batch, nor under those just beside it.
    """
    mean, square = (without_each(each, _slots(view, slots)) for each in (values, values**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    tests, freedom = constants.LOOKS * len(grid.variables), len(values) - 1
    if view.quantity == "addition":  # A tag's few additions are much alike, and share one spread.
        spread = spread * 0 + np.sqrt(mean_present(spread**2, axis=1))[:, None]
        tests = len(grid.additions)
        freedom *= tests // len({column for column, *_ in grid.additions})
    least = constants.LEAST_LOG_SPREAD if view.quantity == "variability" else course.least
    floor = np.fmax(mean_present(spread, axis=1), least).astype(np.float32)
    reach = round(grid.ticks_in(constants.JITTER) / view.stride)
    spread = np.maximum(spread, maximum_filter1d(np.fmax(spread, floor[:, None]), 2 * reach + 1, axis=1))
    return spread * np.float32(-stdtrit(freedom, constants.RATE / (2 * tests)))


def _rests(grid: Grid, view: View, values: Floats) -> Floats:
    """The band of a rest is the same at all times. One that most good batches never have is unusual."""
    least = constants.LEAST_STUCK if view.quantity == "stuck" else grid.ticks_in(constants.QUIET)
    band = np.maximum(np.quantile(_highest(values), 0.75, axis=0) / constants.UNUSUAL, least)
    return np.broadcast_to(band, (len(values) + 1, 1, len(band)))


def _highest(values: Floats) -> Floats:
    return np.fmax.reduce(values, axis=1, initial=0)


def _slots(view: View, slots: Ints) -> Ints:
    return view.rows(slots) // view.stride
