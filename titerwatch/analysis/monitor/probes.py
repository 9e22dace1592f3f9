"""Faults of the instruments, as opposed to the process: frozen, out of range, or at odds with a twin.

These need no history. Where there is one, it widens the twins' tolerance, and the envelope sees the freezes.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.baseline.views import run_lengths
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.monitor.events import Notice
from titerwatch.analysis.signal.noise import Changes
from titerwatch.analysis.signal.spikes import longest_spike

_FEWEST_CHANGES = 5  # that can show a jitter


class FaultTimer:
    """An episode begins once a column's flag has been up for long enough, and ends likewise."""

    def __init__(self, columns: int, rows: int) -> None:
        self.rows = rows
        self.open: dict[int, Notice] = {}
        self._recent = np.zeros((0, columns), bool)

    def begun(self, time: Floats, flags: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
        """The (row, column) at which each episode is certain. `time` may begin before `flags` do."""
        flags = np.concatenate((self._recent, flags))
        old, self._recent = len(self._recent), flags[-self.rows - 1 :].copy()
        if not (self.open or flags.any()):
            return
        columns = np.union1d(np.flatnonzero(flags.any(axis=0)), list(self.open)).astype(int)
        up, down = run_lengths(np.array([flags[:, columns], ~flags[:, columns]]))[:, old:] == self.rows
        for fresh, index in np.argwhere(up | down).tolist():
            row, column = len(time) - len(up) + fresh, int(columns[index])
            if up[fresh, index] and column not in self.open:
                yield row, column
            elif down[fresh, index] and (notice := self.open.pop(column, None)):
                notice.end, notice.settled_at = float(time[row + 1 - self.rows]), float(time[row])


class ProbeWatch:
    """Follows one batch's raw rows, `step` seconds apart, however they are split between calls."""

    def __init__(
        self, baseline: Baseline, tags: Sequence[str], units: Mapping[str, str], step: float
    ) -> None:
        declared = baseline.declared
        self._baseline, self._tags, self._units = baseline, tuple(tags), units
        self._ranges = np.reshape([declared.ranges.get(tag, (-np.inf, np.inf)) for tag in tags], (-1, 2))
        probes = [declared.role(tag, units.get(tag, "")) == "measured" for tag in tags]
        self._may_freeze = np.array(probes, bool) & ~np.isin(tags, baseline.variables)
        self._pairs = [[self._tags.index(tag) for tag in pair] for pair in declared.twin_pairs(tags, units)]
        self._comparisons: dict[int, tuple[Floats, float, float]] = {}
        rows = max(round(constants.FAULT_SECONDS / step), constants.FAULT_ROWS)
        self._outside = FaultTimer(len(tags), longest_spike(step) + 1)
        self._frozen, self._apart = FaultTimer(len(tags), rows), FaultTimer(len(self._pairs), rows)
        self._time, self._values = np.full(1, np.nan), np.full((1, len(tags)), np.nan)

    def update(self, time: Floats, values: Floats) -> list[Notice]:
        """Takes (m,) times and (m, tags) values, NaN where missing. Returns the faults that they reveal."""
        fresh, kept = len(self._time), -3 * self._frozen.rows
        time, values = np.concatenate((self._time, time)), np.concatenate((self._values, values))
        self._time, self._values = time[kept:].copy(), values[kept:].copy()
        outside = np.isfinite(values) & ((values < self._ranges[:, 0]) | (values > self._ranges[:, 1]))
        believed = np.where(outside | np.isinf(values), np.nan, values)
        found = []

        def tell(episodes: FaultTimer, row: int, column: int, kind: str, tags: list[int], text: str) -> None:
            start = time[row + 1 - episodes.rows - (episodes is self._frozen)]
            named = tuple(self._tags[each] for each in tags)
            found.append(Notice(kind, float(start), float(time[row]), named, text))
            episodes.open[column] = found[-1]

        for row, column in self._outside.begun(time, outside[fresh:]):
            low, high = self._ranges[column]
            text = f"{self._reading(column, values[row])}: it has left its range of {low:g} to {high:g}"
            tell(self._outside, row, column, "probe out of range", [column], text)
        still = (believed[fresh:] == believed[fresh - 1 : -1]) & self._may_freeze
        for row, column in self._frozen.begun(time, still):
            if _jittered(believed[max(row + 1 + kept, 0) : row + 1 - self._frozen.rows, column]):
                text = f"{self._reading(column, values[row])}, and has stopped moving"
                tell(self._frozen, row, column, "frozen probe", [column], text)
        apart = np.array([self._differ(pair, believed) for pair in range(len(self._pairs))], bool)
        for row, pair in self._apart.begun(time, apart.reshape(-1, len(time)).T[fresh:]):
            text = " but ".join(self._reading(column, values[row]) for column in self._pairs[pair])
            tell(self._apart, row, pair, "twin probes apart", self._pairs[pair], text)
        return found

    def _reading(self, column: int, row: Floats) -> str:
        tag = self._tags[column]
        return f"{tag} reads {row[column]:.5g} {self._units.get(tag, '')}".rstrip()

    def _differ(self, pair: int, values: Floats) -> NDArray[np.bool_]:
        """Where the twins' difference has left the one of their first unbroken stretch of readings."""
        both, rows, first = values[:, self._pairs[pair]], self._apart.rows, 0
        if pair not in self._comparisons:
            unbroken = run_lengths(np.isfinite(both.sum(axis=1))[None])[0] == rows
            if not unbroken.any():
                return unbroken
            first = int(unbroken.argmax()) + 1
            self._comparisons[pair] = self._compare(pair, both[first - rows : first])
        levels, offset, tolerance = self._comparisons[pair]
        allowed = tolerance + constants.TWIN_SLOPE * np.abs(both - levels).min(axis=1)
        return (np.abs(both[:, 0] - both[:, 1] - offset) > allowed) & (np.arange(len(both)) >= first)

    def _compare(self, pair: int, readings: Floats) -> tuple[Floats, float, float]:
        """The twins' levels, offset and tolerance. Namesakes that do not agree at first are no twins."""
        levels, tags = np.median(readings, axis=0), [self._tags[column] for column in self._pairs[pair]]
        noise = Changes(readings[:, 0] - readings[:, 1]).noise
        tolerance = max(
            constants.TWIN_NOISES * noise,
            constants.TWIN_OFFSET * np.abs(levels).mean(),
            constants.TWIN_MARGIN * self._baseline.twins_parted.get(frozenset(tags), 0),
        )
        offset = float(levels[0] - levels[1])
        if abs(offset) > tolerance and set(tags) not in map(set, self._baseline.declared.twins):
            return levels, offset, np.inf
        return levels, float(np.clip(offset, -tolerance, tolerance)), tolerance


def _jittered(readings: Floats) -> bool:
    """Whether they went up and down from row to row, and the last is neither nil nor against a stop."""
    changes, last = np.diff(readings), readings[-1]
    against_a_stop = last in (np.nanmin(readings), np.nanmax(readings)) and np.sum(readings == last) > 1
    reversals = np.mean(changes[1:] * changes[:-1] < 0) if len(changes) > _FEWEST_CHANGES else 0.0
    return bool(reversals > 1 / 3 and last != 0 and not against_a_stop)
