"""Several reactors in rows that have no column to tell them apart: side by side, or taking turns."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from titerwatch.connector.files import names
from titerwatch.connector.files.options import ReadOptions
from titerwatch.connector.files.recording import Recording, Trace
from titerwatch.connector.files.tag_names import without_reactor
from titerwatch.errors import InputError

_MOST_TURNS = 24
_ROWS_JUDGED = 480


def side_by_side(recording: Recording, options: ReadOptions, *, alone: bool) -> dict[str, Recording]:
    """A recording for each reactor that has the same tags as another, or else the whole under "".

    Where something else names the batch (not `alone`), or the reactors ran at different times, they may be
    the stages of one batch.
    """
    owners = {tag: found for tag in recording.tags if (found := _owner(tag))}
    counts = Counter(bare for _, bare in owners.values())
    own: dict[str, list[Trace]] = defaultdict(list)
    for trace in recording.traces:
        if trace.tag in owners and counts[owners[trace.tag][1]] > 1:
            own[owners[trace.tag][0]].append(trace)
    if len(own) < 2 or names.matching(options.keep, list(owners)):
        return {"": recording}
    spans = np.array([_span(traces) for traces in own.values()])
    together = np.ptp(spans, axis=0).max() <= np.ptp(spans) / 20
    shown, example = names.listed(own, 4), next(iter(owners))
    if not (alone and together and 2 * sum(map(len, own.values())) > len(recording.traces)):
        options.note(
            f"{recording.where}: {shown} have the same tags side by side, and were read as one batch. "
            "If each is a batch, give each a file of its own"
        )
        return {"": recording}
    options.note(
        f"{recording.where}: {shown} have the same tags side by side, and are a batch each. "
        f'If they are one batch, give --keep "{example}"'
    )
    others = {
        reactor: {tag for tag, (at, _) in owners.items() if at in own and at != reactor} for reactor in own
    }
    return {
        reactor: replace(recording, traces=tuple(t for t in recording.traces if t.tag not in tags))
        for reactor, tags in others.items()
    }


def _owner(tag: str) -> tuple[str, str] | None:
    """The reactor that a tag names, and what the tag has in common with other reactors'."""
    reactor, bare = without_reactor([tag])
    return (reactor, names.name_key(bare[tag][-1])) if reactor and tag in bare else None


def _span(traces: list[Trace]) -> tuple[float, float]:
    time = np.concatenate([trace.time[~np.isnan(trace.value)] for trace in traces])
    return time.min(), time.max()


def check_turns(recording: Recording, options: ReadOptions) -> None:
    """Refuse rows in the order of time that are of several series in turn. One such tag may be a cycle."""
    kept = names.matching(options.keep, recording.tags)
    turns = {trace.tag: found for trace in recording.traces if (found := _turns(trace))}
    period, count = next(iter(Counter(n for n in turns.values() if n > 1).most_common(1)), (0, 0))
    tags = [tag for tag, own in turns.items() if own == period]
    if not count or 4 * count < len(turns) or set(kept) & set(tags):
        return
    text = (
        f"{recording.where}: in batch {recording.name}, {names.listed(tags, 4)} jump back and forth every "
        f"{period} rows, as if several reactors took turns. Add a column that says whose each row is, and "
        f'name it with --batch-column. If the rows are of one batch, give --keep "{tags[0]}"'
    )
    if count > 1 and 2 * count > len(turns):
        raise InputError(f"{text}.")
    options.note(text)


def _turns(trace: Trace) -> int:
    """After how many rows a tag is far nearer its value than in the next row: 1 if never, 0 if it is flat."""
    value = trace.value[max(len(trace.value) - _ROWS_JUDGED, 0) // 2 :][:_ROWS_JUDGED]
    value = value[~np.isnan(value)]
    if not (steps := np.abs(np.diff(value))).any():
        return 0
    if np.count_nonzero(steps) < len(steps) / 2 or steps.sum() < 4 * np.ptp(value):
        return 1
    periods = np.arange(2, min(_MOST_TURNS, len(value) // 8) + 1)
    changes = np.zeros((len(periods), len(value)))
    for row, period in zip(changes, periods.tolist(), strict=True):
        np.subtract(value[period:], value[:-period], out=row[period:])
    apart = np.abs(changes, out=changes).sum(axis=1) / (len(value) - periods)
    # What repeats exactly is a switch or a counter, and no measurement.
    return int(next(iter(periods[(apart > 0) & (apart < steps.mean() / 4)]), 1))
