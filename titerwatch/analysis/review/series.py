"""What is charted: one number for each batch, from its outcome, its lab samples or its tags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case, numeric_outcomes
from titerwatch.analysis.rootcause.features.feature import EXTREMES, RUN
from titerwatch.analysis.rootcause.features.inline import measure, unit_of
from titerwatch.analysis.rootcause.features.offline import offline_features, unfold
from titerwatch.analysis.rootcause.features.table import find_inputs
from titerwatch.analysis.rootcause.features.timeline import lay_out
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.screening import screen

LENGTH = "batch length"
# Digits beyond these are floating-point residue, which would make a constant look as if it moved.
_DIGITS = 10


@dataclass(frozen=True)
class Series:
    """`values` has NaN for a batch that lacks one. `variable` is the column that it was taken from.

    The series that is named like its variable is a tag's mean over the batch, or a lab value's last result.
    """

    name: str
    variable: str
    unit: str
    values: Floats
    source: Literal["outcome", "table", "offline", "inline"]
    meaning: str = ""


def series_of(
    cases: Sequence[Case],
    outcome: str,
    unit: str,
    declared: DeclaredTags,
    given: Sequence[Series] = (),
    keep: Sequence[str] = (),
) -> list[Series]:
    """The outcome first, then `given`, then the lab's and the tags'. Each has a name of its own.

    Copies of the outcome are left out, unless `keep` names them.
    """
    tags = screen([case.profile for case in cases if case.profile], declared).tags
    inputs = find_inputs(cases, outcome, tags, [*keep, *{name for case in cases for name in case.sources}])
    found = {outcome: Series(outcome, outcome, unit, numeric_outcomes(cases), "outcome")}
    for each in (*given, *_lab(cases, dict(inputs.measurements)), *_tags(cases, dict(inputs.tags))):
        name = f"{each.name} ({each.source})" if each.name in found else each.name
        if np.isfinite(each.values).any():
            values = np.array([float(f"{value:.{_DIGITS}g}") for value in each.values])
            found[name] = Series(name, each.variable, each.unit, values, each.source, each.meaning)
    return list(found.values())


def _lab(cases: Sequence[Case], units: dict[str, str]) -> Iterator[Series]:
    for name, unit in units.items():
        last = np.array([np.r_[np.nan, case.samples(name)[1]][-1] for case in cases])
        yield Series(name, name, unit, last, "offline", "the last result of each batch")
    for feature, values in offline_features(unfold(cases, list(units)), units, windows=False):
        kind = "" if feature.kind == "value" and feature.span.start == feature.span.end else feature.kind
        name = f"{feature.variable} {'mean' if kind == 'value' else kind}".strip()
        yield Series(f"{name} {feature.span.phrase}", feature.variable, feature.unit, values, "offline")


def _tags(cases: Sequence[Case], units: dict[str, str]) -> Iterator[Series]:
    """Over recipe steps or windows of time, as detected phases may be numbered anew with more batches."""
    timeline = lay_out([case.profile for case in cases], ())
    if timeline is None:
        return
    lengths = np.array([case.profile.duration if case.profile else np.nan for case in cases])
    yield Series(LENGTH, LENGTH, f"{timeline.axis.unit}s", lengths / timeline.axis.scale, "inline")
    windows = timeline.whole_steps or timeline.windows(1, timeline.edges[::RUN])
    measured = measure(timeline, list(units), [timeline.whole, *windows])
    for column, (tag, unit) in enumerate(units.items()):
        whole, *parts = measured["level"][column]
        yield Series(tag, tag, unit, whole, "inline", "the mean over each batch")
        for kind in ("slope", "variability", *EXTREMES):
            yield Series(
                f"{tag} {kind}", tag, unit_of(kind, unit, timeline), measured[kind][column, 0], "inline"
            )
        for span, values in zip(windows, parts, strict=True):
            yield Series(f"{tag} {span.phrase}", tag, unit, values, "inline", "the mean over that time")
