"""The good batches' course with a limit for each view of it, and a batch's scores against those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.course import Course
from titerwatch.analysis.baseline.trace import Grid, Ints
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
        return shares(seen, self.bands[view], slots, self.heights[view], self.allowances[view][:, None])

    def oddness(self, seen: Seen, slots: Ints) -> Floats:
        """Each value as a share of the distance that is unusual."""
        return shares(
            seen, self.bands[seen.view], slots, constants.UNUSUAL, 0 * self.allowances[seen.view][:, None]
        )


def views_of(
    grid: Grid, course: Course, offsets: Mapping[Quantity, Floats], slots: Ints, first: int = 0
) -> Iterator[Seen]:
    """All that is judged, of the variables from the grid's `first`. A change in a lab result is no news."""
    level, longest = offsets["level"], grid.ticks_in(1 / 3)
    # One sample proves nothing: where a tick has no more, the last two must both bear a view out by half.
    last_two = [2 * each for each in (level, delayed(level, 1))]
    lower, upper = np.minimum(*last_two), np.maximum(*last_two)
    for view, values, news in running_views("level", level, 1, longest):
        if view.quantity == "level":
            if grid.tick <= grid.step:
                news &= (values > 0) & (view.rows(lower) > values) | (values < 0) & (
                    view.rows(upper) < values
                )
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


def shares(seen: Seen, bands: Floats, slots: Ints, height: float, allowances: Floats) -> Floats:
    """Of a limit: so many times the band, and the allowance of (side, batch, variable)."""
    found = np.empty_like(seen.values)
    _divide(seen.values, bands, slots, seen.view.stride, np.float32(height), allowances, found)
    return found


@compiled(allocates=False)
def _divide(
    values: Floats,
    bands: Floats,
    slots: Ints,
    stride: int,
    height: np.float32,
    allowances: Floats,
    found: Floats,
) -> None:
    for batch in range(len(values)):
        below, above = allowances[0, batch], allowances[1, batch]
        for row in range(values.shape[1]):
            slot = min(slots[batch, (row + 1) * stride - 1] // stride, bands.shape[1] - 1)
            own, band, share = values[batch, row], bands[batch, slot], found[batch, row]
            for column in range(len(own)):
                value, low, high = own[column], below[column], above[column]
                size = abs(value) / (height * band[column] + (low if value < 0 else high))
                share[column] = size if size > 0 else np.float32(0)
