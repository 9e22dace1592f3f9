"""The plant of the fault run, and its truth: counters, set points and a batch signal on node-opcua."""

import time
from itertools import pairwise

from rigs.opcua import NodeServer

COUNTERS = [f"R1.c{number}" for number in range(12)]
SET_POINTS = [f"R1.s{number}" for number in range(3)]
SIGNAL = ["R1.id", "R1.state"]
NODES = [*COUNTERS, *SET_POINTS, *SIGNAL]


class TruePlant(NodeServer):
    """Its controller outlives the server: after a restart, each variable has its value and its true time."""

    def __init__(self, folder, **options):
        super().__init__(folder, counters=COUNTERS, period=0.2, **options)
        now = self._now()
        self._changes = {name: {now: 0.0} for name in SET_POINTS}
        self._changes |= {"R1.id": {now: ""}, "R1.state": {now: "Run"}}
        self.sampled = []
        """Each (node, start, end) for which the server was asked to sample it, and so passed over values."""

    def start(self):
        latest = {name: max(changes.items()) for name, changes in self._changes.items()}
        super().start(variables={name: {"value": v, "time": t // 10**6} for name, (t, v) in latest.items()})

    def kill(self):
        if self.process.poll() is None:
            self._end_sampling()
        super().kill()

    def drop_subscriptions(self):
        self.call("dropSessions", True)
        self._end_sampling()

    def _end_sampling(self):
        self.sampled += [(node, start * 10**6, self._now()) for node, start in self.call("takeSlowed")]

    def move_set_point(self, name):
        self._set(name, float(len(self._changes[name])))

    def show_batch(self, running):
        """A new id, or none."""
        self._set("R1.id", f"B{len(self._changes['R1.id'])}" if running else "")

    def batch_shown(self):
        """Since when, and which id."""
        return max(self._changes["R1.id"].items())

    def batches(self):
        """Each batch's start and end, by id."""
        turns = [*self._changes["R1.id"].items(), (None, "")]
        return {name: (start, end) for (start, name), (end, _) in pairwise(turns) if name}

    def generated(self):
        return super().generated() | {name: self._changes[name] for name in SET_POINTS}

    def _set(self, name, value):
        now = self._now()
        self.play([(name, now, value, 0)])
        self._changes[name][now] = value

    def _now(self):
        return time.time_ns() // 10**6 * 10**6
