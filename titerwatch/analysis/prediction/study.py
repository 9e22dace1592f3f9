"""Compare the four methods and the target's mean on held-out target batches, and fit the final models."""

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.prediction import verdict
from titerwatch.analysis.prediction.augmentation import MEAN, METHODS, Pair, layout, scale
from titerwatch.analysis.prediction.model import TransferModel, Variable
from titerwatch.analysis.prediction.pairing import Pairing, pair_up
from titerwatch.analysis.prediction.pls import Mask, solve
from titerwatch.analysis.prediction.results import Errors, Selection, TransferResult
from titerwatch.analysis.prediction.tuning import MAX_COMPONENTS, Fits, fit_methods, fold
from titerwatch.errors import InputError

SPLITS = 10
MAX_SPLITS = 1000
_PARTS = 5
_CURVE_POINTS = 3
_FEWEST_TO_TRAIN = 3


def run_transfer(
    source: pd.DataFrame | None,
    target: pd.DataFrame,
    outcome: str,
    *,
    splits: int = SPLITS,
    seed: int = 0,
    curve: bool = True,
) -> TransferResult:
    """Each table has a row for each batch. `curve` also measures the error with fewer target batches."""
    if not _PARTS <= splits <= MAX_SPLITS or seed < 0:
        raise InputError(f"splits must be from {_PARTS} to {MAX_SPLITS}, and seed must not be negative.")
    pairing = pair_up(source, target, outcome)
    pair, rng = pairing.pair, np.random.default_rng(seed)
    train = split(pair.targets, splits, rng)
    everything = np.ones((1, pair.targets), bool)
    fits = fit_methods(pair, fold(pair, np.vstack([train, everything]), rng), METHODS)
    errors = _errors(pair, fits, train, ~train)
    rmse = {method: each.rmse for method, each in errors.items()}
    needed = verdict.needed_gain(pair.targets, _unexplained(pair, rng))
    recommended = verdict.recommend(rmse, pair.targets, needed)
    harm = verdict.harm(rmse, pair.targets) if "common" in pair.owners else None
    return TransferResult(
        outcome=outcome,
        pairing=pairing,
        errors=errors,
        selections={method: _selection(pairing, method, fits[method]) for method in METHODS},
        models=_models(pairing, outcome, fits, rmse),
        curve=(_curve(pair, train, rng) if curve else {}) | {round(train.sum(axis=1).mean()): rmse},
        needed_gain=needed,
        recommended=recommended,
        source_harms=harm is not None,
        headline=verdict.headline(outcome, recommended, rmse, needed),
        warnings=(*pairing.warnings, *filter(None, [harm])),
    )


def split(batches: int, splits: int, rng: np.random.Generator) -> Mask:
    """(splits, batches): the target batches to train on. Each five splits test every batch once."""
    shuffles = np.array([rng.permutation(batches) for _ in range(-(-splits // _PARTS))])
    return (shuffles[:, None] % _PARTS != np.arange(_PARTS)[:, None]).reshape(-1, batches)[:splits]


def _unexplained(pair: Pair, rng: np.random.Generator) -> float | None:
    """The source's cross-validated squared error from its own batches alone, over that of its mean."""
    if not pair.sources:
        return None
    x, y, train = pair.x[: pair.sources], pair.y[: pair.sources], split(pair.sources, _PARTS, rng)
    scaled = scale(Pair(x, y, 0, pair.owners), train)
    coefficients, _ = solve(scaled.x * train[..., None], scaled.y * train, MAX_COMPONENTS)
    squares = (scaled.x @ coefficients.swapaxes(1, 2) - scaled.y[..., None]) ** 2
    return float(squares[~train].mean(axis=0).min() / y.var(ddof=1)) if np.ptp(y) else 1.0


def _errors(pair: Pair, fits: dict[str, Fits], train: Mask, test: Mask) -> dict[str, Errors]:
    measured = pair.y[pair.sources :]
    predictions = {method: fit.predicted[: len(train)] for method, fit in fits.items()}
    predictions[MEAN] = np.broadcast_to((train @ measured / train.sum(axis=1))[:, None], train.shape)

    def profile_of(predicted: Floats) -> Errors:
        squares = (predicted - measured) ** 2
        return Errors(
            train=np.sqrt(squares.mean(axis=1, where=train)),
            test=np.sqrt(squares.mean(axis=1, where=test)),
            train_rmse=float(np.sqrt(squares.mean(where=train))),
            rmse=float(np.sqrt(squares.mean(where=test))),
            held_out=predicted.mean(axis=0, where=test),
        )

    return {method: profile_of(predicted) for method, predicted in predictions.items()}


def _curve(pair: Pair, train: Mask, rng: np.random.Generator) -> dict[int, dict[str, float]]:
    """The same test batches, with fewer and fewer of each split's training batches."""
    sizes = np.geomspace(_FEWEST_TO_TRAIN, round(train.sum(axis=1).mean()), _CURVE_POINTS + 1).round()
    place = np.where(train, rng.random(train.shape), 2.0).argsort(axis=1).argsort(axis=1)
    curve = {}
    for size in np.unique(sizes)[:-1]:
        fewer = train & (place < size)
        errors = _errors(pair, fit_methods(pair, fold(pair, fewer, rng), METHODS), fewer, ~train)
        curve[int(size)] = {method: each.rmse for method, each in errors.items()}
    return curve


def _selection(pairing: Pairing, method: str, fits: Fits) -> Selection:
    columns = layout(method, pairing.pair.owners)
    return Selection(
        variables=tuple(pairing.variables[variable] for variable in columns.variable),
        rows=tuple(columns.rows.tolist()),
        frequency=fits.selected[:-1].mean(axis=0),
        vip=fits.vip[-1],
        vip_limit=float(fits.vip_limit[-1]),
        components=int(fits.components[-1]),
    )


def _models(
    pairing: Pairing, outcome: str, fits: dict[str, Fits], rmse: dict[str, float]
) -> dict[str, TransferModel]:
    pair = pairing.pair
    scaled = scale(pair, np.ones(len(pair.y), bool))
    own = np.flatnonzero((np.array(pair.owners, str) != "source") & (scaled.factor > 0))
    seen = np.nan_to_num((pair.x[pair.sources :, own] - scaled.centre[own]) / scaled.spread[own]).round(4)

    def model(method: str, slopes: Floats) -> TransferModel:
        variables = (
            Variable(
                name=pairing.variables[at],
                centre=scaled.centre[at],
                spread=scaled.spread[at],
                slope=slopes[at],
                seen=values,
            )
            for at, values in zip(own, seen.T.tolist(), strict=True)
        )
        return TransferModel(
            outcome=outcome,
            method=method,
            batches=pair.targets,
            level=float(scaled.level),
            # The method was chosen on these same batches, so its error on them is on the low side.
            error=rmse[method] * (1 + 1.5 / pair.targets),
            variables=tuple(variables),
        )

    models = {}
    for method, fit in fits.items():
        columns = layout(method, pair.owners)
        on_target = fit.coefficients[-1] * (columns.rows != "source")
        factor = scaled.factor
        if method == "target_only":
            factor = scale(pair.without_source(), np.ones(pair.targets, bool)).factor
        slopes = np.bincount(columns.variable, on_target, len(pair.owners)) * factor
        models[method] = model(method, slopes)
    return models | {MEAN: model(MEAN, np.zeros(len(pair.owners)))}
