"""Merges a day's pieces into fewer and larger files."""

import sqlite3
import time
from collections.abc import Sequence

from titerwatch.errors import HistorianUnavailable
from titerwatch.storage.historian.embedded.pieces import Piece, Pieces
from titerwatch.storage.instants import DAY_NS

# A day is compacted once it has gained this weight, or has had no write for this many seconds.
_DUE_WEIGHT = 40_000
QUIET_SECONDS = 300
# A piece weighs its values, and this much more for its row.
_PIECE_WEIGHT = 20
# Bounds the memory of one merge, and the work of one call.
_MOST_VALUES = 2_000_000
_WORK_SECONDS = 2.0


def note_written(connection: sqlite3.Connection, pieces: Sequence[Piece]) -> None:
    now = time.time()
    connection.executemany(
        """INSERT INTO unsettled VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET weight = weight + excluded.weight, written = excluded.written""",
        [(piece.stream, piece.first // DAY_NS, piece.values + _PIECE_WEIGHT, now) for piece in pieces],
    )


def due_days(pieces: Pieces) -> list[sqlite3.Row]:
    return pieces.database.query(
        """SELECT stream, day, weight, written, abs(? - written) >= ? AS quiet FROM unsettled
           WHERE weight >= ? OR quiet ORDER BY weight DESC""",
        *(time.time(), QUIET_SECONDS, _DUE_WEIGHT),
    )


def compact(pieces: Pieces) -> None:
    """Work on the days that are due, for a bounded time. Needs the removal lock."""
    database = pieces.database
    deadline = time.monotonic() + _WORK_SECONDS
    due = due_days(pieces)
    failure = None
    for stream, day, weight, written, quiet in due:
        if time.monotonic() > deadline:
            break
        try:
            finished = _compact_day(pieces, stream, day, bool(quiet), deadline)
        except (HistorianUnavailable, FileNotFoundError) as error:
            # One damaged file must not hold up all other days.
            failure, finished = error, False
        if finished:
            with database.transaction() as connection:
                connection.execute(
                    "UPDATE unsettled SET weight = weight - ? WHERE stream = ? AND day = ?",
                    (weight, stream, day),
                )
                connection.execute(
                    "DELETE FROM unsettled WHERE ? AND stream = ? AND day = ? AND written = ? AND weight = 0",
                    (quiet, stream, day, written),
                )
    if due:
        with database.transaction() as connection:
            # Gives free pages back to the disk. As a plain statement, it would stop after the first one.
            connection.executescript("PRAGMA incremental_vacuum(20000)")
    if failure:
        raise failure


def _compact_day(pieces: Pieces, stream: int, day: int, quiet: bool, deadline: float) -> bool:
    """Whether the day was finished before the deadline."""
    listing = pieces.database.query(
        "SELECT id, count, file IS NULL FROM pieces WHERE stream = ? AND last >= ? AND last < ? ORDER BY id",
        *(stream, day * DAY_NS, (day + 1) * DAY_NS),
    )
    merges = plan([(count, bool(is_packed)) for _, count, is_packed in listing], quiet)
    for number, (first, last) in enumerate(merges):
        if number and time.monotonic() > deadline:
            return False
        rows = pieces.database.query(
            """SELECT * FROM pieces INDEXED BY pieces_by_time
               WHERE stream = ? AND last >= ? AND last < ? AND id BETWEEN ? AND ?""",
            *(stream, day * DAY_NS, (day + 1) * DAY_NS, listing[first][0], listing[last][0]),
        )
        old = sorted(map(Piece._make, rows))
        pieces.replace(old, pieces.load(old))
    return True


def plan(pieces: Sequence[tuple[int, bool]], quiet: bool) -> list[tuple[int, int]]:
    """The first and last of each run of (values, is packed) pieces to merge.

    While a day is still written to, a file joins newer pieces only if they hold as much as it does, so each
    value is rewritten a logarithmic number of times.
    """
    merges = []
    last = len(pieces) - 1
    while last >= 0:
        first, total = last, pieces[last][0]
        while first > 0:
            values, is_packed = pieces[first - 1]
            if total + values > _MOST_VALUES or not (quiet or is_packed or values <= total):
                break
            first, total = first - 1, total + values
        if first < last or pieces[last][1]:
            merges.append((first, last))
        last = first - 1
    return merges
