"""One running batch, from the historian through the live analysis. A restart resumes or replays it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.monitor.watch import Watch
from titerwatch.analysis.recipe_steps import RecipeStep
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.service.batches.history import was_good
from titerwatch.service.batches.recipe_steps import StepReader, step_source
from titerwatch.service.calculated import formulas_for, lab_for_tags, lab_of, offline_frame, tags_of
from titerwatch.service.lab.points import LabPoint, lab_points
from titerwatch.service.live.announcer import Announcer
from titerwatch.service.live.checkpoints import Checkpoints, fingerprint
from titerwatch.service.live.forecasts import stored_forecasts
from titerwatch.service.reading import BatchReader, Readable
from titerwatch.service.site import Site
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.batches import BatchRecord

# Read at a time, so that one batch's replay neither fills memory nor keeps the others waiting.
_CHUNK_CELLS = 500_000
# Analysed between two checkpoints, and so about the most that a restart reads again.
_CHECKPOINT_CELLS = 50_000
# A read of no more than this shares its round trip with those of other batches.
_FRESH_CELLS = 5_000

Derived = dict[str, tuple[NDArray[np.int64], Floats]]


def identity(batch: BatchRecord) -> tuple[object, ...]:
    """When this changes, the batch must be watched again from its start."""
    return batch.culture_start, batch.product, batch.start_seen


@dataclass
class _Setup:
    """All that the analysis of a batch is started with, but for its baseline."""

    tags: tuple[str, ...]
    step: float
    declared: DeclaredTags
    measures: dict[str, str]
    lab_in_tags: tuple[LabPoint, ...]
    stored_under: list[list[str]]


def _setup(site: Site, batch: BatchRecord) -> _Setup:
    settings = site.plant.units[batch.unit]
    declared = replace(settings.declared, calculated=formulas_for(site, batch))
    tags = tuple(tag for tag in tags_of(site, replace(batch, tags=None)) if tag not in declared.unlinked)
    lab = lab_for_tags(site, batch, declared.calculated)
    names = site.records.naming.history()
    stored_under = [names.of_unit(batch.unit), *(names.of_tag(batch.unit, tag) for tag in settings.tags)]
    return _Setup(tags, settings.sample_interval, declared, site.measures(batch.unit), lab, stored_under)


class BatchWatch:
    """Starts from the batch's checkpoint if that is sound and not beyond `until`, or else from its start.

    An `outdated` one rests on something that has changed since, and waits to be replaced.
    """

    def __init__(
        self,
        site: Site,
        batch: BatchRecord,
        until: int,
        baseline: Baseline,
        baseline_key: str,
        checkpoints: Checkpoints,
        historian: Readable,
    ) -> None:
        plant, setup = site.plant, _setup(site, batch)
        self._site, self._batch, self._checkpoints = site, batch, checkpoints
        self._width, self._step = max(len(setup.tags), 1), round(setup.step * SECOND)
        self._historian, self._lab_in_tags = historian, setup.lab_in_tags
        self.identity, self.baseline_key, self.outdated = identity(batch), baseline_key, False
        settings = plant.phases, plant.outcome, plant.historian, plant.units[batch.unit].step_tag
        self._basis = fingerprint(batch.id, batch.unit, self.identity, setup, settings, baseline_key)
        is_good = partial(was_good, site, batch)
        self._given = {
            "baseline": baseline,
            "rule": is_good,
            "records": site.records,
            "store": historian,
        }
        state = checkpoints.load(batch, self._basis, until + self._step - 1, self._given)
        self._watch: Watch
        self.reader: BatchReader
        self._watch, self.reader = state or (
            Watch(
                baseline,
                setup.tags,
                setup.step,
                units=setup.measures,
                phases=plant.phases,
                is_good=is_good,
                timed=batch.start_seen,
            ),
            BatchReader(
                site.records,
                historian,
                batch.unit,
                setup.tags,
                batch.culture_start,
                self._step,
                setup.declared,
                lab_of(setup.lab_in_tags, setup.declared.calculated),
            ),
        )
        self._saved_to, self._finished = self.reader.next_time, False
        self._announcer = Announcer(site, batch, setup.step)
        self._stored = site.records.progress.transitions(batch.id)
        self._lab: tuple[LabPoint, ...] = ()
        self._offline: pd.DataFrame | None = None
        self._steps: StepReader | None = None
        self._changes = -1

    def follow_records(self, batch: BatchRecord, changes: int) -> None:
        """Read the lab results again if the count of `changes` in the audit trail has moved.

        A result that arrives or is corrected changes the tags calculated from it, back to its sampling.
        """
        self._batch = batch
        if changes != self._changes and (lab := lab_points(self._site, batch)) != self._lab:
            formulas = formulas_for(self._site, batch)
            self._lab, self._offline = lab, offline_frame(lab, formulas)
            self.outdated |= lab_for_tags(self._site, batch, formulas) != self._lab_in_tags
        self._changes = changes

    @property
    def checkpoint_due(self) -> bool:
        unsaved = (self.reader.next_time - self._saved_to) // self._step * self._width
        return unsaved >= _CHECKPOINT_CELLS and not (self.outdated or self._finished)

    def save(self) -> None:
        """All that was derived so far must be stored, since a restart will not derive it again."""
        self._saved_to = self.reader.next_time
        state = self._watch, self.reader
        self._checkpoints.save(self._batch, self._basis, self._saved_to, state, self._given)

    def fresh_stretches(self, until: int) -> list[Stretch]:
        """What `advance` will read, if that is little."""
        cells = (until - self.reader.next_time) / self._step * self._width
        if not 0 < cells <= _FRESH_CELLS:
            return []
        steps = self._steps.stretches_before(self.reader.next_time_after(until)) if self._steps else []
        return [*steps, self.reader.stretch_before(until)]

    def advance(self, until: int) -> Derived:
        """Analyse the next rows before `until`, and return the series derived from them."""
        end = self.reader.next_time_after(until, _CHUNK_CELLS // self._width)
        if end == self.reader.next_time or not len(instants := self._analyse(end)):
            return {}
        watch = self._watch
        judged = self._batch.culture_start + np.rint(watch.judged * SECOND).astype(np.int64)
        derived = {"knn distance": (judged, watch.detector.distance)}
        if watch.departures and watch.departures.score is not None:
            derived["departure score"] = (instants[-1:], np.array([watch.departures.score]))
        return derived

    def finish(self) -> None:
        """No more rows will come, so whatever waits for them is judged now."""
        self._finished = True
        self._analyse(self.reader.next_time, last=True)

    def _analyse(self, end: int, last: bool = False) -> NDArray[np.int64]:
        """Returns the rows' times. They are read last, so that none is skipped if the historian fails."""
        site, batch = self._site, self._batch
        steps, forecasts = self._steps_before(end), stored_forecasts(site, batch)
        instants, values = self.reader.read(end, last=last)
        if values.size or last:
            elapsed = (instants - batch.culture_start) / SECOND
            self._watch.update(elapsed, values, self._offline, forecasts, steps=steps, last=last)
            self._announcer.announce(self._watch.events, self._watch.now)
        return instants if values.size else instants[:0]

    def _steps_before(self, end: int) -> tuple[RecipeStep, ...]:
        if (source := step_source(self._site, self._batch)) is None:
            return ()
        if self._steps is None or self._steps.source != source:
            self._steps = StepReader(
                self._site.records, self._historian, source, self._batch.unit, self._batch.culture_start
            )
        return self._steps.read(end)

    def store_transitions(self) -> None:
        transitions = self._watch.detector.transitions
        if transitions == self._stored:
            return
        for found in set(transitions) - set(self._stored):
            fields: dict[str, float | str] = {
                "batch": self._batch.id,
                "text": str(found),
                "strength": float(found.strength),
            }
            start = self._announcer.instant(found.start)
            self._site.historian.write_event(self._batch.unit, "transition", start, fields)
        self._site.records.progress.set_transitions(self._batch.id, transitions)
        self._stored = transitions
