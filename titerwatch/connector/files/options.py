"""What a user may say about a table, where its contents do not settle it."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from titerwatch.connector.files.names import STEP, first_of, hint, match_name, matching, seconds_in
from titerwatch.connector.files.unread import Account, Unread
from titerwatch.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadOptions:
    """`keep` names columns to read although they look like a label or a second clock.

    `timezone` applies to times without an offset, and `time_unit` to a time column that states no unit.
    `alias` maps names of columns or tags to the names that they get. `blanks` is "hold" or "missing".
    `measurements` are known to be lab results, whatever their cells hold.
    `factors` sort the batches as a reactor or a lot does, whatever their names.
    `account` collects what the readers leave.
    """

    time_column: str | None = None
    batch_column: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    day_first: bool | None = None
    timezone: ZoneInfo | str | None = None
    decimal: str | None = None
    time_unit: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    alias: Mapping[str, str] | Sequence[str] = ()
    blanks: str | None = None
    measurements: tuple[str, ...] = ()
    step_column: str | None = None
    factors: tuple[str, ...] = ()
    account: Account | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("ignore", "keep"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        given = [self.alias] if isinstance(self.alias, str) else self.alias or ()
        written = [f"{a}={b}" for a, b in given.items()] if isinstance(given, Mapping) else given
        object.__setattr__(self, "alias", tuple(written))
        _ = self.aliases
        if self.blanks not in (None, "hold", "missing"):
            raise InputError(f'Blanks are "hold" or "missing", not {self.blanks!r}.')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'The decimal mark is "." or ",", not {self.decimal!r}.')
        if self.time_unit is not None and seconds_in(self.time_unit) is None:
            raise InputError(f"The time unit is ms, s, min, h or d, not {self.time_unit!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{self.encoding!r} is not an encoding; try utf-8, cp1252 or cp932.") from None
        try:
            _ = self.zone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"{self.timezone!r} is not a time zone; give one like Europe/Berlin.") from None

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if isinstance(self.timezone, str) else self.timezone

    @property
    def aliases(self) -> dict[str, str]:
        return pairs(self.alias, "--alias")

    def step_among(self, columns: Sequence[str]) -> str | None:
        """The column or tag that names the recipe steps, unless it is to be ignored or kept as a tag."""
        otherwise = matching((*self.ignore, *self.keep), columns)
        free = [name for name in columns if name not in otherwise]
        return match_name(self.step_column, free) if self.step_column else first_of(STEP, free)

    def accounted(self) -> "ReadOptions":
        """These options with an account, for one job."""
        return self if self.account is not None else replace(self, account=Account())

    def leave(self, unread: Unread) -> None:
        """List something that is not read. Without an account it is logged, so that it is never lost."""
        if self.account is None:
            log.warning("Not read: %s", unread)
        else:
            self.account.add(unread)

    @property
    def unread(self) -> tuple[Unread, ...]:
        return tuple(self.account or ())

    def read(self, where: str, column: str = "", line: int | None = None) -> None:
        """Take a file, a column or a row off the list, since it is read after all."""
        if self.account is not None:
            self.account.read(where, column, line)

    def note(self, text: str) -> None:
        """Say how something was taken that could have been meant otherwise."""
        if self.account is None:
            log.warning("%s.", text)
        else:
            self.account.notes[text] = None

    def saw(self, names: Iterable[str]) -> None:
        if self.account is not None:
            self.account.names |= dict.fromkeys(names)

    def unknown_names(self) -> list[tuple[str, str]]:
        """The options that name a column which none of the job's tables has had so far, and these names."""
        given = {"--ignore": self.ignore, "--keep": self.keep, "--alias": tuple(self.aliases)}
        given |= {"--tag-column": (self.tag_column or "",), "--value-column": (self.value_column or "",)}
        given |= {"--step-column": (self.step_column or "",)}
        seen = list(self.account.names) if self.account else []
        return [
            (o, name)
            for o, own in given.items()
            for name in own
            if name and seen and not matching([name], seen)
        ]

    def check_names(self) -> None:
        """Refuse a misspelt name, once all of the job's tables are read."""
        for option, name in self.unknown_names():
            seen = list(self.account.names if self.account else ())
            raise InputError(f"{option}: the input has no column or tag {name!r}. {hint(name, seen)}")

    def report(self) -> dict[str, Any]:
        return (self.account or Account()).as_json()

    def report_lines(self) -> list[str]:
        return (self.account or Account()).lines()

    @contextmanager
    def job(self) -> Iterator["ReadOptions"]:
        """These options with an account. Unless the caller keeps that, it is logged at the end."""
        options = self.accounted()
        yield options
        options.check_names()
        for line in options.report_lines() if self.account is None else ():
            log.warning("%s", line)


def pairs(given: Iterable[str] | None, option: str) -> dict[str, str]:
    """The values of a repeatable option of the form A=B."""
    found = {}
    for text in given or ():
        left, _, right = (part.strip() for part in text.rpartition("="))
        if not left or not right:
            raise InputError(f"{option} takes two names with = between them, not {text!r}.")
        found[left] = right
    return found
