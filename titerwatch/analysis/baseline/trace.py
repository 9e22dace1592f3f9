"""A batch on the baseline's grid of ticks, on which finished and running batches look alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline.alignment import Alignment, Landmarks, usual_so_far
from titerwatch.analysis.baseline.constants import ANCHOR_ROWS, UNLIKE_SAMPLING
from titerwatch.analysis.baseline.views import delayed, held, run_lengths
from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.recipe_steps import RecipeStep, usual_steps
from titerwatch.analysis.transitions.results import Expected

Ints = NDArray[np.int64]


class Traces(NamedTuple):
    """`mean` and `variance` are (batches, ticks, variables). A lab result stands in its own tick alone.

    The variance is a tag's within each tick, and from the one before. `slots` has the usual batch's tick for
    each of a batch's own, and -1 where it has none. A tick is `recorded` unless all tags had an outage.
    """

    mean: Floats
    variance: NDArray[Any]
    slots: Ints
    recorded: NDArray[np.bool_]

    @classmethod
    def of(cls, mean: Floats, spread: Floats, slots: Ints, tags: int) -> "Traces":
        """`spread` is the SD within a tick. The first so many variables are `tags`."""
        variance = (spread**2 + (mean - delayed(mean, 1)) ** 2 / 2).astype(np.float32)
        return cls(mean, variance, slots, np.isfinite(mean[..., :tags]).sum(axis=2) > 0)

    def of_columns(self, columns: slice) -> "Traces":
        return self._replace(mean=self.mean[..., columns].copy(), variance=self.variance[..., columns].copy())


@dataclass(frozen=True)
class Grid:
    """Ticks of `tick` seconds, for tags sampled every `step`. `length` is the usual batch's.

    `anchors` are the transitions that set the usual clock. There are none where a timer runs the recipe.
    `additions` has the tag's column, and the first and last slot, of each expected addition to a totaliser.
    A total that is `carried` over from batch to batch is counted from each one's first reading.
    Where recipe `steps` set the clock instead, a batch that names none is taken to have the `typical` ones.
    """

    tags: tuple[str, ...]
    labs: tuple[str, ...]
    step: float
    tick: float
    length: float
    anchors: tuple[Expected, ...] = ()
    additions: tuple[tuple[int, int, int], ...] = ()
    carried: tuple[str, ...] = ()
    steps: tuple[RecipeStep, ...] = ()
    typical: tuple[RecipeStep, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.tags, *self.labs)

    @property
    def lag(self) -> int:
        """The ticks by which a running batch's judgement waits for an anchor to be certain."""
        return 2 * math.ceil(ANCHOR_ROWS * self.step / self.tick) if self.anchors or self.steps else 0

    def by_steps(self, profiles: Sequence[BatchProfile]) -> "Grid":
        """On the clock of these batches' recipe steps, each given more room than any of them took.

        Time by which a batch outlasts them all then falls on an empty slot, and is not judged.
        """
        usual = usual_steps([profile.steps for profile in profiles])
        spans = zip(*(Alignment(each.steps, usual).steps(each.duration) for each in profiles), strict=True)
        ticks = [2 + math.ceil(max(own.end - own.start for own in each if own) / self.tick) for each in spans]
        edges = pairwise((self.tick * np.cumsum([0, *ticks])).tolist())
        steps = tuple(RecipeStep(step.name, *ends) for step, ends in zip(usual, edges, strict=True))
        grid, additions = replace(self, steps=steps, typical=usual), []
        for column, *ends in self.additions:
            opens, closes = self.tick_of(grid.usual(self.tick * np.array(ends), ())).tolist()
            additions.append((column, opens, closes))
        return replace(grid, additions=tuple(additions))

    def usual(self, time: Floats, landmarks: Landmarks) -> Floats:
        """The usual batch's time at each of a batch's own."""
        if not self.steps:
            return Alignment(landmarks, self.anchors).usual(time)
        own = [each for each in landmarks if isinstance(each, RecipeStep)]
        return Alignment(own or self.typical, self.steps).usual_in_steps(time)

    def ticks_in(self, share: float) -> int:
        """How many ticks make this share of the usual length; one at least."""
        return max(1, round(share * self.length / self.tick))

    def tick_of(self, time: Floats | float) -> Ints:
        """A sample on the boundary belongs to the later tick, however a file has rounded its time."""
        return np.floor((np.asarray(time) + self.step / 10) / self.tick).astype(np.int64)

    def reduce(self, tags: Sequence[str], ticks: Ints, mean: Floats, spread: Floats) -> Floats:
        """(2, ticks from 0, grid's tags): the mean and SD of rows or blocks, given each one's tick."""
        columns = np.array([tags.index(tag) if tag in tags else -1 for tag in self.tags], np.int64)
        return _moments(ticks, np.ascontiguousarray(mean), np.ascontiguousarray(spread), columns)

    def trace(
        self,
        inline: Floats | tuple[Floats, NDArray[Any]],
        step: float,
        lab: Mapping[str, Floats],
        most: int,
        steps: Sequence[RecipeStep] = (),
    ) -> Traces:
        """Joins what `reduce` gave with the lab's results. Only the first `most` ticks count."""
        results = [lab.get(name, np.empty((2, 0))) for name in self.labs]
        results = [each[:, each[0] >= 0] for each in results]
        sampled = [self.tick_of(days * DAY) for days, _ in results]
        size = max([len(inline[0]), *(ticks.max(initial=0) + 1 for ticks in sampled)])
        mean, spread = np.full((2, size, len(self.variables)), np.nan)
        mean[: len(inline[0]), : len(self.tags)] = inline[0]
        for total in (mean[:, self.tags.index(tag)] for tag in self.carried):
            total -= total[np.isfinite(total).argmax()]
        if step > UNLIKE_SAMPLING * self.tick:  # A sample stands for all the ticks until the next is due.
            mean = np.where(run_lengths(np.isnan(mean)[None]) < step / self.tick, held(mean[None]), np.nan)[0]
        if 1 / UNLIKE_SAMPLING <= step / self.step <= UNLIKE_SAMPLING:
            spread[: len(inline[0]), : len(self.tags)] = inline[1]
        for column, (ticks, (_, values)) in enumerate(zip(sampled, results, strict=True), len(self.tags)):
            mean[ticks, column] = values
        mean, spread = mean[None, :most], spread[None, :most]
        return Traces.of(mean, spread, self._slots(mean[0], steps)[None], len(self.tags))

    def retimed(self, traces: Traces, cases: Sequence[Case]) -> Traces:
        """The cases' traces, from a grid that has no clock but their own, on this one's."""
        slots = traces.slots.copy()
        for own, mean, case in zip(slots, traces.mean, cases, strict=True):
            own[own >= 0] = self._slots(mean[: own.max() + 1], case.profile.steps if case.profile else ())
        return traces._replace(slots=slots)

    def _slots(self, mean: Floats, steps: Sequence[RecipeStep]) -> Ints:
        time, hold = (np.arange(len(mean)) + 0.5) * self.tick, self.lag // 2
        if self.steps:
            usual = self.usual(time, steps)
            # The tags may move a little before the step's name does.
            for first in (math.ceil(each.start / self.tick - 1e-6) for each in steps):
                usual[max(first - hold, 0) : first] = np.nan
        else:
            usual = usual_so_far(time, self.tags, mean, self.anchors, hold)
        return np.fmax(np.floor(usual / self.tick), -1).astype(np.int64)

    def traces_of(self, cases: Sequence[Case]) -> Traces:
        each = [self.trace_of(case) for case in cases]
        shape = len(cases), max(own.slots.size for own in each), len(self.variables)
        mean, variance = np.full(shape, np.nan), np.full(shape, np.nan, np.float32)
        traces = Traces(mean, variance, np.full(shape[:2], -1), np.zeros(shape[:2], bool))
        for batch, own in enumerate(each):
            for table, rows in zip(traces, own, strict=True):
                table[batch, : own.slots.size] = rows[0]
        return traces

    def trace_of(self, case: Case) -> Traces:
        profile, most = case.profile, self.ticks_in(2.0)
        if profile is None:
            return self.trace(np.full((2, 1, len(self.tags)), np.nan), self.step, case.lab, most)
        # A filled gap would look like a tag that is stuck.
        measured = np.where(np.isnan(profile.lowest), np.nan, profile.mean)
        inline = self.reduce(profile.tags, self.tick_of(profile.time), measured, profile.spread)
        return self.trace(inline, profile.step, case.lab, most, profile.steps)


@compiled()
def _moments(ticks: Ints, mean: Floats, spread: Floats, columns: Ints) -> Floats:
    """NaN for column -1, and where under half of a tick's rows have a value."""
    table, first = np.full((2, ticks[-1] + 1, len(columns)), np.nan), 0
    for end in range(1, len(ticks) + 1):
        if end < len(ticks) and ticks[end] == ticks[first]:
            continue
        for place, column in enumerate(columns):
            count, centre, squares = 0, 0.0, 0.0
            for row in range(first, end if column >= 0 else first):
                value = mean[row, column]
                if np.isfinite(value):
                    count, offset = count + 1, value - centre
                    centre += offset / count
                    squares += offset * (value - centre) + spread[row, column] ** 2
            if 2 * count >= end - first:
                table[0, ticks[first], place], table[1, ticks[first], place] = (
                    centre,
                    np.sqrt(squares / count),
                )
        first = end
    return table
