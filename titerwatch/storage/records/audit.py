"""The append-only trail of who changed what, when and why."""

import getpass
import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from titerwatch.errors import InputError
from titerwatch.storage.database import Database

MAX_TEXT = 10_000
RESTORED = "backup restored"


@dataclass(frozen=True)
class Actor:
    """Who makes a change, and why."""

    who: str
    why: str = ""

    def __post_init__(self) -> None:
        if len(self.who) + len(self.why) > MAX_TEXT:
            raise InputError(f"A name and a reason may have {MAX_TEXT:,} characters together.")

    @classmethod
    def local(cls, name: str = "", why: str = "") -> "Actor":
        """The system account, with the name that its user gave."""
        account = getpass.getuser()
        return cls(f"{account} ({name.strip()})" if name.strip() else account, why)

    def require_reason(self, deed: str) -> None:
        if not self.why.strip():
            raise InputError(f"Give a reason (--why) to {deed}; it goes in the audit trail.")


@dataclass(frozen=True)
class Entry:
    id: int
    time: int
    who: str
    action: str
    subject: str
    change: Mapping[str, Any]
    why: str


def _seal(previous: str, fields: tuple[Any, ...]) -> str:
    return hashlib.sha256(json.dumps([previous, *fields]).encode()).hexdigest()


class Audit:
    """Each entry is sealed with the one before it, so that an edit behind our back shows."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, actor: Actor, action: str, subject: str, change: Mapping[str, Any]) -> None:
        """Call this inside the transaction that makes the change."""
        fields = (time.time_ns(), actor.who, action, subject, json.dumps(change), actor.why)
        with self._database.transaction() as connection:
            last = connection.execute("SELECT seal FROM audit ORDER BY id DESC LIMIT 1").fetchone()
            connection.execute(
                "INSERT INTO audit (time, who, action, subject, change, why, seal) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*fields, _seal(last["seal"] if last else "", fields)),
            )

    def entries(self, subject: str | None = None) -> list[Entry]:
        """Oldest first. A batch's entries have its id as their subject."""
        condition = "? IS NULL" if subject is None else "subject = ?"
        rows = self._database.query(f"SELECT * FROM audit WHERE {condition} ORDER BY id", subject)
        return [
            Entry(r["id"], r["time"], r["who"], r["action"], r["subject"], json.loads(r["change"]), r["why"])
            for r in rows
        ]

    def count(self) -> int:
        """While it stays the same, nobody has changed a batch's record or a lab result."""
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM audit")[0][0])

    def changed_since(self, batches: Sequence[str], instant: int) -> list[str]:
        """Those of `batches` whose record (but for its notes) or lab results have changed since then."""
        rows = self._database.query(
            """SELECT DISTINCT subject FROM audit
               WHERE subject IN (SELECT value FROM json_each(?)) AND time > ? AND (
                   action LIKE 'lab %' OR action LIKE 'batch %' AND json_remove(change, '$.notes') != '{}'
               )""",
            json.dumps(batches),
            instant,
        )
        return [row["subject"] for row in rows]

    def first_broken(self) -> int | None:
        """The first entry that was altered, or that follows a removed one."""
        previous = ""
        for row in self._database.query("SELECT * FROM audit ORDER BY id"):
            if _seal(previous, tuple(row)[1:-1]) != row["seal"]:
                return int(row["id"])
            previous = row["seal"]
        return None
