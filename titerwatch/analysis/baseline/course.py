"""What good batches do at each slot, and how far a batch is from that.

Every table is (fits, slots, variables). While limits are set there is a fit without each good batch, against
which that batch is judged by the very code that will judge a running one. The last fit is of them all.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE, LEAST_OF_RANGE, MOST_LOG_SCATTER
from titerwatch.analysis.baseline.trace import Ints, Traces
from titerwatch.analysis.baseline.views import Quantity, delayed, held, run_lengths
from titerwatch.analysis.batch import Floats


@dataclass(frozen=True)
class Course:
    """A level from `low` to `high` is on course. `scatter` is the mean log of a tag's SD in a tick.

    `moving` and `heard` are the shares of good batches in which a tag has changed, and has a reading.
    `least` is each variable's smallest difference that counts, and `stops` the tags' lowest and highest.
    Only a tag that is `reversing` can be stuck: a total may stand still anywhere.
    """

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
        return replace(
            self, **{name: each[-1:].copy() for name, each in vars(self).items() if each.ndim == 3}
        )

    def offsets(self, traces: Traces) -> dict[Quantity, Floats]:
        """How far each tick is off course in level and in variability, and how long each tag has rested.

        Where good batches are mostly at rest, there is no variability to compare. A rest is counted in
        the changes, or the readings, that a good batch would have had meanwhile, and a stuck tag in the odds
        against that.
        """
        mean, slots, tags = traces.mean, traces.slots, self.stops.shape[1]
        level: NDArray[Any] = (mean - np.clip(mean, at(self.low, slots), at(self.high, slots))).astype(
            np.float32
        )
        level[..., tags:] = held(level[..., tags:])
        mean, least, variance = mean[..., :tags], self.least[:tags], variance_of(traces, tags)
        still = _moved(variance, least) == 0
        at_a_stop = (mean == 0) | (np.abs(mean - self.stops[:, None, None]) < least).any(axis=0)
        low = (mean == 0) | (mean < at(self.centre, slots)[..., :tags])
        scatter = _log_scatter(variance, least) - at(self.scatter, slots)
        moving, heard = (np.nan_to_num(at(table, slots)) for table in (self.moving, self.heard))
        odds = -np.log10(np.maximum(1 - moving, 0.01)) / 2  # against an equal reading, in powers of 100
        return {
            "level": level,
            "variability": np.where(moving > 0.5, scatter.clip(-MOST_LOG_SCATTER, MOST_LOG_SCATTER), np.nan),
            "stuck": run_lengths(still & ~at_a_stop, odds * self.reversing),
            "shut": run_lengths(still & low, moving),
            "saturated": run_lengths(still & ~low, moving),
            "silent": run_lengths(np.isnan(mean), heard * np.isfinite(_heard(mean))),
        }


def fit_course(traces: Traces, resolutions: Floats) -> Course:
    """`resolutions` has the step of each tag's last digit."""
    tags = len(resolutions)
    lowest, highest = np.fmin.reduce(traces.mean, axis=(0, 1)), np.fmax.reduce(traces.mean, axis=(0, 1))
    extent = np.where(highest > lowest, highest - lowest, np.abs(highest))
    least = np.fmax(LEAST_OF_RANGE * extent, 1e-18)
    # The one step of an on-off tag is no last digit.
    least[:tags] = np.fmax(least[:tags], np.minimum(resolutions, extent[:tags] / 20) / 2)

    between, doubt = _between_samples(traces.mean, tags)
    centre = without_each(between, traces.slots)
    # A step may come a tick sooner or later.
    near = [delayed(centre, 1), delayed(centre[:, ::-1], 1)[:, ::-1]]
    low = np.minimum(centre, np.fmin(np.fmin(*near), centre))
    high = np.maximum(centre, np.fmax(np.fmax(*near), centre))
    doubt = without_each(doubt, traces.slots)
    low[..., tags:] -= doubt
    high[..., tags:] += doubt
    variance = variance_of(traces, tags)
    others = (
        _log_scatter(variance, least[:tags]),
        variance,
        _moved(variance, least[:tags]),
        _heard(traces.mean[..., :tags]),
    )
    tables = (without_each(each, traces.slots) for each in others)
    changes = np.diff(traces.mean[..., :tags], axis=1)
    reversing = (changes[:, 1:] * changes[:, :-1] < 0).any(axis=1).mean(axis=0) > 0.5
    return Course(least, np.array([lowest[:tags], highest[:tags]]), reversing, centre, low, high, *tables)


def at(table: Floats, slots: Ints) -> Floats:
    """Each batch's rows of its own fit. A table's last row serves the slots outside it."""
    return table[np.arange(len(slots))[:, None], np.clip(slots, -1, table.shape[1] - 1)]


def without_each(values: Floats, slots: Ints) -> Floats:
    """The batches' mean at each slot, without each batch and then with all. NaN where few have a value."""
    table = np.full((len(values) + 1, slots.max(initial=0) + 2, values.shape[2]), np.nan, values.dtype)
    table[np.arange(len(values))[:, None], slots] = values
    table[:, -1] = np.nan
    present = np.isfinite(table)
    np.copyto(table, 0, where=~present)
    count = present.sum(axis=0, dtype=values.dtype) - present
    np.copyto(count, np.nan, where=count < max(FEWEST_TO_JUDGE - 1, len(values) / 3))
    return (table.sum(axis=0) - table) / count


def variance_of(traces: Traces, tags: int) -> Floats:
    """Of the tags within each tick, and from the one before."""
    mean = traces.mean[..., :tags]
    return traces.spread[..., :tags] ** 2 + (mean - delayed(mean, 1)) ** 2 / 2


def _moved(variance: Floats, least: Floats) -> Floats:
    """1 or 0, and NaN where that is not known."""
    return np.heaviside(variance - (1e-6 * least) ** 2, 1).astype(np.float32)


def _heard(mean: Floats) -> Floats:
    """1 or 0, and NaN in an outage of all tags."""
    present = np.isfinite(mean)
    return np.where(present.any(axis=2, keepdims=True), present, np.float32("nan"))


def _log_scatter(variance: Floats, least: Floats) -> Floats:
    return np.log((variance + least**2).astype(np.float32)) / 2


def _between_samples(mean: Floats, tags: int) -> tuple[Floats, Floats]:
    """The means with lab results joined by straight lines, and how far from those lines the truth may be."""
    between, doubt = mean.copy(), np.zeros_like(mean[..., tags:])
    ticks = np.arange(mean.shape[1])
    for batch, lab in np.ndindex(len(mean), doubt.shape[2]):
        line = between[batch, :, tags + lab]
        if len(sampled := np.flatnonzero(np.isfinite(line))):
            values = line[sampled]
            line[:] = np.interp(ticks, sampled, values, np.nan, np.nan)
            nearest = np.rint(np.interp(ticks, sampled, np.arange(len(sampled)))).astype(int)
            doubt[batch, :, lab] = np.abs(line - values[nearest]) / 2
    return between, doubt
