"""The disk buffer between the servers and the historian.

An entry holds samples and gaps. It is committed together with its source's state (the last sequence
number, each tag's latest value), so that after a crash the two always agree.
"""

import json
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from titerwatch.storage.database import Database
from titerwatch.storage.gap import Gap
from titerwatch.storage.layout import SPOOL
from titerwatch.storage.names import NameHistory
from titerwatch.storage.samples import Samples

ROW = np.dtype([("series", "<i4"), ("status", "<u4"), ("time", "<i8"), ("value", "<f8")])

UNIT_TIMES = "times"
"""How each key of a source's state ends that holds names: a JSON object with an entry for each unit."""

# A backlog leaves this much of the disk free, so that the records and the historian can take it in later.
DISK_RESERVE = 200_000_000
_SMALL_BACKLOG = 5_000_000
_ENTRY_OVERHEAD = 32

_MIGRATIONS = [
    [
        "CREATE TABLE series (id INTEGER PRIMARY KEY, unit TEXT, tag TEXT, UNIQUE (unit, tag))",
        "CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, rows BLOB, notes BLOB)",
        "CREATE TABLE state (source TEXT, key TEXT, value BLOB, PRIMARY KEY (source, key))",
    ]
]


class SpoolFull(Exception):
    """The spool cannot be written just now. Nothing was changed."""


@dataclass(frozen=True)
class Backlog:
    """The oldest entries, up to the one numbered `last`."""

    last: int
    samples: Samples
    gaps: tuple[Gap, ...]


class Spool:
    """Any thread may call it. `values` and `size` count what waits; `last` numbers the newest entry."""

    def __init__(self, data_dir: Path, max_size: int | None = None) -> None:
        self._database = Database(data_dir / SPOOL, _MIGRATIONS)
        self._database.query("PRAGMA journal_size_limit = 8000000")
        # Some builds of SQLite write zeros over all that is deleted.
        self._database.query("PRAGMA secure_delete = FAST")
        self._lock = threading.Lock()
        self._max_size = max_size
        self._series: tuple[tuple[str, str], ...] = ()
        self.values, self.size = self._measure(2**63 - 1)
        self.last: int = self._database.query("SELECT coalesce(max(id), 0) FROM entries")[0][0]
        self.register([])

    def register(self, series: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
        """The lasting number of every (unit, tag), which is what a row's `series` holds."""
        with self._writing() as connection:
            known = [
                (unit, tag) for unit, tag in connection.execute("SELECT unit, tag FROM series ORDER BY id")
            ]
            numbers = {pair: number for number, pair in enumerate(dict.fromkeys([*known, *series]))}
            new = [(number, *pair) for pair, number in numbers.items() if number >= len(known)]
            connection.executemany("INSERT INTO series VALUES (?, ?, ?)", new)
        self._series = tuple(numbers)
        return numbers

    def rename(self, names: NameHistory) -> None:
        """Give each series its present name. It keeps its number, and so its place on the server."""
        with self._writing() as connection:
            for number, (unit, tag) in enumerate(self._series):
                present = names.unit(unit), names.tag(unit, tag)
                connection.execute(
                    "UPDATE OR IGNORE series SET unit = ?, tag = ? WHERE id = ?", (*present, number)
                )
            sql = "SELECT source, key, value FROM state WHERE key LIKE ?"
            for source, key, value in connection.execute(sql, [f"%{UNIT_TIMES}"]).fetchall():
                times = json.dumps({names.unit(unit): each for unit, each in json.loads(value).items()})
                connection.execute(
                    "UPDATE state SET value = ? WHERE source = ? AND key = ?",
                    (times.encode(), source, key),
                )
        self.register([])

    def name(self, series: int) -> tuple[str, str]:
        return self._series[series]

    def state(self, source: str) -> dict[str, bytes]:
        rows = self._database.query("SELECT key, value FROM state WHERE source = ?", source)
        return {row["key"]: row["value"] for row in rows}

    def every_state(self, key: str) -> list[bytes]:
        """What each source, past or present, has under this key."""
        return [row["value"] for row in self._database.query("SELECT value FROM state WHERE key = ?", key)]

    def append(
        self,
        source: str,
        rows: NDArray[np.void],
        text: Mapping[int, str],
        gaps: Sequence[Gap],
        state: Mapping[str, bytes],
    ) -> None:
        """Put an entry and some of a source's state on disk, or raise `SpoolFull`."""
        notes = json.dumps([text, [astuple(gap) for gap in gaps]]).encode() if text or gaps else b""
        size = rows.nbytes + len(notes) + _ENTRY_OVERHEAD if len(rows) or notes else 0
        with self._lock:
            if size and self.size and self.size + size > self.capacity():
                raise SpoolFull("it has used all its room")
            with self._writing() as connection:
                if size:
                    insert = "INSERT INTO entries (rows, notes) VALUES (?, ?)"
                    last = connection.execute(insert, (rows.tobytes(), notes)).lastrowid or 0
                # An update that keeps a value's size writes only the pages that differ.
                connection.executemany(
                    "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
                    [(source, key, value) for key, value in state.items()],
                )
            if size:
                self.last, self.values, self.size = last, self.values + len(rows), self.size + size

    def oldest(self, most_bytes: int) -> Backlog | None:
        """Whole entries from the front, stopping with the one that passes `most_bytes`."""
        sql = "SELECT id, length(rows) + length(notes) FROM entries ORDER BY id LIMIT 2000"
        if not (sizes := self._database.query(sql)):
            return None
        fitting = np.searchsorted(np.cumsum([size for _, size in sizes]), most_bytes)
        last = sizes[min(int(fitting), len(sizes) - 1)][0]
        blobs: list[bytes] = []
        text: dict[int, str] = {}
        gaps: list[Gap] = []
        count = 0
        for blob, notes in self._database.query(
            "SELECT rows, notes FROM entries WHERE id <= ? ORDER BY id", last
        ):
            if notes:
                strings, spans = json.loads(notes)
                text.update({count + int(row): string for row, string in strings.items()})
                gaps += [Gap(*span) for span in spans]
            blobs.append(blob)
            count += len(blob) // ROW.itemsize
        rows = np.frombuffer(b"".join(blobs), ROW)
        index, time, value, status = (rows[name].copy() for name in ("series", "time", "value", "status"))
        return Backlog(last, Samples(self._series, index, time, value, status, text), tuple(gaps))

    def forget(self, last: int) -> None:
        """Drop the entries up to `last`, and give the room of a large backlog back to the disk."""
        with self._lock:
            values, size = self._measure(last)
            with self._writing() as connection:
                connection.execute("DELETE FROM entries WHERE id <= ?", (last,))
            self.values, self.size = self.values - values, self.size - size
            if self._free_inside() > _SMALL_BACKLOG:
                with suppress(sqlite3.OperationalError), self._database.transaction() as connection:
                    connection.executescript("PRAGMA incremental_vacuum(1000)")

    def disk_free(self) -> int:
        return shutil.disk_usage(self._database.path.parent).free

    def capacity(self) -> int:
        """The most bytes that may wait."""
        room = max(self.size + self.disk_free() - DISK_RESERVE, _SMALL_BACKLOG)
        return min(room, self._max_size or room)

    def close(self) -> None:
        self._database.close()

    def _free_inside(self) -> int:
        sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return int(self._database.query(sql)[0][0])

    def _measure(self, last: int) -> tuple[int, int]:
        sql = "SELECT total(length(rows)), total(length(notes)), count(*) FROM entries WHERE id <= ?"
        rows, notes, entries = map(int, self._database.query(sql, last)[0])
        return rows // ROW.itemsize, rows + notes + entries * _ENTRY_OVERHEAD

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database.transaction() as connection:
                yield connection
        except sqlite3.OperationalError as error:
            # After a checkpoint the log is written from its start again, which needs no new room.
            with suppress(sqlite3.OperationalError):
                self._database.query("PRAGMA wal_checkpoint(PASSIVE)")
            raise SpoolFull(str(error)) from error
