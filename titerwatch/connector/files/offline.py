"""Offline data for an analysis of files: each batch's measurements by culture day.

The tables are read as the lab's are, so a sheet means the same to `explain` and to `lab import`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import DAY, Clock
from titerwatch.connector.files import names
from titerwatch.connector.files.cells.numbers import NO_NUMBER
from titerwatch.connector.files.cells.sentinels import CODE, SENTINEL
from titerwatch.connector.files.cells.text import is_missing, texts
from titerwatch.connector.files.cells.times import seconds_between
from titerwatch.connector.files.folders import series_of
from titerwatch.connector.files.joining import FilePart, part_of, whole_batches
from titerwatch.connector.files.lab.columns import LabLayout, refuse_column_for_each_batch
from titerwatch.connector.files.lab.cultures import cultures, rows_of
from titerwatch.connector.files.lab.replicates import SAMPLES_APART, mean_of, samples_among
from titerwatch.connector.files.lab.row import LabRow
from titerwatch.connector.files.lab.timed_tables import timed_tables
from titerwatch.connector.files.lab.units import converted, is_whole_count
from titerwatch.connector.files.layout.columns import IGNORED
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.recording import Recording, Trace
from titerwatch.connector.files.sources import Found, Source
from titerwatch.connector.files.tag_names import Spellings, aliased
from titerwatch.connector.files.traces import labels_of
from titerwatch.connector.files.unread import Unread
from titerwatch.errors import InputError

NO_TIME = "its row has no day or date"


def read_offline(
    source: Source,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    starts: Mapping[str, datetime] | None = None,
    batches: Iterable[str] = (),
) -> names.ByBatch[pd.DataFrame]:
    """A frame for each batch, indexed by culture day. Replicates are averaged; "<0.1" counts as 0.1.

    Dated samples count from the batch's entry in `starts`, or else from its first sample. `batches` are
    those of the other tables, which a sample's name may speak of.
    """
    begun, known, tables = names.ByBatch((starts or {}).items()), list(batches), timed_tables(source, options)
    for found in (each for each in tables if not each.layout.batch):
        named = {
            name: name if name in known else names.one_mentioned(name, known) for name in found.layout.results
        }
        refuse_column_for_each_batch(found.table, named)
    parts = [
        part_of(found, recording, culture.batch, culture.count, culture.reactor, found.layout.batch)
        for found in tables
        for culture in cultures(found, known)
        if (recording := _recording(found, culture.results))
    ]
    if not parts:
        raise InputError(f"{tables[0].table.where} has no row with both a time and a usable number.")
    ids = names.ByBatch((batch, batch) for batch in known)
    parts = [_under_known_id(part, ids) for part in parts]
    recordings = map(Spellings(options, ()).apply, whole_batches(parts, options, True, ()))
    return names.ByBatch((each.name, _frame(each, begun.get(each.name))) for each in recordings)


def _under_known_id(part: FilePart, ids: Mapping[str, str]) -> FilePart:
    """A day's sheet, such as B7_2025-03-14, is of the batch B7 that the other tables have."""
    name = part.recording.name
    if part.piece and name not in ids and (batch := ids.get(series_of(name))):
        return replace(part, recording=replace(part.recording, name=batch), family="")
    return part


def _recording(found: Found[LabLayout], results: list[LabRow]) -> Recording | None:
    """A trace has a value for each sample, so a time may come more than once."""
    table, layout = found.table, found.layout
    clock, times = _clock(results)
    columns: dict[str, list[tuple[float, LabRow]]] = defaultdict(list)
    for seconds, each in zip(times, results, strict=True):
        if not each.column:
            continue
        if each.value is None:
            reason = "it says that there is no value" if is_missing(each.text) else NO_NUMBER
            _leave(found, each, SENTINEL if each.problem.endswith(CODE) else reason)
        elif seconds is None:
            _leave_untimed(found, each)
        else:
            columns[names.label_key(each.written) if layout.measurement else each.written].append(
                (seconds, each)
            )
    traces = []
    for own in columns.values():
        if layout.measurement and names.matching(table.options.ignore, [own[0][1].written]):
            table.options.leave(Unread(table.where, IGNORED, own[0][1].written))
        elif len((trace := _trace(found, own)).time):
            traces.append(trace)
    if not traces:
        return None
    whole_days = bool(clock.origin) and all(each.sampled.time() == time() for each in results if each.sampled)
    named = [*layout.skipped, *filter(None, [layout.reactor])]
    labels = labels_of(found.table, rows_of(found, results), named)
    order = {name: at for at, name in enumerate(table.names)}
    traces = aliased(sorted(traces, key=lambda trace: order.get(trace.tag, 0)), table.where, table.options)
    return Recording("", table.where, clock, tuple(traces), True, whole_days, labels=labels)


def _clock(results: Sequence[LabRow]) -> tuple[Clock, list[float | None]]:
    """Days count before dates. A row with a date alone takes its day from one that has both."""
    dates = [each.sampled for each in results if each.sampled]
    if dates and all(each.day is None for each in results):
        origin = min(dates)
        return Clock(origin), [seconds_between(origin, r.sampled) if r.sampled else None for r in results]
    both = [(each.day * DAY, each.sampled) for each in results if each.day is not None and each.sampled]

    def seconds(row: LabRow) -> float | None:
        if row.day is not None:
            return row.day * DAY
        return both[0][0] + seconds_between(both[0][1], row.sampled) if both and row.sampled else None

    return Clock(unit_seconds=DAY), list(map(seconds, results))


def _leave(found: Found[LabLayout], result: LabRow, reason: str) -> None:
    found.table.options.leave(Unread(found.table.where, reason, result.written, result.line, result.text))


def _leave_untimed(found: Found[LabLayout], result: LabRow) -> None:
    """A blank time is listed. One that was written must be readable, since nothing here can ask later."""
    for name in found.layout.clocks.columns[:1] if result.problem or result.final else ():
        cell = texts(rows_of(found, [result])[name])[0]
        raise InputError(
            f"{found.table.where}, line {result.line}, column {name!r}: {cell[:60]!r} is not a time. Write "
            "it as a culture day or a date. If the time is in another column, name it with --time-column."
        )
    _leave(found, result, NO_TIME)


def _trace(found: Found[LabLayout], timed: Sequence[tuple[float, LabRow]]) -> Trace:
    first = timed[0][1]
    units = Counter(each.unit for _, each in timed if each.unit)
    unit = found.table.units.get(first.column, "")
    unit = unit if unit in units else max(units, key=units.__getitem__, default="")
    at_time = defaultdict(list)
    for seconds, each in timed:
        if is_whole_count(each.value or 0.0, each.unit or unit):
            _leave(found, each, NO_NUMBER)
            continue
        if each.unit not in ("", unit) and names.unit_key(each.unit) != names.unit_key(unit):
            value = converted(each.value or 0.0, each.unit, unit)
            if value is None:
                _leave(found, each, NO_NUMBER)
                continue
            found.table.options.note(f"{first.written} was converted from {each.unit} to {unit}")
            each = replace(each, value=value)
        at_time[seconds].append(each)
    points = [(seconds, value) for seconds, own in at_time.items() for value in _samples(found, own)]
    return Trace(first.written, unit, *np.array(points).reshape(-1, 2).T)


def _samples(found: Found[LabLayout], results: Sequence[LabRow]) -> Iterator[float]:
    samples: Sequence[Sequence[LabRow]] = [results]
    if len(results) > 1:
        samples = samples_among(
            results, lambda r: r.sample, lambda r: r.sampled.timestamp() if r.sampled else 0
        )
    if len(samples) > 1:
        found.table.options.note("Lab values of one time that are no replicates count a minute apart")
    return map(mean_of, samples)


def _frame(recording: Recording, start: datetime | None) -> pd.DataFrame:
    days = [_culture_days(recording, trace, start) for trace in recording.traces]
    index = np.unique(np.concatenate(days))
    values = np.full((len(index), len(days)), np.nan)
    for at, (own, trace) in enumerate(zip(days, recording.traces, strict=True)):
        values[np.searchsorted(index, own), at] = trace.value
    frame = pd.DataFrame(values, pd.Index(index, name="day"), recording.tags)
    frame.attrs["units"] = {trace.tag: trace.unit for trace in recording.traces if trace.unit}
    frame.attrs["labels"] = recording.labels
    return frame


def _culture_days(recording: Recording, trace: Trace, start: datetime | None) -> np.ndarray:
    origin, days = recording.clock.origin, trace.time / DAY
    if origin and recording.whole_days:
        days = np.rint(days) + (origin.date() - (start or origin).date()).days
    elif origin:
        days = days + seconds_between(start or origin, origin) / DAY
    order = np.argsort(days, kind="stable")
    earlier = np.empty(len(days))
    earlier[order] = np.arange(len(days)) - np.searchsorted(days[order], days[order])
    return np.round(days + earlier * SAMPLES_APART, 9)
