"""Which column is the time, which the batch, and which hold the values."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from titerwatch.connector.files import names
from titerwatch.connector.files.cells.numbers import read_numbers
from titerwatch.connector.files.cells.text import distinct, texts
from titerwatch.connector.files.cells.times import ROWS, TimeColumn, kind_of, kind_of_text
from titerwatch.connector.files.formats.table import NotATable, Table
from titerwatch.connector.files.layout.clocks import (
    find_time_column,
    is_named_clock,
    is_second_clock,
    own_clocks,
)
from titerwatch.connector.files.layout.quality import find_statuses, has_opc_codes
from titerwatch.connector.files.names import first_of, is_a

SAMPLE_ROWS = 2000
IGNORED = "it is to be ignored"
_CLOCK = "it is a second clock"
_TEXT, _LABEL = "it holds text", "it is a label or a row number"
_LABELS = (names.LABEL, names.COUNTER, names.BATCH, names.RUN, names.CONTEXT, names.REPLICATE)


@dataclass(frozen=True)
class Long:
    """The columns of a table that has a row for each value."""

    tag: str
    value: str
    unit: str | None
    status: str | None


class NoTimeColumn(NotATable):
    """A table whose rows may yet be samples."""


@dataclass(frozen=True)
class ColumnLayout:
    """`tags` are the columns that name each row's tag in a long table, and `unit` the one with its unit.

    `skipped` maps the columns that are not read to the reason. `texts` are those of them that may yet tell
    series apart. `statuses` maps a status column to the column that it judges, or to "" for all.
    `clocks` maps a column of values to a time column of its own. `step` names the recipe steps.
    """

    time: TimeColumn
    batch: str | None
    values: tuple[str, ...]
    tags: tuple[str, ...] = ()
    unit: str | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    texts: tuple[str, ...] = ()
    statuses: dict[str, str] = field(default_factory=dict)
    clocks: dict[str, TimeColumn] = field(default_factory=dict)
    step: str | None = None

    def without(self, column: str) -> "ColumnLayout":
        """For a column that proves to tell series apart."""
        return replace(
            self,
            values=tuple(name for name in self.values if name != column),
            unit=None if self.unit == column else self.unit,
            skipped={name: why for name, why in self.skipped.items() if name != column},
        )

    def with_value(self, column: str | None) -> "ColumnLayout":
        """For a long table whose values are all in one column, or in one for each type of number."""
        if column is None:
            return self
        typed = [name for name in self.values if is_a(names.TYPED_VALUE, name)]
        values = tuple(typed) if column in typed else (column,)
        beside = {name: f"the values are in {column!r}" for name in self.values if name not in values}
        return replace(self, values=values, skipped=self.skipped | beside)


def usable_columns(table: Table) -> list[str]:
    ignored = names.matching(table.options.ignore, table.names)
    return [name for name in table.names if name not in ignored]


def find_batch_column(table: Table, *, strict: bool = False) -> str | None:
    """With `strict`, a column that the options name must exist. Otherwise it may be another table's."""
    if given := table.options.batch_column:
        if strict:
            return table.require(given)
        if found := names.match_name(given, table.names):
            return found
    columns = [name for name in usable_columns(table) if name not in table.units or is_a(names.BATCH, name)]
    return first_of(names.BATCH, columns) or first_of(names.RUN, columns)


def find_long(sample: pa.Table, columns: list[str]) -> Long | None:
    """By the columns' names. Others are found by their contents, in `series`."""
    value = max(
        (name for name in columns if is_a(names.VALUE, name)),
        key=lambda name: (kind_of(sample[name]) == "numbers", -sample[name].null_count),
        default=None,
    )
    unit, status = first_of(names.UNIT, columns), first_of(names.STATUS, columns)
    others = [name for name in columns if name not in (value, unit, status)]
    worded = [name for name in others if kind_of(sample[name]) is None and not _is_named_label(name)]
    tags = [name for name in others if is_a(names.TAG, name)]
    tags.sort(key=lambda name: (name not in worded, name.casefold() == "name"))
    if tags and tags[0] not in worded:  # a tag's name says more than its number
        tags = [name for name in worded if _go_together(sample, name, tags[0])] + tags
    tags = tags or (worded if len(others) == 1 else [])
    return Long(tags[0], value, unit, status) if value and tags else None


def _go_together(sample: pa.Table, one: str, other: str) -> bool:
    return np.array_equal(distinct(sample[one])[1], distinct(sample[other])[1])


def find_layout(table: Table, first: pa.Table, *, numbered: bool = False) -> ColumnLayout:
    """The layout of a table of values over time, from its first block.

    With `numbered`, rows without a time column are samples.
    """
    sample = first.slice(0, SAMPLE_ROWS)
    if 2 * sum(kind_of_text(name) == "dates" for name in table.names) > len(table.names):
        raise NotATable(
            f"{table.where} has a column for each time. Transpose it, so that each time has a row."
        )
    batch = find_batch_column(table, strict=True)
    if batch and not table.options.batch_column and _is_signal(sample, batch):
        batch = None
    usable = usable_columns(table)
    tag, value = (
        given and table.require(given) for given in (table.options.tag_column, table.options.value_column)
    )
    columns = [name for name in usable if name not in (batch, tag, value)]
    time = find_time_column(table, sample, columns, offline=False)
    if time is None:
        time, batch = ROWS, _batch_of_samples(table, sample, batch, columns, numbered)
    elif time.kind == "numbers" and not table.options.time_column and not is_named_clock(table, time.name):
        table.options.note(f"{table.where}: {time.name!r} is taken for the time; --time-column names another")
    refuse_list_of_starts(table, first, batch, time)
    # One row of a batch may be all that was recorded of it.
    _refuse_list_of_batches(table, first, batch, 2 if batch and is_a(names.BATCH, batch) else 1)
    columns = [name for name in usable if name != batch]
    clocks = {}
    if not table.options.time_column and not time.time_of_day:
        clocks = own_clocks(sample, [name for name in columns if name not in table.unnamed])
    timing = {time.name, time.time_of_day} if not clocks else {clock.name for clock in clocks.values()}
    columns = [name for name in columns if name not in timing]
    # What has a unit is measured, as a phase angle is.
    plain = [name for name in columns if table.options.step_column or name not in table.units]
    step = None if clocks else table.options.step_among(plain)
    columns = [name for name in columns if name != step]
    if not clocks and (long := find_long(sample, columns)):
        tag, value = tag or long.tag, value or long.value
    elif tag and not value:
        value = first_of(names.VALUE, columns)
    unit = first_of(names.UNIT, columns) if tag or first_of(names.VALUE, columns) else None
    if unit and any(map(names.REACTOR_ID.fullmatch, distinct(sample[unit])[0])):
        unit = None
    kept = names.matching(table.options.keep, columns)
    statuses = find_statuses(sample, [name for name in columns if name not in (tag, *kept)])
    columns = [name for name in columns if name != tag and (name == value or name not in statuses)]
    skipped = other_columns(table, first, [name for name in columns if name != value], time, batch)
    values = tuple(name for name in columns if name not in skipped)
    if not values:
        raise NotATable(f"{table.where} has no column of numbers beside its time column {time.label!r}.")
    worded = [name for name, why in skipped.items() if why in (_TEXT, _LABEL)]
    worded = [name for name in worded if not is_a(names.LABEL, name)]
    # Beside several tags, "Quality: bad" may be the batch's class.
    for name in [name for name, owner in statuses.items() if not owner]:
        if not (tag or has_opc_codes(sample, name) or len(values) == 1 or first_of(names.VALUE, values)):
            skipped[name] = _LABEL
            del statuses[name]
    skipped = {name: why for name, why in skipped.items() if why and name != unit}
    skipped |= {name: IGNORED for name in table.names if name not in usable}
    own = {name: clocks.get(name, time) for name in values if clocks}
    layout = ColumnLayout(
        time, batch, values, (tag,) if tag else (), unit, skipped, tuple(worded), statuses, own
    )
    return replace(layout, step=step).with_value(value or None)


def _batch_of_samples(
    table: Table, sample: pa.Table, batch: str | None, columns: list[str], numbered: bool
) -> str | None:
    """The batch column of a table without a time column, whose rows are samples if each batch has many."""
    named = (name for name in columns if names.is_reactor_column(name) or is_a(names.ROW_ID, name))
    batch = batch or next((name for name in named if name not in table.units), None)
    few = sample.num_rows < 3 * (len(distinct(sample[batch])[0]) if batch else 1)
    # A clock that cannot be read is no reason to count rows.
    clock = first_of(names.CLOCK, [name for name in columns if name != "T" and name not in table.units])
    if not numbered or few or clock or find_long(sample, columns):
        raise NoTimeColumn(
            f"{table.where} has no time column among {names.listed(table.names)}. Name it with --time-column."
        )
    return batch


def refuse_list_of_starts(table: Table, block: pa.Table, batch: str | None, time: TimeColumn) -> None:
    if is_a(names.START, time.name) and not table.options.time_column:
        ids = batch or next((name for name in table.names if not kind_of(block[name])), None)
        _refuse_list_of_batches(table, block, ids, 1)


def _refuse_list_of_batches(table: Table, block: pa.Table, ids: str | None, fewest: int) -> None:
    if ids and fewest <= block.num_rows <= SAMPLE_ROWS:
        written = [text for text in texts(block[ids]) if text]
        if len(set(written)) == len(written) > block.num_rows / 2:
            raise NotATable(f"{table.where} has one row for each {ids}, and so no values over time.")


def _is_signal(sample: pa.Table, name: str) -> bool:
    """A column such as "Run" may say whether the unit runs, and "Charge" may be a measurement."""
    if names.name_key(name).startswith("batch"):
        return False
    written = {text.casefold() for text in distinct(sample[name])[0]} - {""}
    return written <= {"true", "false", "on", "off"} or 20 < sample.num_rows < 2 * len(written)


def has_fractions(table: Table, block: pa.Table, name: str) -> bool:
    column = read_numbers(table, block, [name])[name]
    return not column.is_text and bool((column.values % 1 > 0).any())


def _is_label(table: Table, sample: pa.Table, name: str) -> bool:
    if is_a(names.PRODUCT, name):  # its name, or its concentration
        return not has_fractions(table, sample, name)
    return _is_named_label(name)


def _is_named_label(name: str) -> bool:
    return any(is_a(kind, name) for kind in _LABELS) or names.is_reactor_column(name)


def other_columns(
    table: Table, block: pa.Table, columns: list[str], time: TimeColumn | None, batch: str | None
) -> dict[str, str]:
    """The columns that are not measurements, and why; a blank one without a name has no reason."""
    kept = {names.match_name(name, table.names) for name in table.options.keep}
    skipped, sample = {}, block.slice(0, SAMPLE_ROWS)
    for name in columns:
        if name in kept:
            continue
        if name in table.unnamed:
            skipped[name] = (
                "it has no name; --keep reads it" if sample[name].null_count < sample.num_rows else ""
            )
        elif name not in table.units and _is_label(table, sample, name):
            skipped[name] = _LABEL
        elif is_second_clock(table, sample, name, time, batch):
            skipped[name] = _CLOCK
    # Rows from all over the block, since a probe may show only an error text at first.
    stride = 1 + block.num_rows // 500  # Piece by piece, since a table's `take` first joins its pieces.
    pieces = [piece.take(np.arange(0, piece.num_rows, stride)) for piece in block.to_batches()]
    spread = pa.Table.from_batches(pieces, block.schema)
    numbers = read_numbers(table, spread, [name for name in columns if name not in {*skipped, *kept}])
    # A few typos in a short column do not make it text.
    worded = [
        name for name, own in numbers.items() if own.words > 3 * np.count_nonzero(~np.isnan(own.values))
    ]
    return skipped | {
        name: _CLOCK if kind_of(sample[name]) in ("dates", "spans") else _TEXT for name in worded
    }
