"""One batch's rows as traces, from a column for each tag, a row for each value, or a clock for each tag."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from titerwatch.analysis.batch import Clock, Floats
from titerwatch.analysis.recipe_steps import RecipeStep
from titerwatch.connector.files import names
from titerwatch.connector.files.cells.numbers import Numbers
from titerwatch.connector.files.cells.sentinels import SENTINEL, sentinel_rows
from titerwatch.connector.files.cells.text import distinct
from titerwatch.connector.files.cells.times import Elsewhere, Times, read_times, time_between
from titerwatch.connector.files.formats.table import Table, check_width
from titerwatch.connector.files.layout.blanks import held_values
from titerwatch.connector.files.layout.columns import IGNORED, SAMPLE_ROWS, ColumnLayout
from titerwatch.connector.files.layout.series import come_in_bunches
from titerwatch.connector.files.recording import Recording, Trace
from titerwatch.connector.files.rows import is_context, labels
from titerwatch.connector.files.step_column import read_steps
from titerwatch.connector.files.tag_names import aliased
from titerwatch.connector.files.unread import Unread
from titerwatch.errors import InputError


def as_recording(
    table: Table,
    layout: ColumnLayout,
    rows: pa.Table,
    times: Times,
    numbers: dict[str, Numbers],
    elsewhere: Elsewhere,
) -> Recording | None:
    """A recording without a name yet; None if the rows give no number."""
    clock, time = times.clock, times.time
    if layout.clocks:
        clock, traces = _on_own_clocks(table, layout, rows, numbers, elsewhere)
    elif layout.tags:
        traces = list(_long(table, layout, rows, time, numbers))
    else:
        traces = _wide(table, rows, time, numbers)
    empty = [trace.tag for trace in traces if np.isnan(trace.value[:1]).all() and np.isnan(trace.value).all()]
    for tag in empty:
        some = " for some batch" * bool(layout.batch)
        table.options.leave(Unread(table.where, f"it has no usable number{some}", tag))
    traces = aliased([trace for trace in traces if trace.tag not in empty], table.where, table.options)
    if not traces:
        return None
    if layout.time.kind == "rows":
        table.options.note("There is no time column, so the rows count as samples 0, 1, 2 and so on")
    long = bool(layout.tags or layout.clocks)
    found = Recording("", table.where, clock, tuple(traces), long, times.whole_days)
    steps = _steps(table, layout, rows, time)
    return replace(found, skipped=layout.skipped, labels=labels_of(table, rows, layout.texts), steps=steps)


def _steps(table: Table, layout: ColumnLayout, rows: pa.Table, time: Floats) -> tuple[RecipeStep, ...]:
    if layout.step:
        return read_steps(table, layout.step, rows[layout.step], time)
    tags, index = tag_index(rows, layout.tags)
    if not layout.tags or not (tag := table.options.step_among(tags)):
        return ()
    own = np.flatnonzero(index == tags.index(tag))
    table.options.read(table.where, tag)
    return read_steps(table, tag, rows[layout.values[0]].take(own), time[own])


def tag_index(rows: pa.Table, columns: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The tags that the columns name together, in their first spelling, and each row's index into them."""
    tags, index = [""], np.zeros(rows.num_rows, np.intp)
    for column in columns:
        written, own = distinct(rows[column])
        written = [f"{column} {text}" if text.isdigit() else names.tidy(text) for text in written]
        index, pairs = pd.factorize(index * len(written) + own)
        tags = [f"{tags[pair // len(written)]} {written[pair % len(written)]}".strip() for pair in pairs]
    spellings: dict[str, tuple[int, str]] = {}
    places = [spellings.setdefault(names.label_key(tag), (len(spellings), tag))[0] for tag in tags]
    return [tag for _, tag in spellings.values()], np.array(places, np.intp)[index]


def _wide(table: Table, rows: pa.Table, time: Floats, numbers: dict[str, Numbers]) -> list[Trace]:
    values = {name: column.values for name, column in numbers.items()}
    if held := held_values(table, rows, time, values):
        values |= held
        table.options.note(
            f"{table.where}: blanks hold the value before them in {names.listed(held, 4)}. "
            "If they are missing values, give --blanks missing"
        )
    timed = ~np.isnan(time)
    keep = slice(None) if timed.all() else timed
    time = time[keep]
    if come_in_bunches(time):
        table.options.note(
            f"{table.where}: the rows come in bunches. If they are of several reactors or tags, name the "
            "column that tells them apart with --batch-column or --tag-column"
        )
    return [Trace(tag, table.units.get(tag, numbers[tag].unit), time, values[tag][keep]) for tag in values]


def _long(
    table: Table, layout: ColumnLayout, rows: pa.Table, time: Floats, numbers: dict[str, Numbers]
) -> Iterator[Trace]:
    tags, index = tag_index(rows, layout.tags)
    if len(numbers) > 1 and all(names.is_a(names.TYPED_VALUE, name) for name in numbers):
        numbers = _in_one_column(numbers)
    check_width(len(tags) * len(numbers), f"{table.where}, with a column for each {layout.tags[0]!r},")
    table.options.saw(tags)
    units, unit_index = distinct(rows[layout.unit]) if layout.unit else ([""], np.zeros(len(index), int))
    order = np.argsort(index, kind="stable")
    order = order[~np.isnan(time[order])]
    ignored, step = names.matching(table.options.ignore, tags), table.options.step_among(tags)
    for tag, own in zip(
        tags, np.split(order, np.searchsorted(index[order], range(1, len(tags)))), strict=True
    ):
        if not tag:
            table.leave_rows(rows, own, f"it has no {layout.tags[0]}")
        elif tag in ignored:
            table.options.leave(Unread(table.where, IGNORED, tag))
        elif tag == step or (names.is_a(names.LABEL, tag) and not names.match_name(tag, table.options.keep)):
            table.options.leave(Unread(table.where, "it is a label", tag))
        else:
            stated = {names.unit_key(units[at]): units[at] for at in np.unique(unit_index[own]) if units[at]}
            if len(stated) > 1:
                raise InputError(
                    f"{table.where}: {tag!r} comes in {' and '.join(stated.values())}. "
                    "Convert it to one unit."
                )
            for name, column in numbers.items():
                unit = next(iter(stated.values()), names.split_unit(tag)[1] or table.units.get(name, ""))
                value = column.values[own]
                # Another tag's readings may have made a code look like one of them.
                if len(coded := sentinel_rows(value)) and not names.match_name(name, table.options.keep):
                    table.leave_rows(rows, own[coded], SENTINEL, name)
                    value[coded] = np.nan
                yield Trace(tag if len(numbers) == 1 else f"{tag} {name}", unit, time[own], value)


def _in_one_column(numbers: dict[str, Numbers]) -> dict[str, Numbers]:
    """A database keeps each value in the column of its type, and leaves the others blank."""
    values = np.array([column.values for column in numbers.values()])
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    return numbers if (highest > lowest).any() else {next(iter(numbers)): Numbers(highest)}


def _on_own_clocks(
    table: Table, layout: ColumnLayout, rows: pa.Table, numbers: dict[str, Numbers], elsewhere: Elsewhere
) -> tuple[Clock, list[Trace]]:
    """Tags that each have a time column, on the clock of the earliest."""
    times = {own: read_times(table, rows, own, elsewhere) for own in dict.fromkeys(layout.clocks.values())}
    clocks = [each.clock for each in times.values() if not np.isnan(each.time).all()] or [Clock()]
    if any(time_between(clocks[0], clock) is None for clock in clocks):
        raise InputError(f"{table.where}: its time columns are of different kinds. Write them all alike.")
    first = min(clocks, key=lambda clock: time_between(clocks[0], clock) or 0)
    traces = []
    for tag, own in layout.clocks.items():
        time, column = times[own].time, numbers[tag]
        timed = ~np.isnan(time)
        lost = np.flatnonzero(~timed & ~np.isnan(column.values))
        table.leave_rows(rows, lost, f"its {own.name} is not a time", tag)
        time = time[timed] + (time_between(first, times[own].clock) or 0)
        traces.append(Trace(tag, table.units.get(tag, column.unit), time, column.values[timed]))
    return first, traces


def labels_of(table: Table, rows: pa.Table, columns: Sequence[str]) -> dict[str, str]:
    """The product, reactor, lots and the like that these columns name throughout one batch's rows."""
    top = rows.slice(0, SAMPLE_ROWS)
    named = [name for name in columns if names.is_a(names.PRODUCT, name) or is_context(top, name)]
    for factor in names.matching(table.options.factors, rows.column_names):
        named.append(factor)
        table.options.read(table.where, factor)
    texts = {name: {names.batch_name(text) for text in labels(top, name) if text} for name in named}
    return {name: own.pop() for name, own in texts.items() if len(own) == 1}
