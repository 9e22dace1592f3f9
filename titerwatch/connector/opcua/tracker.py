"""The account of one source: each tag's latest value, and the holes in its record.

A hole opens when a tag's values may have stopped reaching us, and closes with its next value. The server's
history then fills it, or it becomes a gap.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.connector.opcua.clock import PlantClock
from titerwatch.connector.opcua.pace import TOLERANCE, Reading, ServerClock
from titerwatch.connector.opcua.queues import overflowed
from titerwatch.connector.opcua.stamps import StampJudge, after
from titerwatch.connector.opcua.tag_state import (
    CAUSES,
    DELIVERY,
    GONE,
    QUEUE_RECORD,
    RECORD,
    SERIES_BITS,
    GapCause,
    Hole,
    Tag,
    checksum,
    load_records,
    same_value,
)
from titerwatch.connector.opcua.wire.decode import Values
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import FOREVER, SECOND
from titerwatch.storage.samples import BAD
from titerwatch.storage.spool import ROW


def spool_rows(values: Values, series: Any, time: NDArray[np.int64]) -> Values:
    """Values as the spool takes them, under these series and times. A time of 0 leaves a value out."""
    rows = np.empty(len(time), ROW)
    rows["series"], rows["time"] = series, time
    rows["value"], rows["status"] = values.rows["value"], values.rows["status"]
    return Values(rows, values.text).take(np.flatnonzero(time))


class TagTracker:
    """`records[slot]` belongs to `tags[slot]`. `gaps` wait to be spooled, and `holes` to be filled."""

    def __init__(
        self, tags: Sequence[Tag], units: Sequence[str], clock: PlantClock, state: Mapping[str, bytes]
    ) -> None:
        self.tags, self.clock = tags, clock
        numbers = {unit: number for number, unit in enumerate(units)}
        self.unit = np.array([numbers[tag.unit] for tag in tags])
        self.records = load_records(RECORD, [tag.series for tag in tags], state.get("tags", b""))
        self.queues = load_records(QUEUE_RECORD, self.records["series"], state.get("queues", b""))
        self._slots = np.full(self.records["series"].max() + 2, -1)
        self._slots[self.records["series"]] = np.arange(len(tags))
        stored = np.frombuffer(state.get("tags", b""), RECORD)
        self.removed = stored[self.slot(stored["series"]) < 0]
        self.stamps = StampJudge(tags, self.records, self.unit, clock, state)
        self._entered: list[tuple[int, Reading, int, int, bool]] = []
        holes = json.loads(state.get("holes", b"[]"))
        holes = [Hole._make([*fields, repeat and tuple(repeat)]) for *fields, repeat in holes]
        self.holes: list[Hole] = [hole for hole in holes if self.slot(hole.series) >= 0]
        self.gaps: list[Gap] = []
        self.heard = np.zeros(len(tags), bool)
        self.interrupted = False
        """While set, a full queue may have pushed values out, which not every server marks."""

    def slot(self, series: Any) -> Any:
        """The slot of each series, or -1 where it is not this source's."""
        return self._slots[np.minimum(series, len(self._slots) - 1)]

    def slot_of_handle(self, handle: Any) -> Any:
        """The slot of each client handle, or -1 where its item is no longer ours."""
        slot = self.slot(handle & ((1 << SERIES_BITS) - 1))
        return np.where(self.records["handle"][slot] == handle, slot, -1)

    def state(self) -> dict[str, bytes]:
        return {
            "tags": self.records.tobytes(),
            "queues": self.queues.tobytes(),
            "holes": json.dumps(self.holes).encode(),
        } | self.stamps.state()

    def unaccounted_from(self) -> NDArray[np.int64]:
        """For each unit, the time from which some value is neither spooled nor in a gap."""
        records, limits = self.records, np.full(len(self.clock.now), FOREVER)
        opened = np.flatnonzero((records["cause"] > 0) & ~records["declared"])
        np.minimum.at(limits, self.unit[opened], records["hole"][opened])
        closed = [(self.slot(hole.series), hole.start) for hole in self.holes if not hole.declared]
        waiting = [(slot, min(run[0].source, run[0].received)) for slot, run in self.stamps.waiting.items()]
        for slot, start in [*closed, *waiting]:
            limits[self.unit[slot]] = min(limits[self.unit[slot]], start)
        return limits

    def open_holes(self, slots: Iterable[int], cause: GapCause, margin: float = DELIVERY) -> None:
        """Each starts at the tag's latest value, or at most `margin` seconds before its unit was complete."""
        for slot in slots:
            self._decide(slot, now=True)
            record, unit = self.records[slot], self.unit[slot]
            if not record["cause"]:
                known = [
                    time for time in (record["time"], record["hole"]) if self.clock.plausible(unit, time)
                ]
                complete = self.clock.complete[unit] or self.clock.newest[unit]
                held = complete - (int(margin * SECOND) if record["time"] else 0)
                if start := max(*known, held, 0):
                    record["cause"], record["hole"] = cause, start

    def lose(self, slots: Sequence[int], cause: GapCause, margin: float = DELIVERY) -> None:
        """These tags may have missed values, and need a new item to give their present one."""
        self.open_holes(slots, cause, margin)
        self.records["renew"][list(slots)] = True

    def lose_all(self, cause: GapCause, heard_until: int) -> None:
        """The server had sent all that it had by the time `heard_until`, if that is not 0.

        A batch signal is never late, so its hole begins only then.
        """
        records, clock = self.records, self.clock
        fresh = np.array([tag.signal for tag in self.tags]) & (records["cause"] == 0)
        self.lose(range(len(self.tags)), cause)
        fresh &= (records["cause"] > 0) & (np.abs(clock.now - heard_until) <= clock.near)[self.unit]
        records["hole"][fresh] = np.maximum(records["hole"][fresh], heard_until - TOLERANCE)

    def declare(self, slot: int, server_time: int) -> None:
        """Give a tag that cannot be had an open gap, so that the rest of its unit can go on."""
        record, tag = self.records[slot], self.tags[slot]
        if not record["declared"]:
            if not record["cause"]:
                record["cause"] = GapCause.NODE_MISSING
                record["hole"] = self.clock.now[self.unit[slot]] or server_time
            record["declared"] = True
            self.gaps.append(
                Gap(tag.unit, tag.name, int(record["hole"]), FOREVER, CAUSES[GapCause.NODE_MISSING])
            )

    def stop_waiting(self, slots: Iterable[int]) -> None:
        """Settle these tags' doubtful stamps on what is known. `entered` has the rows."""
        for slot in slots:
            self._decide(slot, now=True)

    def admit(self, values: Values, server: ServerClock) -> Values:
        """The rows to spool for one message."""
        records, slot = self.records, self.slot_of_handle(values.rows["handle"])
        ours = np.flatnonzero(slot >= 0)
        order = ours[np.argsort(slot[ours], kind="stable")]
        values, slot = values.take(order), slot[order]
        values = values.elements({row: self.tags[slot[row]].element for row in values.text})
        source, status = values.rows["source"].copy(), values.rows["status"].copy()
        first, last = np.ones((2, len(slot)), bool)
        first[1:] = last[:-1] = slot[1:] != slot[:-1]
        initial = first & records["initial"][slot]
        if self.interrupted:
            size = self.queues["size"][slot]
            full = records["shallow"][slot] | ((size > 0) & (np.bincount(slot)[slot] >= size))
            self.open_holes(slot[first & ~initial & full], GapCause.QUEUE_OVERFLOW)
        received, slack = server.receipt(source, values.rows["server"], initial)
        moved_on = source > records["source"][slot]
        np.greater(source[1:], source[:-1], out=moved_on[1:], where=~first[1:])
        in_line = self.stamps.in_line(slot, source, received, slack, moved_on & ~initial) | server.trusting

        # A tag with anything unusual in this message goes through `_admit_one`, a value at a time.
        odd = ~(in_line & moved_on) | (status >= BAD) | overflowed(status) | initial
        odd |= ((records["cause"] > 0) | self.stamps.needs_care())[slot] | (source <= records["time"][slot])
        odd[list(values.text)] = True
        odd = np.isin(slot, slot[odd]) if odd.any() else odd

        usual, last = ~odd, last & ~odd
        slots, stamps = slot[last], source[last]
        records["source"][slots], records["time"][slots], records["text"][slots] = stamps, stamps, 0
        records["value"][slots], records["status"][slots] = values.rows["value"][last], status[last]
        self.heard[slot[usual]] = True
        closed_before = len(self.holes)
        columns = (slot, in_line, source, received, slack, values.rows["value"], status)
        rows = np.flatnonzero(odd)
        for row, each, true, *fields in zip(rows.tolist(), *(c[rows].tolist() for c in columns), strict=True):
            self._admit_one(each, Reading._make([*fields, values.text.get(row)]), true, server)
        for each in list(self.stamps.waiting):
            self._decide(each, now=self.stamps.is_over(each, server.time))

        told = [(each, stamp, is_first) for each, _, _, stamp, is_first in self._entered if stamp]
        slots, stamps, firsts = (
            np.concatenate([column[usual], others])
            for column, others in zip(
                (slot, source, initial), np.array(told, np.int64).reshape(-1, 3).T, strict=True
            )
        )
        self.clock.see(self.unit[slots], slots, stamps, firsts > 0, server.time)
        self.holes[closed_before:] = map(self._with_true_end, self.holes[closed_before:])
        stored = spool_rows(values, records["series"][slot], source * usual)
        return Values.join([stored, self.entered()], ROW) if self._entered else stored

    def entered(self) -> Values:
        """The rows to spool of the values that were entered one at a time, since this was last called."""
        kept = [(slot, reading, time) for slot, reading, time, _, _ in self._entered if time]
        self._entered = []
        rows = [(self.tags[slot].series, each.status, time, each.value) for slot, each, time in kept]
        text = {row: each.text for row, (_, each, _) in enumerate(kept) if each.text is not None}
        return Values(np.array(rows, ROW), text)

    def _admit_one(self, slot: int, reading: Reading, in_line: bool, server: ServerClock) -> None:
        record, stamps, source = self.records[slot], self.stamps, reading.source
        stands = server.trusting or stamps.stands(slot, reading, in_line=in_line)
        run = stamps.waiting.get(slot)
        if run and (stands or source < run[-1].source or stamps.is_over(slot, run[-1].received)):
            self._decide(slot, now=True, then=source * stands)
        latest = int(record["time"])
        same = latest > 0 and same_value(record, reading.value, reading.status, reading.text)
        old_stamp = source == record["source"] and slot not in stamps.waiting
        if not source or (old_stamp and (same or reading.status >> 16 != record["status"] >> 16)):
            # The source gave no time for this change, if it is one.
            time = after(latest, reading.received if reading.received > latest else server.time)
            # An old stamp says no more than the time that its value was stored under.
            stamp = min(source, latest) or time * (reading.status < BAD)
            self._enter(slot, reading, time, 0 if stamps.clocks["wrong"][slot] else stamp)
        elif record["initial"]:
            kept = same and record["cause"] != GapCause.FAILOVER
            trusted = server.trusting and source > latest
            time = source if trusted else stamps.first_time(slot, reading, server.time, repeats=kept)
            self._enter(slot, reading, time, time)
        elif stands:
            time, self.heard[slot] = stamps.accept(slot, reading), True
            self._enter(slot, reading, time, time)
        else:
            self.heard[slot] = True
            stamps.waiting.setdefault(slot, []).append(reading)

    def _decide(self, slot: int, *, now: bool, then: int = 0) -> None:
        run = self.stamps.waiting.get(slot)
        if run and (placing := self.stamps.decide(slot, now=now, then=then)):
            for reading, time in zip(run, placing.times, strict=True):
                self._enter(slot, reading, time, time)
            if placing.unknown:
                series = self.tags[slot].series
                self.holes.append(Hole(series, 0, *placing.unknown, GapCause.WRONG_CLOCK, False, None))

    def _enter(self, slot: int, reading: Reading, time: int, stamp: int) -> None:
        """Store a value under `time`, unless it only repeats the latest. `stamp` moves plant time."""
        source, _, _, value, status, text = reading
        record = self.records[slot]
        initial, same_stamp = bool(record["initial"]), source > 0 and source == record["source"]
        same = record["time"] > 0 and same_value(record, value, status, text)
        # The first server's queue may yet show that the tag left its value during a change-over.
        repeats = same and (same_stamp or (initial and record["cause"] != GapCause.FAILOVER))
        if overflowed(status):
            self.open_holes([slot], GapCause.QUEUE_OVERFLOW)
        if status in GONE:
            self.lose([slot], GapCause.NODE_MISSING)
        elif record["cause"]:
            # A value that still bears its old source time proves that nothing changed meanwhile.
            held = same and same_stamp and not self.stamps.clocks["wrong"][slot]
            restamped = record["source"] and abs(record["source"] - record["time"]) > TOLERANCE
            if restamped and record["hole"] == record["time"]:
                # That value was stored when it arrived, by which time the next may have been made and lost.
                record["hole"] -= TOLERANCE
            # A new value under the old stamp may be stored a little early, before the last that was lost.
            end = max(time, reading.received) if same_stamp and not same else time
            self._close_hole(record, 0 if held else end, (value, status, text) if repeats else None)
        record["initial"], record["source"] = False, source
        if not repeats:
            record["time"], record["value"], record["status"] = time, value, status
            record["text"] = checksum(text)
        # A server may repeat its last value after a reconnect, which does not show that the item works.
        self.heard[slot] |= initial or not repeats
        self._entered.append((slot, reading, 0 if repeats else time, stamp, initial))

    def _close_hole(self, record: Any, end: int, repeat: tuple[float, int, str | None] | None) -> None:
        latest, start, declared = int(record["time"]), int(record["hole"]), bool(record["declared"])
        if 0 < latest < end < start and not declared:
            start = latest
        if end or declared:
            series, cause = int(record["series"]), int(record["cause"])
            self.holes.append(Hole(series, latest, start, end or start, cause, declared, repeat))
        record["cause"], record["declared"], record["renew"] = GapCause.NONE, False, False
        record["hole"] = end or start

    def _with_true_end(self, hole: Hole) -> Hole:
        """A hole that ends on a timestamp which cannot be right ends at the unit's present time instead."""
        unit = self.unit[self.slot(hole.series)]
        if hole.start <= hole.end and self.clock.plausible(unit, hole.end):
            return hole
        return hole._replace(end=max(int(self.clock.now[unit]), hole.start), repeat=None)
