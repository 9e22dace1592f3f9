"""From a campaign's series to its review: a chart for each, and the few that moved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titerwatch.analysis.case import Case
from titerwatch.analysis.review.chart import Capability, Limits, capability, signals
from titerwatch.analysis.review.coincidences import (
    LabelChange,
    across,
    feature_changes,
    label_changes,
    without_offsets,
)
from titerwatch.analysis.review.series import Series
from titerwatch.analysis.review.shifts import LevelShift, find_shifts
from titerwatch.analysis.rootcause.evidence.difference import Difference, summary
from titerwatch.errors import InputError

BASELINE = 20
# The chance, in a stable campaign, of a shift in the outcome, and of one on any other chart.
OUTCOME_LEVEL, OTHERS_LEVEL = 0.04, 0.02

Specs = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    """`cpk` is that of the baseline, and `ppk` of all batches. Both need a `spec`."""

    series: Series
    limits: Limits
    frozen: bool
    shifts: list[LevelShift]
    spec: tuple[float, float] | None

    @cached_property
    def signals(self) -> list[tuple[int, str]]:
        return signals(self.series.values, self.limits)

    @property
    def cpk(self) -> Capability | None:
        own = self.limits
        return self.spec and capability(own.centre, own.sigma, own.count, own.freedom, self.spec)

    @property
    def ppk(self) -> Capability | None:
        own = summary(self.series.values)
        return self.spec and capability(own.mean, own.sd, own.count, own.count - 1, self.spec)

    @property
    def outside(self) -> list[int]:
        """The rows that are out of specification."""
        low, high = self.spec or (-math.inf, math.inf)
        return np.flatnonzero((self.series.values < low) | (self.series.values > high)).tolist()

    @property
    def movement(self) -> float:
        """Its strongest shift, shared among them all: a chart that steps with every lot is less news."""
        return max((each.strength / len(self.shifts) for each in self.shifts), default=0.0)


@dataclass(frozen=True)
class Event:
    """A chart's shift, with what else changed then. Only the outcome's is searched for `features`."""

    chart: Chart
    shift: LevelShift
    change: Difference
    labels: list[LabelChange]
    features: list[tuple[Series, Difference]]


@dataclass(frozen=True)
class Review:
    """`charts` has the outcome first, then those that moved, most first. `baseline` are rows of `cases`.

    `events` are the shifts of the outcome, and of the clearest chart of each other variable.
    """

    cases: Sequence[Case]
    baseline: list[int]
    charts: list[Chart]
    events: list[Event]

    @property
    def moved(self) -> list[Chart]:
        """The clearest chart of each variable that moved."""
        clearest: dict[str, Chart] = {}
        for chart in self.charts:
            if chart.shifts:
                clearest.setdefault(chart.series.variable, chart)
        return list(clearest.values())


def baseline_rows(count: int | None, batches: int) -> list[int]:
    """The first `count` batches, or else the first `BASELINE`."""
    if count is not None and not 2 <= count <= batches:
        raise InputError(f"A baseline needs at least 2 of the {batches} batches, and cannot be {count}.")
    return list(range(count or min(BASELINE, batches)))


def review(
    cases: Sequence[Case],
    series: Sequence[Series],
    baseline: list[int],
    specs: Specs,
    frozen: Mapping[str, Limits] | None = None,
) -> Review:
    """`cases` are in order of time, and the first of `series` is the outcome. `frozen` limits stand."""
    frozen = frozen or {}
    limits = {each.name: frozen.get(each.name) or Limits.of(each.values[baseline]) for each in series}
    for name in (series[0].name, *specs):
        if limits[name] is None:
            raise InputError(
                f"Control limits need two numbers for {name} among the {len(baseline)} baseline batches. "
                "Check that it is a number and not a label, or choose a longer baseline."
            )
    charted = [(each, own) for each in series if (own := limits[each.name])]
    values = without_offsets(np.column_stack([each.values for each, _ in charted]), cases)
    shifts = find_shifts(values[:, :1], OUTCOME_LEVEL, skip_lone=True)
    shifts += find_shifts(values[:, 1:], OTHERS_LEVEL)
    outcome, *others = (
        Chart(each, own, each.name in frozen, found, specs.get(each.name))
        for (each, own), found in zip(charted, shifts, strict=True)
    )
    others.sort(key=lambda chart: chart.movement, reverse=True)
    result = Review(cases, baseline, [outcome, *others], [])
    for chart in result.moved:
        for shift in chart.shifts:
            if change := across(chart.series.values, shift):
                features = feature_changes(series[1:], shift) if chart is outcome else []
                result.events.append(Event(chart, shift, change, label_changes(cases, shift), features))
    return result
