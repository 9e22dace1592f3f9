"""A batch's recipe steps, from its unit's step tag or from the file that it was imported from."""

from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.recipe_steps import RecipeStep, steps_from
from titerwatch.service.reading import Readable
from titerwatch.service.site import Site
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.batches import BatchRecord
from titerwatch.storage.records.store import Records
from titerwatch.storage.samples import BAD, Readings


@dataclass(frozen=True)
class StepSource:
    """A `tag` with the `names` of its numbers, or else each `imported` step's instant and name."""

    tag: str | None = None
    names: tuple[tuple[int, str], ...] = ()
    imported: tuple[tuple[int, str], ...] = ()

    def read(self, site: Site, unit: str, start: int, end: int) -> tuple[RecipeStep, ...]:
        """The steps up to `end`, timed from `start`."""
        return StepReader(site.records, site.historian, self, unit, start).read(end)


class StepReader:
    """Follows a batch's steps from its `start`, and reads each sample once. A bad sample says nothing."""

    def __init__(
        self, records: Records, historian: Readable, source: StepSource, unit: str, start: int
    ) -> None:
        self.source, self._historian, self._start, self._read_to = source, historian, start, start
        self._labels = list(source.imported)
        history = records.naming.history()
        self._unit, self._tag = history.unit(unit), source.tag and history.tag(unit, source.tag)
        if self._tag is not None:
            self._note(historian.last_before(self._unit, [self._tag], start)[self._tag])

    def stretches_before(self, end: int) -> list[Stretch]:
        """What a read up to `end` asks the historian for."""
        if self._tag is None or end <= self._read_to:
            return []
        return [Stretch(self._unit, (self._tag,), self._read_to, end)]

    def read(self, end: int) -> tuple[RecipeStep, ...]:
        """All the steps up to `end`."""
        for stretch in self.stretches_before(end):
            self._note(*self._historian.read(*stretch).values())
            self._read_to = end
        timed = (((instant - self._start) / SECOND, label) for instant, label in self._labels)
        return steps_from(timed, (end - self._start) / SECOND, self.source.tag or "step")

    def _note(self, readings: Readings) -> None:
        names = dict(self.source.names)
        for row in np.flatnonzero(readings.status < BAD).tolist():
            number = readings.value[row]
            text = names.get(number, f"{number:.12g}") if np.isfinite(number) else ""
            self._labels.append((int(readings.time[row]), readings.text.get(row, text)))


def step_source(site: Site, batch: BatchRecord) -> StepSource | None:
    if batch.origin == "import":
        steps = batch.details.get("steps", ())
        return StepSource(imported=tuple((instant, name) for instant, name in steps)) if steps else None
    settings = site.plant.units.get(batch.unit)
    if settings is None or (tag := settings.step_tag) is None:
        return None
    return StepSource(tag, tuple(sorted(site.records.tags.state_names(batch.unit, tag).items())))


def steps_of(site: Site, batch: BatchRecord, until: int) -> tuple[RecipeStep, ...]:
    """Timed from inoculation."""
    source = step_source(site, batch)
    if source is None or until <= batch.culture_start:
        return ()
    return source.read(site, batch.stored_as or batch.unit, batch.culture_start, until)
