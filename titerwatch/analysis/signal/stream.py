"""Cleaning as the rows arrive. A finished batch is cleaned by the same `Cleaner`, in one call."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.signal.spikes import DESPIKER, despike, longest_spike
from titerwatch.errors import InputError


@dataclass(frozen=True)
class CleanRows:
    """Rows whose cleaning is final. `values` is (rows, tags), and NaN where it is missing or `rejected`.

    A reading is rejected as a spike, or for being outside its tag's range. `known_at` is the time of the last
    row that had to be seen first: the row's own, unless a doubtful reading held it back.
    """

    time: Floats
    values: Floats
    rejected: NDArray[np.bool_]
    known_at: Floats


class Cleaner:
    """Takes spikes and unbelievable values out of a batch's rows, however they are split between calls.

    `step` is the time between rows, in seconds.

    >>> cleaner = Cleaner(["pH"], step=60.0)
    >>> readings = [[7.0]] * 10 + [[0.0], [7.0], [7.0]]
    >>> cleaner.update(60.0 * np.arange(13), readings).values[-4:, 0]
    array([ 7., nan,  7.,  7.])
    """

    def __init__(self, tags: Sequence[str], step: float, declared: DeclaredTags = NOTHING_DECLARED) -> None:
        if not 0 < step < np.inf:
            raise InputError(f"The time between samples must be above 0, not {step}.")
        ranges = np.array([declared.ranges.get(tag, (-np.inf, np.inf)) for tag in tags], float).reshape(-1, 2)
        self._low, self._high = np.nan_to_num(ranges).T[:, :, None]
        self._longest = longest_spike(step)
        self._tags = np.zeros(len(tags), DESPIKER)
        self._latest = self._known_at = -np.inf
        # The rows that wait for a verdict, with a row for each tag.
        self._time, self._told_by = np.empty(0), np.empty(0, np.int64)
        self._columns, self._rejected = np.empty((len(tags), 0)), np.empty((len(tags), 0), bool)

    def update(self, time: ArrayLike, values: ArrayLike, *, last: bool = False) -> CleanRows:
        """Takes (m,) times and (m, tags) raw values. Returns the rows that are settled: all, if `last`."""
        time, fresh = self._checked(time, values)
        believable = (fresh >= self._low) & (fresh <= self._high)
        waiting = len(self._time)
        time = np.concatenate((self._time, time))
        columns = np.empty((len(fresh), len(time)))
        columns[:, :waiting], columns[:, waiting:] = self._columns, fresh
        columns[:, waiting:][~believable] = np.nan
        rejected = np.zeros(columns.shape, bool)
        rejected[:, :waiting], rejected[:, waiting:] = self._rejected, ~believable & np.isfinite(fresh)
        told_by = np.concatenate((self._told_by, np.arange(waiting, len(time))))

        despike(self._tags, columns, self._longest, last, rejected, told_by)

        settled = int(self._tags["cursor"].min(initial=len(time)))
        self._tags["cursor"] -= settled
        self._time, self._told_by = time[settled:].copy(), told_by[settled:] - settled
        self._columns, self._rejected = columns[:, settled:].copy(), rejected[:, settled:].copy()
        known_at = np.maximum.accumulate(np.append(self._known_at, time[told_by[:settled]]))
        self._known_at = known_at[-1]
        columns[rejected] = np.nan
        return CleanRows(time[:settled], columns[:, :settled].T, rejected[:, :settled].T, known_at[1:])

    def finish(self) -> CleanRows:
        """The rows that still wait, once no more will come."""
        return self.update(np.empty(0), np.empty((0, len(self._tags))), last=True)

    def _checked(self, time: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
        times, rows = np.asarray(time, np.float64), np.asarray(values, np.float64)
        if times.ndim != 1 or rows.shape != (len(times), len(self._tags)):
            raise InputError(
                f"Expected a row of {len(self._tags)} values for each time, "
                f"but the times have the shape {times.shape} and the values {rows.shape}."
            )
        if len(times):
            if not (times[0] > self._latest and (times[1:] > times[:-1]).all()):
                raise InputError("Times must rise from each row to the next, and from each call to the next.")
            self._latest = float(times[-1])
        return times, rows.T
