"""A fitted model for the target product, as plain data that can be saved as JSON."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import stdtrit

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.listing import listed
from titerwatch.analysis.prediction.augmentation import REACH
from titerwatch.analysis.prediction.pairing import as_numbers
from titerwatch.analysis.prediction.pls import Mask

FORMAT_VERSION = 1
COVERAGE = 0.9
# The share of ordinary batches in which some variable may seem out of range by chance.
_FALSE_FLAGS = 0.02
# A batch is unusual when it is this much further from its nearest training batch than any of them is.
_ISOLATION = 1.75
_MOST_WIDENING = 2.0


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Variable(_Data):
    """`slope` is in outcome units for each unit of the variable. `seen` holds its training values in SDs."""

    name: str
    centre: float
    spread: Annotated[float, Field(gt=0)]
    slope: float
    seen: tuple[float, ...]


class TransferModel(_Data):
    """prediction = level + sum(slope * (value - centre)), with each value held within `REACH` spreads.

    The interval is Student's t on `batches` - 1 degrees of freedom times `error`. It widens for each
    missing value by that variable's part in the prediction, and for a batch unlike those in training.
    """

    format_version: int = FORMAT_VERSION
    outcome: str
    method: str
    batches: Annotated[int, Field(ge=2)]
    level: float
    error: Annotated[float, Field(ge=0)]
    variables: tuple[Variable, ...]

    @model_validator(mode="after")
    def _has_every_batch(self) -> Self:
        if any(len(variable.seen) != self.batches for variable in self.variables):
            raise ValueError("each variable needs a value for each training batch")
        return self

    @property
    def used(self) -> list[str]:
        """The variables that move a prediction."""
        return [variable.name for variable in self.variables if variable.slope]

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For each row: prediction, lower, upper, unusual, and a note that says why or what was missing."""
        names = [variable.name for variable in self.variables]
        centre, spread, slope = np.reshape([(v.centre, v.spread, v.slope) for v in self.variables], (-1, 3)).T
        scores = (as_numbers(rows.rename(columns=str).reindex(columns=names)) - centre) / spread
        missing = np.isnan(scores)
        scores = np.nan_to_num(scores).clip(-1e9, 1e9)
        effect = slope * spread
        prediction = self.level + scores.clip(-REACH, REACH) @ effect

        beyond = np.abs(scores) / self._range()
        novelty = np.maximum(beyond.max(axis=1, initial=0), self._isolation(scores, ~missing))
        error = self.error * novelty.clip(1, _MOST_WIDENING)
        half = stdtrit(self.batches - 1, (1 + COVERAGE) / 2) * np.hypot(error, self._unknown(missing, effect))
        lacking = missing & (effect != 0)
        notes = [_note(names, *row) for row in zip(beyond, novelty > 1, lacking, strict=True)]
        columns = {"prediction": prediction, "lower": prediction - half, "upper": prediction + half}
        return pd.DataFrame(columns | {"unusual": novelty > 1, "note": notes}, index=rows.index)

    def _seen(self) -> Floats:
        return np.reshape([variable.seen for variable in self.variables], (-1, self.batches)).T

    def _range(self) -> float:
        """How many SDs from the centre a variable may lie, allowing for few batches and many variables."""
        tail = _FALSE_FLAGS / (2 * max(1, len(self.variables)))
        return float(stdtrit(self.batches - 1, 1 - tail) * np.sqrt(1 + 1 / self.batches))

    def _isolation(self, scores: Floats, known: Mask) -> Floats:
        """The distance to the nearest training batch, over the known variables, as a share of its limit."""
        seen = self._seen()

        def distances(rows: Floats, known: Mask) -> Floats:
            squares = (rows**2).sum(axis=1, keepdims=True) - 2 * rows @ seen.T + known @ (seen**2).T
            return np.sqrt(squares.clip(0) / known.sum(axis=1, keepdims=True).clip(1))

        among = distances(seen, np.ones(seen.shape, bool))
        np.fill_diagonal(among, np.inf)
        limit = _ISOLATION * max(among.min(axis=1).max(), 1.0)
        return distances(scores, known).min(axis=1) / limit

    def _unknown(self, missing: Mask, effect: Floats) -> Floats:
        """The SD of the part of each prediction that its missing values would have given."""
        lost = missing * effect
        together = ((lost @ self._seen().T) ** 2).sum(axis=1) / (self.batches - 1)
        return np.sqrt(np.maximum(together, (lost**2).sum(axis=1)))


def _note(names: list[str], beyond: Floats, unusual: bool, lacking: Mask) -> str:
    parts = []
    if far := [names[column] for column in np.flatnonzero(beyond > 1)]:
        parts.append(f"outside the training range: {listed(far, 5)}")
    elif unusual:
        parts.append("far from every training batch")
    if absent := [names[column] for column in np.flatnonzero(lacking)]:
        parts.append(f"missing: {listed(absent, 5)}")
    return "; ".join(parts)
