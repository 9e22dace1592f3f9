"""Each batch by itself against the good ones: where it first left their course, and what followed."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from titerwatch.analysis.baseline.baseline import Baseline, fit_baseline
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.excursions import Excursion, excursions
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.transitions.results import Expected


@dataclass(frozen=True)
class Story:
    """`baseline` is without the batch itself. The first of the `excursions` is the origin."""

    case: Case
    baseline: Baseline
    excursions: tuple[Excursion, ...]

    def until(self, excursion: Excursion) -> float:
        return self.judged_until(excursion.variable) if excursion.end is None else excursion.end

    def judged_until(self, variable: str) -> float:
        """The last time at which both this batch and the good ones have the variable; 0 if there is none."""
        return self._judged.get(variable, 0.0)

    @cached_property
    def _judged(self) -> dict[str, float]:
        if (envelope := self.baseline.envelope) is None:
            return {}
        grid, centre, profile = envelope.grid, envelope.course.centre, self.case.profile
        times = [self.case.times_of(variable) for variable in grid.variables]
        slots = grid.tick_of(grid.usual(np.concatenate(times), profile.landmarks if profile else ()))
        each = np.split(slots.clip(-1, centre.shape[1] - 1), np.cumsum([len(own) for own in times]))
        return {
            variable: float(times[column][np.isfinite(centre[0, each[column], column])].max(initial=0.0))
            for column, variable in enumerate(grid.variables)
        }


def stories_of(
    cases: Sequence[Case],
    good: Sequence[Case],
    declared: DeclaredTags,
    ignore: Collection[str],
    expected: Sequence[Expected],
) -> dict[str, Story]:
    """`ignore` names the columns that are no inputs, such as the outcome."""
    baseline = fit_baseline(good, replace(declared, unlinked=declared.unlinked | set(ignore)), expected)
    baselines = [baseline.without(case.name) for case in cases]
    return {
        case.name: Story(case, own, excursions(own, case)) for case, own in zip(cases, baselines, strict=True)
    }


def by_origin(stories: Sequence[Story], twins: Sequence[tuple[str, str]]) -> list[list[Story]]:
    """The stories that have an origin, by its variable, the commonest first.

    Twin probes count as one. A way's first story names it, and is the earliest of the commoner twin's.
    """
    origins = [(each.excursions[0], each) for each in stories if each.excursions]
    counts = Counter(origin.variable for origin, _ in origins)
    same = {second: first for first, second in reversed(twins)}
    ways: dict[str, list[Story]] = {}
    for origin, story in sorted(origins, key=lambda each: (-counts[each[0].variable], each[0].start)):
        ways.setdefault(same.get(origin.variable, origin.variable), []).append(story)
    return sorted(ways.values(), key=lambda way: -len(way))
