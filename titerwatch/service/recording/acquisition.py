"""Acquisition as a whole: every source into the spool, the spool into the historian, and their health."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from titerwatch.analysis.listing import listed
from titerwatch.config.plant import Plant
from titerwatch.connector.opcua.health import AcquisitionHealth, Problem, TagProblem, UnitHealth
from titerwatch.connector.opcua.queues import slowed_warning
from titerwatch.connector.opcua.source import Source
from titerwatch.connector.opcua.tag_health import tag_problems
from titerwatch.connector.opcua.wire.link import Link, refuses_log_in
from titerwatch.connector.opcua.wire.pki import Pki, Untrusted, expiry_warning
from titerwatch.errors import InputError
from titerwatch.service.recording.drain import Drain, SampleSink
from titerwatch.service.recording.episodes import Episodes, Symptom
from titerwatch.service.recording.liveness import Liveness
from titerwatch.storage.gap import Gap
from titerwatch.storage.samples import Samples
from titerwatch.storage.spool import DISK_RESERVE, Spool, SpoolFull

log = logging.getLogger(__name__)

_MOST_SKEW = 30.0
_STOP_WAIT = 5.0
_LONGEST_GATHER = 3.0
_LOOK_EVERY = 2.0
_MOST_NAMED = 5


def link_warnings(link: Link, pki: Pki) -> Iterator[tuple[str, str]]:
    """The kind and the text of each thing about a working connection that will soon do harm."""
    if abs(link.skew) > _MOST_SKEW:
        yield "clock-skew", f"its clock is {link.skew:+.0f} s from this machine's. Give both a time server."
    if link.server_certificate and (
        text := expiry_warning(link.server_certificate, "the server's certificate")
    ):
        yield "server-certificate", f"{text} Renew it, then run `titerwatch check`."
    if link.settings.security != "none" and (text := expiry_warning(pki.own()[0], "our certificate")):
        remedy = f"Delete {pki.certificate_path}, restart, and trust the new one on the server."
        yield "own-certificate", f"{text} {remedy}"


class Acquisition:
    """The callbacks run in a thread. Samples and gaps reach them at least once, after the historian."""

    def __init__(
        self,
        plant: Plant,
        historian: SampleSink,
        *,
        on_stored: Callable[[Samples], None],
        on_gap: Callable[[Gap], None],
        on_problem: Callable[[Problem], None],
        on_state_names: Callable[[str, str, dict[int, str]], None],
    ) -> None:
        self._plant, self._episodes = plant, Episodes(on_problem)
        self._pki = Pki(plant.data_dir)
        self._writer = ThreadPoolExecutor(1, "spool")
        try:
            self._spool = Spool(plant.data_dir, plant.spool.max_size)
            set_aside = plant.data_dir / "set-aside.jsonl"
            gather = min(plant.jobs.interval / 3, _LONGEST_GATHER)
            self._drain = Drain(self._spool, historian, set_aside, on_stored, on_gap, on_problem, gather)
            self._sources = [
                Source(plant, name, self._spool, self._pki, self._writer, self._drain.spooled, on_state_names)
                for name in dict.fromkeys(unit.source for unit in plant.units.values())
            ]
        except SpoolFull as error:
            raise InputError(
                f"Cannot write the spool in {plant.data_dir}: {error}. Free some room."
            ) from error
        self._liveness = {source.name: Liveness(source) for source in self._sources}

    async def run(self) -> None:
        """Until cancelled. Servers and a historian that are down are waited for."""
        self._drain.start()
        try:
            async with asyncio.TaskGroup() as tasks:
                for source in self._sources:
                    tasks.create_task(source.run())
                tasks.create_task(self._watch())
        finally:
            await asyncio.to_thread(self._stop)

    def complete_until(self, unit: str) -> int | None:
        """The plant time before which each of the unit's values is in the historian or in a reported gap."""
        return self._drain.complete.get(unit, (None, 0))[0]

    def health(self) -> AcquisitionHealth:
        return AcquisitionHealth(
            sources=tuple(source.health() for source in self._sources),
            units=tuple(unit for source in self._sources for unit in self._units(source)),
            backlog=self._spool.values,
            spool_bytes=self._spool.size,
            spool_capacity=self._spool.capacity(),
            historian_error=self._drain.error,
            stored=self._drain.stored,
            set_aside=self._drain.set_aside,
            gaps=self._drain.gaps,
            problems=tuple(self._episodes.current.values()),
        )

    def _units(self, source: Source, *, only_ailing: bool = False) -> Iterator[UnitHealth]:
        feed, live = source.feed, source.health().state == "live"
        problems = tag_problems(feed, dict(source.items.failures if source.items else {}))
        times, reasons = feed.clock.newest.tolist(), self._liveness[source.name].why_stale(problems)
        for (name, unit), newest, stale in zip(feed.units.items(), times, reasons, strict=True):
            own = tuple(problems.get(name, ()))
            if only_ailing and not (own or stale):
                continue
            complete, moved_at = self._drain.complete.get(name, (None, None))
            yield UnitHealth(
                name=name,
                source=source.name,
                tags=len(unit.tags),
                live_tags=len(unit.tags) - sum(each.state != "clock" for each in own) if live else 0,
                problems=own,
                last_sample=newest or None,
                complete_until=complete,
                lag=None if moved_at is None else time.monotonic() - moved_at,
                stale=stale,
            )

    def _stop(self) -> None:
        self._writer.shutdown()
        self._drain.stop()
        self._drain.join(_STOP_WAIT)
        if not self._drain.is_alive():
            self._spool.close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            try:
                self._episodes.update(self._symptoms())
            except OSError as error:
                log.warning("Cannot look at the disk of %s: %s", self._plant.data_dir, error)
            if self._episodes.unreported:
                await asyncio.to_thread(self._episodes.report)

    def _symptoms(self) -> Iterator[Symptom]:
        settings, spool, drain, now = self._plant.spool, self._spool, self._drain, time.monotonic()
        capacity, free = spool.capacity(), spool.disk_free()
        # Once raised, the alert stands until the spool is well below its level.
        if spool.size > capacity * settings.warn_at / (2 if "spool-filling" in self._episodes.current else 1):
            text = (
                f"The spool is {spool.size / capacity:.0%} full, with {spool.values:,} values waiting. "
                f"Bring the historian back, or make room in {self._plant.data_dir}. {drain.error}"
            )
            yield Symptom("spool-filling", None, text.strip())
        if free < DISK_RESERVE:
            text = f"The disk of {self._plant.data_dir} has {free / 1e6:.0f} MB left. Make room."
            yield Symptom("disk-low", None, text)
        if drain.error and now - drain.failing_since > settings.alert_after:
            text = f"Values wait in the spool, as they cannot be stored: {drain.error}"
            yield Symptom("historian-down", None, text)
        for source in self._sources:
            patience = source.settings.alert_after
            ailing = self._units(source, only_ailing=True)
            of_units = (each for unit in ailing for each in _unit_symptoms(unit, patience))
            for each in (*_source_symptoms(source, self._pki), *of_units):
                kind = f"{each.kind}:{each.unit or source.name}"
                yield each._replace(kind=kind, text=f"Source {source.name}: {each.text}")


def _source_symptoms(source: Source, pki: Pki) -> Iterator[Symptom]:
    health, settings = source.health(), source.settings
    if health.state == "blocked":
        yield Symptom("spool-full", None, f"{health.text} The server keeps the values for as long as it can.")
    elif isinstance(source.error, Untrusted) or refuses_log_in(source.error):
        yield Symptom("refused", None, health.text)
    elif health.state != "live" and (health.silent_for or 0) > settings.alert_after:
        yield Symptom("source-down", None, f"no values for {health.silent_for:.0f} s. {health.text}")
    if health.state == "live" and health.url != settings.url:
        text = f"{settings.url} failed, so values come from the standby {health.url}."
        yield Symptom("standby", None, text)
    if slowed := source.feed.slowed():
        each = (source.feed.tracker.tags[slot] for slot in slowed)
        tags = listed([f"{tag.name!r} of {tag.unit}" for tag in each], _MOST_NAMED)
        text = slowed_warning(f"{tags} {'is' if len(slowed) == 1 else 'are'}", max(slowed.values()))
        yield Symptom("slow-sampling", None, text)
    for kind, text in link_warnings(source.link, pki) if source.link else ():
        yield Symptom(kind, None, text)


def _unit_symptoms(unit: UnitHealth, patience: float) -> Iterator[Symptom]:
    if missing := [each for each in unit.problems if each.state == "missing"]:
        text = f"{len(missing)} tag(s) of {unit.name} are missing: {_named(missing)}. Run `titerwatch check`."
        yield Symptom("tags-missing", unit.name, text, patience)
    if unit.stale and len(missing) < unit.tags:
        text = f"{unit.name} is not live. {unit.stale} Check the server's link to the controller."
        yield Symptom("unit-stale", unit.name, text, patience)
    if wrong := [each for each in unit.problems if each.state == "clock"]:
        text = (
            f"{len(wrong)} tag(s) of {unit.name} have source times that cannot be true: {_named(wrong)}. "
            "Their values are stored at the server's time. Set the controller's clock. If the stamps are "
            "meant, as in a replay of old data, set trust_source_times = true on the source."
        )
        yield Symptom("source-clock", unit.name, text)


def _named(problems: list[TagProblem]) -> str:
    first, *others = problems[:_MOST_NAMED]
    names = [f"{first.tag!r} ({first.text})", *(repr(each.tag) for each in others)]
    return ", ".join(names) + (" and others" if len(problems) > _MOST_NAMED else "")
