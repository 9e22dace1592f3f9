"""The transfer methods, and the PLS under them, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.prediction.augmentation import Pair, scale
from titerwatch.analysis.prediction.pairing import MIN_BATCHES
from titerwatch.analysis.prediction.pls import solve
from titerwatch.analysis.prediction.results import TITLES
from titerwatch.analysis.prediction.study import SPLITS, run_transfer
from titerwatch.errors import InputError

_OUTCOME = "the outcome (y)"


def _table(X: ArrayLike | pd.DataFrame) -> pd.DataFrame:
    """A frame keeps its column names. An array's columns are named x0, x1, and so on."""
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str)
    return pd.DataFrame(check_array(X, ensure_all_finite=False)).add_prefix("x")


def _with_outcome(X: ArrayLike | pd.DataFrame, y: ArrayLike | None) -> pd.DataFrame:
    table = _table(X)
    _, y = check_X_y(np.ones((len(table), 1)), y, y_numeric=True, ensure_min_samples=MIN_BATCHES)
    return table.assign(**{_OUTCOME: y})


def _as_in_training(estimator: BaseEstimator, X: Any) -> Any:
    """Columns are found by name where both tables have names, and otherwise by position."""
    check_is_fitted(estimator)
    if not (isinstance(X, pd.DataFrame) and hasattr(estimator, "feature_names_in_")):
        return X
    if absent := [name for name in estimator.feature_names_in_ if name not in X]:
        raise InputError(f"X lacks the column {absent[0]!r}, which it had in fit.")
    return X[estimator.feature_names_in_]


class PlsRegressor(RegressorMixin, BaseEstimator):
    """Plain PLS with a given number of components. `coef_` and `vip_` have a value for each column."""

    def __init__(self, n_components: int = 2, *, scale: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale

    def fit(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> Self:
        if self.n_components < 1:
            raise InputError(f"n_components must be at least 1, not {self.n_components}.")
        x, outcomes = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        scaled = scale(Pair(x, outcomes, 0, ()), np.ones(len(x), bool))
        factor = scaled.factor if self.scale else scaled.factor > 0
        coefficients, vip = solve((x - scaled.centre) * factor, scaled.y, self.n_components)
        self.coef_, self.vip_ = coefficients[-1] * factor, vip[-1]
        self.intercept_ = scaled.level - self.coef_ @ scaled.centre
        return self

    def predict(self, X: ArrayLike | pd.DataFrame) -> Floats:
        return validate_data(self, _as_in_training(self, X), reset=False) @ self.coef_ + self.intercept_


class TransferRegressor(RegressorMixin, BaseEstimator):
    """Predicts the target product, with help from the source's batches `source_X` and `source_y`.

    `fit` takes the target's batches alone, so cross-validation folds only those. Columns of the same name
    are common; the columns of an array are named x0, x1, and so on. `method` is "auto" for the recommended
    one, or "reduced", "fehda", "common_only", "target_only" or "target_mean". After `fit`, `result_` holds
    the whole comparison, `method_` the method in use and `model_` its model.
    """

    def __init__(
        self,
        source_X: ArrayLike | pd.DataFrame | None = None,
        source_y: ArrayLike | None = None,
        *,
        method: str = "auto",
        splits: int = SPLITS,
        random_state: int | None = 0,
    ) -> None:
        self.source_X = source_X
        self.source_y = source_y
        self.method = method
        self.splits = splits
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> Self:
        if self.method not in ("auto", *TITLES):
            raise InputError(f"method must be auto or one of {', '.join(TITLES)}, not {self.method!r}.")
        target = _with_outcome(X, y)
        validate_data(self, X, y, skip_check_array=True)
        self._columns = target.columns.drop(_OUTCOME)
        source = None if self.source_X is None else _with_outcome(self.source_X, self.source_y)
        if source is not None and not source.columns.isin(self._columns).any():
            raise InputError(
                "source_X and X have no column name in common. Give both as DataFrames or both as arrays; "
                'in a Pipeline, call set_output(transform="pandas").'
            )
        self.result_ = run_transfer(
            source, target, _OUTCOME, splits=self.splits, seed=self.random_state or 0, curve=False
        )
        self.method_ = self.result_.recommended if self.method == "auto" else self.method
        self.model_ = self.result_.models[self.method_]
        return self

    def predict(self, X: ArrayLike | pd.DataFrame) -> Floats:
        return self.predict_interval(X)["prediction"].to_numpy(copy=True)

    def predict_interval(self, X: ArrayLike | pd.DataFrame) -> pd.DataFrame:
        """prediction, the 90% interval's lower and upper ends, unusual and note, for each row."""
        table = _table(X := _as_in_training(self, X))
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.predict(table.set_axis(self._columns, axis=1))
