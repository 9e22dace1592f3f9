"""The time that each value is stored under.

A stamp stands if something explains how far it is from the value's arrival at the server: a wait in the
queue, a backfill or replay, or one late delivery. Otherwise the source's clock is wrong, and the value is
stored at its arrival. A stamp in doubt waits a moment for the tag's next ones, and they are judged together.
"""

import json
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.connector.opcua.arrival import Placing, place
from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.connector.opcua.pace import MOST_DRIFT, TOLERANCE, WAIT, Reading, keeps_pace, outruns
from titerwatch.connector.opcua.replays import Replays
from titerwatch.connector.opcua.tag_state import CLOCK_RECORD, DELIVERY, Tag, load_records
from titerwatch.storage.instants import DAY_NS, SECOND
from titerwatch.storage.samples import BAD

# A stamp this old comes from a clock that was never set.
NEVER_SET = 20 * 365 * DAY_NS
_CLOCKS_REMEMBERED = 8


def after(latest: int, time: int) -> int:
    """Keeps a tag's values in order. True timestamps have steps of 100 ns, so the shift shows."""
    return latest + 1 if latest - DELIVERY * SECOND < time <= latest else time


class StampJudge:
    """`latest` is the tracker's record of each tag. `waiting` has, by slot, the run of values in doubt."""

    def __init__(
        self,
        tags: Sequence[Tag],
        latest: NDArray[np.void],
        unit: NDArray[np.intp],
        clock: PlantClock,
        state: Mapping[str, bytes],
    ) -> None:
        self._tags, self._latest, self._unit, self._clock = tags, latest, unit, clock
        self.clocks = load_records(CLOCK_RECORD, latest["series"], state.get("stamps", b""))
        waiting, replays = json.loads(state.get("doubts", b"[[], []]"))
        slots = {series: slot for slot, series in enumerate(latest["series"].tolist())} if waiting else {}
        self.waiting = {
            slots[series]: [Reading(*r) for r in run] for series, run in waiting if series in slots
        }
        self._replays = Replays(latest["series"], unit, clock.near, replays)
        # By slot, the end of the run before. By unit, a reading of each wrong clock that was lately seen.
        self._before: dict[int, list[Reading]] = {}
        self._wrong_clocks = defaultdict[int, deque[Reading]](lambda: deque(maxlen=_CLOCKS_REMEMBERED))
        self.blamed: dict[int, Reading] = {}
        """By slot, the latest value whose stamp was wrong, though the clock may be right again."""

    def state(self) -> dict[str, bytes]:
        waiting = [(int(self._latest["series"][slot]), run) for slot, run in self.waiting.items()]
        doubts = json.dumps([waiting, self._replays.state()]).encode()
        return {"stamps": self.clocks.tobytes(), "doubts": doubts}

    def in_line(self, slot: NDArray[np.intp], source: Any, received: Any, slack: Any, moved_on: Any) -> Any:
        """Which of a message's stamps are where they are expected. Those `moved_on` from the tag's last."""
        skew, right = source - received, ~self.clocks["wrong"][slot]
        drift = self.clocks["skew"][slot] * right
        # What a wait in the queue does not explain.
        excess = skew - np.clip(skew, -slack, 0)
        drifting = (np.abs(skew) <= MOST_DRIFT) & (skew - drift <= TOLERANCE)
        drifting &= skew - drift >= -TOLERANCE - slack
        in_line = drifting | (np.abs(excess) <= TOLERANCE)
        drifted = in_line & moved_on & right & (slack < WAIT) & (np.abs(excess - drift) > TOLERANCE // 4)
        self.clocks["skew"][slot[drifted]] = excess[drifted]
        return in_line | self._replays.racing(slot, source, received, moved_on & ~in_line)

    def needs_care(self) -> NDArray[np.bool_]:
        """By slot, whether even a stamp in line must be put to `stands`."""
        care: NDArray[np.bool_] = self.clocks["wrong"] | (self.clocks["newest"] > self._latest["time"])
        care[[*self.waiting, *self._before]] = True
        return care

    def stands(self, slot: int, reading: Reading, *, in_line: bool) -> bool:
        """Whether the stamp is beyond doubt. A long wait in the queue could hide a clock that is off."""
        clock, run = self.clocks[slot], self.waiting.get(slot)
        step = reading.source - (run[-1].source if run else int(self._latest["source"][slot]))
        if clock["wrong"]:
            still_wrong = reading.slack > TOLERANCE and step >= 0 and reading.has_skew(clock["skew"])
            return abs(reading.skew) <= TOLERANCE and not still_wrong
        prompt = min(abs(reading.skew), abs(reading.skew - clock["skew"])) <= TOLERANCE
        return bool(in_line and (prompt or (not run and -TOLERANCE <= step != 0)))

    def accept(self, slot: int, reading: Reading) -> int:
        """The time of a value whose stamp stands."""
        self._before.pop(slot, None)
        return self._at_source_time(slot, [reading], late=False).times[0]

    def first_time(self, slot: int, reading: Reading, server_time: int, *, repeats: bool) -> int:
        """The time of an item's first value, which says nothing by being old."""
        clock, latest, source = self.clocks[slot], int(self._latest["time"][slot]), reading.source
        doubtful = reading.skew < -NEVER_SET or (clock["wrong"] and not reading.has_skew(0))
        drifted = reading.skew <= MOST_DRIFT and reading.has_skew(clock["skew"])
        if self._is_ahead(slot, reading) and not drifted:
            # At first contact it may yet prove to be the start of a replay.
            self.blamed[slot], clock["wrong"], doubtful = reading, latest > 0, True
            clock["skew"] = reading.skew * clock["wrong"]
        if doubtful or (not repeats and (source <= latest or self._is_backdated(slot, reading))):
            source = after(latest, reading.received if reading.received > latest else server_time)
        clock["first"] = clock["first"] or source
        return source

    def _is_backdated(self, slot: int, reading: Reading) -> bool:
        """Whether a change that came about in a hole bears the stamp of a wrong clock."""
        record, unit, reading = self._latest[slot], self._unit[slot], reading._replace(slack=0)
        if not record["time"] or reading.has_skew(0):
            return False
        if (
            self._tags[slot].signal
            and record["cause"]
            and record["status"] < BAD
            and reading.source < record["hole"]
        ):
            return True
        return self._shares_wrong_clock(slot, reading) and bool(
            self.clocks["wrong"][self._unit == unit].any()
        )

    def _shares_wrong_clock(self, slot: int, reading: Reading) -> bool:
        """Tags on one controller share its clock."""
        return any(reading.same_clock(other) for other in self._wrong_clocks[self._unit[slot]])

    def is_over(self, slot: int, server_time: int) -> bool:
        """Whether the tag's run has waited long enough."""
        return abs(server_time - self.waiting[slot][0].received) >= WAIT

    def decide(self, slot: int, *, now: bool, then: int = 0) -> Placing | None:
        """The times of the tag's run, if the evidence is in or must do for `now`.

        `then` is the stamp that follows the run, if that one stands.
        """
        run, clock = self.waiting[slot], self.clocks[slot]
        before = [each for each in self._before.get(slot, ()) if each.source <= run[0].source]
        if outruns(run) or outruns([*before, *run]):
            self._replays.note(slot, run[-1].source, run[-1].received, start=run[0].source)
            placing = self._at_source_time(slot, run, late=True)
        elif self._in_replay(slot, run, before, now=now):
            placing = self._at_source_time(slot, run, late=True)
        elif now:
            others = [each.skew for each in reversed(self._wrong_clocks[self._unit[slot]])]
            right = [0] if clock["wrong"] else [int(clock["skew"]), 0]
            wrong = [int(clock["skew"])] if clock["wrong"] else []
            skews = [*right, *wrong, *others] if then else [*wrong, *right, *others]
            placing = place(run, self._latest[slot], skews, then)
            if placing.skew in right and placing.by_stamps:
                placing = self._at_source_time(slot, run, late=False)
            elif self._is_late(slot, run, before):
                placing = self._at_source_time(slot, run, late=True)
            elif placing.skew not in right:
                self._blame(slot, run, placing)
        else:
            if keeps_pace(run[0], run[-1]) and not run[-1].has_skew(0):
                self._note_wrong_clock(slot, run[-1])
            return None
        self._before[slot] = [*before, *self.waiting.pop(slot)][-2:]
        return placing

    def _in_replay(self, slot: int, run: list[Reading], before: list[Reading], *, now: bool) -> bool:
        """A replay vouches for its unit's slow tags, unless they show a steady clock of their own."""
        steady = before and abs(run[-1].skew - before[-1].skew) <= TOLERANCE
        return self._replays.covers(slot, run[-1]) and not keeps_pace(run[0], run[-1]) and (now or not steady)

    def _is_late(self, slot: int, run: list[Reading], before: list[Reading]) -> bool:
        """Whether a slow delivery explains the run, and nothing speaks of a wrong clock."""
        first, last, record, unit = run[0], run[-1], self._latest[slot], self._unit[slot]
        if (
            self.clocks["wrong"][slot]
            or keeps_pace(first, last)
            or (before and abs(last.skew) > DELIVERY * SECOND and keeps_pace(before[-1], last))
            or self._shares_wrong_clock(slot, first)
        ):
            return False
        # A value may come long after the rest of its unit only if its tag was cut off. A batch signal
        # comes from the controller itself, so it is not even a little late.
        now, near, arrival = self._clock.now[unit], self._clock.near[unit], first.received - first.slack
        present = now if now < arrival - near else arrival
        delay = TOLERANCE if self._tags[slot].signal else near
        earliest = max(record["time"], 0 if record["status"] >= BAD else present - delay)
        return bool(first.source > earliest and first.skew > -NEVER_SET and not self._is_ahead(slot, last))

    def _is_ahead(self, slot: int, reading: Reading) -> bool:
        present = max(reading.received, self._clock.then(self._unit[slot], reading.received))
        return reading.source > present + TOLERANCE and not self._replays.covers(slot, reading)

    def _at_source_time(self, slot: int, run: list[Reading], *, late: bool) -> Placing:
        clock, record, times = self.clocks[slot], self._latest[slot], []
        latest, previous = int(record["time"]), int(record["source"])
        if clock["wrong"]:
            clock["wrong"], clock["skew"] = False, 0
        for reading in run:
            time = reading.source
            if time == previous or (time <= latest and not late):
                time = after(latest, time)
            if time <= latest < previous + 100:
                clock["newest"] = max(clock["newest"], latest)
            # A value from behind the tag's newest replaces none.
            time += bool(time == reading.source and clock["first"] <= time <= clock["newest"])
            times.append(time)
            latest, previous = time, reading.source
        return Placing(times)

    def _blame(self, slot: int, run: list[Reading], placing: Placing) -> None:
        # A server may well give an old stamp again when only the status changes.
        status = run[-2].status if len(run) > 1 else self._latest["status"][slot]
        if run[-1].status >> 16 == status >> 16 and (len(run) > 1 or not placing.unknown):
            self.blamed[slot] = shown = Reading(run[-1].source, run[-1].source - placing.skew)
            self.clocks["wrong"][slot], self.clocks["skew"][slot] = True, placing.skew
            self._replays.stop(slot)
            if not placing.unknown:
                self._note_wrong_clock(slot, shown)

    def _note_wrong_clock(self, slot: int, reading: Reading) -> None:
        known = self._wrong_clocks[self._unit[slot]]
        for other in [each for each in known if reading.same_clock(each)]:
            known.remove(other)
        known.append(reading)
