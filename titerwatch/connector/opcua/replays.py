"""Backfills and replays under way: the tags whose stamps race, and the span that each unit's have covered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.connector.opcua.pace import GAIN, WAIT, Reading
from titerwatch.storage.instants import SECOND

# How long a replay may pause, and still vouch for the stamps of its unit's slow tags.
_LONGEST_PAUSE = 600 * SECOND


class Replays:
    """`series` and `unit` are by slot. `near` has, by unit, how far apart its stamps may lie."""

    def __init__(
        self, series: Any, unit: NDArray[np.intp], near: NDArray[np.int64], saved: Sequence[Sequence[int]]
    ) -> None:
        self._series, self._unit, self._near = series, unit, near
        # By unit: the first and last stamp, and when that last went on.
        self._spans = np.zeros((len(near), 3), np.int64)
        for one, *span in saved:
            self._spans[unit[series == one]] = span
        self._until, self._skew = np.zeros((2, len(unit)), np.int64)

    def state(self) -> list[tuple[int, ...]]:
        units = np.flatnonzero(self._spans[:, 2])
        return [(int(self._series[self._unit == unit][0]), *self._spans[unit].tolist()) for unit in units]

    def note(self, slot: Any, source: Any, received: Any, start: int | None = None) -> None:
        """These tags' stamps have outrun the server's clock, from `start` on if that is news."""
        unit, spans = self._unit[slot], self._spans
        self._until[slot], self._skew[slot] = received + WAIT, source - received
        if start is not None:
            if received - spans[unit, 2] > _LONGEST_PAUSE:
                spans[unit, :2] = start
            spans[unit, 0] = min(spans[unit, 0], start)
        np.maximum.at(spans[:, 1], unit, source)
        spans[unit, 2] = received

    def stop(self, slot: int) -> None:
        self._until[slot] = 0

    def racing(self, slot: NDArray[np.intp], source: Any, received: Any, asked: Any) -> Any:
        """Which of the rows `asked` go on with their tag's race."""
        racing = asked & (received <= self._until[slot])
        if racing.any():
            gaining = racing & (source - received - self._skew[slot] > GAIN * WAIT)
            self.note(slot[gaining], source[gaining], received[gaining])
        return racing

    def covers(self, slot: int, reading: Reading) -> bool:
        unit = self._unit[slot]
        (start, end, went_on), near = self._spans[unit].tolist(), int(self._near[unit])
        until = end + near if end > went_on else min(end + near, reading.received)
        return bool(reading.received - went_on < _LONGEST_PAUSE and start - near <= reading.source <= until)
