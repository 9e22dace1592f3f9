"""Inline data: each batch's tags over time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from titerwatch.analysis.batch import HOUR, Batch, Floats
from titerwatch.analysis.recipe_steps import rejoined
from titerwatch.analysis.signal.spacing import held_at, sampling_step
from titerwatch.connector.files.limits import MAX_BATCH_CELLS
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.reactors import check_turns
from titerwatch.connector.files.recording import Recording, Trace
from titerwatch.connector.files.recordings import read_recordings
from titerwatch.connector.files.sources import Source
from titerwatch.errors import InputError


def read_inline(
    source: Source,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    like: Sequence[str] = (),
) -> Iterator[Batch]:
    """The batches, one at a time, so that a campaign need not fit in memory.

    `like` are the tags of batches that were read before, whose names these batches' tags take.
    """
    return map(as_batch, read_ordered(source, options, like))


def read_ordered(source: Source, options: ReadOptions, like: Sequence[str] = ()) -> Iterator[Recording]:
    """Recordings in which each trace's time rises strictly."""
    for recording in read_recordings(source, options, like=like):
        groups = [[trace] for trace in recording.traces] if recording.long else [list(recording.traces)]
        ordered = [_in_order(recording, group, options) for group in groups]
        for note in list(dict.fromkeys(note for _, note in ordered if note))[:3]:
            options.note(f"Batch {recording.name}: {note}")
        recording = replace(recording, traces=tuple(trace for group, _ in ordered for trace in group))
        check_turns(recording, options)
        yield recording


def _in_order(recording: Recording, traces: list[Trace], options: ReadOptions) -> tuple[list[Trace], str]:
    """Traces that share their times, sorted, and with one row for each time."""
    time = traces[0].time
    if (time[1:] > time[:-1]).all():
        return traces, ""
    steps, rows = np.diff(time), np.arange(len(time))
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows = rows[::-1]
    note = ""
    if len(repeat := _repeated_hour(recording, time[rows])):
        at = recording.clock.label(time[rows[repeat[0]]])
        if not all(_repeats_itself(trace) for trace in traces):
            if options.zone:
                raise InputError(
                    f"{recording.where}: the clock goes back an hour at {at}, which those of {options.zone} "
                    "did not. Give the zone that the file was written in with --timezone."
                )
            note = f"The clock goes back an hour at {at}; without --timezone, the second pass was left out"
        rows = np.delete(rows, repeat)
    rows = rows[np.argsort(time[rows], kind="stable")]
    time, values = time[rows], [trace.value[rows] for trace in traces]
    starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
    if len(starts) < len(time):
        differ = np.zeros(len(starts), bool)
        for value in values:
            differ |= np.fmax.reduceat(value, starts) > np.fmin.reduceat(value, starts)
        if differ.mean() > 0.2 and len(starts) > 1 + differ.sum() // 2 and differ.sum() > 2:
            time = _restore_seconds(recording, time, rows, starts)
            note = "Several rows share each minute, so they were spread evenly over it"
        else:
            if len(starts) < 2 < len(time):
                raise _too_many_repeats(recording, time[0])
            time, values = time[starts], [_first_known(value, starts) for value in values]
            if differ.any():
                note = f"Where rows with one time differ ({differ.sum()} of its times), the first was kept"
    return [replace(trace, time=time, value=value) for trace, value in zip(traces, values, strict=True)], note


def _repeats_itself(trace: Trace) -> bool:
    """Whether rows of the same time agree, as where two exports overlap."""
    order = np.argsort(trace.time, kind="stable")
    same = np.diff(trace.time[order]) == 0
    return bool(same.any() and not (np.abs(np.diff(trace.value[order]))[same] > 0).any())


def _repeated_hour(recording: Recording, time: Floats) -> np.ndarray:
    """The rows of an autumn hour's second pass, in a file of wall-clock times that is otherwise in order."""
    steps = np.diff(time)
    back = np.flatnonzero(steps < 0)
    if recording.clock.origin is None or len(back) != 1 or len(time) < 10:
        return back[:0]
    if abs(steps[back[0]] + HOUR - np.median(steps)) > np.median(steps) / 2:
        return back[:0]
    after = np.arange(back[0] + 1, len(time))
    return after[time[after] <= time[back[0]]]


def _first_known(value: Floats, starts: np.ndarray) -> Floats:
    places = np.where(np.isnan(value), len(value), np.arange(len(value)))
    return np.append(value, np.nan)[np.minimum.reduceat(places, starts)]


def _restore_seconds(recording: Recording, time: Floats, rows: np.ndarray, starts: np.ndarray) -> Floats:
    """A spreadsheet saves 08:00:10 as 08:00. The rows' order still gives the seconds."""
    counts = np.diff(starts, append=len(time))
    in_order = (np.abs(np.diff(rows)) == 1).all()
    if (
        recording.clock.origin is None
        or (time % 60).any()
        or not in_order
        or np.diff(time[starts]).min() > 60
    ):
        raise _too_many_repeats(recording, time[starts[np.argmax(counts > 1)]])
    place = np.arange(len(time)) - np.repeat(starts, counts)
    usual = int(np.median(counts))
    place[: counts[0]] += max(usual - counts[0], 0)  # the first minute's rows are its last
    return time + place * 60 / np.repeat(np.maximum(counts, usual), counts)


def _too_many_repeats(recording: Recording, time: float) -> InputError:
    return InputError(
        f"{recording.where}: batch {recording.name} has many rows with the same time, such as "
        f"{recording.clock.label(time)}. If the table holds several batches, name their column with "
        "--batch-column; if several tags, with --tag-column. "
        "If another column has finer times, name it with --time-column. If day, hour and minute each have a "
        "column, put them into one."
    )


def as_batch(recording: Recording) -> Batch:
    traces = recording.traces
    time = common_time(recording)
    values = np.empty((len(time), len(traces)))
    columns = [_at(trace, time) if recording.long else trace.value for trace in traces]
    for start in range(0, len(time), 2048):  # in pieces that stay in the processor's cache
        values[start : start + 2048] = np.array([column[start : start + 2048] for column in columns]).T
    units = {trace.tag: trace.unit for trace in traces if trace.unit}
    steps = rejoined(recording.steps, float(time[-1]))
    return Batch(recording.name, time, values, tuple(recording.tags), units, recording.clock, steps)


def common_time(recording: Recording) -> Floats:
    """The tags' own times where they share them. Otherwise even steps, wherever any tag has a sample."""
    if not recording.long:
        return recording.traces[0].time
    time = np.unique(np.concatenate([trace.time for trace in recording.traces]))
    if (rows := recording.rows) is not None and len(rows) > 2:
        # A faster instrument's steps would turn all other tags into staircases.
        step = float(np.median(np.diff(rows)))
        beyond = time[(time < rows[0]) | (time > rows[-1])]
        edge = np.clip(beyond, rows[0], rows[-1])
        return np.union1d(rows, edge + np.trunc((beyond - edge) / step) * step)
    busiest = max(recording.traces, key=lambda trace: len(trace.time)).time
    if len(time) > 1.5 * len(busiest) > 3:
        step = float(f"{np.median(np.diff(busiest)):.2g}")
        time = np.unique(np.rint(time / step)) * step
    if len(time) * len(recording.traces) > MAX_BATCH_CELLS:
        raise InputError(
            f"{recording.where} gives a batch of over {MAX_BATCH_CELLS:,} values. Export fewer tags."
        )
    return time


def _at(trace: Trace, time: Floats) -> Floats:
    on_the_rows = bool(np.isin(trace.time, time).all())
    return held_at(time, trace.time, trace.value, sampling_step(trace.time), nearest=not on_the_rows)
