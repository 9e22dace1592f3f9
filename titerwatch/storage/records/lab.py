"""Lab results. A correction supersedes a result, which stays on record."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from titerwatch.errors import InputError
from titerwatch.storage.database import Database
from titerwatch.storage.records.audit import Actor, Audit
from titerwatch.storage.records.reports import Reports


@dataclass(frozen=True)
class LabResult:
    """One measured value of one sample, taken on culture day `day` or else at `sampled` (UTC nanoseconds).

    With neither, it is the batch's final result. `limit` marks a value such as "<0.1". `sample` is the lab's
    own name for it, and `source` the file. An unmatched result has no `batch`; `problem` says why, and
    `named_batch` and `reactor` are what its file said.
    """

    batch: str | None
    measurement: str
    value: float | None
    day: float | None = None
    sampled: int | None = None
    limit: Literal["", "<", ">"] = ""
    unit: str = ""
    sample: str = ""
    source: str = ""
    problem: str = ""
    named_batch: str = ""
    reactor: str = ""
    id: int | None = None

    @property
    def label(self) -> str:
        """All that names the sample, for people."""
        return " / ".join(filter(None, (self.named_batch or self.reactor, self.sample)))

    @property
    def written(self) -> str:
        return "" if self.value is None else f"{self.limit}{self.value:.10g} {self.unit}".strip()


_COLUMNS = ", ".join(f'"{each.name}"' for each in fields(LabResult))


class Lab:
    def __init__(self, database: Database, audit: Audit, reports: Reports) -> None:
        self._database = database
        self._audit = audit
        self._reports = reports

    def _where(self, condition: str, *parameters: Any) -> list[LabResult]:
        sql = f"SELECT {_COLUMNS} FROM lab WHERE {condition} ORDER BY id"
        return [LabResult(*row) for row in self._database.query(sql, *parameters)]

    def of(self, batch: str, measurement: str | None = None) -> list[LabResult]:
        return self._where(
            "current AND batch = ?1 AND (?2 IS NULL OR measurement = ?2 COLLATE NOCASE)", batch, measurement
        )

    def first_id(self, result: LabResult) -> int:
        """The number under which the result's sample came in, before any correction."""
        sql = "SELECT min(id) FROM lab WHERE batch = ? AND measurement = ? AND day IS ? AND sample = ?"
        return (
            self._database.query(sql, result.batch, result.measurement, result.day, result.sample)[0][0] or 0
        )

    def unmatched(self) -> list[LabResult]:
        return self._where("current AND batch IS NULL")

    def revision(self) -> tuple[int, ...]:
        """Changes whenever a result is added, corrected or withdrawn."""
        return tuple(self._database.query("SELECT count(*), sum(current) FROM lab")[0])

    def retired(self, batch: str | None) -> list[LabResult]:
        """The results that were corrected, assigned or withdrawn."""
        return self._where("NOT current AND batch IS ?", batch)

    def get(self, result_id: int) -> LabResult:
        for result in self._where("current AND id = ?", result_id):
            return result
        raise InputError(
            "That lab result is not on record, or was corrected, assigned or withdrawn meanwhile. "
            "Look at the list again."
        )

    def measurements(self) -> list[tuple[str | None, str, str]]:
        """Each product, measurement and unit that is in use, the newest last."""
        sql = """SELECT product, measurement, lab.unit FROM lab JOIN batches ON batch = batches.id
            WHERE current GROUP BY 1, 2, 3 ORDER BY max(lab.id)"""
        return [(row[0], row[1], row[2]) for row in self._database.query(sql)]

    def add(self, results: Iterable[LabResult], actor: Actor) -> list[LabResult]:
        return self.put([(result, ()) for result in results], actor)

    def put(self, entries: Iterable[tuple[LabResult, Sequence[LabResult]]], actor: Actor) -> list[LabResult]:
        """Store each result in place of those beside it, all or none. Their batches' reports become due."""
        stored = []
        changes: dict[str | None, list[dict[str, Any]]] = {}
        with self._database.transaction() as connection:
            for result, replaced in entries:
                row = vars(result) | {"id": None}
                sql = f"INSERT INTO lab ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})"
                stored.append(replace(result, id=connection.execute(sql, [*row.values()]).lastrowid))
                change = {k: value for k, value in row.items() if value not in (None, "") and k != "batch"}
                for old in replaced:
                    connection.execute("UPDATE lab SET current = 0 WHERE id = ?", [old.id])
                if was := [old.written for old in replaced if old.batch]:
                    change["was"] = ", ".join(was)
                if replaced:
                    change["replaces"] = [old.id for old in replaced]
                changes.setdefault(result.batch, []).append(change)
            for batch, listed in changes.items():
                action = f"lab result {'corrected' if any('was' in each for each in listed) else 'added'}"
                self._audit.append(actor, action, batch or "unmatched lab results", {"results": listed})
                if batch is not None:
                    self._reports.outdate(batch, f"{action} for {batch}")
        return stored

    def withdraw(self, result_id: int, actor: Actor) -> LabResult:
        """Take a result out of use."""
        with self._database.transaction() as connection:
            result = self.get(result_id)
            connection.execute("UPDATE lab SET current = 0 WHERE id = ?", [result_id])
            self._audit.append(
                actor, "lab result withdrawn", result.batch or "unmatched lab results", asdict(result)
            )
            if result.batch is not None:
                self._reports.outdate(result.batch, f"lab result withdrawn from {result.batch}")
        return result

    def has_file(self, fingerprint: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM lab_files WHERE fingerprint = ?", fingerprint))

    def note_file(self, fingerprint: str, name: str) -> None:
        self._database.query("INSERT OR IGNORE INTO lab_files VALUES (?, ?)", fingerprint, name)
