"""What a transfer study finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.prediction.augmentation import MEAN
from titerwatch.analysis.prediction.model import TransferModel
from titerwatch.analysis.prediction.pairing import Pairing

TITLES = {
    "reduced": "Reduced augmentation",
    "fehda": "FEHDA",
    "common_only": "Common only",
    "target_only": "Target only",
    MEAN: "Target mean",
}


@dataclass(frozen=True)
class Errors:
    """One method's errors on target batches.

    `train` and `test` are the RMSE of each split; `train_rmse` and `rmse` pool the splits. `held_out` is
    each batch's average prediction from the splits that left it out.
    """

    train: Floats
    test: Floats
    train_rmse: float
    rmse: float
    held_out: Floats


@dataclass(frozen=True)
class Selection:
    """One method's variables, with a value for each augmented column.

    `rows` says whose batches carry the column: "both", "source" or "target". `frequency` is the share of
    splits that selected it. The rest describe the fit to all batches.
    """

    variables: tuple[str, ...]
    rows: tuple[str, ...]
    frequency: Floats
    vip: Floats
    vip_limit: float
    components: int


@dataclass(frozen=True)
class TransferResult:
    """`curve` maps a number of target batches in training to each method's test RMSE.

    `needed_gain` is the share by which a model had to beat the target's mean to be recommended.
    `predictions` holds the recommended model's results for the rows that were given to predict.
    `reading` has the keys by which report.json tells what was left of the tables.
    """

    outcome: str
    pairing: Pairing
    errors: Mapping[str, Errors]
    selections: Mapping[str, Selection]
    models: Mapping[str, TransferModel]
    curve: Mapping[int, Mapping[str, float]]
    needed_gain: float
    recommended: str
    source_harms: bool
    headline: str
    warnings: tuple[str, ...]
    predictions: pd.DataFrame | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def rmse(self) -> dict[str, float]:
        """Each method's error on held-out target batches."""
        return {method: errors.rmse for method, errors in self.errors.items()}

    @property
    def model(self) -> TransferModel:
        """The recommended model, fitted to all batches."""
        return self.models[self.recommended]

    @property
    def summary(self) -> str:
        """The headline, after the prediction where there is just one."""
        if self.predictions is None or len(self.predictions) != 1:
            return self.headline
        row = self.predictions.iloc[0]
        caution = " This batch is unlike any in training." if row["unusual"] else ""
        return (
            f"Predicted {self.outcome}: {row['prediction']:.4g} "
            f"(90% interval {row['lower']:.4g} to {row['upper']:.4g}).{caution} {self.headline}"
        )
