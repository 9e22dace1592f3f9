"""The ccPCA map and contributions. Each batch is placed by a fit that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.ccpca import ALPHAS, Contrast, ccpca, weighting
from titerwatch.analysis.rootcause.evidence.permutation import comparable
from titerwatch.analysis.rootcause.evidence.target import FEWEST_BATCHES, Flags, Target, tame
from titerwatch.analysis.rootcause.features.feature import Feature, FeatureSet

MOST_CONTRIBUTIONS = 60
FOLDS = 10


@dataclass(frozen=True)
class Contribution:
    """The largest loading on the first component, among one variable's features in one span."""

    feature: Feature
    loading: float


@dataclass(frozen=True)
class ClusterMap:
    """`points` is (batches, 2). On axis one, a fit's own good batches average −1, its bad ones +1."""

    alpha: float
    contributions: tuple[Contribution, ...]
    points: Floats


def map_clusters(features: FeatureSet, target: Target, alphas: Sequence[float] = ALPHAS) -> ClusterMap | None:
    """The bad batches are the background. None if a group is too small."""
    if target.smaller < FEWEST_BATCHES or not target.badness.any():
        return None
    everything, bad = target.levelled(comparable(features)), target.bad
    values = tame(everything[target.rows], target.most_wild)
    contrast, points = _fit(values, bad, everything, alphas)
    if not contrast.components.any():
        return None
    fold = np.argsort(np.argsort(bad, kind="stable")) % FOLDS
    for out in (fold == number for number in np.unique(fold)):
        # The weights use the groups, so they are found again too.
        refit, placed = _fit(values[~out], bad[~out], values[out], [contrast.alpha])
        placed[:, 1] *= np.sign(refit.components[:, 1] @ contrast.components[:, 1]) or 1.0
        points[target.rows[out]] = placed

    strongest: dict[tuple[str, str], Contribution] = {}
    loadings = contrast.components[:, 0]
    for column in np.argsort(-np.abs(loadings), kind="stable"):
        if len(strongest) == MOST_CONTRIBUTIONS or not loadings[column]:
            break
        feature = features.features[column]
        strongest.setdefault(
            (feature.variable, str(feature.span)), Contribution(feature, float(loadings[column]))
        )
    return ClusterMap(contrast.alpha, tuple(strongest.values()), points)


def _fit(values: Floats, bad: Flags, others: Floats, alphas: Sequence[float]) -> tuple[Contrast, Floats]:
    """Fit on `values`, and place `others`. An unknown value counts as midway between the clusters."""
    centre, weight = weighting(values, bad)
    weighted, placed = (np.where(np.isnan(each), 0.0, (each - centre) * weight) for each in (values, others))
    contrast = ccpca(weighted, bad, alphas)
    own = weighted @ contrast.components[:, 0]
    half = (own[bad].mean() - own[~bad].mean()) / 2
    return contrast, placed @ contrast.components / (half or 1.0)
