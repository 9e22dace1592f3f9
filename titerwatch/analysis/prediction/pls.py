"""Partial least squares with one outcome (PLS1), for many data sets and variable subsets at once.

For centred X (rows, variables) and y, and s = X'y, each component is

    w = s / |s|,   r = w - (p_last . w) r_last,   t = X r,   p = X't / t't,   q = s . r / t't,   s -= p q t't

which gives the NIPALS model without deflating X (Dayal and MacGregor's kernel form). The coefficients of
`a` components are the sum of r q, so one pass yields every smaller model too. A variable's importance in
projection (VIP) is sqrt(variables * sum(q² t't w²) / sum(q² t't)).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats

Mask = NDArray[np.bool_]

# A component is dropped once |s|² has fallen to this share of |X|²|y|²: it would fit rounding error.
_SPENT = 1e-20


class Component(NamedTuple):
    """`weights` (w) and `step` (r q) are (..., subsets, variables); `explained` is (..., subsets, 1)."""

    weights: Floats
    step: Floats
    explained: Floats


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("...i,...i->...", left, right)[..., None]


def reciprocal(values: Floats, where: Mask) -> Floats:
    """1 / `values`, and 0 where `where` is false."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=where)


def components(x: Floats, y: Floats, count: int, keep: Mask | None = None) -> Iterator[Component]:
    """The first `count` components of centred `x` (..., rows, variables) and `y` (..., rows).

    Rows of zeros take no part, so data sets of different lengths can be stacked. `keep`
    (..., subsets, variables) fits a model to each subset. Components beyond the rank are zero.
    """
    transposed = x.swapaxes(-1, -2)
    covariance = y[..., None, :] @ x
    floor = (_SPENT * np.einsum("...ij,...ij->...", x, x)[..., None] * _dot(y, y))[..., None]
    kept = None if keep is None else keep.astype(np.float64)
    if kept is not None:
        covariance = covariance * kept
    rotation = loading = np.zeros_like(covariance)
    for _ in range(count):
        size = _dot(covariance, covariance)
        weights = covariance * reciprocal(np.sqrt(size), size > floor)
        rotation = weights - _dot(loading, weights) * rotation
        scores = rotation @ transposed
        energy = _dot(scores, scores)
        inverse = reciprocal(energy, energy > 0)
        loading = (scores * inverse) @ x
        if kept is not None:
            loading *= kept
        reach = _dot(covariance, rotation)
        covariance -= loading * reach
        yield Component(weights, rotation * (reach * inverse), reach * reach * inverse)


def solve(x: Floats, y: Floats, count: int, keep: Mask | None = None) -> tuple[Floats, Floats]:
    """Coefficients and VIP scores, each (..., count, variables), of the models of 1 to `count` components.

    `x` and `y` are as for `components`; `keep` is one subset, (..., variables).
    """
    parts = components(x, y, count, None if keep is None else keep[..., None, :])
    weights, steps, explained = (np.concatenate(each, axis=-2) for each in zip(*parts, strict=True))
    in_use = x.any(axis=-2) if keep is None else x.any(axis=-2) & keep
    total = explained.cumsum(axis=-2)
    share = (explained * weights**2).cumsum(axis=-2) * reciprocal(total, total > 0)
    return steps.cumsum(axis=-2), np.sqrt(in_use.sum(axis=-1)[..., None, None] * share)
