"""Taking up the record from a data folder that is not as the last daemon left it.

After a restore, a historian elsewhere holds samples that the folder knows nothing of, and those are no gap.
Without its spool, the folder cannot tell what it has missed, and that is one.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from titerwatch.service.recording.intake import gaps_in_historian, write_gap_event
from titerwatch.service.site import Site
from titerwatch.storage.gap import Gap
from titerwatch.storage.instants import FOREVER, SECOND
from titerwatch.storage.layout import SPOOL
from titerwatch.storage.records.audit import RESTORED
from titerwatch.storage.records.held import Fate, HeldValue, HeldValues, as_samples
from titerwatch.storage.samples import Samples

_NO_SPOOL = "the spool was lost"
# How far a tag's samples may trail its unit's newest, and a backup's spool its records.
_TRAILING = 60 * SECOND
_BACKUP_TAKES = 600 * SECOND


@dataclass(frozen=True)
class _RecordedSince:
    """A daemon went on recording from `start`, and stored each tag's `last` sample."""

    start: int
    last: dict[str, int]


class Resumption:
    """Make it before the spool is opened."""

    def __init__(self, site: Site, held: HeldValues, on_gap: Callable[[Gap], None]) -> None:
        self._site, self._held, self._on_gap = site, held, on_gap
        self._names = site.records.naming.history()
        begun = {
            unit: min(each.first for each in own) - 1 for unit in site.plant.units if (own := held.of(unit))
        }
        watermarks = begun | site.records.progress.watermarks()
        self._watermarks = {unit: watermarks[unit] for unit in site.plant.units if unit in watermarks}
        self._unsurveyed = list(self._watermarks)
        self._since: dict[str, _RecordedSince] = {}
        self._lock = threading.Lock()
        # By unit and tag, the latest values that the spool does not know to be stored.
        self._forgotten: dict[tuple[str, str], HeldValue] = {}
        if not (site.plant.data_dir / SPOOL).exists():
            for unit, watermark in self._watermarks.items():
                site.records.gaps.add(Gap(unit, None, watermark, FOREVER, _NO_SPOOL))
                self._forgotten |= {(unit, each.tag): each for each in held.of(unit)}
        self._unspooled = [unit for unit in site.plant.units if self._open_spool_gaps(unit)]

    def match_repeats(self, samples: Samples) -> None:
        """A tag's first sample that repeats its stored value gets that one's time, and so adds nothing.

        The server gives it under the source's stamp, which may have been found wrong.
        """
        for index, row in (
            zip(*np.unique(samples.index, return_index=True), strict=True) if self._forgotten else ()
        ):
            if held := self._forgotten.get(samples.series[index]):
                same = np.array_equal(held.value, samples.value[row], equal_nan=True)
                if same and (held.status, held.text) == (samples.status[row], samples.text.get(row)):
                    samples.time[row] = held.time
                elif samples.time[row] > held.time:
                    del self._forgotten[samples.series[index]]

    def close_spool_gaps(self, complete_until: Callable[[str], int | None]) -> None:
        """A lost spool's gap ends once acquisition has moved the unit's time on."""
        for unit in self._unspooled:
            for gap in self._open_spool_gaps(unit):
                if (end := complete_until(unit) or 0) > gap.start:
                    closed = replace(gap, end=end)
                    # The historian's copy first, as only a gap that is open in the records is tried again.
                    write_gap_event(self._site, closed)
                    self.on_gap(closed)

    def _open_spool_gaps(self, unit: str) -> list[Gap]:
        open_gaps = self._site.records.gaps.overlapping(unit, FOREVER - 1, FOREVER)
        return [gap for gap in open_gaps if gap.cause == _NO_SPOOL]

    def survey(self) -> None:
        """Ask the historian how far it has each unit, and tell it of a lost spool. Call before any write."""
        with self._lock:
            while self._unsurveyed:
                self._survey(self._unsurveyed[-1])
                for gap in self._open_spool_gaps(self._unsurveyed[-1]):
                    write_gap_event(self._site, gap)
                self._unsurveyed.pop()

    def _survey(self, unit: str) -> None:
        records, historian, watermark = self._site.records, self._site.historian, self._watermarks[unit]
        ours = max((each.time for each in self._held.of(unit)), default=None)
        extent = historian.extent(unit)
        if extent is None or (ours is not None and extent[1] <= ours):
            return
        # A stamp from a wrong clock must not vouch for all the time up to it.
        end = min(extent[1], max(time.time_ns(), watermark)) + 1
        held = [
            HeldValue(
                unit,
                tag,
                extent[0],
                int(last.time[0]),
                float(last.value[0]),
                int(last.status[0]),
                Fate.STORED,
                last.text.get(0),
            )
            for tag, last in historian.last_before(unit, list(self._site.plant.units[unit].tags), end).items()
            if len(last)
        ]
        if not held or not all(
            each.recorded_live for each in records.batches.overlapping(unit, watermark, end)
        ):
            return
        newest = max(held, key=lambda each: each.time)
        # Records of format 1 have no held values to compare with.
        ahead = (
            newest.time > ours if ours else any(each.action == RESTORED for each in records.audit.entries())
        )
        if ahead:
            for gap in gaps_in_historian(self._site, unit, watermark - _TRAILING, end):
                if not records.gaps.overlapping(unit, gap.start, gap.start + 1):
                    self._on_gap(gap)
            self._since[unit] = _RecordedSince(watermark, {each.tag: each.time for each in held})
            self._forgotten |= {(unit, each.tag): each for each in held}
        found = as_samples(held)
        self._held.note(found, since=extent[0])
        self._held.note_stored(found)
        self._held.save()
        if unit not in records.progress.witnesses():
            records.progress.set_witness(unit, newest.tag, newest.time)

    def on_gap(self, gap: Gap) -> None:
        """Pass on the part that the historian does not cover. One from the spool may have earlier names."""
        self.survey()
        gap = replace(
            gap, unit=self._names.unit(gap.unit), tag=gap.tag and self._names.tag(gap.unit, gap.tag)
        )
        since = self._since.get(gap.unit)
        if since and since.start - _BACKUP_TAKES <= gap.start and since.start < gap.end < FOREVER:
            covered = max(since.last.get(gap.tag or "", 0), max(since.last.values()) - _TRAILING)
            if gap.start < covered and (gap.tag is None or gap.tag in since.last):
                self._on_gap(replace(gap, end=gap.start))
                if gap.end <= covered:
                    return
                gap = replace(gap, start=covered)
        self._on_gap(gap)
