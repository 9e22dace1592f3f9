"""Each batch's outcome, and what else the same table says about the batch."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from titerwatch.connector.files import names
from titerwatch.connector.files.cells.numbers import Numbers, leave_rejected, read_numbers
from titerwatch.connector.files.cells.times import TimeColumn, kind_of, moment, read_times
from titerwatch.connector.files.formats.table import LINE, Table
from titerwatch.connector.files.layout.columns import find_batch_column, usable_columns
from titerwatch.connector.files.layout.splitting import Ids
from titerwatch.connector.files.names import ByBatch
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.rows import (
    data_rows,
    find_id_column,
    is_context,
    labels,
    leave_columns,
    one_table,
)
from titerwatch.connector.files.sources import Source, find_tables
from titerwatch.errors import InputError


@dataclass(frozen=True)
class Outcomes:
    """A value is a number, a label, or None for a blank. `limits` has "<" or ">" for values written so.

    `column` is the outcome's name as the table has it. `context` holds reactors, lots and the like.
    """

    values: ByBatch[float | str | None]
    context: ByBatch[dict[str, str]] = field(default_factory=ByBatch)
    products: ByBatch[str] = field(default_factory=ByBatch)
    started: ByBatch[datetime] = field(default_factory=ByBatch)
    limits: ByBatch[str] = field(default_factory=ByBatch)
    column: str = ""
    unit: str = ""


def read_outcomes(source: Source, column: str, options: ReadOptions = ReadOptions()) -> Outcomes:  # noqa: B008
    table, block = one_table(source, options, lambda table: table.require(column))
    column, ids = table.require(column), find_id_column(table, block)
    if ids is None or ids == column:
        raise InputError(
            f"{table.where} has no batch column among {names.listed(table.names)}. "
            "Name it with --batch-column."
        )
    numbers = read_numbers(table, block, [column])[column]
    written = labels(block, column)
    worded = _are_labels(written, numbers)
    others = [name for name in usable_columns(table) if name not in (ids, column)]
    product = names.first_of(names.PRODUCT, others)
    factors = names.matching(options.factors, [name for name in others if name != product])
    context = {name: labels(block, name) for name in others if name in factors or is_context(block, name)}
    products = labels(block, product) if product else []
    start = names.first_of(names.START, others)
    started = read_starts(table, block, start) if start else {}
    used = [ids, column, product, start if started else None, *context]
    leave_columns(table, block, used, "it is not the outcome, a reactor, a lot, the product or a start date")
    batches = labels(block, ids)
    table.leave_rows(block, np.flatnonzero([name is None for name in batches]), "it names no batch")
    if not worded:
        leave_rejected(table, block, column, numbers)
    result = Outcomes(ByBatch(), column=column, unit=table.units.get(column, numbers.unit))
    for row, name in enumerate(batches):
        if name is None:
            continue
        name, line = names.batch_name(name), block[LINE][row]
        value: float | str | None = written[row]
        if not worded:
            value = None if np.isnan(numbers.values[row]) else float(numbers.values[row])
            text = "" if row in numbers.sentinels else written[row] or ""
            if value is None and any(map(str.isdigit, text)):
                raise InputError(f"{table.where}, line {line}: the {column} {text!r} is not a plain number.")
        earlier = result.values.get(name)
        if None not in (earlier, value) and earlier != value:
            raise InputError(
                f"{table.where}, line {line}: batch {name} has a second {column}, {value} after {earlier}. "
                "Keep one row for each batch."
            )
        result.values[name] = earlier if value is None else value
        result.context[name] = {
            key: names.batch_name(lot) for key, each in context.items() if (lot := each[row])
        }
        if products and (made := products[row]):
            result.products[name] = made
        if row in started:
            result.started[name] = started[row]
        if row in numbers.limits:
            result.limits[name] = numbers.limits[row]
    return result


def read_last_labels(source: Source, column: str, options: ReadOptions) -> Outcomes | None:
    """Each batch's last label in a column of offline data; None if no table has words in such a column."""
    result = Outcomes(ByBatch(), column=column)
    for found in find_tables(source, options, data_rows, offline=True):
        table, block = found.table, found.layout
        name = names.match_name(column, table.names)
        if name is None or not _are_labels(labels(block, name), read_numbers(table, block, [name])[name]):
            continue
        options.read(table.where, name)
        batch = find_batch_column(table)
        ids, index = Ids().read(block[batch]) if batch else ([""], np.zeros(block.num_rows, int))
        for at, label in zip(index, labels(block, name), strict=True):
            if label and (ids[at] or not batch):
                result.values[found.batch(ids[at], len(ids) - 1)] = label
    return result if result.values else None


def _are_labels(written: list[str | None], numbers: Numbers) -> bool:
    """Words such as "bad" and "yes" are labels here, unless they stand among numbers."""
    texts = [text for text in written if text]
    return numbers.is_text or (bool(texts) and not any(char.isdigit() for text in texts for char in text))


def read_starts(table: Table, block: pa.Table, column: str) -> dict[int, datetime]:
    if kind_of(block[column]) not in ("dates", "numbers"):
        return {}
    # The starts only add to a report, so dates that cannot be settled are done without.
    with suppress(InputError):
        times = read_times(table, block, TimeColumn(column, kind_of(block[column]) or ""))
        if times.clock.origin is not None:
            unread = np.isnan(times.time) & [text is not None for text in labels(block, column)]
            table.leave_rows(block, np.flatnonzero(unread), "it is not a date", column)
            return {
                row: moment(times.clock, time) for row, time in enumerate(times.time) if not np.isnan(time)
            }
    return {}
