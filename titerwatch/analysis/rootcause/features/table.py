"""All the features of a set of batches. No feature looks at the groups, so shuffling them is a fair test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case, Exclusion
from titerwatch.analysis.rootcause.features.feature import Feature, FeatureSet
from titerwatch.analysis.rootcause.features.functional import (
    BasisFit,
    BasisTable,
    coefficient_features,
    fit_phases,
)
from titerwatch.analysis.rootcause.features.inline import MEASURES, inline_features, measure
from titerwatch.analysis.rootcause.features.leakage import leak_by_name, leak_by_value
from titerwatch.analysis.rootcause.features.offline import SECOND, VALUE, Sampled, offline_features, unfold
from titerwatch.analysis.rootcause.features.timeline import Timeline, lay_out
from titerwatch.analysis.rootcause.features.transitions import COUNTS, transition_features
from titerwatch.analysis.transitions.results import Expected
from titerwatch.errors import InputError


@dataclass(frozen=True)
class Inputs:
    """The tags and offline measurements to describe, each with its unit, and the columns left out."""

    tags: Mapping[str, str]
    measurements: Mapping[str, str]
    excluded: tuple[Exclusion, ...]


@dataclass(frozen=True)
class Description:
    inputs: Inputs
    timeline: Timeline | None
    offline: dict[str, Sampled]
    fits: tuple[BasisFit, ...]
    readable: FeatureSet
    coefficients: FeatureSet

    def values_of(self, feature: Feature) -> Floats:
        """A tag's measure, or a lab value's mean, over any span. NaN for other kinds."""
        if feature.kind in (VALUE, SECOND):
            return self.offline[feature.variable].of(feature.kind).mean(feature.span)
        if self.timeline and feature.kind in MEASURES:
            return measure(self.timeline, [feature.variable], [feature.span])[feature.kind].ravel()
        return np.full(len(self.readable.values), np.nan)

    @property
    def measured(self) -> FeatureSet:
        """What ccPCA takes: everything but the counts of transitions."""
        return (
            self.readable.where([each.kind not in COUNTS for each in self.readable.features])
            + self.coefficients
        )

    @property
    def papers(self) -> FeatureSet:
        """The paper's extended matrix: the basis coefficients, and the offline values day by day."""
        daily = [
            each.kind == VALUE and each.span.series == "sample" and each.span.start == each.span.end
            for each in self.readable.features
        ]
        return self.coefficients + self.readable.where(daily)


def find_inputs(
    cases: Sequence[Case], outcome: str, tags: Sequence[str] | None = None, keep: Sequence[str] = ()
) -> Inputs:
    """Every column but the outcome and its copies. `tags` limits the inline ones; `keep` are no copies."""
    inline: dict[str, str] = {}
    offline: dict[str, str] = {}
    for case in cases:
        for tag in case.profile.tags if case.profile else ():
            if case.profile and (tags is None or tag in tags):
                inline[tag] = inline.get(tag) or case.profile.units.get(tag, "")
        units = {} if case.offline is None else case.offline.attrs.get("units", {})
        offline |= {name: offline.get(name) or units.get(name, "") for name in case.lab}
    labelled = any(isinstance(case.outcome, str) for case in cases)
    leaks = {
        name: reason
        for name in inline | offline
        if name == outcome or name not in keep
        if (reason := leak_by_name(name, outcome, labelled) or leak_by_value(name, outcome, cases))
    }
    for name, sources in {name: own for case in cases for name, own in case.sources.items()}.items():
        answers = [each for each in sources if each in leaks or each == outcome]
        if answers and name != outcome and name not in keep and name in inline | offline:
            leaks[name] = f"it is calculated from {answers[0]}, which tells the outcome"
    return Inputs(
        {tag: unit for tag, unit in inline.items() if tag not in leaks},
        {name: unit for name, unit in offline.items() if name not in leaks},
        tuple(Exclusion(name, reason) for name, reason in leaks.items()),
    )


def describe_cases(
    cases: Sequence[Case],
    inputs: Inputs,
    *,
    bases: BasisTable | None = None,
    windows: bool = True,
    expected: Sequence[Expected] = (),
) -> Description:
    timeline = lay_out([case.profile for case in cases], expected)
    if bases and timeline is None:
        raise InputError("A table of bases is for inline data, and there are none.")
    unfolded = unfold(cases, list(inputs.measurements))
    readable = chain(
        inline_features(timeline, inputs.tags, windows) if timeline else (),
        transition_features(timeline, inputs.tags) if timeline else (),
        offline_features(unfolded, inputs.measurements, windows),
    )
    fits = fit_phases(timeline, tuple(inputs.tags), bases or {}) if timeline else ()
    return Description(
        inputs,
        timeline,
        unfolded,
        fits,
        FeatureSet.of(readable, len(cases)),
        FeatureSet.of(coefficient_features(fits, inputs.tags), len(cases)),
    )
