"""Dates and times of day as they are written, and local times through clock changes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from titerwatch.connector.files.cells.text import Cells, distinct

Moments = NDArray[np.datetime64]

_NUMERIC = r"\d{1,4}[-./] ?\d{1,2}[-./] ?\d{2,4}|\d{4}[-./]\d{1,2}[-./]\d"
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:[t _-]?(\d\d):?(\d\d):?(\d\d))"
_SPELLED_OUT = r"\1-\2-\3 \4:\5:\6"
_NAMED = r"\d{1,2}[-./ ]*[a-zä]{3,9}[-./, ]*\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4}|\d{4}-[a-z]{3}-\d\d"
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "jst": 9, "sgt": 8}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_WRITTEN = (
    rf"^(?:[a-z]{{2,9}},? )??(?P<date>{_NUMERIC}|{_NAMED})"
    r"(?:[t ,_:-]+(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    rf"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>(?:utc|gmt)?[-+]\d\d?:?(?:\d\d)?|{'|'.join(_ZONES)})?$"
)
_GERMAN = {"mär": "mar", "mrz": "mar", "mai": "may", "okt": "oct", "dez": "dec"}
_EARLIEST, _LATEST = np.array(["1900-01-01", "2200-01-01"], "M8[us]").view(np.int64)


@dataclass(frozen=True)
class Dates:
    """`moments` are UTC where there is a `zone`, and otherwise wall-clock times. NaT marks other cells."""

    moments: Moments
    zone: tzinfo | None = None


def looks_like_date(text: str) -> bool:
    found = re.match(_WRITTEN, re.sub(_COMPACT, _SPELLED_OUT, " ".join(text.lower().split())))
    return bool(found and (_day(found["date"], True) or _day(found["date"], False)))


def written_days(cells: Cells) -> list[str]:
    """The different dates in a column of text, without their times of day."""
    return distinct(_parts(cells)["date"])[0]


def day_order(days: Iterable[str], *, one_batch: bool = False) -> bool | None:
    """Whether the day comes first; None if the dates allow both readings, and these differ."""
    pairs = [(_day(text, True), _day(text, False)) for text in days]
    first, second = (sorted({pair[side] for pair in pairs} - {None}) for side in (0, 1))  # type: ignore[type-var]
    if len(first) != len(second):
        return len(first) > len(second)
    if all(one == other for one, other in pairs):
        return True
    if len(first) > (1 if one_batch else 3):
        # Days of sampling follow each other. Read the wrong way round, they lie months apart.
        steps = [max((b - a).days for a, b in pairwise(days)) for days in (first, second)]  # type: ignore[operator]
        if min(steps) <= 7 and max(steps) >= 28:
            return steps[0] < steps[1]
    return None


def read_dates(cells: Cells, day_first: Callable[[Sequence[str]], bool]) -> Dates:
    """`day_first` is given the different dates, unless all are ISO 8601."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        moments = pc.cast(cells, pa.timestamp("us", zone), safe=False).to_numpy()
        return _dates(moments, pd.Timestamp(0, tz=zone).tzinfo)
    for zone in (None, "UTC"):
        try:
            pc.cast(cells.slice(0, 20), pa.timestamp("us", zone))
            moments = pc.cast(cells, pa.timestamp("us", zone)).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
        if zone is None or not len(known := np.flatnonzero(~np.isnat(moments))):
            return _dates(moments, None)
        first, last = (datetime.fromisoformat(cells[row].as_py()).tzinfo for row in known[[0, -1]])
        if first == last:
            return _dates(moments, first)
    return _read_written(cells, day_first)


def _dates(moments: Moments, zone: tzinfo | None) -> Dates:
    ticks = moments.astype("M8[us]", copy=False).view(np.int64)  # which compare far quicker than dates
    wild = (ticks < _EARLIEST) | (ticks > _LATEST)
    return Dates(np.where(wild, np.datetime64("NaT"), moments) if wild.any() else moments, zone)


def _parts(cells: Cells) -> dict[str, Cells]:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.cast(cells, pa.string())))
    for space in ("\u00a0", "\u202f", "  "):
        text = pc.replace_substring(text, space, " ")
    if pc.any(pc.match_substring_regex(text.slice(0, 20), _COMPACT)).as_py():
        text = pc.replace_substring_regex(text, _COMPACT, _SPELLED_OUT)
    parts = pc.extract_regex(text, _WRITTEN)
    return {part.name: pc.struct_field(parts, part.name) for part in parts.type}


def _read_written(cells: Cells, day_first: Callable[[Sequence[str]], bool]) -> Dates:
    parts = _parts(cells)

    def each(part: str, read: Callable[[str], float]) -> NDArray[np.float64]:
        found, index = distinct(parts[part])
        return np.array([read(text) for text in found], dtype=float)[index]

    days, index = distinct(parts["date"])
    first = day_first(days)
    moments = np.array([_day(text, first) for text in days], dtype="datetime64[us]")[index]
    hour, minute, second = (
        each(part, lambda text: float(text.replace(",", ".") or 0)) for part in ("hour", "minute", "second")
    )
    half = each("half", lambda text: {"a": 0, "p": 12}.get(text[:1], np.nan))
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    moments[(hour > 24) | (minute > 59) | (second >= 61)] = np.datetime64("NaT")
    offset = each("zone", _offset)
    if not np.isnan(offset).all():
        moments[np.isnan(offset)] = np.datetime64("NaT")
    moments += np.rint((hour * 3600 + minute * 60 + second - np.nan_to_num(offset)) * 1e6).astype("m8[us]")
    found = _dates(moments, None)
    known = ~np.isnat(found.moments) & ~np.isnan(offset)
    return Dates(found.moments, _zone_of(moments[known], offset[known])) if known.any() else found


def _zone_of(moments: Moments, offsets: NDArray[np.float64]) -> tzinfo:
    """A zone that gives each moment its offset, or else the first moment's offset."""
    order = np.argsort(moments, kind="stable")
    changes = np.flatnonzero(np.diff(offsets[order]))[:10]
    wanted = [
        (moments[row].item().replace(tzinfo=UTC), timedelta(seconds=offsets[row]))
        for row in order[[0, *changes, *changes + 1, -1]]
    ]
    for zone in map(ZoneInfo, sorted(available_timezones()) if len(changes) else ()):
        if all(moment.astimezone(zone).utcoffset() == offset for moment, offset in wanted):
            return zone
    return timezone(wanted[0][1])


def _offset(text: str) -> float:
    if found := re.search(r"([-+])(\d\d?):?(\d\d)?$", text):
        seconds = int(found[2]) * 3600 + int(found[3] or 0) * 60
        return np.nan if seconds >= 86400 else -seconds if found[1] == "-" else seconds
    return _ZONES.get(text, np.nan) * 3600


def _day(text: str, day_first: bool) -> date | None:
    try:
        if month := re.search("[a-zä]+", text):
            name = _GERMAN.get(month[0][:3], month[0][:3])
            if parser.parserinfo().month(name) is None:
                return None
            return parser.parse(
                text.replace(month[0], f" {name} ").replace(".", " ").replace("-", " ")
            ).date()
        one, two, three = re.findall(r"\d+", text)
        if len(one) == 4:
            return date(int(one), int(two), int(three))
        if len(three) == 3:
            return None
        year = int(three) if len(three) == 4 else datetime.strptime(three, "%y").replace(tzinfo=UTC).year
        # Where dates are written with points, the day comes first.
        day, month_number = (one, two) if day_first or ("." in text and int(two) <= 12) else (two, one)
        return date(year, int(month_number), int(day))
    except (ValueError, OverflowError):
        return None


def to_utc(wall: Moments, zone: tzinfo) -> Moments:
    """Local times in the file's order, as UTC. A time that the clock skipped gives NaT.

    The hour that comes twice in autumn is told apart by the row at which the clock steps back.
    """
    index = pd.DatetimeIndex(wall)
    early, late = (
        index.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy(dtype="datetime64[us]")
        for summer in (True, False)
    )
    twice = np.flatnonzero((early != late) & ~np.isnat(early))
    if not len(twice):
        return early
    early, late = np.minimum(early, late), np.maximum(early, late)
    steps = np.diff(wall[~np.isnat(wall)]).astype(np.int64)
    newest_first = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    for run in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
        rows = run[::-1] if newest_first else run
        back = np.flatnonzero(np.diff(wall[rows]).astype(np.int64) < (1 if len(rows) == 2 else 0))
        if len(back):
            early[rows[back[0] + 1 :]] = late[rows[back[0] + 1 :]]
    return early
