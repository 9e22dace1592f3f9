"""What one source keeps on disk: its place in the subscription, its tracker and its plant time."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field

import numpy as np
from asyncua import ua

from titerwatch.config.source import SourceSettings
from titerwatch.config.unit import UnitSettings
from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.connector.opcua.pace import ServerClock
from titerwatch.connector.opcua.queues import Overflows, overflowed
from titerwatch.connector.opcua.tag_state import CAUSES, GapCause, Tag
from titerwatch.connector.opcua.tracker import TagTracker
from titerwatch.connector.opcua.wire.decode import Message, Values
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import SECOND
from titerwatch.storage.spool import ROW, UNIT_TIMES, Spool, SpoolFull

_RETRY = 0.5


@dataclass
class Bookmark:
    """Where to take up again. `sequence` is the last message taken, and `left_url` the server before."""

    url: str = ""
    server_started: int = 0
    ticket: list[str] = field(default_factory=list)
    subscription: int = 0
    publish_interval: float = 0.0
    keep_alive: float = 0.0
    sequence: int = 0
    namespaces: list[str] = field(default_factory=list)
    server_time: int = 0
    local_time: int = 0
    left_url: str = ""
    emptied: int = 0
    """The server's time when its queues were last known to be empty."""
    slowed: list[int] = field(default_factory=list)
    """The client handles of the items that were slowed to fit their queues."""

    def note_timing(self, granted: ua.CreateSubscriptionResult | ua.ModifySubscriptionResult) -> None:
        self.publish_interval = granted.RevisedPublishingInterval / 1000
        self.keep_alive = self.publish_interval * granted.RevisedMaxKeepAliveCount


@dataclass(frozen=True)
class FeedSetup:
    """What stays the same from one connection to the next. `writer` is the thread that writes the spool."""

    name: str
    settings: SourceSettings
    units: Mapping[str, UnitSettings]
    tags: Sequence[Tag]
    spool: Spool
    writer: Executor
    on_spooled: Callable[[dict[str, int]], None]


def left_prefix(url: str) -> str:
    """Begins the keys of the state that was kept when the source left this server."""
    return f"left {url} "


class Feed:
    """Loaded afresh for each connection, so that it never runs ahead of the spool."""

    def __init__(self, setup: FeedSetup, prefix: str = "") -> None:
        self.setup, self._prefix = setup, prefix
        units, tags, spool, settle = (
            setup.units,
            setup.tags,
            setup.spool,
            1.9 * setup.settings.publish_interval,
        )
        self.units, state = units, spool.state(setup.name)
        self._saved = {
            key.removeprefix(prefix): each for key, each in state.items() if key.startswith(prefix)
        }
        self.bookmark = Bookmark(**json.loads(self._saved.get("place", b"{}")))
        self.intervals = [unit.sample_interval for unit in units.values()]
        clock = self.clock = PlantClock(self.intervals, [len(unit.tags) for unit in units.values()], settle)
        # A unit keeps its time when its source is renamed, so that the span between is accounted for.
        saved_times = [*spool.every_state(UNIT_TIMES), self._saved.get(UNIT_TIMES, b"{}")]
        times = {unit: each for saved in saved_times for unit, each in json.loads(saved).items()}
        for number, unit in enumerate(units):
            clock.newest[number], clock.now[number], clock.complete[number] = times.get(unit, (0, 0, 0))
        self.tracker = TagTracker(tags, list(units), self.clock, self._saved)
        for record in self.tracker.removed[self.tracker.removed["declared"]]:
            # The open gap of a tag that has left the settings ends where its unit had got to.
            unit, tag = spool.name(record["series"])
            end = max(times.get(unit, [0]))
            self.tracker.gaps.append(Gap(unit, tag, int(record["hole"]), end, CAUSES[GapCause.NODE_MISSING]))
        self.overflows = Overflows()
        self.waiting: list[Values] = []
        """The messages taken since the last commit."""
        self.spooled_sequence = self.bookmark.sequence
        self.received = self.republished = self.backfilled = 0
        self.blocked = ""
        self._left_state: dict[str, bytes] = {}
        self._changeover_gaps = json.loads(
            self._saved.get(left_prefix(self.bookmark.left_url) + "gaps", b"[]")
        )
        # A server may say that it has no more when it has only emptied one of its queues.
        self._emptied = deque([self.bookmark.server_time], maxlen=2)
        self._calm = 0
        self.saved_at = time.monotonic()
        self._turn = asyncio.Lock()

    @property
    def publish_interval(self) -> float:
        return self.bookmark.publish_interval or self.setup.settings.publish_interval

    def slowed(self) -> dict[int, float]:
        """By slot, the seconds between the samples of each tag that a short queue slows.

        With no queue at all, a message has only the tag's latest value.
        """
        records, interval = self.tracker.records, self.publish_interval
        bare = records["shallow"] & (records["handle"] > 0) & (records["sampling"] < np.float32(interval))
        slots = self.tracker.slot_of_handle(np.array(self.bookmark.slowed, np.uint32)).tolist()
        slowed = {slot: float(records["sampling"][slot]) for slot in slots if slot >= 0}
        return dict.fromkeys(np.flatnonzero(bare).tolist(), interval) | slowed

    def lose_all(self, cause: GapCause) -> None:
        # A server that stalled, or had to be left, may have had nothing to send because it was not working.
        worked = cause not in (GapCause.STALLED, GapCause.FAILOVER)
        self.tracker.lose_all(cause, self.bookmark.emptied * worked)

    def leave_server(self) -> None:
        """Keep what it takes to fetch the present server's queue later. It goes with the next commit."""
        prefix = left_prefix(self.bookmark.url)
        self._left_state = {prefix + key: value for key, value in self._state().items()}
        self.bookmark.left_url = self.bookmark.url
        self._changeover_gaps = []
        self.note_changeover_gaps([])

    def note_changeover_gaps(self, gaps: Sequence[Gap]) -> None:
        """The server that was left may hold the values of these gaps."""
        self._changeover_gaps += map(astuple, gaps)
        key = left_prefix(self.bookmark.left_url) + "gaps"
        self._left_state[key] = json.dumps(self._changeover_gaps).encode()

    def take(self, message: Message, server_ahead: float) -> None:
        """Enter a message, which may be acknowledged only after the next commit.

        The server's clock is `server_ahead` seconds from this machine's.
        """
        bookmark, now = self.bookmark, time.time_ns()
        server_time = message.time or now
        if bookmark.server_time:
            # Either clock may be set at any moment, but hardly both.
            elapsed = max(0, min(server_time - bookmark.server_time, now - bookmark.local_time))
            self.clock.tick(elapsed)
            self.tracker.interrupted |= elapsed > 2 * bookmark.keep_alive * SECOND
        self.received += len(message.values.rows)
        bookmark.server_time, bookmark.local_time = server_time, now
        trusting = self.setup.settings.trust_source_times
        server = ServerClock(
            server_time, self._emptied[0] or server_time, int(server_ahead * SECOND), trusting
        )
        if overflowed(status := message.values.rows["status"]).any():
            slots = self.tracker.slot_of_handle(message.values.rows["handle"])
            usual = max(self.publish_interval, self.setup.settings.publish_interval)
            self.overflows.note(slots, status, server.time, server.time - server.emptied, usual)
        rows = self.tracker.admit(message.values, server)
        if not message.keep_alive:
            bookmark.sequence = message.sequence
        if len(rows.rows) or not message.keep_alive:
            self.waiting.append(rows)

    def caught_up(self) -> None:
        """The server has nothing more for now, so each unit is complete up to its first hole."""
        # A commit under way may hold the gap that lets a unit move.
        busy = self._turn.locked() or self.tracker.gaps or self.waiting
        self.clock.settle(self.tracker.unaccounted_from() * (not busy))
        self._emptied.append(self.bookmark.server_time)
        self._calm += 1
        if self._calm > 1:
            self.bookmark.emptied = self._emptied[0]
        self.tracker.interrupted = False
        self.announce()

    def announce(self) -> None:
        marks = zip(self.units, self.clock.complete.tolist(), strict=True)
        self.setup.on_spooled({unit: mark for unit, mark in marks if mark})

    async def commit(self, *history: Values) -> None:
        """Put the rows, the gaps and the state on disk, waiting for as long as there is no room."""
        values, self.waiting = (
            self._kept(Values.join([*self.waiting, self.tracker.entered(), *history], ROW)),
            [],
        )
        gaps, self.tracker.gaps, sequence = self.tracker.gaps, [], self.bookmark.sequence
        state, self._left_state, setup = self._state() | self._left_state, {}, self.setup
        async with self._turn:
            changed = {
                self._prefix + key: each for key, each in state.items() if each != self._saved.get(key)
            }
            entry = (setup.name, values.rows, values.text, gaps, changed)
            while True:
                try:
                    await asyncio.get_running_loop().run_in_executor(setup.writer, setup.spool.append, *entry)
                    break
                except SpoolFull as error:
                    self.blocked = str(error)
                    self.announce()
                    await asyncio.sleep(_RETRY)
            self._saved, self.saved_at, self.blocked = state, time.monotonic(), ""
            self.spooled_sequence = sequence

    def _kept(self, values: Values) -> Values:
        return values

    def _state(self) -> dict[str, bytes]:
        times = np.column_stack([self.clock.newest, self.clock.now, self.clock.complete]).tolist()
        return self.tracker.state() | {
            "place": json.dumps(vars(self.bookmark)).encode(),
            UNIT_TIMES: json.dumps(dict(zip(self.units, times, strict=True))).encode(),
        }
