"""Which column of a table is its time, and which others merely tell the time again."""

import re

import numpy as np
import pyarrow as pa

from titerwatch.connector.files import names
from titerwatch.connector.files.cells.numbers import read_numbers
from titerwatch.connector.files.cells.text import distinct
from titerwatch.connector.files.cells.times import TimeColumn, kind_of, unit_seconds
from titerwatch.connector.files.formats.table import Table
from titerwatch.connector.files.names import is_a

_TIME_WORD = re.compile("time|zeit|elapsed|clock|duration|dauer|(?<![a-z])(age|hours?|days?)(?![a-z])")


def find_time_column(
    table: Table, sample: pa.Table, columns: list[str], *, offline: bool
) -> TimeColumn | None:
    """The column that the options name, or else the one that is most like a clock."""
    kinds = {name: kind for name in columns if (kind := kind_of(sample[name]))}
    given = table.options.time_column
    chosen = given and names.match_name(given, table.names)
    if given and not offline:
        chosen = table.require(given)
    if not chosen:
        ranks = {name: _rank(table, sample, name, kind, offline) for name, kind in kinds.items()}
        chosen = min((name for name in ranks if ranks[name]), key=ranks.__getitem__, default=None)
    if not chosen:
        counting = [name for name in columns[:1] if name in kinds and _counts(table, sample, name)]
        return TimeColumn(counting[0], "numbers") if counting else None
    # A date and a time of day may stand in two columns.
    hours = [name for name in kinds if kinds[name] == "spans" and is_a(names.CLOCK, name)]
    for name in kinds if hours else ():
        if kinds[name] == "dates" and chosen in (name, hours[0]) and _bare_dates(sample, name):
            return TimeColumn(name, "dates", hours[0])
    return TimeColumn(chosen, kind_of(sample[chosen]) or "numbers")


def _rank(table: Table, sample: pa.Table, name: str, kind: str, offline: bool) -> int:
    """1 for the likeliest clock, 0 for none. Inline data go by dates first, offline data by the day."""
    clock = is_a(names.CLOCK, name)
    if kind == "dates":
        if is_a(names.START, name) or (not clock and _repeats(sample, name) == 1):
            return 10
        return 5 if not offline and _bare_dates(sample, name) else 2 if clock else 3
    if kind == "days" or (clock and (kind == "spans" or unit_seconds(table, name))):
        if offline:
            return 4 if kind == "spans" else 1
        return 7 if _repeats(sample, name) > 0.5 else 4  # a day's number beside a finer clock
    if clock and name not in table.units and name != "T":
        return 6
    if name not in table.unnamed and is_a(names.COUNTER, name):
        return 8
    # "Glucose day 2" is a measurement.
    worded = _has_time_word(name) and not re.search(r"\d", name)
    return 9 if kind == "spans" or (worded and (offline or _runs_on(table, sample, name))) else 0


def is_named_clock(table: Table, name: str) -> bool:
    return is_a(names.CLOCK, name) or is_a(names.COUNTER, name) or bool(unit_seconds(table, name))


def _runs_on(table: Table, sample: pa.Table, name: str) -> bool:
    """Whether a column goes one way, or would in even steps if its rows were sorted."""
    values = read_numbers(table, sample, [name])[name].values
    values = values[~np.isnan(values)]
    steps, gaps = np.sign(np.diff(values)), np.diff(np.unique(values))
    if len(gaps) < 2:
        return True
    return bool(
        abs(steps.sum()) > 0.6 * np.abs(steps).sum() or np.mean(np.isclose(gaps, np.median(gaps), 0.1)) > 0.7
    )


def _has_time_word(name: str) -> bool:
    return bool(_TIME_WORD.search(" ".join(names.words(name))))


def _repeats(sample: pa.Table, name: str) -> float:
    """The share of cells that are the same as the one above."""
    cells = sample[name]
    values = cells.to_numpy().view(np.int64) if pa.types.is_timestamp(cells.type) else distinct(cells)[1]
    return float(np.mean(values[1:] == values[:-1])) if sample.num_rows > 1 else 0.0


def _bare_dates(sample: pa.Table, name: str) -> bool:
    """Whether no cell has a time of day but midnight."""
    return not any(
        re.search(r"[1-9]0?:\d\d|:0?[1-9]", text) for text in distinct(sample[name].slice(0, 100))[0]
    )


def _counts(table: Table, sample: pa.Table, name: str) -> bool:
    """Whether a column of any name is in a unit of time, or goes up or down in even steps."""
    steps = np.diff(read_numbers(table, sample, [name])[name].values)
    even = len(steps) > 2 and steps[0] != 0 and np.mean(np.isclose(steps, steps[0], rtol=0.02)) > 0.7
    return bool(even or names.seconds_in(table.units.get(name, "")))


def own_clocks(sample: pa.Table, columns: list[str]) -> dict[str, TimeColumn]:
    """Each column's clock, in a table where several time columns each stand beside their own values."""
    kinds = {name: kind_of(sample[name]) for name in columns}
    clocks = [name for name in columns if _is_own_clock(sample, name, kinds[name], columns)]
    if len(clocks) < 2 or not {columns[0], columns[-1]} & set(clocks):
        return {}
    groups: dict[str, list[str]] = {}
    for name in columns if columns[0] in clocks else reversed(columns):
        if name in clocks:
            groups[name] = own = []
        else:
            own.append(name)
    dated = "dates" in map(kinds.get, clocks)
    for clock, own in groups.items():
        used = [name for name in own if kinds[name] or sample[name].null_count < sample.num_rows]
        tags = [name for name in own if name not in used or kinds[name] == "numbers"]
        if all(is_a(names.CLOCK, name) or _has_time_word(name) for name in tags) or (
            used and not kinds[clock]
        ):
            return {}
    if dated and any(kinds[clock] not in ("dates", None) for clock in clocks):
        return {}
    kind = next(filter(None, map(kinds.get, clocks)), "dates")
    found = {name: TimeColumn(clock, kind) for clock, own in groups.items() for name in own}
    return {name: found[name] for name in columns if name in found}


def _is_own_clock(sample: pa.Table, name: str, kind: str | None, columns: list[str]) -> bool:
    """Dates that move on are one. Numbers are one only by a name that comes again, or names a tag."""
    cells = sample[name].drop_null()
    if kind == "dates":
        spans = distinct(cells.slice(0, 1))[0][0].startswith("1899")  # as Windows writes a length of time
        return not spans and not is_a(names.START, name) and _repeats(pa.table({name: cells}), name) < 0.9
    written = names.as_written(name)
    if not (_has_time_word(written) or is_a(names.CLOCK, written)) or (kind is None and len(cells)):
        return False
    if not len(cells) or list(map(names.as_written, columns)).count(written) > 1:
        return True
    stem = [word for word in names.words(names.split_unit(written)[0]) if not is_a(names.CLOCK, word)]
    at = columns.index(name)
    beside = [*columns[max(at - 1, 0) : at], *columns[at + 1 : at + 2]]
    return bool(stem) and any(names.words(other)[: len(stem)] == stem for other in beside)


def is_second_clock(
    table: Table, sample: pa.Table, name: str, time: TimeColumn | None, batch: str | None
) -> bool:
    if name.casefold() == "min" and names.match_name("max", table.names):
        return False
    if is_a(names.CLOCK, name) and name != "T" and (name not in table.units or unit_seconds(table, name)):
        return True
    if not _has_time_word(name) or time is None:
        return False
    # "Feed time" may be a clock or a measurement. A clock keeps step with the rows. Where batches were
    # stretched to a common length, their own time does not, and it tells how long each part took.
    values = read_numbers(table, sample, [name])[name].values
    own = np.diff(distinct(sample[time.name])[1], prepend=-1) != 0  # several series may share each time
    if batch:
        index = distinct(sample[batch])[1]
        own = index == index[0]
    values = values[own]
    steps = np.diff(values[~np.isnan(values)])
    usual = np.median(steps) if len(steps) > 1 else 0
    if time.kind != "numbers" or unit_seconds(table, time.name):
        return bool(usual and np.mean(steps * usual > 0) > 0.95)
    return bool(usual and np.mean(np.abs(steps - usual) <= 0.02 * abs(usual)) > 0.95)
