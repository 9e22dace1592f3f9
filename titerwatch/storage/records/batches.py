"""The record of each batch. Every change goes through here, and so into the audit trail."""

import json
import math
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from titerwatch.errors import InputError
from titerwatch.storage.database import Database
from titerwatch.storage.instants import FOREVER
from titerwatch.storage.records.audit import MAX_TEXT, Actor, Audit
from titerwatch.storage.records.reports import Reports

SAMPLES_REMOVED = "samples_removed"
INSTANTS = ("start", "end", "inoculated", "harvested")


@dataclass(frozen=True)
class BatchRecord:
    """Times are UTC nanoseconds; a span includes its start and excludes its end.

    An imported batch has its own `step` (seconds) and `tags`, may keep its samples under another unit name
    (`stored_as`), and has what the importer needs to know it again in `details`. `outcome` is one that a
    person set. `data_version` rises when samples arrive late. `watched` is true until the live analysis has
    seen the whole batch.
    """

    id: str
    unit: str
    start: int
    end: int | None = None
    inoculated: int | None = None
    harvested: int | None = None
    awaits_inoculation: bool = False
    start_seen: bool = True
    product: str | None = None
    lots: Mapping[str, str] = field(default_factory=dict)
    notes: str = ""
    excluded: str | None = None
    outcome: float | str | None = None
    origin: Literal["signal", "command", "import", "adopted"] = "command"
    step: float | None = None
    tags: tuple[str, ...] | None = None
    stored_as: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    data_version: int = 0
    watched: bool = False

    @property
    def culture_start(self) -> int:
        return self.start if self.inoculated is None else self.inoculated

    @property
    def culture_end(self) -> int | None:
        return self.end if self.harvested is None else self.harvested

    @property
    def has_culture(self) -> bool:
        """False while the unit's signal has yet to mark an inoculation."""
        return self.inoculated is not None or not self.awaits_inoculation

    @property
    def recorded_live(self) -> bool:
        return self.origin in ("signal", "command")


_NAMES = [each.name for each in fields(BatchRecord)]
_COLUMNS = ", ".join(f'"{name}"' for name in _NAMES)
_AS_JSON = ("lots", "tags", "details")
# What a report rests on.
_ANALYSED = {*INSTANTS, "start_seen", "product", "lots", "excluded", "outcome", "tags", "details"}


def _record(row: sqlite3.Row) -> BatchRecord:
    values: dict[str, Any] = dict(row) | {name: json.loads(row[name]) for name in _AS_JSON}
    values |= {name: bool(row[name]) for name in ("awaits_inoculation", "start_seen", "watched")}
    values["tags"] = None if values["tags"] is None else tuple(values["tags"])
    return BatchRecord(**values)


def _row(batch: BatchRecord) -> list[Any]:
    return [json.dumps(value) if name in _AS_JSON else value for name, value in asdict(batch).items()]


class Batches:
    def __init__(self, database: Database, audit: Audit, reports: Reports) -> None:
        self._database = database
        self._audit = audit
        self._reports = reports

    def _where(self, condition: str, *parameters: Any) -> list[BatchRecord]:
        rows = self._database.query(
            f"SELECT * FROM batches WHERE {condition} ORDER BY start, id", *parameters
        )
        return [_record(row) for row in rows]

    def all(self, unit: str | None = None) -> list[BatchRecord]:
        """Oldest first."""
        return self._where("?1 IS NULL OR unit = ?1", unit)

    def find(self, batch_id: str) -> BatchRecord | None:
        return next(iter(self._where("id = ?", batch_id)), None)

    def get(self, batch_id: str) -> BatchRecord:
        if batch := self.find(batch_id):
            return batch
        raise InputError(f"There is no batch {batch_id!r}. `titerwatch batch list` shows them all.")

    def running(self, unit: str) -> BatchRecord | None:
        return next(iter(self._where('unit = ? AND "end" IS NULL', unit)), None)

    def latest(self, unit: str, before: int) -> BatchRecord | None:
        """The unit's last batch to have started by then."""
        last = "SELECT id FROM batches WHERE unit = ? AND start <= ? ORDER BY start DESC LIMIT 1"
        return next(iter(self._where(f"id = ({last})", unit, before)), None)

    def watched(self) -> list[BatchRecord]:
        return self._where("watched")

    def overlapping(self, unit: str, start: int, end: int) -> list[BatchRecord]:
        """The batches whose samples are stored under `unit`, within the span."""
        condition = 'coalesce(stored_as, unit) = ? AND start < ? AND coalesce("end", ?) > ?'
        return self._where(condition, unit, end, FOREVER, start)

    def add(self, batch: BatchRecord, actor: Actor) -> BatchRecord:
        with self._database.transaction() as connection:
            if self.find(batch.id):
                raise InputError(f"There is a batch {batch.id!r} already; choose another id.")
            self._check(batch)
            marks = ", ".join("?" * len(_NAMES))
            connection.execute(f"INSERT INTO batches ({_COLUMNS}) VALUES ({marks})", _row(batch))
            blank = asdict(BatchRecord("", "", -1))
            given = {name: value for name, value in asdict(batch).items() if value != blank[name]}
            self._audit.append(actor, "batch added", batch.id, given)
        return batch

    def change(
        self, batch_id: str, actor: Actor, action: str = "batch changed", **changes: Any
    ) -> BatchRecord:
        """Set fields of the record. Reports that rest on them become due."""
        with self._database.transaction() as connection:
            before = self.get(batch_id)
            changes = {name: value for name, value in changes.items() if value != getattr(before, name)}
            if not changes:
                return before
            after = replace(before, **changes)
            self._check(after)
            settings = ", ".join(f'"{name}" = ?' for name in _NAMES)
            connection.execute(f"UPDATE batches SET {settings} WHERE id = ?", [*_row(after), batch_id])
            change = {name: {"from": getattr(before, name), "to": value} for name, value in changes.items()}
            self._audit.append(actor, action, batch_id, change)
            if not after.watched and (analysed := sorted(_ANALYSED & changes.keys())):
                reason = f"{', '.join(analysed)} of {batch_id} changed"
                self._reports.outdate(batch_id, reason, products=[before.product])
        return after

    def expire(self, batch_id: str, actor: Actor, reason: str) -> None:
        """Its samples are gone. No report in use rests on it, so none is revised."""
        with self._database.transaction() as connection:
            before = self.get(batch_id)
            row = reason, json.dumps({**before.details, SAMPLES_REMOVED: True}), batch_id
            connection.execute("UPDATE batches SET excluded = ?, tags = '[]', details = ? WHERE id = ?", row)
            self._audit.append(
                actor, "batch expired", batch_id, {"excluded": {"from": before.excluded, "to": reason}}
            )

    def note_late_data(self, batch_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("UPDATE batches SET data_version = data_version + 1 WHERE id = ?", [batch_id])
            if not self.get(batch_id).watched:
                self._reports.outdate_by_late_data(batch_id)

    def finish_watching(self, batch_id: str, tags: Sequence[str], step: float | None) -> None:
        """The live analysis has seen all of the batch, so its report is due.

        The batch keeps the tags and step that it was recorded with, whatever becomes of the settings.
        """
        with self._database.transaction() as connection:
            sql = 'UPDATE batches SET watched = 0, tags = ?, step = ? WHERE id = ? AND "end" IS NOT NULL'
            finished = connection.execute(sql, [json.dumps(tags), step, batch_id]).rowcount
            if finished and self.get(batch_id).has_culture:
                self._reports.request(batch_id, "the batch ended")

    def _check(self, batch: BatchRecord) -> None:
        if not batch.id.strip() or not batch.id.isprintable() or len(batch.id) > 200:
            raise InputError(f"The batch id {batch.id[:200]!r} needs 1 to 200 printable characters.")
        if (
            len(json.dumps([batch.notes, batch.lots, batch.product, batch.outcome], ensure_ascii=False))
            > MAX_TEXT
        ):
            raise InputError(
                f"Batch {batch.id}: notes, lots and product may have {MAX_TEXT:,} characters in all."
            )
        if isinstance(batch.outcome, float) and not math.isfinite(batch.outcome):
            raise InputError(f"Batch {batch.id}: the outcome must be a finite number or a label.")
        times = [batch.start, batch.inoculated, batch.harvested, batch.end]
        known = [each for each in times if each is not None]
        if known != sorted(known) or batch.start == batch.end:
            raise InputError(
                f"Batch {batch.id}: start, inoculation, harvest and end must come in that order."
            )
        for other in self.overlapping(batch.stored_as or batch.unit, batch.start, batch.end or FOREVER):
            if other.id != batch.id:
                raise InputError(f"Batch {batch.id} would overlap batch {other.id} on unit {batch.unit}.")
