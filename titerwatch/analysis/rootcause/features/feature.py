"""What a feature is: one number for each batch, taken from one source column over one span of time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.features.span import Span

Source = Literal["inline", "offline"]

# These scatter in proportion to their size, so they are compared as logarithms.
SPREADS = ("variability", "noise")
EXTREMES = ("highest value", "lowest value")
# Windows and sampling days are also described in runs of this many.
RUN = 3


@dataclass(frozen=True)
class Feature:
    """`variable` is the source column as the user named it, and `kind` is what was derived from it."""

    variable: str
    kind: str
    span: Span
    unit: str = ""
    source: Source = "inline"

    def __str__(self) -> str:
        return f"{self.variable} {self.kind}, {self.span}"


@dataclass(frozen=True)
class FeatureSet:
    """`values` is (batches, features), and NaN where a batch has no data for a feature."""

    features: tuple[Feature, ...]
    values: Floats

    @staticmethod
    def of(columns: Iterable[tuple[Feature, Floats]], batches: int) -> "FeatureSet":
        known = [(feature, values) for feature, values in columns if not np.isnan(values).all()]
        matrix = np.array([values for _, values in known], dtype=float).reshape(len(known), batches)
        return FeatureSet(tuple(feature for feature, _ in known), matrix.T)

    def __add__(self, other: "FeatureSet") -> "FeatureSet":
        return FeatureSet(self.features + other.features, np.hstack([self.values, other.values]))

    def where(self, keep: Sequence[bool]) -> "FeatureSet":
        columns = np.flatnonzero(keep)
        return FeatureSet(tuple(self.features[column] for column in columns), self.values[:, columns])


def per(unit: str, divisor: str) -> str:
    return f"{unit} per {divisor}".strip()
