"""The live job: from each unit's watermark to batch events, transitions and alerts."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from titerwatch.errors import HistorianUnavailable
from titerwatch.service.alerts.raising import raise_alert
from titerwatch.service.batches.signals import follow_signal
from titerwatch.service.live.baselines import Baselines, Past
from titerwatch.service.live.checkpoints import Checkpoints
from titerwatch.service.live.read_ahead import ReadAhead
from titerwatch.service.live.watch import BatchWatch, Derived, identity
from titerwatch.service.site import Site
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.progress import Arrival
from titerwatch.storage.samples import Samples

log = logging.getLogger(__name__)

# Seconds of catching up in one run, after which fresh watermarks are due.
_BUDGET = 5.0
# Late samples make a batch replay. After a replay, the next waits this many times as long as it took.
_REPLAY_REST = 20
_RETRY_SECONDS = 300
# Seconds of writing checkpoints in one run, since those of sister units fall due together.
_SAVING_BUDGET = 1.0


@dataclass(frozen=True)
class _Turn:
    """What the batches of one run share. `changes` counts those in the audit trail."""

    deadline: float
    changes: int
    past: Past


def _until(batch: BatchRecord, watermark: int) -> int:
    return min(watermark, batch.culture_end or watermark)


class LiveRunner:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._baselines = Baselines(site, lean=True)
        self._ahead = ReadAhead(site.historian)
        self._checkpoints = Checkpoints(site)
        self._checkpoints.keep_only(site.records.batches.watched())
        self._watches: dict[str, BatchWatch] = {}
        self._resting: dict[str, float] = {}
        self._next_replay = 0.0
        self._unwritten: list[tuple[str, Derived]] = []

    def run(self) -> bool:
        """Returns whether work is left over."""
        records = self._site.records
        watermarks = records.progress.watermarks()
        self._take_arrivals(watermarks)
        turn = _Turn(time.monotonic() + _BUDGET, records.audit.count(), Past(self._site))
        batches = records.batches.watched()
        self._watches = {
            b.id: w for b in batches if (w := self._watches.get(b.id)) and w.identity == identity(b)
        }
        self._ahead.plan(
            stretch
            for batch in batches
            if (watch := self._watches.get(batch.id))
            for stretch in watch.fresh_stretches(_until(batch, watermarks.get(batch.unit, 0)))
        )
        behind = False
        # Those that are up to date go first, so that a replay delays nobody's alert.
        for batch in sorted(batches, key=lambda each: each.id not in self._watches):
            if batch.unit not in self._site.plant.units:
                records.batches.finish_watching(batch.id, (), None)
            elif batch.unit in watermarks and time.monotonic() >= self._resting.get(batch.id, 0):
                behind |= not self._guarded(batch, watermarks[batch.unit], turn)
        self._write_derived()
        if any(batch.end is not None for batch in batches):
            self._checkpoints.keep_only(records.batches.watched())
        self._save_checkpoints(batches, turn.past, 0.0 if behind else _SAVING_BUDGET)
        return behind

    def _save_checkpoints(self, batches: Sequence[BatchRecord], past: Past, seconds: float) -> None:
        """One at least, if any is due.

        A restart fits the baseline from the records as they are then. So a watch whose history has changed
        is replayed now, at leisure, and not with all the others after a restart.
        """
        deadline = time.monotonic() + seconds
        for batch in batches:
            if (watch := self._watches.get(batch.id)) and watch.checkpoint_due:
                watch.outdated = past.before(batch).key != watch.baseline_key
                if not watch.outdated:
                    watch.save()
                if time.monotonic() > deadline:
                    return

    def _take_arrivals(self, watermarks: Mapping[str, int]) -> None:
        records = self._site.records
        waiting: dict[tuple[str, str], list[Arrival]] = {}
        for arrival in records.progress.arrivals():
            if arrival.start < watermarks.get(arrival.unit, 0):
                waiting.setdefault((arrival.unit, arrival.kind), []).append(arrival)
        for (unit, kind), arrivals in waiting.items():
            start, until = min(each.start for each in arrivals), watermarks[unit]
            if kind == "late":
                self._take_late(unit, start, max(each.end for each in arrivals) + 1)
            elif unit in self._site.plant.units:
                follow_signal(self._site, unit, start, until)
            records.progress.clear_arrivals(arrivals, until)

    def _take_late(self, unit: str, start: int, end: int) -> None:
        """A new data version outdates a batch's profile or its checkpoint, and outlasts a crash."""
        for batch in self._site.records.batches.overlapping(unit, start, end):
            if not self._checkpoints.ends_by(batch, start) if batch.watched else batch.recorded_live:
                self._site.records.batches.note_late_data(batch.id)
            if (watch := self._watches.get(batch.id)) and start < watch.reader.next_time:
                watch.outdated = True
                watch.reader.refresh()

    def _guarded(self, batch: BatchRecord, watermark: int, turn: _Turn) -> bool:
        """One batch's failure stops neither the other batches nor its own report."""
        ended = batch.end is not None and watermark >= batch.end
        try:
            if batch.has_culture and not self._catch_up(batch, watermark, ended, turn):
                return False
        except HistorianUnavailable:
            raise
        except Exception as error:
            log.exception("The live analysis of batch %s failed.", batch.id)
            self._watches.pop(batch.id, None)
            self._checkpoints.drop(batch)  # The fault may lie in it.
            self._resting[batch.id] = time.monotonic() + _RETRY_SECONDS
            text = f"The live analysis failed, and will be tried again: {error!r}. Recording goes on"
            raise_alert(
                self._site,
                "analysis failed",
                "warning",
                text,
                key=None,
                time=watermark,
                unit=batch.unit,
                batch=batch.id,
            )
        if ended:
            self._finish(batch)
        return True

    def _catch_up(self, batch: BatchRecord, watermark: int, ended: bool, turn: _Turn) -> bool:
        began = time.monotonic()
        until = _until(batch, watermark)
        watch = self._watches.get(batch.id)
        if watch:
            watch.follow_records(batch, turn.changes)
        replay = watch is not None and watch.outdated and (ended or began >= self._next_replay)
        if watch is None or replay:
            if began > turn.deadline:
                return False
            inputs = turn.past.before(batch)
            baseline = self._baselines.fitted(inputs)
            watch = BatchWatch(self._site, batch, until, baseline, inputs.key, self._checkpoints, self._ahead)
            watch.follow_records(batch, turn.changes)
            self._watches[batch.id] = watch
        self._unwritten.append((batch.unit, watch.advance(until)))
        while watch.reader.next_time < until and time.monotonic() < turn.deadline:
            self._unwritten.append((batch.unit, watch.advance(until)))
        if replay:
            self._next_replay = time.monotonic() + _REPLAY_REST * (time.monotonic() - began)
        if watch.reader.next_time < until:
            return False
        if until == batch.culture_end:
            watch.finish()
        watch.store_transitions()
        return True

    def _finish(self, batch: BatchRecord) -> None:
        settings = self._site.plant.units[batch.unit]
        for kind, instant in (("batch start", batch.start), ("batch end", batch.end or batch.start)):
            self._site.historian.write_event(
                batch.unit, kind, instant, {"batch": batch.id, "text": f"{kind}: {batch.id}"}
            )
        self._site.records.batches.finish_watching(batch.id, settings.process_tags, settings.sample_interval)
        self._watches.pop(batch.id, None)
        self._resting.pop(batch.id, None)

    def _write_derived(self) -> None:
        """What the historian does not take now waits for the next run."""
        parts = [((unit, name), *columns) for unit, each in self._unwritten for name, columns in each.items()]
        if not parts:
            self._unwritten = []
            return
        keys, times, values = zip(*parts, strict=True)
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        index = np.repeat(np.array([numbers[key] for key in keys], np.int32), [len(each) for each in times])
        known = np.isfinite(value := np.concatenate(values))
        status = np.zeros(known.sum(), np.uint32)
        if known.any():
            samples = Samples(
                tuple(numbers), index[known], np.concatenate(times)[known], value[known], status
            )
            self._site.historian.write_derived(samples)
        self._unwritten = []
