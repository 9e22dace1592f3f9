"""Plant time: how far each unit's samples have come, by their own timestamps.

A unit's time follows its samples, and runs on at the server's pace while its tags hold their values. A
sample far from it is a stray. Strays move the time only when enough of the unit agrees with them.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from titerwatch.storage.instants import SECOND

_NEAR = 600 * SECOND


@dataclass
class _Strays:
    """The latest stray time of each tag, since the unit's last sample in line."""

    times: dict[int, int] = field(default_factory=dict)
    count: int = 0
    waited: int = 0


class PlantClock:
    """For each unit: its `newest` sample in line, its time `now`, and the time before which it is `complete`.

    0 means not yet known.
    """

    def __init__(self, intervals: Sequence[float], tag_counts: Sequence[int], settle: float) -> None:
        self._interval = (np.array(intervals) * SECOND).astype(np.int64)
        self.near = np.maximum(10 * self._interval, _NEAR)
        self._tag_counts = tag_counts
        self._settle = int(settle * SECOND)
        self.newest = np.zeros(len(intervals), np.int64)
        self.now = self.newest.copy()
        self.complete = self.newest.copy()
        self._settled = self.newest.copy()
        self._changed_at = np.full(len(intervals), -(2**62))
        self._unit_of = np.zeros(sum(tag_counts), np.intp)
        self._last_change = np.zeros(sum(tag_counts), np.int64)
        self._elapsed = self._server_time = 0
        self._recent: deque[tuple[int, NDArray[np.int64]]] = deque()
        self._strays: dict[int, _Strays] = {}
        self._wild: set[int] = set()

    def tick(self, elapsed: int) -> None:
        self._elapsed += elapsed
        self._server_time += elapsed
        self.now[self.now > 0] += elapsed
        for strays in self._strays.values():
            strays.waited += elapsed

    def see(
        self,
        unit: NDArray[np.intp],
        tag: NDArray[np.intp],
        time: NDArray[np.int64],
        initial: NDArray[np.bool_],
        server_time: int,
    ) -> None:
        """Take in one message's samples. An initial value says nothing by being old."""
        self._server_time = server_time
        self._unit_of[tag], self._last_change[tag[~initial]] = unit, time[~initial]
        for new in np.unique(unit[self.now[unit] == 0]):
            self._move(new, median_low(time[unit == new].tolist()))
        behind = time < (self.newest - self.near)[unit]
        ahead = time > (self.now + self.near)[unit]
        for leaping in np.unique(unit[ahead]):
            # A fast replay covers hours in one message, in small steps.
            mine = unit == leaping
            steps = np.sort(np.r_[self.now[leaping], time[mine & (time > self.now[leaping])]])
            breaks = np.flatnonzero(np.diff(steps) > self.near[leaping])
            ahead[mine] = time[mine] > steps[breaks[0] if len(breaks) else -1]
        in_line = ~(ahead | behind)
        newest = self.newest.copy()
        np.maximum.at(newest, unit[in_line], time[in_line])
        self.now = np.where(newest > self.newest, newest, self.now)
        self.newest = newest
        self._changed_at[unit[in_line & ~initial]] = self._elapsed
        if self._strays or self._wild:
            for steady in self._strays.keys() & set(unit[in_line].tolist()):
                self._wild.update(self._strays.pop(steady).times)
            self._wild.difference_update(tag[in_line].tolist())
        # A tag counts by its last value in the message, as one that is catching up begins far behind.
        astray = np.zeros(len(self._unit_of), bool)
        astray[tag] = stray = ahead | (behind & ~initial)
        for row in np.flatnonzero(stray & astray[tag]):
            strays = self._strays.setdefault(int(unit[row]), _Strays())
            strays.times[int(tag[row])] = int(time[row])
            strays.count += 1
        for each, strays in list(self._strays.items()):
            self._judge(each, strays, server_time)

    def settle(self, limits: NDArray[np.int64]) -> None:
        """Call when the server has nothing queued. Slower tags get a moment to reach each time.

        No unit passes its limit, which is where its first unaccounted span begins.
        """
        self._rejoin()
        self._recent.append((self._elapsed, self.now + (self.now > 0)))
        while self._recent[0][0] + self._settle <= self._elapsed:
            self._settled = self._recent.popleft()[1]
        marks = np.minimum(self._settled, limits)
        set_back = (marks > 0) & (marks == self._settled) & (marks < self.complete - self.near)
        self.complete = np.where((marks > self.complete) | set_back, marks, self.complete)

    def then(self, unit: int, server_time: int) -> int:
        """The unit's time when the server's was this."""
        return int(self.now[unit]) - max(0, self._server_time - server_time)

    def plausible(self, unit: int, time: int) -> bool:
        return bool(not self.now[unit] or time <= self.now[unit] + self.near[unit])

    def _rejoin(self) -> None:
        """A backlog comes a tag at a time, so its tags never agree, and it can leave the time behind them.

        A unit that is at the server's time has not been left behind.
        """
        ahead = self._last_change > (self.now + self.near)[self._unit_of]
        for unit, count in zip(*np.unique(self._unit_of[ahead], return_counts=True), strict=True):
            near, times = self.near[unit], self._last_change[ahead & (self._unit_of == unit)]
            if count > max(1, self._tag_counts[unit] // 2) and abs(self.now[unit] - self._server_time) > near:
                self._move(unit, times[times <= median_low(times.tolist()) + near].max())
                self._strays.pop(unit, None)

    def _judge(self, unit: int, strays: _Strays, server_time: int) -> None:
        near, patience = self.near[unit], 3 * self._interval[unit] + self._settle
        if self._elapsed - self._changed_at[unit] <= patience and abs(self.now[unit] - server_time) <= near:
            # Live tags that agree with the server's clock outvote any number of others.
            return
        times = list(strays.times.values())
        present = [time for time in times if abs(time - server_time) <= near]
        trusted = [time for tag, time in strays.times.items() if tag not in self._wild]
        if len(times) > max(1, self._tag_counts[unit] // 2):
            target = median_low(times)
        elif present and (strays.waited > patience or len(present) > 1):
            target = max(present)
        elif trusted and strays.waited > patience and strays.count > 2:
            target = median_low(trusted)
        else:
            return
        if target < self.now[unit]:
            # The clock was set back, so the changes from before that have no more say.
            self._last_change[(self._unit_of == unit) & (self._last_change > target + near)] = 0
        self._move(unit, max(time for time in times if time <= target + near))
        del self._strays[unit]

    def _move(self, unit: int, time: int) -> None:
        self.newest[unit] = self.now[unit] = time
