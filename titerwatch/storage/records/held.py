"""Each recorded tag's latest sample, kept apart from the historian so that it can be given one again."""

import json
import threading
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.storage.database import Database
from titerwatch.storage.instants import FOREVER
from titerwatch.storage.names import NameHistory
from titerwatch.storage.samples import Samples

# Stored as it is, so a change to it needs a migration.
_ROW = np.dtype([("first", "<i8"), ("time", "<i8"), ("value", "<f8"), ("status", "<u4"), ("fate", "<u4")])


class Fate(IntEnum):
    """What the historian has made of a sample."""

    NONE = 0
    SENT = 1
    STORED = 2
    REFUSED = 3


class HeldValue(NamedTuple):
    """`first` is the time of the tag's earliest sample."""

    unit: str
    tag: str
    first: int
    time: int
    value: float
    status: int
    fate: int
    text: str | None


def as_samples(values: Sequence[HeldValue]) -> Samples:
    return Samples(
        tuple((each.unit, each.tag) for each in values),
        np.arange(len(values), dtype=np.int32),
        np.array([each.time for each in values], np.int64),
        np.array([each.value for each in values], np.float64),
        np.array([each.status for each in values], np.uint32),
        {row: each.text for row, each in enumerate(values) if each.text is not None},
    )


class HeldValues:
    """A slot for each (unit, tag), in columns, since it is saved with each write. Any thread may call it."""

    def __init__(self, database: Database, names: NameHistory) -> None:
        self._database, self._lock = database, threading.Lock()
        self._saved: dict[str, bytes] = dict(map(tuple, database.query("SELECT * FROM held")))
        self._rows = np.frombuffer(self._saved.get("rows", b""), _ROW).copy()
        self._text: dict[int, str] = dict(json.loads(self._saved.get("text", b"[]")))
        self._series: list[tuple[str, str]] = []
        self._slots: dict[str, dict[str, int]] = {}
        self._unit_of: NDArray[np.intp] = np.empty(0, np.intp)
        for unit, tag in json.loads(self._saved.get("series", b"[]")):
            self._add(names.unit(unit), names.tag(unit, tag))
        self._series_json = json.dumps(self._series).encode()
        self._last_asked: tuple[Sequence[tuple[str, str]], NDArray[np.intp]] = (), np.empty(0, np.intp)

    def _add(self, unit: str, tag: str) -> None:
        self._slots.setdefault(unit, {})[tag] = len(self._series)
        self._series.append((unit, tag))

    def _slots_of(self, samples: Samples) -> NDArray[np.intp]:
        if samples.series is not self._last_asked[0]:
            for unit, tag in samples.series:
                if tag not in self._slots.get(unit, ()):
                    self._add(unit, tag)
            if len(self._series) > len(self._rows):
                new = np.zeros(len(self._series) - len(self._rows), _ROW)
                new["first"], new["time"] = FOREVER, -FOREVER
                self._rows = np.concatenate([self._rows, new])
                self._series_json = json.dumps(self._series).encode()
            slots = [self._slots[unit][tag] for unit, tag in samples.series]
            self._last_asked = samples.series, np.array(slots, np.intp)
        return self._last_asked[1][samples.index]

    def note(self, samples: Samples, since: int = FOREVER) -> None:
        """Samples on their way to the historian. Their tags may have had others from `since` on."""
        with self._lock:
            slot = self._slots_of(samples)
            rows = self._rows
            np.minimum.at(rows["first"], slot, np.minimum(samples.time, since))
            np.maximum.at(rows["time"], slot, samples.time)
            latest = np.flatnonzero(samples.time == rows["time"][slot])
            own = slot[latest]
            rows["value"][own], rows["status"][own] = samples.value[latest], samples.status[latest]
            rows["fate"][own] = Fate.SENT
            worded = np.zeros(len(rows), bool)
            worded[list(self._text)] = worded[slot[list(samples.text)]] = True
            for row in latest[worded[own]].tolist():
                self._text.pop(int(slot[row]), None)
                if row in samples.text:
                    self._text[int(slot[row])] = samples.text[row]

    def note_stored(self, samples: Samples, but_rows: Collection[int] = ()) -> None:
        with self._lock:
            slot, fate = self._slots_of(samples), np.full(len(samples), Fate.STORED)
            fate[list(but_rows)] = Fate.REFUSED
            latest = samples.time == self._rows["time"][slot]
            self._rows["fate"][slot[latest]] = fate[latest]

    def save(self) -> None:
        with self._lock:
            text = json.dumps(sorted(self._text.items())).encode()
            parts = {"series": self._series_json, "rows": self._rows.tobytes(), "text": text}
            with self._database.transaction() as connection:
                connection.executemany(
                    "INSERT INTO held VALUES (?, ?) ON CONFLICT DO UPDATE SET content = excluded.content",
                    [each for each in parts.items() if each[1] != self._saved.get(each[0])],
                )
            self._saved = parts

    def of(self, unit: str) -> list[HeldValue]:
        with self._lock:
            return self._at(np.fromiter(self._slots.get(unit, {}).values(), np.intp))

    def refused_or_older(self, oldest: Mapping[str, int]) -> dict[str, list[HeldValue]]:
        """By unit, the values that the historian has refused, or that are from before the unit's `oldest`."""
        found: dict[str, list[int]] = {}
        with self._lock:
            if len(self._unit_of) != len(self._series):
                numbers = {unit: number for number, unit in enumerate(self._slots)}
                self._unit_of = np.array([numbers[unit] for unit, _ in self._series], np.intp)
            limits = np.array([oldest.get(unit, -FOREVER) for unit in self._slots], np.int64)[self._unit_of]
            wanted = (self._rows["fate"] == Fate.REFUSED) | (self._rows["time"] < limits)
            for slot in np.flatnonzero(wanted).tolist():
                unit, tag = self._series[slot]
                # Where a rename has made two slots one tag's, the later is in use.
                if self._slots[unit][tag] == slot:
                    found.setdefault(unit, []).append(slot)
            return {unit: self._at(np.array(slots)) for unit, slots in found.items()}

    def _at(self, slots: NDArray[np.intp]) -> list[HeldValue]:
        slots = slots[self._rows["fate"][slots] != Fate.NONE]
        return [
            HeldValue._make((*self._series[slot], *row, self._text.get(slot)))
            for slot, row in zip(slots.tolist(), self._rows[slots].tolist(), strict=True)
        ]
