"""How a tag's timestamps move against the server's clock, which tells a backfill from a wrong clock."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from titerwatch.connector.opcua.tag_state import DELIVERY
from titerwatch.storage.instants import SECOND

# Two clocks agree while they are this close.
TOLERANCE = 2 * SECOND
# A clock that leaves the server's gradually is believed this far.
MOST_DRIFT = 30 * SECOND
# One clock outruns another when it gains this share of the time that passes.
GAIN = 0.25
# How long a stamp in doubt waits for more evidence.
WAIT = 3 * SECOND


class Reading(NamedTuple):
    """A value as it came. The server had it at `received`, or up to `slack` before that."""

    source: int
    received: int
    slack: int = 0
    value: float = 0.0
    status: int = 0
    text: str | None = None

    @property
    def skew(self) -> int:
        return self.source - self.received

    def has_skew(self, skew: int) -> bool:
        return -TOLERANCE - self.slack <= self.skew - skew <= TOLERANCE

    def same_clock(self, other: "Reading") -> bool:
        """Whether both are stuck on one stamp, or off by the same."""
        return self.source == other.source or self.has_skew(other.skew)


class ServerClock(NamedTuple):
    """What the server's clock says about one message.

    It was sent at `time`, and the queues were last empty at `emptied`. The clock is `ahead` of this machine's
    by so much. With `trusting`, the settings ask that no source time be doubted.
    """

    time: int
    emptied: int
    ahead: int = 0
    trusting: bool = False

    def receipt(self, source: Any, server: Any, initial: Any) -> tuple[Any, Any]:
        """The `received` and `slack` of values with these source and server timestamps."""
        # Some servers pass the source's stamp on as their own.
        own = (server > 0) & (server != source) & (server <= self.time + TOLERANCE)
        own &= initial | (server > self.emptied - int(DELIVERY * SECOND))
        received = np.where(own, server, self.time)
        if abs(self.ahead) > TOLERANCE:
            # A source that agrees with this machine shows that it is the server's clock which is wrong.
            off = np.abs(source - received + self.ahead)
            received = received - self.ahead * ((off <= MOST_DRIFT) & (off < np.abs(source - received)))
        return received, np.where(own, 0, max(0, self.time - self.emptied))


def outruns(readings: Sequence[Reading]) -> bool:
    """Whether the stamps keep gaining on the server's clock. A clock that is set gains in one step only."""
    if len(readings) < 3:
        return False
    gains = [later.skew - earlier.skew for earlier, later in pairwise(readings)]
    usual, first = sorted(gains)[(len(gains) - 1) // 3], readings[0]
    if len(gains) == 2 and max(gains) > 2 * usual:
        # It may have been set twice.
        return False
    slack = max(each.slack for each in readings)
    passed = readings[-1].received - first.received + slack
    return sum(min(gain, usual) for gain in gains) - slack > GAIN * passed + SECOND / 2


def keeps_pace(first: Reading, last: Reading) -> bool:
    """Whether the stamps stood still, or ran at the server's pace, for long enough to tell."""
    passed = last.received - first.received
    drift = abs(last.skew - first.skew) - max(first.slack, last.slack)
    return passed >= SECOND and (last.source == first.source or drift <= min(GAIN * passed, TOLERANCE))
