"""A tracker fed as by a server that publishes twice a second, in simulated time."""

from collections import defaultdict

import numpy as np

from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.connector.opcua.pace import ServerClock
from titerwatch.connector.opcua.tag_state import Tag
from titerwatch.connector.opcua.tracker import TagTracker
from titerwatch.connector.opcua.wire.decode import VALUE, Values
from titerwatch.connector.opcua.wire.nodes import parse_node
from titerwatch.storage.instants import SECOND

_START = 1_800_000_000 * SECOND
_HANDLE = 1 << 20


def _ns(seconds):
    return _START + round(seconds * 1000) * 10**6


class SimulatedSource:
    """Times are seconds from the start. `stored[tag]` maps time in ns to value, as a historian would."""

    def __init__(self, tags=3, first_stamp=0.0, server_stamps=True, ahead=0, trusting=False, signal=()):
        self._tags = [Tag("R1", str(n), n, "i=1", parse_node("i=1"), signal=n in signal) for n in range(tags)]
        self._server_stamps, self._ahead, self._trusting = server_stamps, ahead, trusting
        self.clock = PlantClock([10], [tags], 0.95)
        self.tracker = TagTracker(self._tags, ["R1"], self.clock, {})
        self.tracker.records["handle"], self.tracker.records["initial"] = _HANDLE + np.arange(tags), True
        self.now, self._emptied, self._queue = 0.0, [0.0, 0.0], []
        self.outages = []
        self.stored, self.blamed = defaultdict(dict), set()
        self.play([(0, tag, first_stamp, -1) for tag in range(tags)], rest=0)

    def play(self, changes, rest=5):
        """Each change is (true time, tag, stamp, value) or with a status. Then `rest` seconds pass."""
        for change in sorted(changes, key=lambda each: each[0]):
            while change[0] > self.now + 0.5:
                self._publish()
            self._queue.append(change)
        for _ in range(1 + 2 * rest):
            self._publish()

    def restart(self):
        self.tracker = TagTracker(self._tags, ["R1"], self.clock, self.tracker.state())

    def times(self, tag):
        """The time that each value after the first is stored under, by value."""
        return {value: (time - _START) / SECOND for time, value in self.stored[tag].items() if value >= 0}

    def _publish(self):
        self.now += 0.5
        self.clock.tick(SECOND // 2)
        if any(start < self.now < end for start, end in self.outages):
            return
        ahead = self._ahead
        rows = [
            (_HANDLE + tag, sum(status), _ns(stamp), (_ns(at + ahead) + 100) * self._server_stamps, value)
            for at, tag, stamp, value, *status in self._queue
        ]
        server = ServerClock(
            _ns(self.now + ahead), _ns(self._emptied[-2] + ahead), ahead * SECOND, self._trusting
        )
        for series, _, time, value in self.tracker.admit(
            Values(np.array(rows, VALUE), {}), server
        ).rows.tolist():
            self.stored[series][time] = value
        self.clock.settle(self.tracker.unaccounted_from())
        self.blamed |= self.tracker.stamps.blamed.keys()
        self._queue = []
        self._emptied.append(self.now)
