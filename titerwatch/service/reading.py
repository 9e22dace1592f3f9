"""A unit's stored samples, read back on a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.calculated.formula import needed
from titerwatch.analysis.calculated.lab_values import Lab
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.grid import Holder
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.store import Records
from titerwatch.storage.samples import BAD, Readings


class Readable(Protocol):
    """The part of a historian that gives samples back."""

    def read(self, unit: str, tags: Sequence[str], start: int, end: int) -> dict[str, Readings]: ...

    def last_before(self, unit: str, tags: Sequence[str], time: int) -> dict[str, Readings]: ...


def usable(readings: Readings) -> Floats:
    """The values, with NaN for those that are bad or not finite."""
    return np.where((readings.status < BAD) & np.isfinite(readings.value), readings.value, np.nan)


class GridReader:
    """Reads the rows `start`, `start + step`, ... in order, any number at a time. Times are UTC nanoseconds.

    With `carry_in`, a value from before `start` holds into the grid.
    """

    def __init__(
        self,
        records: Records,
        historian: Readable,
        unit: str,
        tags: Sequence[str],
        start: int,
        step: int,
        *,
        carry_in: bool = True,
    ) -> None:
        self._records = records
        self._historian = historian
        # A report's inputs may have names that have changed since.
        names = records.naming.history()
        self._unit = names.unit(unit)
        self._tags = [names.tag(unit, tag) for tag in tags]
        self._step = step
        self._holder = Holder(len(tags), step)
        self._read_to = start
        self.next_time = start
        if carry_in and tags:
            self.refresh()

    def refresh(self) -> None:
        """Ask again what each tag holds, as after a late sample."""
        self._holder.resume(
            *self._columns(self._historian.last_before(self._unit, self._tags, self._read_to))
        )

    def next_time_after(self, end: int, most_rows: int | None = None) -> int:
        """What `next_time` will be after such a read."""
        rows = max(0, -((self.next_time - end) // self._step))
        return self.next_time + self._step * (rows if most_rows is None else min(rows, most_rows))

    def stretch_before(self, end: int) -> Stretch:
        """What a read up to `end` asks the historian for."""
        return Stretch(
            self._unit, tuple(self._tags), self._read_to, self.next_time_after(end) - self._step + 1
        )

    def read(self, end: int, most_rows: int | None = None) -> tuple[NDArray[np.int64], Floats]:
        """The times and the (rows, tags) values of the next rows before `end`."""
        rows = (self.next_time_after(end, most_rows) - self.next_time) // self._step
        grid = self.next_time + self._step * np.arange(rows, dtype=np.int64)
        values = np.empty((rows, len(self._tags)))
        if values.size:
            read_to = int(grid[-1]) + 1
            found = self._historian.read(self._unit, self._tags, self._read_to, read_to)
            gaps = [
                (slice(None) if gap.tag is None else self._tags.index(gap.tag), gap.start, gap.end)
                for gap in self._records.gaps.overlapping(self._unit, self.next_time, read_to)
                if gap.tag is None or gap.tag in self._tags
            ]
            values = self._holder.rows(grid, *self._columns(found), gaps)
            self._read_to = read_to
        self.next_time += rows * self._step
        return grid, values

    def _columns(self, found: Mapping[str, Readings]) -> tuple[NDArray[np.intp], NDArray[np.int64], Floats]:
        """All the tags' samples end to end: their column, time and value."""
        each = [found[tag] for tag in self._tags]
        time, value, status = (
            np.concatenate([getattr(r, name) for r in each]) for name in ("time", "value", "status")
        )
        joined = Readings(time, value, status)
        return np.repeat(np.arange(len(each)), [len(r.time) for r in each]), joined.time, usable(joined)


class BatchReader(GridReader):
    """Reads a batch from its `start`. `tags` may be among the `declared.calculated`, which rest on `lab`.

    Rows are then held back while a reading in them is in doubt, until a read is the `last`.
    """

    def __init__(
        self,
        records: Records,
        historian: Readable,
        unit: str,
        tags: Sequence[str],
        start: int,
        step: int,
        declared: DeclaredTags,
        lab: Lab,
        *,
        carry_in: bool = True,
    ) -> None:
        recorded, formulas = needed(declared.calculated, tags)
        super().__init__(records, historian, unit, recorded, start, step, carry_in=carry_in)
        self._start = self._given_to = start
        self._calculator = None
        if formulas:
            from titerwatch.analysis.calculated.calculator import Calculator  # Loads numba.

            self._calculator = Calculator(
                recorded, step / SECOND, replace(declared, calculated=formulas), lab
            )
            self._wanted = [self._calculator.tags.index(tag) for tag in tags]

    def read(
        self, end: int, most_rows: int | None = None, *, last: bool = False
    ) -> tuple[NDArray[np.int64], Floats]:
        instants, values = super().read(end, most_rows)
        if self._calculator is None:
            return instants, values
        values = self._calculator.update((instants - self._start) / SECOND, values, last=last)[1]
        instants = self._given_to + self._step * np.arange(len(values), dtype=np.int64)
        self._given_to += self._step * len(values)
        return instants, values[:, self._wanted]
