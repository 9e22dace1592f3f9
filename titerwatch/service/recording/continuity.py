"""Keeps the record whole across a change of historian: a new one, one that has lost samples, or one that
lets them expire. A tag that holds its value sends nothing, so such a historian would never learn it.
"""

import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

from titerwatch.errors import InputError
from titerwatch.service.alerts.raising import raise_alert
from titerwatch.service.recording.resumption import Resumption
from titerwatch.service.site import Site
from titerwatch.storage.gap import SAMPLES_LOST, Gap
from titerwatch.storage.instants import DAY_NS, FOREVER, SECOND
from titerwatch.storage.records.held import Fate, HeldValue, as_samples
from titerwatch.storage.samples import Samples

# A value is stated again this far behind the watermark, where no straggler can still change it.
_SETTLED = 60 * SECOND


class Continuity:
    """Stands between the spool and the historian. `tend` runs as a job, in another thread."""

    def __init__(self, site: Site, on_gap: Callable[[Gap], None]) -> None:
        self._site, self._on_gap = site, on_gap
        self._held, self._progress = site.records.held_values(), site.records.progress
        self._resumption = Resumption(site, self._held, on_gap)
        self._unwitnessed = site.plant.units.keys() - self._progress.witnesses()
        self._turns = cycle(site.plant.units)
        self._in_doubt = True
        # A gap measured while a write is under way would take in that write's samples.
        self._writing = threading.RLock()

    def write(self, samples: Samples) -> Mapping[int, str]:
        """As `Historian.write`. The records hear of a sample first, so any later one is not this folder's."""
        self._resumption.survey()
        self._resumption.match_repeats(samples)
        with self._writing:
            self._held.note(samples)
            # A full disk must not keep samples from a historian elsewhere. A later save makes up for it.
            with suppress(sqlite3.OperationalError, InputError):
                self._held.save()
            refused = self._site.historian.write(samples)
            self._held.note_stored(samples, but_rows=refused)
        if refused:
            self._held.save()
        if self._unwitnessed:
            self._unwitnessed = {unit for unit in self._unwitnessed if not self._first_witness(unit)}
        return refused

    def on_gap(self, gap: Gap) -> None:
        self._resumption.on_gap(gap)

    def tend(self, complete_until: Callable[[str], int | None]) -> None:
        """The units take turns to be looked for. At the start, and after a loss, all are."""
        self._resumption.survey()
        self._resumption.close_spool_gaps(complete_until)
        units = self._site.plant.units
        if units and (self._in_doubt or not self._is_kept(next(self._turns))):
            self._in_doubt = True
            for unit in units:
                self._withdraw_gaps(unit)
                self._is_kept(unit)
            self._in_doubt = False
        keeps, watermarks = self._site.historian.keeps(), self._progress.watermarks()
        settled = {unit: watermarks[unit] - _SETTLED for unit in units if unit in watermarks}
        oldest = {unit: at - min(DAY_NS, keeps // 4) for unit, at in settled.items()} if keeps else {}
        for unit, stale in self._held.refused_or_older(oldest).items():
            if unit in settled:
                self._state_again(unit, settled[unit], stale)

    def _held_of(self, unit: str) -> list[HeldValue]:
        return [each for each in self._held.of(unit) if each.tag in self._site.plant.units[unit].tags]

    def _newest_stored(self, unit: str) -> HeldValue | None:
        stored = (each for each in self._held_of(unit) if each.fate == Fate.STORED)
        return max(stored, key=lambda each: each.time, default=None)

    def _first_witness(self, unit: str) -> bool:
        if newest := self._newest_stored(unit):
            self._progress.set_witness(unit, newest.tag, newest.time)
        return newest is not None

    def _is_kept(self, unit: str) -> bool:
        """Whether the historian still has the unit's witness. If not, the loss is made good."""
        # The next one is chosen before the last is looked for, so that no loss can slip in between.
        newest, witness = self._newest_stored(unit), self._progress.witnesses().get(unit)
        if witness is None:
            return True
        tag, time = witness
        if not (kept := len(self._site.historian.read(unit, [tag], time, time + 1)[tag]) > 0):
            with self._writing:
                self._make_good(unit, self._held_of(unit), time)
            newest = self._newest_stored(unit)
        if newest and (newest.tag, newest.time) != witness:
            self._progress.set_witness(unit, newest.tag, newest.time)
        return kept

    def _make_good(self, unit: str, held: Sequence[HeldValue], missing: int) -> None:
        """Record a gap for each tag around the time that is `missing`, and store the held values again.

        Finished batches keep their reports and profiles, which were made from all of their samples.
        """
        site, tags = self._site, [each.tag for each in held]
        before = site.historian.last_before(unit, tags, missing + 1)
        after = site.historian.read(unit, tags, missing + 1, FOREVER)
        finished = max([0, *(each.end or 0 for each in site.records.batches.all(unit) if not each.watched)])
        whole_until = max([0, *(time for each in before.values() for time in each.time.tolist())]) - _SETTLED
        text = (
            f"The historian lacks samples of {unit} that it had taken: it is a new one, or it was emptied. "
            "Recording goes on, and each tag's present value is stored again. For the earlier samples, check "
            "[historian] in the settings, or restore the historian's backup"
        )
        raise_alert(site, "historian lost samples", "warning", text, key=missing, time=missing, unit=unit)
        for each in held:
            start = max([*before[each.tag].time.tolist(), each.first - 1, whole_until])
            end = min([*after[each.tag].time[:1].tolist(), each.time])
            if max(start, each.first) < end:
                if start < finished:
                    site.records.gaps.add(Gap(unit, each.tag, start, min(end, finished + 1), SAMPLES_LOST))
                if finished < end:
                    self._on_gap(Gap(unit, each.tag, max(start, finished), end, SAMPLES_LOST))
        self.write(as_samples(held))
        self._look_again(unit)

    def _withdraw_gaps(self, unit: str) -> None:
        """As far as lost samples are back, as from a backup. Tags that changed vouch for those that held.

        A backup fills a gap from its start. Samples near its end alone are a write that was repeated.
        """
        gaps = [
            gap for gap in self._site.records.gaps.overlapping(unit, 0, FOREVER) if gap.cause == SAMPLES_LOST
        ]

        def last_inside(gap: Gap, end: int) -> int:
            found = self._site.historian.last_before(unit, [gap.tag or ""], end)[gap.tag or ""]
            return max([0, *(time for time in found.time.tolist() if time > gap.start)])

        refilled = [
            (gap.start, last_inside(gap, gap.end))
            for gap in gaps
            if last_inside(gap, (gap.start + gap.end) // 2 + 1)
        ]
        for gap in gaps:
            if (until := max([0, *(time for start, time in refilled if start < gap.end)])) > gap.start:
                self._site.records.gaps.add(replace(gap, start=until))
                self._site.records.gaps.add(replace(gap, end=gap.start))
        if refilled:
            self._look_again(unit)

    def _state_again(self, unit: str, at: int, stale: list[HeldValue]) -> None:
        """Store under the time `at` each held value that the historian has refused, or will let expire."""
        stale = [each for each in stale if each.time < at and each.tag in self._site.plant.units[unit].tags]
        unknown = (
            {gap.tag for gap in self._site.records.gaps.overlapping(unit, at, at + 1)} if stale else {None}
        )
        stale = [each for each in stale if not unknown & {None, each.tag}]
        if stale:
            samples = as_samples([each._replace(time=at) for each in stale])
            # No spool repeats this write if it fails, so it is noted only afterwards.
            refused = self._site.historian.write(samples)
            self._held.note(samples)
            self._held.note_stored(samples, but_rows=refused)
            self._held.save()
            if any(each.fate == Fate.REFUSED for each in stale):
                self._look_again(unit)

    def _look_again(self, unit: str) -> None:
        self._progress.recheck_signal(unit)
        if batch := self._site.records.batches.running(unit):
            self._progress.note_arrival(unit, "late", batch.start, batch.start)
