"""What a unit's stored batch signal says: the runs in a span of time. Nothing here looks at batch records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter

from titerwatch.config.unit import BatchSignal, Condition
from titerwatch.service.site import Site
from titerwatch.storage.gap import SAMPLES_LOST
from titerwatch.storage.instants import FOREVER, SECOND
from titerwatch.storage.samples import BAD, Readings

FLICKER = 2 * SECOND
"""A state that lasts less than this never was."""

_MOST_BAD_IN_A_ROW = 50


@dataclass(frozen=True)
class SignalState:
    """What the signal says from `time` on. None means that a tag has not reported yet."""

    time: int
    active: bool | None = None
    name: str = ""
    culture: bool | None = None
    product: str = ""


@dataclass(frozen=True)
class SignalRun:
    """A span in which the signal was on. It is `seen` if the signal is known to have been off before."""

    name: str
    start: int
    end: int
    seen: bool


def read_states(site: Site, unit: str, start: int) -> list[SignalState]:
    """Each change from `start` on, after those that led to the state then. Bad samples say nothing."""
    signal = site.plant.units[unit].batch
    names = {tag: site.records.tags.state_names(unit, tag) for tag in signal.tags}
    found = [
        *_held(site, unit, signal.tags, start),
        *site.historian.read(unit, signal.tags, start, FOREVER).items(),
    ]
    samples = sorted((each for tag, readings in found for each in _good(tag, readings)), key=itemgetter(0))
    values: dict[str, float | str] = {}

    def holds(condition: Condition | None) -> bool | None:
        if condition is None or condition.tag not in values:
            return None
        return condition.holds(values[condition.tag], names[condition.tag])

    states = [SignalState(0)]
    for time, together in groupby(samples, key=itemgetter(0)):
        values |= {tag: value for _, tag, value in together}
        state = _state(signal, time, values, holds(signal.running), holds(signal.culture))
        if replace(states[-1], time=time) != state:
            states.append(state)
    return states


def _held(site: Site, unit: str, tags: Sequence[str], time: int) -> Iterator[tuple[str, Readings]]:
    """Each tag's last sample before `time` that is not Bad. It says nothing if later ones were lost."""
    lost = {
        gap.tag for gap in site.records.gaps.overlapping(unit, time, time + 1) if gap.cause == SAMPLES_LOST
    }
    tags = [tag for tag in tags if tag not in lost]
    for tag, readings in site.historian.last_before(unit, tags, time).items():
        for _ in range(_MOST_BAD_IN_A_ROW):
            if not len(readings) or readings.status[0] < BAD:
                yield tag, readings
                break
            readings = site.historian.last_before(unit, [tag], int(readings.time[0]))[tag]


def _good(tag: str, readings: Readings) -> Iterator[tuple[int, str, float | str]]:
    columns = readings.time.tolist(), readings.value.tolist(), readings.status.tolist()
    for row, (time, value, status) in enumerate(zip(*columns, strict=True)):
        if status < BAD:
            # An empty string may come as no value at all.
            yield time, tag, readings.text.get(row, value if value == value else "")


def _text(value: float | str) -> str:
    text = value if isinstance(value, str) else f"{value:.15g}"
    return "".join(filter(str.isprintable, text)).strip()[:150]


def _state(
    signal: BatchSignal, time: int, values: dict[str, float | str], running: bool | None, culture: bool | None
) -> SignalState:
    name = _text(values.get(signal.id_tag or "", ""))
    votes = [running] if signal.running else []
    if signal.id_tag:
        idle = {each.casefold() for each in signal.idle_ids}
        votes.append(name.casefold() not in idle if signal.id_tag in values else None)
    active = False if False in votes else None if None in votes or not votes else True
    product = _text(values.get(signal.product_tag or "", ""))
    return SignalState(time, active, name if active else "", culture, product)


def batch_runs(states: Sequence[SignalState], until: int, resume_within: int) -> list[SignalRun]:
    """The runs that are certain at `until`. One that goes on ends at `FOREVER`."""
    runs: list[SignalRun] = []
    for run in _steady(states, until, lambda state: (state.active, state.name)):
        if runs and runs[-1].name == run.name and run.start - runs[-1].end < resume_within:
            run = replace(runs.pop(), end=run.end)
        runs.append(run)
    return runs


def culture_runs(states: Sequence[SignalState], until: int) -> list[SignalRun]:
    return _steady(states, until, lambda state: (state.culture, ""))


def _steady(
    states: Sequence[SignalState], until: int, meaning: Callable[[SignalState], tuple[bool | None, str]]
) -> list[SignalRun]:
    """The spans in which `meaning` is on. Brief breaks are bridged, and brief spans dropped."""
    turns = [(next(same).time, *key) for key, same in groupby(states, key=meaning)]
    runs: list[SignalRun] = []
    ends = [*(time for time, _, _ in turns[1:]), until]
    for (_, before, _), (start, on, name), end in zip(turns, turns[1:], ends[1:], strict=False):
        if on:
            run = SignalRun(name, start, end, before is not None)
            for place in reversed(range(len(runs))):
                if start - runs[place].end >= FLICKER:
                    break
                if runs[place].name == name:
                    run, runs = replace(runs[place], end=end), runs[:place]
                    break
            runs.append(run)
    return [
        run if until - run.end >= FLICKER else replace(run, end=FOREVER)
        for run in runs
        if run.end - run.start >= FLICKER
    ]
