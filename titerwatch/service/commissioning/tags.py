"""Subscribes to each tag as the daemon would, watches for a moment, and says what will go wrong."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from asyncua import ua

from titerwatch.config.plant import Plant
from titerwatch.config.unit import UnitSettings
from titerwatch.connector.opcua.backfill import has_history
from titerwatch.connector.opcua.enumerations import state_names
from titerwatch.connector.opcua.items import create_items, item_request
from titerwatch.connector.opcua.pace import MOST_DRIFT, TOLERANCE, Reading, ServerClock, keeps_pace
from titerwatch.connector.opcua.queues import fitting_sampling, overflowed, slowed_warning
from titerwatch.connector.opcua.source import source_nodes
from titerwatch.connector.opcua.stamps import NEVER_SET
from titerwatch.connector.opcua.subscription import create_subscription, publish_sooner
from titerwatch.connector.opcua.tag_health import LAST_USABLE, describe_skew
from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.link import Link, status_name, unless_refused
from titerwatch.connector.opcua.wire.variants import as_stored
from titerwatch.errors import InputError
from titerwatch.service.commissioning.finding import CheckResult
from titerwatch.storage.instants import SECOND, show_span
from titerwatch.storage.samples import BAD

_WATCH_SECONDS = 2.5
_SHORT_OUTAGE = 300
_REMEDIES = {
    "BadNodeIdUnknown": "The server has no such node; `titerwatch browse` shows the right node id.",
    "BadAttributeIdInvalid": "This is not a variable; `titerwatch browse` shows the variables under it.",
    "BadNotReadable": "Make the variable readable on the server.",
    "BadUserAccessDenied": "Give this user the right to read it.",
    "BadTooManyMonitoredItems": "Raise the server's limit or licence for monitored items.",
    "BadDecodingError": "Its value is in a form that cannot be read. Name a variable under it, or drop it.",
    "BadIndexRangeNoData": "Its value has no such element. They count from 0.",
}


@dataclass
class _Trial:
    """What one tag showed. `readings` has the times of its first value, and of each change."""

    unit: UnitSettings
    tag: str
    item: ua.MonitoredItemCreateResult
    found: ua.DataValue
    states: dict[int, str]
    publish_interval: float
    readings: list[Reading] = field(default_factory=list)

    def seconds_to_fill_queue(self) -> float:
        """At the rate that was seen, and at least one value a sample interval."""
        changes, between = self.readings[1:], self.unit.sample_interval
        if len(changes) > 1:
            clock = [each.source if each.slack else each.received for each in (changes[0], changes[-1])]
            between = min(between, (clock[1] - clock[0]) / SECOND / (len(changes) - 1))
        if changes and not 0 < between <= _WATCH_SECONDS:
            between = _WATCH_SECONDS / len(changes)
        return float(self.item.RevisedQueueSize * max(between, self.item.RevisedSamplingInterval / 1000))


async def try_tags(plant: Plant, source: str, subject: str, link: Link) -> list[CheckResult]:
    nodes: dict[tuple[str, str], ua.NodeId] = {}
    findings = []
    for (unit, tag), name in source_nodes(plant, source).items():
        try:
            nodes[unit, tag] = await link.locate(name)
        except InputError as error:
            findings.append(CheckResult(f"tag {unit} {tag}", "failed", f"{error}."))
    if not nodes:
        return findings
    granted = await create_subscription(link)
    interval = granted.RevisedPublishingInterval / 1000
    requests = [
        item_request(link, node, handle, plant.units[unit].sample_interval)
        for handle, ((unit, _), node) in enumerate(nodes.items(), start=1)
    ]
    items = await create_items(link, granted.SubscriptionId, requests)
    values = await link.read(list(nodes.values()))
    signals = {key: node for key, node in nodes.items() if key[1] in plant.units[key[0]].batch.tags}
    states: dict[tuple[str, str], dict[int, str]] = {}
    with unless_refused():
        states = dict(zip(signals, await state_names(link, list(signals.values())), strict=True))
    trials = {
        (unit, tag): _Trial(plant.units[unit], tag, item, found, states.get((unit, tag), {}), interval)
        for (unit, tag), item, found in zip(nodes, items, values, strict=True)
    }
    await _watch(link, list(trials.values()), interval * granted.RevisedMaxKeepAliveCount)
    life = interval * granted.RevisedLifetimeCount
    crowded = any(overflowed(each.status) for trial in trials.values() for each in trial.readings)
    if crowded and (sooner := await publish_sooner(link, granted.SubscriptionId, interval)):
        # As the daemon would.
        interval = sooner.RevisedPublishingInterval / 1000
        life = interval * sooner.RevisedLifetimeCount
        for key, trial in trials.items():
            first = [each._replace(status=0) for each in trial.readings[:1]]
            trials[key] = replace(trial, publish_interval=interval, readings=first)
        await _watch(link, list(trials.values()), interval * sooner.RevisedMaxKeepAliveCount)
    findings += [
        CheckResult(f"tag {unit} {tag}", *_judge(link, trial)) for (unit, tag), trial in trials.items()
    ]
    findings += _stale_units(link, trials)
    kept = await has_history(link, list(nodes.values()))
    return [
        *findings,
        CheckResult(subject, *_outage(link, life, trials, kept)),
    ]


async def _watch(link: Link, trials: list[_Trial], keep_alive: float) -> None:
    end, emptied = time.monotonic() + _WATCH_SECONDS, 0
    while time.monotonic() < end:
        reply = await link.send(ua.PublishRequest(), link.settings.timeout + keep_alive)
        message = decode.publish_response(reply).message
        rows, sent = message.values.rows, message.time or time.time_ns()
        clock = ServerClock(sent, emptied or sent - SECOND, int(link.skew * SECOND))
        received, slack = clock.receipt(rows["source"], rows["server"], initial=False)
        columns = (rows["handle"], rows["source"], received, slack, rows["value"], rows["status"])
        for handle, *fields in zip(*(each.tolist() for each in columns), strict=True):
            if 0 < handle <= len(trials):
                trials[handle - 1].readings.append(Reading(*fields))
        emptied = sent


def _outage(
    link: Link, life: float, trials: dict[tuple[str, str], _Trial], kept: list[bool]
) -> tuple[str, str]:
    fills = {
        key: each.seconds_to_fill_queue() for key, each in trials.items() if each.item.StatusCode.is_good()
    }
    first = min(fills, key=fills.__getitem__, default=None)
    text = f"the server queues values through an outage of about {show_span(min([life, *fills.values()]))}"
    if first and fills[first] < life:
        life = fills[first]
        text += f" ({' '.join(first)} then fills its queue of {trials[first].item.RevisedQueueSize:,})"
    text += f", and keeps history for {sum(kept)} of {len(kept)} tag(s)"
    if short := life < min(_SHORT_OUTAGE, link.settings.longest_outage) and not all(kept):
        text += ". Raise its queue size and subscription lifetime, turn its history on, or set `sampling`."
    return "warning" if short else "ok", text


def _stale_units(link: Link, trials: dict[tuple[str, str], _Trial]) -> Iterator[CheckResult]:
    ages: dict[str, list[int]] = {}
    for (unit, tag), trial in trials.items():
        if trial.readings and tag not in trial.unit.state_tags:
            changed = len(trial.readings) > 1 or not trial.readings[0].source
            ages.setdefault(unit, []).append(0 if changed else -trial.readings[0].skew)
    for unit, each in ages.items():
        if (age := min(each) / SECOND) > link.settings.stale_after:
            text = f"its newest process value is {show_span(age)} old. Check its controller's link."
            yield CheckResult(f"unit {unit}", "warning", text)


def _judge(link: Link, trial: _Trial) -> tuple[str, str]:
    settings, item = trial.unit.tags[trial.tag], trial.item
    number, text, code = as_stored(trial.found, settings.element)
    code = item.StatusCode.value if item.StatusCode.value & BAD else code
    status, value = status_name(code), trial.found.to_python()
    if item.StatusCode.value & BAD or status in _REMEDIES:
        remedy = _REMEDIES.get(status, ua.StatusCode(ua.UInt32(code)).doc)
        return "failed", f"{settings.address}: {status}. {remedy}"
    if settings.element is not None and value is not None and not isinstance(value, list):
        return "failed", f"{settings.node} is not an array. Remove `element`."
    if mismatch := _state_mismatch(trial, numeric=isinstance(value, int | float) or bool(trial.states)):
        return "failed", mismatch
    if code & BAD or code & 0xFFFF_0000 in LAST_USABLE:
        return "warning", f"its value is {status} just now. Check the instrument and the server's link to it."
    if value is None:
        return "warning", f"it has no value yet ({status})."
    shown = repr(text[:60]) if text is not None else f"{number:g} {settings.unit}".strip()
    if text is None and number in trial.states:
        shown += f" ({trial.states[int(number)]})"
    if isinstance(value, list) and settings.element is None:
        return "warning", f"{shown} is an array, which is stored as text. Set `element` to analyse one of it."
    if settings.range and text is None and not settings.range[0] <= number <= settings.range[1]:
        return (
            "warning",
            f"{shown} is outside its range {list(settings.range)}. Check the range and the unit.",
        )
    if not decode.nanoseconds(trial.found.SourceTimestamp):
        return "warning", f"{shown} has no source timestamp, so the server's time will be stored."
    if not link.settings.trust_source_times and (fault := _clock_fault(trial.readings)):
        return (
            "warning",
            f"{shown} is {fault}, so the server's time will be stored. Set its controller's clock, "
            "or for a replay of old data set trust_source_times = true.",
        )
    sampling = item.RevisedSamplingInterval / 1000
    if any(overflowed(each.status) for each in trial.readings):
        fitting = fitting_sampling(item.RevisedQueueSize, trial.publish_interval)
        return "warning", slowed_warning(f"{shown} will be", fitting)
    if item.RevisedQueueSize < 2 and sampling < trial.publish_interval:
        return "warning", slowed_warning(f"{shown} is", trial.publish_interval)
    if sampling > min(
        max(trial.unit.sample_interval, 1), max(trial.unit.sample_interval, link.settings.sampling or 0)
    ):
        return "warning", (
            f"{shown} is sampled only every {sampling:g} s, with a queue of {item.RevisedQueueSize:,}. "
            "Raise its scan rate or the queue size on the server."
        )
    return "ok", shown


def _clock_fault(readings: list[Reading]) -> str | None:
    """The first value may be as old as it likes, as it may have held since."""
    changes = readings[1:]
    impossible = any(not -NEVER_SET < each.skew <= TOLERANCE for each in readings)
    late = bool(changes) and not changes[-1].has_skew(0)
    if impossible or (late and (changes[-1].skew < -MOST_DRIFT or keeps_pace(changes[0], changes[-1]))):
        return describe_skew(readings[-1].skew)
    return None


def _state_mismatch(trial: _Trial, *, numeric: bool) -> str | None:
    """A number matches a name only if the server calls it so."""
    for condition in filter(None, (trial.unit.batch.running, trial.unit.batch.culture)):
        if numeric and condition.tag == trial.tag and (unknown := condition.unknown_names(trial.states)):
            known = ", ".join(f"{number} = {name!r}" for number, name in trial.states.items())
            has = f"Its states are {known}." if known else "It is a number with no names; give the number."
            return f"it can never equal {unknown[0]!r}, as the batch signal asks. {has}"
    return None
