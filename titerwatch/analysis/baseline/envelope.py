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
    mean_present,
    running_views,
)
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

_CELLS = 500_000  # of the history that are fitted at a time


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
        levels = {
            view: band * widening.astype(np.float32)
            for view, band in self.bands.items()
            if view.measure == "level"
        }
        return replace(self, bands={**self.bands, **levels})

    def scores(self, seen: Seen, slots: Ints) -> Floats:
        """Each value as a share of its limit. 0 where there is none."""
        view = seen.view
        return _shares(seen, self.bands[view], slots, self.heights[view], self.allowances[view][:, None])

    def oddness(self, seen: Seen, slots: Ints) -> Floats:
        """Each value as a share of the distance that is unusual."""
        return _shares(
            seen, self.bands[seen.view], slots, constants.UNUSUAL, 0 * self.allowances[seen.view][:, None]
        )


def views_of(
    grid: Grid, course: Course, offsets: Mapping[Quantity, Floats], slots: Ints, first: int = 0
) -> Iterator[Seen]:
    """All that is judged, of the variables from the grid's `first`. A change in a lab result is no news."""
    level, longest = offsets["level"], grid.ticks_in(1 / 3)
    previous = delayed(level, 1)
    for view, values, news in running_views("level", level, 1, longest):
        if view.quantity == "level":
            if grid.tick <= grid.step:  # One sample proves nothing: the last two must both bear the view out.
                news &= 2 * np.minimum(view.rows(level) * values, view.rows(previous) * values) > values**2
            news = news & ~course.lab if view.change else news | course.lab
        yield Seen(view, values, news)
    for view, values, news in running_views(
        "variability", offsets["variability"], constants.SCATTER_TICKS, longest
    ):
        yield Seen(view, values, news & (values > 0))  # Smooth running is no fault, short of a rest.
    for rest in RESTS:
        yield Seen(View(rest), offsets[rest])
    if grid.additions:
        yield _additions(grid, level, slots, first)


def _additions(grid: Grid, level: Floats, slots: Ints, first: int) -> Seen:
    """How much more than usual each expected addition brought: a test made once, just after it."""
    width, sizes = grid.ticks_in(constants.JITTER), np.full_like(level, np.nan)
    for (column, opens, closes), batch in product(grid.additions, range(len(level))):
        before, after = np.argmax(slots[batch] >= opens), np.argmax(slots[batch] >= closes) + width
        if before >= width and width < after <= level.shape[1] and 0 <= column - first < level.shape[2]:
            sides = [level[batch, end - width : end, column - first] for end in (before, after)]
            sizes[batch, after - 1, column - first] = mean_present(sides[1]) - mean_present(sides[0])
    return Seen(View("addition", 2 * width, change=True), sizes)


def fit_envelope(grid: Grid, traces: Traces, resolutions: Floats) -> Envelope:
    """Judges each good batch against the others, and sets the limits by how far they went.

    Variables are fitted a few at a time, as the tables for each left-out batch would fill memory.
    """
    count, size = len(grid.variables), max(_CELLS // traces.slots.size, 1)
    resolutions = np.pad(resolutions, (0, len(grid.labs)))
    parts = [_fit(grid, traces, resolutions, slice(first, first + size)) for first in range(0, count, size)]
    return Envelope(
        grid,
        Course._make(np.concatenate(each, -1) for each in zip(*(part.course for part in parts), strict=True)),
        {view: np.concatenate([part.bands[view] for part in parts], -1) for view in parts[0].bands},
        {view: np.concatenate([part.allowances[view] for part in parts], -1) for view in parts[0].bands},
        np.max([part.replayed for part in parts], axis=0),
        np.any([part.faulty for part in parts], axis=0),
    )


def _fit(grid: Grid, traces: Traces, resolutions: Floats, columns: slice) -> Envelope:
    lab, slots = np.arange(len(grid.variables)) >= len(grid.tags), traces.slots
    traces = traces.of_columns(columns)
    course = fit_course(traces, resolutions[columns], lab[columns])
    tables, allowances, replayed, faulty = {}, {}, np.zeros(len(slots)), np.zeros(len(slots), bool)
    resting = mean_present(course.moving[-1]) < 0.5
    for seen in views_of(grid, course, course.offsets(traces), slots, columns.start):
        view, values, news = seen
        if view.quantity == "lasting":  # It has the band of its mean, and fewer upsets.
            tables[view] = tables[View("level", view.width)]
        else:
            tables[view] = _rests(grid, seen) if view.quantity in RESTS else _bands(grid, course, seen, slots)
        if view.quantity == "addition":  # It is planned, so it has no upsets and says nothing of the plant's.
            allowances[view] = np.zeros((2, len(resting)), np.float32)
            continue
        band = constants.UNUSUAL * at(tables[view], _slots(view, slots))
        upsets = np.array([_highest(side - band) for side in (-values, values)])
        if view.quantity in ("shut", "saturated"):  # A controller may need no output for a good while.
            rest = grid.ticks_in(constants.QUIET * max(constants.AMPLE / len(slots), 1))
            upsets = np.maximum(upsets, rest / constants.RECORD_MARGIN)
        second, record = constants.RECORD_MARGIN * np.sort(upsets, axis=1)[:, -2:, None].swapaxes(0, 1)
        without_own = np.where(upsets == upsets.max(axis=1, keepdims=True), second, record)
        peaks = _highest(_shares(seen, tables[view], slots, 1.0, without_own) * news)
        allowances[view] = record[:, 0]
        faulty |= (peaks > constants.FREAK).any(axis=1) & (view.quantity == "lasting")
        # A tag that is mostly at rest has no scale, so its first pulse says nothing of the other tags.
        peaks[:, resting] *= peaks[:, resting] <= constants.FREAK
        replayed = np.maximum(replayed, peaks.max(axis=1))
    bands = {view: table[-1:].copy() for view, table in tables.items()}
    return Envelope(grid, course.of_all(), bands, allowances, replayed, faulty)


def _bands(grid: Grid, course: Course, seen: Seen, slots: Ints) -> Floats:
    """So many of the good batches' SDs that normal ones would keep to the rate.

    An SD may be low by luck, so it is never under its mean for the batch, nor under those just beside it.
    """
    view, values, _ = seen
    mean, square = (without_each(each, _slots(view, slots)) for each in (values, values**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    tests, freedom = constants.LOOKS * len(grid.variables), len(values) - 1
    if view.quantity == "addition":  # A tag's few additions are much alike, and share one spread.
        spread = spread * 0 + np.sqrt(mean_present(spread**2, axis=1)).astype(np.float32)[:, None]
        tests = len(grid.additions)
        freedom *= tests // len({column for column, *_ in grid.additions})
    least = constants.LEAST_LOG_SPREAD if view.quantity == "variability" else course.least
    floor = np.fmax(mean_present(spread, axis=1), least).astype(np.float32)
    reach = round(grid.ticks_in(constants.JITTER) / view.stride)
    spread = np.maximum(spread, _highest_nearby(np.fmax(spread, floor[:, None]), reach))
    return spread * np.float32(-stdtrit(freedom, constants.RATE / (2 * tests)))


def _rests(grid: Grid, seen: Seen) -> Floats:
    """The band of a rest is the same at all times. One that most good batches never have is unusual."""
    least = constants.LEAST_STUCK if seen.view.quantity == "stuck" else grid.ticks_in(constants.QUIET)
    band = np.maximum(np.quantile(_highest(seen.values), 0.75, axis=0) / constants.UNUSUAL, least)
    return np.tile(band.astype(np.float32), (len(seen.values) + 1, 1, 1))


def _shares(seen: Seen, bands: Floats, slots: Ints, height: float, allowances: Floats) -> Floats:
    """Of a limit: so many times the band, and the allowance of (side, batch, variable)."""
    return _divide(seen.values, bands, slots, seen.view.stride, np.float32(height), allowances)


@compiled()
def _divide(
    values: Floats, bands: Floats, slots: Ints, stride: int, height: float, allowances: Floats
) -> Floats:
    shares = np.empty_like(values)
    for batch, row in np.ndindex(values.shape[:2]):
        slot = min(slots[batch, (row + 1) * stride - 1] // stride, bands.shape[1] - 1)
        for column in range(values.shape[2]):
            value, band = values[batch, row, column], height * bands[batch, slot, column]
            share = abs(value) / (band + allowances[0 if value < 0 else 1, batch, column])
            shares[batch, row, column] = share if share > 0 else 0
    return shares


def _highest_nearby(values: Floats, reach: int) -> Floats:
    """Within so many ticks either way. Each pass doubles the reach."""
    covered = 0
    while step := min(covered + 1, reach - covered):
        wider = values.copy()
        np.maximum(wider[:, step:], values[:, :-step], out=wider[:, step:])
        np.maximum(wider[:, :-step], values[:, step:], out=wider[:, :-step])
        values, covered = wider, covered + step
    return values


def _highest(values: Floats) -> Floats:
    return np.fmax.reduce(values, axis=1, initial=0)


def _slots(view: View, slots: Ints) -> Ints:
    return view.rows(slots) // view.stride
