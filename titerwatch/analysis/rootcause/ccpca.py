"""Contrasting clusters in PCA: v* = argmax vᵀ(C_E − α C_R)v (Equation 6 of the paper).

E is all batches and R is the background cluster. Both covariances lie in the span of the batches, so each
alpha is a batches × batches problem, however many features there are. Very many batches are first mixed at
random into fewer, which keeps the leading directions, so that the time grows no faster than their number.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.evidence.permutation import comparable
from titerwatch.analysis.rootcause.evidence.target import FEWEST_BATCHES, Flags, Target, tame
from titerwatch.analysis.rootcause.features.feature import Feature, FeatureSet

ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0)
MOST_MIXES = 100
MOST_CONTRIBUTIONS = 60
FOLDS = 10
# No feature's within-group variance counts as less than this share of its whole variance.
LEAST_VARIANCE = 0.005


@dataclass(frozen=True)
class Contrast:
    """`components` is (features, 2), of unit length. The first points from the target to the background."""

    alpha: float
    components: Floats


@dataclass(frozen=True)
class ClusterMap:
    """`points` is (batches, 2). On axis one, a fit's own good batches average −1, its bad ones +1.

    `contributions` are the largest loading on that axis among each variable's features in each span.
    """

    alpha: float
    contributions: list[tuple[Feature, float]]
    points: Floats


def map_clusters(features: FeatureSet, target: Target, alphas: Sequence[float] = ALPHAS) -> ClusterMap | None:
    """Each batch is placed by a fit without it. The bad ones are the background. None with too few."""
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

    strongest: dict[tuple[str, str], tuple[Feature, float]] = {}
    loadings = contrast.components[:, 0]
    for column in np.argsort(-np.abs(loadings), kind="stable"):
        if len(strongest) == MOST_CONTRIBUTIONS or not loadings[column]:
            break
        feature = features.features[column]
        strongest.setdefault((feature.variable, str(feature.span)), (feature, float(loadings[column])))
    return ClusterMap(contrast.alpha, list(strongest.values()), points)


def _fit(values: Floats, bad: Flags, others: Floats, alphas: Sequence[float]) -> tuple[Contrast, Floats]:
    """Fit on `values`, and place `others`. An unknown value counts as midway between the clusters."""
    centre, weight = weighting(values, bad)
    weighted, placed = (np.where(np.isnan(each), 0.0, (each - centre) * weight) for each in (values, others))
    contrast = ccpca(weighted, bad, alphas)
    own = weighted @ contrast.components[:, 0]
    half = (own[bad].mean() - own[~bad].mean()) / 2
    return contrast, placed @ contrast.components / (half or 1.0)


def ccpca(values: Floats, background: Flags, alphas: Sequence[float] = ALPHAS) -> Contrast:
    """Of `alphas`, use the one whose first component best recovers the difference between the clusters.

    Recovery is the cosine between that component and the line through the two clusters' means.
    """
    centred = values - values.mean(axis=0)
    mixes, mixed = np.eye(min(len(values), MOST_MIXES)), centred
    if len(values) > MOST_MIXES:
        mixes = np.vstack([background, np.random.default_rng(0).normal(size=(MOST_MIXES - 1, len(values)))])
        mixed = mixes @ centred
    products = centred @ mixed.T
    variances, left = np.linalg.eigh(mixes @ products)
    kept = variances > 1e-10 * variances[-1]
    if not kept.any():
        return Contrast(alphas[0], np.zeros((values.shape[1], 2)))
    axes = left[:, kept] / np.sqrt(variances[kept])
    batches = products @ axes
    apart = batches[background].mean(axis=0) - batches[~background].mean(axis=0)
    scatter = batches[background] - batches[background].mean(axis=0)
    entire = batches.T @ batches / (len(values) - 1)
    behind = scatter.T @ scatter / max(len(scatter) - 1, 1)
    vectors = np.linalg.eigh(entire - np.asarray(alphas)[:, None, None] * behind)[1][:, :, :-3:-1]
    recovery = vectors[:, :, 0] @ apart
    best = int(np.abs(recovery).round(9).argmax())
    components = mixed.T @ (axes @ vectors[best]) * (-1 if recovery[best] < 0 else 1)
    return Contrast(float(alphas[best]), np.pad(components, ((0, 0), (0, 2 - components.shape[1]))))


@np.errstate(invalid="ignore", divide="ignore")
def weighting(values: Floats, background: Flags) -> tuple[Floats, Floats]:
    """Each feature's centre, midway between the clusters, and its weight |d| / s.

    s is the pooled within-group SD, and d the effect size. Without this weight, blocks of correlated spline
    coefficients drown one real shift. A feature that fewer than two batches of a cluster have gets none.
    """
    known = np.isfinite(values)
    sides = np.array([~background, background], dtype=float)
    counts, filled = sides @ known, np.where(known, values, 0.0)
    means = sides @ filled / counts
    squares = np.square((filled - np.nan_to_num(means)[background.astype(int)]) * known).sum(axis=0)
    apart = np.abs(means[1] - means[0])
    variance = squares / (counts.sum(axis=0) - 2)
    weight = apart / np.maximum(variance, LEAST_VARIANCE * apart**2)
    # An effect size from part of the batches is noisier, and must not win by that.
    weight *= np.min(counts / sides.sum(axis=1)[:, None], axis=0)
    usable = (counts.min(axis=0) >= 2) & (apart > 1e-9 * np.abs(means[0]))
    return np.nan_to_num(means.mean(axis=0)), np.where(usable, weight, 0.0)
