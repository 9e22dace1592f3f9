"""Excursions of a running batch, found by the code that finds a finished one's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.baseline.constants import STALE
from titerwatch.analysis.baseline.envelope import Envelope
from titerwatch.analysis.baseline.schedule import Levels
from titerwatch.analysis.baseline.trace import Traces
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import lab_samples
from titerwatch.analysis.monitor.crossings import Crossing, Judgement
from titerwatch.analysis.monitor.events import Notice
from titerwatch.analysis.monitor.excursions import describe, time_of
from titerwatch.analysis.monitor.origin import opening
from titerwatch.analysis.recipe_steps import RecipeStep
from titerwatch.analysis.signal.stream import CleanRows


class DepartureWatch:
    """Gathers rows into ticks, and judges the batch so far whenever a tick is complete.

    Its results do not depend on how the rows are split between calls. `score` is 1 at the limit.
    """

    def __init__(self, baseline: Baseline, envelope: Envelope, tags: Sequence[str], step: float) -> None:
        self.score: float | None = None
        self._baseline, self._tags, self._step = baseline, tuple(tags), step
        self._envelope = envelope.for_step(step)
        self._grid = grid = envelope.grid
        self._mean, self._spread = np.empty((0, len(grid.tags))), np.empty((0, len(grid.tags)), np.float32)
        self._known_at = np.empty(0)  # of each complete tick
        self._open = np.empty(0), np.empty((0, len(tags)))
        known = np.isfinite(envelope.course.centre[0]).any(axis=1)
        self._unknown_from = int(np.flatnonzero(known).max(initial=0)) + grid.ticks_in(STALE)
        self._offline: pd.DataFrame | None = None
        self._lab: Mapping[str, Floats] = {}
        self._departures: dict[tuple[int, str, int], Notice] = {}

    def update(
        self, rows: CleanRows, offline: pd.DataFrame | None, steps: Sequence[RecipeStep]
    ) -> list[Notice]:
        """Takes the next rows, and all lab results and recipe steps so far. Returns the new departures.

        The end of each is written into its notice later.
        """
        before = len(self._known_at)
        self._gather(rows)
        complete = len(self._known_at)
        judged = complete - self._grid.lag
        if judged < 1 or (complete == before and offline is self._offline):
            return []
        if offline is not self._offline:
            self._offline, self._lab = offline, lab_samples(offline)
        trace = self._grid.trace((self._mean, self._spread), self._step, self._lab, complete, steps)
        so_far = Traces._make(each[:, :judged] for each in trace)
        judgement = Judgement(self._envelope, so_far)
        self.score = judgement.latest_score() or None
        current = {_key(each): each for each in judgement.crossings}
        fresh = [each for key, each in current.items() if key not in self._departures]
        found: list[Notice] = []
        for seen in sorted({each.seen for each in fresh}):
            # A lab result may come long after its sample, and is then news of this moment.
            known_at = self._known(max(seen, before - self._grid.lag - 1))
            found += self._tell(judgement, [each for each in fresh if each.seen == seen], seen, known_at)
        for key, notice in list(self._departures.items()):
            if (crossing := current.get(key)) is None:  # A lab result was corrected.
                del self._departures[key]
                if notice.settled_at is None:
                    notice.end = notice.settled_at = self._known(judged - 1)
            elif notice.settled_at is None and crossing.end is not None and crossing.settled is not None:
                notice.end = time_of(self._grid, crossing.end, notice.tags[0], self._lab)
                notice.settled_at = self._known(crossing.settled)
        beyond = np.flatnonzero(so_far.slots[0] >= self._unknown_from)
        if len(beyond) and (tick := int(beyond[0])) >= before - self._grid.lag:
            text = "The batch has outlasted the good batches, so its course is no longer judged"
            found.append(Notice("overrun", tick * self._grid.tick, self._known(tick), (), text, "info"))
        return found

    @property
    def levels(self) -> Levels:
        return Levels(self._grid.tags, self._known_at, self._mean)

    def off_course(self, tags: Sequence[str], time: float) -> bool:
        """Whether a departure of one of the tags was open then."""
        own = (each for each in self._departures.values() if each.tags[0] in tags)
        return any(each.known_at <= time < (each.settled_at or np.inf) for each in own)

    def _tell(
        self, judgement: Judgement, crossings: list[Crossing], seen: int, now: float
    ) -> Iterator[Notice]:
        """Those of one tick, as they were then. After a quiet time, their likeliest cause comes first."""
        crossings = told = [replace(each, end=seen + 1, settled=None) for each in crossings]
        if all(seen - earlier > judgement.quiet for *_, earlier in self._departures):
            lead = max(crossings, key=lambda each: each.start)
            told = opening(self._baseline, judgement, lead, crossings, seen + 1)
        for crossing in told:
            found = describe(self._baseline, judgement, crossing, seen + 1, self._lab)
            kind = "silent probe" if crossing.view.quantity == "silent" else "departure"
            if crossing.view.quantity == "stuck" and self._baseline.role(found.variable) == "measured":
                kind = "frozen probe"
            known_at = max(now, found.start)
            sudden = crossing.view.stride == 1 and found.kind != "lab"
            notice = Notice(kind, found.start, known_at, (found.variable,), found.text, sudden=sudden)
            if crossing in crossings:
                self._departures[_key(crossing)] = notice
            else:  # A suspect is not followed, so it keeps no warning open.
                notice.settled_at = known_at
            yield notice

    def _known(self, tick: int) -> float:
        return float(self._known_at[tick + self._grid.lag])

    def _gather(self, rows: CleanRows) -> None:
        grid, first = self._grid, len(self._known_at)
        if not len(rows.time) or first == grid.ticks_in(2.0):
            return
        # A tick is complete with its last row, or else with the first row after it.
        step = min(self._step, grid.step)
        completed = np.minimum(grid.tick_of(rows.time + 1.001 * step), grid.ticks_in(2.0))
        time, values = map(np.concatenate, zip(self._open, (rows.time, rows.values), strict=True))
        own = grid.tick_of(time)
        whole = own < completed[-1]
        self._open = time[~whole], values[~whole]
        if not len(ticks := np.arange(first, completed[-1])):
            return
        self._known_at = np.append(self._known_at, rows.known_at[np.searchsorted(completed, ticks, "right")])
        fresh = np.full((2, len(ticks), len(grid.tags)), np.nan)
        if len(kept := np.flatnonzero(whole & (own >= first))):
            reduced = grid.reduce(self._tags, own[kept] - first, values[kept], np.zeros_like(values[kept]))
            fresh[:, : reduced.shape[1]] = reduced
        self._mean = np.concatenate((self._mean, fresh[0]))
        self._spread = np.concatenate((self._spread, fresh[1]), dtype=np.float32)


def _key(crossing: Crossing) -> tuple[int, str, int]:
    return crossing.column, crossing.view.quantity, crossing.seen
