"""How two products' variables are scaled and laid side by side for one regression.

With c for the common variables and u for a product's own:

    method        source rows      target rows
    reduced       c, u, 0          c, 0, u
    fehda         c, c, u, 0, 0    c, 0, 0, c, u
    common_only   c                c
    target_only   none             c, u

FEHDA is from Kobayashi et al. (2022); the reduced form leaves out its two copies of c.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.prediction.pls import Mask, reciprocal

MEAN = "target_mean"
# Each block is (whose variables, whose rows carry them).
_BLOCKS = {
    "reduced": (("common", "both"), ("source", "source"), ("target", "target")),
    "fehda": (
        ("common", "both"),
        ("common", "source"),
        ("source", "source"),
        ("common", "target"),
        ("target", "target"),
    ),
    "common_only": (("common", "both"),),
    "target_only": (("common", "target"), ("target", "target")),
}
METHODS = tuple(_BLOCKS)
# A value counts for no more than this many SDs, so that one wild cell cannot carry a prediction.
REACH = 4.0


@dataclass(frozen=True)
class Pair:
    """Two products' batches: the first `sources` rows of `x` (rows, variables) and `y` are the source's.

    `owners` says for each variable whether it is "common", "source" or "target". A cell is NaN where it
    is missing, and where the variable belongs to the other product.
    """

    x: Floats
    y: Floats
    sources: int
    owners: tuple[str, ...]

    @property
    def targets(self) -> int:
        return len(self.y) - self.sources

    def without_source(self) -> "Pair":
        return Pair(self.x[self.sources :], self.y[self.sources :], 0, self.owners)


class Layout(NamedTuple):
    """For each augmented column: the variable that it holds, and whose rows carry it."""

    variable: NDArray[np.intp]
    rows: NDArray[np.str_]


def layout(method: str, owners: tuple[str, ...]) -> Layout:
    columns = [
        (variable, rows)
        for whose, rows in _BLOCKS[method]
        for variable, owner in enumerate(owners)
        if owner == whose
    ]
    return Layout(np.array([c[0] for c in columns], np.intp), np.array([c[1] for c in columns], str))


def augment(x: Floats, sources: int, columns: Layout) -> Floats:
    """`x` (..., rows, variables), with the source's rows first, as (..., rows, augmented columns)."""
    augmented = x.take(columns.variable, axis=-1)
    augmented[..., :sources, :] *= columns.rows != "target"
    augmented[..., sources:, :] *= columns.rows != "source"
    return augmented


class Scaled(NamedTuple):
    """`x` (..., rows, variables) and `y` (..., rows), with the target's `centre` and `level`.

    `factor` is 1 / pooled SD, and 0 for a variable that does not vary in training. `spread` is the larger
    of the pooled SD and the target's own.
    """

    x: Floats
    y: Floats
    centre: Floats
    factor: Floats
    spread: Floats
    level: Floats


def scale(pair: Pair, train: Mask) -> Scaled:
    """Scale every row by the training rows alone, once for each of `train` (..., rows).

    Each product is centred on its own means, which takes out any offset between them. A variable is
    divided by its pooled SD within products, so a slope means the same in both. A missing cell becomes 0.
    """
    products = (slice(pair.sources), slice(pair.sources, None))
    source, target = (_centre(pair.x[rows], train[..., rows]) for rows in products)
    outcomes = [_centre(pair.y[rows, None], train[..., rows]) for rows in products]
    pooled = np.sqrt((source.squares + target.squares) / np.maximum(source.freedom + target.freedom, 1))
    factor = reciprocal(pooled, pooled > 1e-12 * np.maximum(abs(source.centre), abs(target.centre)))
    x = np.empty((*train.shape, pair.x.shape[1]))
    for rows, product in zip(products, (source, target), strict=True):
        spread = np.maximum(pooled, np.sqrt(product.squares / np.maximum(product.freedom, 1)))
        reach = REACH * spread[..., None, :]
        np.multiply(product.values.clip(-reach, reach), factor[..., None, :], out=x[..., rows, :])
    y = np.concatenate([each.values[..., 0] for each in outcomes], axis=-1)
    return Scaled(x, y, target.centre, factor, spread, outcomes[1].centre[..., 0])


class _Centred(NamedTuple):
    values: Floats
    centre: Floats
    squares: Floats
    freedom: Floats


def _centre(values: Floats, train: Mask) -> _Centred:
    known = ~np.isnan(values)
    values, weight = np.where(known, values, 0.0), train.astype(np.float64)
    count = weight @ known
    centre = weight @ values * reciprocal(count, count > 0)
    centred = values - centre[..., None, :]
    centred *= known & (count > 0)[..., None, :]
    squares = (weight[..., None, :] @ centred**2)[..., 0, :]
    return _Centred(centred, centre, squares, np.maximum(count - 1, 0))
