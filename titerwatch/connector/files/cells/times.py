"""A table's time column: dates, elapsed time or sample numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from titerwatch.analysis.batch import DAY, Clock, Floats
from titerwatch.connector.files import names
from titerwatch.connector.files.cells import dates
from titerwatch.connector.files.cells.numbers import looks_like_number, read_numbers
from titerwatch.connector.files.cells.text import Cells, distinct, is_missing, is_text, texts
from titerwatch.connector.files.formats.table import LINE, Table
from titerwatch.errors import InputError

Elsewhere = Callable[[], bool | None]
"""Whether the day comes first in the dates of the other batches, if those settle it."""

_SPAN = re.compile(
    r"(?:(\d+)(?: days?,? |[.d] ?))?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?", re.IGNORECASE
)
_COUNTED = re.compile(r"(?:day|tag|d)[ _]?(-?\d+(?:[.,]\d+)?)", re.IGNORECASE)
_SHORT_NUMBER = re.compile(r"-?\d{1,7}(?:[.,]\d+)?")  # most cells, and never a date
_SPREADSHEET_ZERO = np.datetime64("1899-12-30", "us")


@dataclass(frozen=True)
class TimeColumn:
    """`kind` is dates, spans (01:30:00), days (Day 3), numbers, or rows where these are merely counted.

    `time_of_day` completes bare dates.
    """

    name: str
    kind: str
    time_of_day: str | None = None

    @property
    def label(self) -> str:
        return "row" if self.kind == "rows" else self.name


ROWS = TimeColumn(LINE, "rows")


@dataclass(frozen=True)
class Times:
    """Each row's time after `clock`'s start, and NaN for a row without one. `whole_days` marks bare dates."""

    time: Floats
    clock: Clock
    whole_days: bool = False


def kind_of_text(text: str) -> str | None:
    if len(text) > 60:
        return None
    if _SHORT_NUMBER.fullmatch(text):
        return "numbers"
    if dates.looks_like_date(text):
        return "dates"
    if _SPAN.fullmatch(text):
        return "spans"
    if _COUNTED.fullmatch(text):
        return "days"
    return "numbers" if looks_like_number(text) else None


def kind_of(cells: Cells) -> str | None:
    """What most of a column's first cells hold, or None for words and blanks."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "dates"
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        return "spans"
    if not is_text(cells):
        return "numbers" if cells.null_count < len(cells) else None
    first = cells.slice(0, 9) if not cells.null_count else cells.drop_null().slice(0, 9)
    kinds = [kind_of_text(text) for text in texts(first) if not is_missing(text)]
    return max(kinds, key=lambda kind: (kinds.count(kind), kind or ""), default=None)


def unit_seconds(table: Table, name: str) -> float | None:
    """The seconds in the unit that a column's header states, as in "Time (min)", "t_h" or "culture day"."""
    if stated := table.units.get(name):
        return names.seconds_in(stated)
    found = (names.seconds_in(word) for word in reversed(names.words(name)))
    return next(filter(None, found), None)


def read_times(
    table: Table, block: pa.Table, column: TimeColumn, elsewhere: Elsewhere | None = None
) -> Times:
    """With `elsewhere`, the block is one batch, whose days follow each other."""
    times = _times(table, block, column, elsewhere)
    return replace(times, clock=replace(times.clock, column=column.label))


def _times(table: Table, block: pa.Table, column: TimeColumn, elsewhere: Elsewhere | None) -> Times:
    cells = block[column.name]

    def day_first(days: Sequence[str]) -> bool:
        order = table.options.day_first
        if order is None:
            order = dates.day_order(days, one_batch=elsewhere is not None)
        if order is None and elsewhere:
            order = elsewhere()
        if order is None:
            raise InputError(
                f"{table.where}, column {column.name!r}: dates such as {max(days)!r} may have the day or the "
                "month first, and none settles it. Give --day-first or --month-first."
            )
        return order

    if column.kind == "rows":
        return _elapsed(_counted(table, block), names.seconds_in(table.options.time_unit or ""))
    if column.kind == "dates":
        found = dates.read_dates(cells, day_first)
        if column.time_of_day:
            found = dates.Dates(found.moments + _micro(_spans(block[column.time_of_day])), found.zone)
        if found.zone is None and table.options.zone and {"utc", "gmt"} & set(names.words(column.name)[-1:]):
            found = dates.Dates(found.moments, UTC)
        return _dated(table, block, found)
    if column.kind == "spans":
        return _elapsed(_past_midnight(_spans(cells)), 1.0)
    if column.kind == "days":
        written, index = distinct(cells)
        counts = [_COUNTED.fullmatch(text) or _COUNTED.fullmatch(f"d{text}") for text in written]
        return _elapsed(
            np.array([float(c[1].replace(",", ".")) if c else np.nan for c in counts])[index], DAY
        )
    numbers = read_numbers(table, block, [column.name])[column.name]
    unit = unit_seconds(table, column.name) or names.seconds_in(numbers.unit or table.options.time_unit or "")
    if coded := _coded_dates(numbers.values, column.name, unit):
        return _dated(table, block, coded)
    return _elapsed(numbers.values, unit)


def _counted(table: Table, block: pa.Table) -> Floats:
    """Each row's number, from 0. A header that comes again is no sample."""
    echo = np.zeros(block.num_rows, bool)
    if is_text(cells := block[table.names[0]]):
        echo = pc.fill_null(pc.equal(cells, table.names[0]), False).to_numpy()
    return np.where(echo, np.nan, np.cumsum(~echo) - 1.0)


def _micro(seconds: Floats) -> np.ndarray:
    return np.rint(seconds * 1e6).astype("m8[us]")


def _spans(cells: Cells) -> Floats:
    if pa.types.is_duration(cells.type):
        return np.asarray(cells.to_numpy() / np.timedelta64(1, "s"))
    written, index = distinct(pc.cast(cells, pa.string()))
    seconds = np.full(len(written), np.nan)
    for place, text in enumerate(written):
        if found := _SPAN.fullmatch(text):
            days, hour, minute, second = (
                float((part or "0").replace(",", ".")) for part in found.groups()[:4]
            )
            if found[5]:
                hour = hour % 12 + 12 * (found[5].lower() == "pm")
            seconds[place] = days * DAY + hour * 3600 + minute * 60 + second
    return seconds[index]


def _past_midnight(seconds: Floats) -> Floats:
    """Times of day without a date go on counting where they wrap around."""
    known = ~np.isnan(seconds)
    if known.any() and seconds[known].max() < DAY:
        steps = np.diff(seconds[known])
        way = -1 if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) else 1
        days = np.concatenate([[0], np.cumsum(way * steps < -DAY / 2)]) * way
        seconds = seconds.copy()
        seconds[known] += (days - days.min()) * DAY
    return seconds


def _coded_dates(values: Floats, name: str, unit: float | None) -> dates.Dates | None:
    """Dates kept as numbers: 20240301, Unix time in s, ms, µs or ns, or a spreadsheet's count of days."""
    known = values[~np.isnan(values)]
    if not len(known) or names.is_a(names.COUNTER, name):
        return None
    low, high = known.min(), known.max()
    for form, scale in (("%Y%m%d", 1.0), ("%Y%m%d%H%M%S", 1e6)):
        if low > 1990e4 * scale and high < 2100e4 * scale:
            written = pc.cast(pa.array(values, from_pandas=True).cast(pa.int64(), safe=False), pa.string())
            return dates.Dates(
                pc.strptime(written, form, "us", error_is_null=True).to_numpy(zero_copy_only=False)
            )
    for scale in (1.0, 1e3, 1e6, 1e9):
        if low / scale > 6e8 and high / scale < 4e9:
            return dates.Dates(np.datetime64(0, "us") + _micro(values / scale), UTC)
    says_date = re.search("dat|stamp|start", name.casefold())
    if (
        unit is None
        and low > 30_000
        and high < 70_000
        and (says_date or (high - low < 400 and (known % 1).any()))
    ):
        seconds = values * DAY
        coarse = len(known) < 2 or np.median(np.abs(np.diff(np.unique(known), prepend=0))) * DAY > 0.9
        return dates.Dates(_SPREADSHEET_ZERO + _micro(np.round(seconds, 0 if coarse else 3)))
    return None


def _elapsed(values: Floats, unit: float | None) -> Times:
    first = 0.0 if np.isnan(values).all() else float(np.nanmin(values))
    time = (values - first) * (unit or 1.0)
    return Times(np.round(time, 6) if unit else time, Clock(first=first, unit_seconds=unit))


def _dated(table: Table, block: pa.Table, found: dates.Dates) -> Times:
    moments, zone = found.moments.astype("M8[us]", copy=False), found.zone
    known = ~np.isnat(moments)
    if not known.any():
        return Times(np.full(len(moments), np.nan), Clock())
    rows = slice(None) if known.all() else known
    ticks = moments[rows].view(np.int64)
    whole_days = zone is None and not any((some % 86_400_000_000).any() for some in (ticks[:9], ticks))
    if zone is None and (zone := table.options.zone):
        moments = dates.to_utc(moments, zone)
        for row in np.flatnonzero(np.isnat(moments) & known)[:1]:
            raise InputError(
                f"{table.where}, line {block[LINE][row]}: the clocks of {zone} skipped "
                f"{found.moments[row].item()}. Give the zone that the file was written in with --timezone, "
                "such as UTC or Etc/GMT-1 for a clock that stays one hour ahead of UTC."
            )
    ticks = moments.astype("M8[us]", copy=False).view(np.int64)
    first = int(ticks[rows].min())
    origin: datetime = np.datetime64(first, "us").item()
    if zone is not None:
        origin = origin.replace(tzinfo=UTC).astimezone(zone)
    time = np.subtract(ticks, first, out=np.empty(len(ticks)))
    time /= 1e6
    time[~known] = np.nan
    return Times(time, Clock(origin), whole_days)


def moment(clock: Clock, time: float) -> datetime:
    """The date of a time on a dated clock."""
    assert clock.origin is not None
    if clock.origin.tzinfo is None:
        return clock.origin + timedelta(seconds=time)
    return (clock.origin.astimezone(UTC) + timedelta(seconds=time)).astimezone(clock.origin.tzinfo)


def seconds_between(start: datetime, end: datetime) -> float:
    """By the wall clock, unless both have a zone."""
    if start.tzinfo and end.tzinfo:
        return (end.astimezone(UTC) - start.astimezone(UTC)).total_seconds()
    return (end.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds()


def time_between(start: Clock, end: Clock) -> float | None:
    """How much later one clock starts than another; None if they are not of one kind."""
    if start.origin and end.origin:
        zoned_alike = (start.origin.tzinfo is None) == (end.origin.tzinfo is None)
        return seconds_between(start.origin, end.origin) if zoned_alike else None
    if start.origin or end.origin or start.in_seconds != end.in_seconds:
        return None
    return end.first * (end.unit_seconds or 1) - start.first * (start.unit_seconds or 1)
