"""What good batches do at each slot, and how far a batch is from that.

Every table is (fits, slots, variables). While limits are set there is a fit without each good batch, against
which that batch is judged by the very code that will judge a running one. The last fit is of them all.
A table's last row is NaN, and serves the slots outside it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE, LEAST_OF_RANGE, MOST_LOG_SCATTER, SUREST
from titerwatch.analysis.baseline.trace import Ints, Traces
from titerwatch.analysis.baseline.views import RESTS, Quantity, delayed
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

_ROUNDING = 1e-6  # of the smallest difference that counts; a tag that moved less stood still


class Course(NamedTuple):
    """A level from `low` to `high` is on course. `scatter` is the mean log of a tag's SD in a tick.

    `moving` and `heard` are the shares of good batches in which a tag has changed, and has a reading.
    `least` is each variable's smallest difference that counts, and `stops` its lowest and highest.
    Only a tag that is `reversing` can be stuck: a total may stand still anywhere.
    """

    lab: NDArray[np.bool_]
    least: Floats
    stops: Floats
    reversing: NDArray[np.bool_]
    centre: Floats
    low: Floats
    high: Floats
    scatter: Floats
    variance: Floats
    moving: Floats
    heard: Floats

    def of_all(self) -> "Course":
        """The last fit alone."""
        return Course._make(each[-1:].copy() if each.ndim == 3 else each for each in self)

    def offsets(self, traces: Traces) -> dict[Quantity, Floats]:
        """How far each tick is off course in level and in variability, and how long each tag has rested.

        Where good batches are mostly at rest, there is no variability to compare. A rest is counted in
        the changes, or the readings, that a good batch would have had meanwhile, and a stuck tag in the odds
        against that. A lab result holds until the next.
        """
        quantities: tuple[Quantity, ...] = ("level", "variability", *RESTS)
        found = np.zeros((len(quantities), *traces.mean.shape), np.float32)
        _fill_offsets(self, traces, _log_scatter(traces.variance, self.least), *found)
        return dict(zip(quantities, found, strict=True))


@compiled(allocates=False)
def _fill_offsets(course: Course, traces: Traces, scatter: Floats, *offsets: Floats) -> None:
    level, variability, stuck, shut, saturated, silent = offsets
    batches, ticks, variables = traces.mean.shape
    for batch in range(batches):
        for tick in range(ticks):
            slot = min(traces.slots[batch, tick], course.centre.shape[1] - 1)
            for column in range(variables):
                now, before, usual = (batch, tick, column), (batch, tick - 1, column), (batch, slot, column)
                mean, least, moving = traces.mean[now], course.least[column], course.moving[usual]
                level[now] = np.maximum(mean - course.high[usual], 0) + np.minimum(
                    mean - course.low[usual], 0
                )
                if course.lab[column] and tick and np.isnan(level[now]):
                    level[now] = level[before]
                excess = np.minimum(scatter[now] - course.scatter[usual], MOST_LOG_SCATTER)
                variability[now] = np.maximum(excess, -MOST_LOG_SCATTER) if moving > 0.5 else np.nan
                if np.isnan(mean):
                    heard = course.heard[usual]
                    silent[now] = silent[before] + (
                        heard if heard > 0 and traces.recorded[batch, tick] else 0
                    )
                elif traces.variance[now] < (_ROUNDING * least) ** 2:
                    moving = moving if moving > 0 else 0
                    rest = shut if mean == 0 or mean < course.centre[usual] else saturated
                    rest[now] = rest[before] + moving
                    to_a_stop = min(abs(mean - course.stops[0, column]), abs(mean - course.stops[1, column]))
                    if course.reversing[column] and mean != 0 and to_a_stop >= least:
                        stuck[now] = stuck[before] + np.log(max(1 - moving, SUREST)) / np.log(SUREST)


def fit_course(traces: Traces, resolutions: Floats, lab: NDArray[np.bool_]) -> Course:
    """`resolutions` has the step of each variable's last digit, and `lab` tells those that are no tags."""
    mean, variance, slots, recorded = traces
    stops = np.array([np.fmin.reduce(mean, axis=(0, 1)), np.fmax.reduce(mean, axis=(0, 1))])
    extent = np.where(stops[1] > stops[0], stops[1] - stops[0], np.abs(stops[1]))
    # The one step of an on-off tag is no last digit.
    least = np.fmax(np.fmax(LEAST_OF_RANGE * extent, 1e-18), np.minimum(resolutions, extent / 20) / 2)

    between, doubt = _between_samples(mean, lab)
    centre, doubt = without_each(between, slots), without_each(doubt, slots)
    # A step may come a tick sooner or later.
    near = [delayed(centre, 1), delayed(centre[:, ::-1], 1)[:, ::-1]]
    low = np.minimum(centre, np.fmin(np.fmin(*near), centre))
    high = np.maximum(centre, np.fmax(np.fmax(*near), centre))
    low[..., lab] -= doubt
    high[..., lab] += doubt
    moved = np.heaviside(variance - (_ROUNDING * least) ** 2, 1).astype(np.float32)
    heard = np.where(recorded[..., None] & ~lab, np.isfinite(mean), np.float32("nan"))
    tables = (without_each(each, slots) for each in (_log_scatter(variance, least), variance, moved, heard))
    changes = np.diff(mean, axis=1)
    reversing = (changes[:, 1:] * changes[:, :-1] < 0).any(axis=1).mean(axis=0) > 0.5
    return Course(lab, least, stops, reversing, centre, low, high, *tables)


def at(table: Floats, slots: Ints) -> Floats:
    """Each batch's rows of its own fit."""
    fits, rows, variables = table.shape
    places = rows * np.arange(len(slots))[:, None] + np.minimum(slots, rows - 1) % rows
    return table.reshape(fits * rows, variables).take(places, axis=0)


@compiled()
def without_each(values: NDArray[Any], slots: Ints) -> Floats:
    """The batches' mean at each slot, without each batch and then with all. NaN where few have a value."""
    batches, ticks, variables = values.shape
    table = np.full((batches + 1, slots.max() + 2, variables), np.nan, values.dtype)
    for batch in range(batches):
        for tick in range(ticks):
            for column in range(variables * (slots[batch, tick] >= 0)):
                table[batch, slots[batch, tick], column] = values[batch, tick, column]
    fits, fewest = table.reshape(batches + 1, -1), max(FEWEST_TO_JUDGE - 1, batches / 3)
    total, count = np.zeros(fits.shape[1]), np.zeros(fits.shape[1])
    for fit in fits:
        for cell, own in enumerate(fit):
            total[cell] += own if np.isfinite(own) else 0
            count[cell] += np.isfinite(own)
    for fit in fits:
        for cell, own in enumerate(fit):
            others = count[cell] - np.isfinite(own)
            fit[cell] = (
                (total[cell] - (own if np.isfinite(own) else 0)) / others if others >= fewest else np.nan
            )
    return table


def _log_scatter(variance: Floats, least: Floats) -> Floats:
    return np.log(variance + (least**2).astype(variance.dtype)) / 2


def _between_samples(mean: Floats, lab: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The means with lab results joined by straight lines, and how far from those lines the truth may be."""
    between, doubt = mean.copy(), np.zeros((*mean.shape[:2], lab.sum()))
    ticks, columns = np.arange(mean.shape[1]), np.flatnonzero(lab)
    for batch, index in np.ndindex(len(mean), len(columns)):
        line = between[batch, :, columns[index]]
        if len(sampled := np.flatnonzero(np.isfinite(line))):
            values = line[sampled]
            line[:] = np.interp(ticks, sampled, values, np.nan, np.nan)
            nearest = np.rint(np.interp(ticks, sampled, np.arange(len(sampled)))).astype(int)
            doubt[batch, :, index] = np.abs(line - values[nearest]) / 2
    return between, doubt
