"""Server queues that are too short for their tags.

An overflow is a gap. A tag that overflows again and again though its messages are on time would be all gaps,
so the server is asked to publish sooner. Only if that is not enough is the tag sampled more slowly, with a
warning. No other tag is slowed, as sampling passes over changes.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from titerwatch.storage.instants import SECOND

# In seconds. Each message costs a commit to the disk.
QUICKEST_PUBLISHING = 0.1
_INFO_BITS, _OVERFLOW = 0xC80, 0x480
# A queue should hold this many publishing intervals, as a message may come late.
_INTERVALS_QUEUED = 3
# A tag is crowded after this many overflows, each within so many publishing intervals of the last.
_STRIKES, _INTERVALS_APART = 3, 10


def overflowed(status: Any) -> Any:
    """Whether the server dropped values ahead of the one with this status."""
    return status & _INFO_BITS == _OVERFLOW


def fitting_sampling(queue: int, publish_interval: float) -> float:
    """The seconds between samples that a queue of this size can hold."""
    return _INTERVALS_QUEUED * publish_interval / max(queue, 1)


def slowed_warning(tags: str, sampling: float) -> str:
    return (
        f"{tags} sampled only every {sampling:g} s, as the server's queue is short. Faster changes are not "
        "recorded, and leave no gap. Raise the queue size on the server, or accept this by setting "
        f'sampling = "{math.ceil(round(sampling * 100, 3)) / 100:g}s" on the source.'
    )


class Overflows:
    """Finds the tags whose queues overflow with no outage to blame."""

    def __init__(self) -> None:
        # By slot: the overflows in a row, the time of the last, and the most values that a message had.
        self._seen: dict[int, tuple[int, int, int]] = {}
        self._left: set[int] = set()

    def note(self, slots: Any, status: Any, time: int, waited: int, publish_interval: float) -> None:
        """Take in a message, sent at `time` with what had queued up in `waited`."""
        interval = publish_interval * SECOND
        if waited > _INTERVALS_QUEUED * interval:
            return
        for slot in {*slots[overflowed(status) & (slots >= 0)].tolist()} - self._left:
            strikes, last, queue = self._seen.get(slot, (0, 0, 0))
            strikes = 1 + strikes * (time - last <= _INTERVALS_APART * interval)
            self._seen[slot] = strikes, time, max(queue, int(np.count_nonzero(slots == slot)))

    def take_crowded(self) -> dict[int, int]:
        """The size of each crowded tag's queue, by slot."""
        crowded = {slot: queue for slot, (strikes, _, queue) in self._seen.items() if strikes >= _STRIKES}
        for slot in crowded:
            del self._seen[slot]
        return crowded

    def start_afresh(self) -> None:
        self._seen.clear()

    def leave(self, slots: Iterable[int]) -> None:
        """The server will not slow these, so their overflows stay gaps."""
        self._left.update(slots)
