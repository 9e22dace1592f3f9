"""Fit one method to many training sets, choosing components and variables by cross-validation in each.

Within a training set, and with the scaling redone in every fold:

1. Five-fold cross-validation picks the component count of a model on all columns.
2. That model's VIP scores, cut at each of `VIP_LIMITS`, give the candidate subsets.
3. The same folds pick the best pair of subset and component count, which is refitted.

Both products are folded, and each counts for half of the error.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.prediction.augmentation import Layout, Pair, Scaled, augment, layout, scale
from titerwatch.analysis.prediction.pls import Mask, components, reciprocal, solve

FOLDS = 5
MAX_COMPONENTS = 10
VIP_LIMITS = np.array([0.0, 0.5, 0.8, 1.0, 1.2])
# Training sets are fitted together until their stacked tables would outgrow the processor's cache.
_STACKED_CELLS = 300_000


class Fits(NamedTuple):
    """A row for each training set. `predicted` has a column for each target batch, in the outcome's unit.

    `coefficients` (for scaled values), `vip` and `selected` have a column for each augmented column.
    """

    predicted: Floats
    coefficients: Floats
    vip: Floats
    selected: Mask
    components: NDArray[np.intp]
    vip_limit: Floats


def fold(pair: Pair, train: Mask, rng: np.random.Generator) -> Mask:
    """The rows to fit on, (sets, FOLDS + 1, rows): each fold's, and last the whole training set.

    `train` (sets, target batches) picks the target's batches; the source's always take part.
    """
    parts = []
    for used in (np.ones((len(train), pair.sources), bool), train):
        place = np.where(used, rng.random(used.shape), 2.0).argsort(axis=1).argsort(axis=1)
        parts.append(used[:, None] & (place[:, None] % FOLDS != np.arange(FOLDS + 1)[:, None]))
    return np.concatenate(parts, axis=-1)


def fit_methods(pair: Pair, folds: Mask, methods: tuple[str, ...]) -> dict[str, Fits]:
    """Tune and fit each of `methods` on each training set of `folds` (see `fold`)."""
    with_source = tuple(method for method in methods if method != "target_only")
    fits = _fit_in_stacks(pair, folds, with_source) if with_source else {}
    if "target_only" in methods:
        fits |= _fit_in_stacks(pair.without_source(), folds[..., pair.sources :], ("target_only",))
    return {method: fits[method] for method in methods}


def _fit_in_stacks(pair: Pair, folds: Mask, methods: tuple[str, ...]) -> dict[str, Fits]:
    layouts = {method: layout(method, pair.owners) for method in methods}
    size = max(1, _STACKED_CELLS // max(1, (FOLDS + 1) * pair.x.size))
    stacks: dict[str, list[Fits]] = {method: [] for method in methods}
    for start in range(0, len(folds), size):
        some = folds[start : start + size]
        scaled = scale(pair, some)
        for method in methods:
            stacks[method].append(_fit(scaled, some, pair.sources, layouts[method]))
    return {method: Fits(*map(np.concatenate, zip(*stacks[method], strict=True))) for method in methods}


def _fit(scaled: Scaled, folds: Mask, sources: int, columns: Layout) -> Fits:
    sets = np.arange(len(folds))
    every = augment(scaled.x, sources, columns)
    x, y = every * folds[..., None], scaled.y * folds
    count = max(1, min(MAX_COMPONENTS, x.shape[-1], x.shape[-2] - 1))

    # Each fold's left-out rows are gathered first, with a weight that gives each product an equal say.
    whole = folds[:, -1]
    trained = whole[:, sources:].sum(axis=1, keepdims=True)
    held = whole[:, None] & ~folds[:, :-1]
    rows = np.argsort(~held, axis=-1, kind="stable")[..., : held.sum(axis=-1).max()]
    at = (sets[:, None, None], np.arange(FOLDS)[:, None], rows)
    weight = held[at] / np.where(rows < sources, sources, trained[..., None])
    held_x, held_y = every[at].swapaxes(-1, -2), scaled.y[at][..., None, :]

    def error(coefficients: Floats) -> Floats:
        return np.einsum("sfmr,sfr->sm", (coefficients @ held_x - held_y) ** 2, weight)

    coefficients, vip = solve(x, y, count)
    errors = [error(coefficients[:, :-1])]
    vip = _even_out(vip[sets, :, _first_best(errors[0])], columns, sources, trained)
    keep = vip[..., None, :] >= VIP_LIMITS[:, None]
    running = np.zeros(keep[:, :-1, 1:].shape)
    by_count = []
    for part in components(x[:, :-1], y[:, :-1], count, keep[:, :-1, 1:]):
        running += part.step
        by_count.append(error(running))
    errors += list(np.stack(by_count, axis=-1).swapaxes(0, 1))

    limit, last = np.divmod(_first_best(np.concatenate(errors, axis=1)), count)
    selected = keep[sets, -1, limit] & x[:, -1].any(axis=1)
    final = solve(x[:, -1], y[:, -1], last.max() + 1, selected)[0][sets, last]
    predicted = (every[:, -1, sources:] @ final[..., None])[..., 0] + scaled.level[:, -1:]
    return Fits(predicted, final, vip[:, -1], selected, last + 1, VIP_LIMITS[limit])


def _first_best(errors: Floats) -> NDArray[np.intp]:
    """The first of the settings that tie for the least error, so that rounding does not decide."""
    return (errors <= errors.min(axis=-1, keepdims=True) * (1 + 1e-9)).argmax(axis=-1)


def _even_out(vip: Floats, columns: Layout, sources: int, trained: NDArray[np.intp]) -> Floats:
    """VIP over the root of the column's share of the rows, brought back to a mean square of 1.

    A column that only ten batches in two hundred carry could otherwise never be selected.
    """
    carriers = sources * (columns.rows != "target") + trained * (columns.rows != "source")
    vip = vip / np.sqrt(np.maximum(carriers, 1))[:, None]
    size = (vip**2).sum(axis=-1, keepdims=True)
    return vip * np.sqrt((vip > 0).sum(axis=-1, keepdims=True) * reciprocal(size, size > 0))
