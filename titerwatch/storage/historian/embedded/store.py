"""The embedded historian."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import Timeout

from titerwatch.errors import HistorianUnavailable
from titerwatch.storage.database import Damaged
from titerwatch.storage.historian import columns
from titerwatch.storage.historian.columns import EARLIEST, LATEST, NO_READINGS, Rows, Stretch
from titerwatch.storage.historian.embedded import compaction, packed
from titerwatch.storage.historian.embedded.pieces import Piece, Pieces, removal_lock
from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.samples import Readings, Samples

_RAW, _DERIVED = "raw", "derived"
# A write with this many values of one unit goes straight to files, but for days that it barely touches.
_BULK_VALUES = 10_000
_FILE_VALUES = 200
# Most tags have a sample this shortly before any time, which spares reading a whole day.
_RECENT = 120 * 10**9


class EmbeddedHistorian:
    """See `Historian` for what each method promises."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pieces = Pieces(folder)
        self._database = self._pieces.database
        # Ids never change, so they are safe to remember.
        self._ids: dict[str, dict[tuple[str, str], tuple[int, int]]] = {_RAW: {}, _DERIVED: {}}
        self._raw_streams: dict[str, tuple[int, dict[str, int]]] = {}

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise HistorianUnavailable(
                str(Damaged(Path(error.filename or self._folder), "is missing"))
            ) from error
        except (OSError, sqlite3.DatabaseError) as error:
            raise HistorianUnavailable(
                f"Cannot use the embedded historian in {self._folder}: {error}. "
                "Check the disk's free space and the folder's permissions."
            ) from error

    def check(self) -> str:
        with self._disk(), self._database.transaction():
            return f"embedded store in {self._folder}"

    def write(self, samples: Samples) -> Mapping[int, str]:
        return self._write(samples, _RAW)

    def write_derived(self, samples: Samples) -> None:
        self._write(samples, _DERIVED)

    def _write(self, samples: Samples, kind: str) -> dict[int, str]:
        rows, rejected = columns.storable(samples.time)
        if not len(rows):
            return rejected
        with self._disk(), self._pieces.new_files() as paths:
            stream_of, tag_of = self._register(samples, rows, kind)
            rows, keys, is_bulk = _by_stream_and_day(samples, rows, stream_of)
            text = columns.text_of(samples.text, rows)
            texts = np.fromiter(text, np.intp, len(text))
            records = np.empty(len(rows), packed.RECORD)
            records["tag"] = tag_of[samples.index[rows]]
            for name in ("time", "value", "status"):
                records[name] = getattr(samples, name)[rows]
            parts = list(columns.runs(keys))
            starts = [first for _, first, _ in parts]
            earliest = np.minimum.reduceat(records["time"], starts).tolist()
            latest = np.maximum.reduceat(records["time"], starts).tolist()
            new = []
            for (key, first, stop), start, end in zip(parts, earliest, latest, strict=True):
                stream, part = key >> 20, records[first:stop]
                own = texts[slice(*texts.searchsorted((first, stop)))].tolist() if text else ()
                own_text = {row - first: text[row] for row in own}
                if is_bulk[stream] and len(part) >= _FILE_VALUES:
                    new.append(self._pieces.write_file(stream, packed.by_tag(part, own_text), paths))
                else:
                    data = packed.pack_text(own_text), part.tobytes()
                    new.append(Piece(None, stream, start, end, len(part), None, *data))
            with self._database.transaction() as connection:
                self._pieces.insert(connection, new)
                compaction.note_written(connection, new)
        return rejected

    def _register(self, samples: Samples, rows: Rows, kind: str) -> tuple[Rows, Rows]:
        """The stream id and the tag id of each series that has rows."""
        known = self._ids[kind]
        used = np.flatnonzero(np.bincount(samples.index[rows]))
        series = [samples.series[index] for index in used.tolist()]
        if unknown := [each for each in series if each not in known]:
            with self._database.transaction() as connection:
                found = {
                    (unit, tag): self._pieces.register(connection, unit, kind, tag) for unit, tag in unknown
                }
            known.update(found)
        ids = np.zeros((2, len(samples.series)), np.intp)
        ids[:, used] = list(zip(*map(known.__getitem__, series), strict=True))
        return ids[0], ids[1]

    def _stream(self, unit: str, kind: str = _RAW) -> int:
        """0, which has no pieces, for a unit that was never written."""
        rows = self._database.query("SELECT id FROM streams WHERE unit = ? AND kind = ?", unit, kind)
        return rows[0][0] if rows else 0

    def _lookup(self, unit: str, tags: Sequence[str] | None = None) -> tuple[int, dict[str, int]]:
        """The unit's raw stream and tag ids; asked anew unless all `tags` are known."""
        stream, ids = self._raw_streams.get(unit, (0, {}))
        if tags is None or not all(map(ids.__contains__, tags)):
            stream = self._stream(unit)
            ids = dict(map(tuple, self._database.query("SELECT name, id FROM tags WHERE stream = ?", stream)))
            self._raw_streams[unit] = stream, ids
        return stream, ids

    def _load(self, stream: int, wanted: set[int], start: int, end: int) -> dict[int, Readings]:
        pieces = self._pieces.overlapping(stream, start, end)
        while True:
            try:
                return self._pieces.load(pieces, wanted, start, end)
            except FileNotFoundError:
                # Compaction replaced a file meanwhile, unless the catalogue still lists them all.
                before, pieces = pieces, self._pieces.overlapping(stream, start, end)
                if {piece.file for piece in before} - {None} <= {piece.file for piece in pieces}:
                    raise

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]:
        with self._disk():
            stream, ids = self._lookup(unit, tags)
            found = self._load(stream, {ids[tag] for tag in tags if tag in ids}, *columns.clamp(start, end))
        return {tag: found.get(ids.get(tag, 0), NO_READINGS) for tag in tags}

    def read_many(self, stretches: Sequence[Stretch]) -> list[dict[str, Readings]]:
        return [self.read(*each) for each in stretches]

    def last_before(
        self, unit: str, tags: Sequence[str], time: int, since: int = EARLIEST
    ) -> dict[str, Readings]:
        start, end = columns.clamp(max(int(time) - _RECENT, since), time)
        found: dict[int, Readings] = {}
        with self._disk():
            stream, ids = self._lookup(unit, tags)
            missing = {ids[tag] for tag in tags if tag in ids}
            while missing:
                for tag, readings in self._load(stream, missing, start, end).items():
                    if len(readings):
                        found[tag] = columns.take(readings, np.array([len(readings) - 1]))
                missing -= found.keys()
                earlier = self._database.query(
                    """SELECT first FROM pieces WHERE stream = ? AND last < ? AND first < ?
                       ORDER BY last DESC LIMIT 1""",
                    *(stream, ((start - 1) // DAY_NS + 1) * DAY_NS, start),
                )
                if not earlier or start <= since:
                    break
                start, end = max(earlier[0][0] // DAY_NS * DAY_NS, since), start
        return {tag: found.get(ids.get(tag, 0), NO_READINGS) for tag in tags}

    def extent(self, unit: str) -> tuple[int, int] | None:
        with self._disk():
            first, last = self._database.query(
                """SELECT min(first), (SELECT max(last) FROM pieces WHERE stream = ?) FROM pieces
                   WHERE stream = ?
                   AND last <= (SELECT min(last) + ? FROM pieces WHERE stream = ?)""",
                *(stream := self._stream(unit), stream, DAY_NS, stream),
            )[0]
        return None if first is None else (first, last)

    def tags(self, unit: str) -> list[str]:
        with self._disk():
            return sorted(self._lookup(unit)[1])

    def write_event(self, unit: str, kind: str, time: int, fields: Mapping[str, float | str]) -> None:
        with self._disk():
            self._database.query(
                "INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?)",
                unit,
                kind,
                int(time),
                json.dumps(dict(fields)),
            )

    def events(self, unit: str, kind: str, start: int, end: int) -> list[tuple[int, str]]:
        sql = "SELECT time, fields FROM events WHERE unit = ? AND kind = ? AND time >= ? AND time < ?"
        with self._disk():
            rows = self._database.query(sql, unit, kind, *columns.clamp(start, end))
        return [(time, json.loads(fields).get("text", "")) for time, fields in rows]

    def keeps(self) -> None:
        """It drops nothing by itself."""

    def delete(self, unit: str, start: int, end: int) -> None:
        start, end = columns.clamp(start, end)
        if start >= end:
            return
        with self._disk(), removal_lock(self._folder):
            for kind in (_RAW, _DERIVED):
                for piece in self._pieces.overlapping(self._stream(unit, kind), start, end):
                    partly = piece.first < start or piece.last >= end
                    kept = {
                        tag: columns.overlay(
                            [columns.within(each, EARLIEST, start), columns.within(each, end, LATEST)]
                        )
                        for tag, each in self._pieces.load([piece] if partly else []).items()
                    }
                    if sum(map(len, kept.values())) < piece.values:
                        self._pieces.replace([piece], kept)

    def needs_maintenance(self) -> bool:
        with self._disk():
            return bool(compaction.due_days(self._pieces))

    def maintain(self) -> None:
        with self._disk(), suppress(Timeout), removal_lock(self._folder).acquire(timeout=0):
            compaction.compact(self._pieces)

    def close(self) -> None:
        self._database.close()


def _by_stream_and_day(samples: Samples, rows: Rows, stream_of: Rows) -> tuple[Rows, Rows, list[bool]]:
    """The rows in order of their keys (stream << 20 | day), those keys, and which streams come in bulk."""
    keys = stream_of[samples.index[rows]]
    is_bulk = (np.bincount(keys) >= _BULK_VALUES).tolist()
    keys <<= 20
    keys += samples.time[rows] // DAY_NS - EARLIEST // DAY_NS
    order = np.argsort(keys, kind="stable")
    return rows[order], keys[order], is_bulk
