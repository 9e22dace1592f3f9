"""One day's model of the outcome: a Gaussian process, with an interval from its held-out errors.

Its kernel has a straight part, which follows a trend, and a local part, which leans to the outcomes of the
most similar batches, as random trees do. Each feature counts by its correlation with the outcome.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import stdtrit

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.noise import RESIDUE

MIN_BATCHES = 10
COVERAGE = 0.9

# The folds that test a model: the fewest, the most, and their count times the batches'. Many need few.
_FEWEST_FOLDS, _MOST_FOLDS, _FOLDED_BATCHES = 3, 10, 400
# The power of a feature's correlation that gives its weight.
_FOCUS = 2.5
# The sizes of the kernel's two parts, and the distance in weighted SDs over which the local one fades.
_STRAIGHT, _LOCAL, _FADING = 0.4, 1.2, 3.0
# The noise, for each unit of the odds against the best feature.
_NOISE = 0.7
# In SDs beyond the history's range: where a trend is followed less, and where a batch is unlike them.
_FOLLOWED, _UNLIKE = 2.0, 15.0
# Shuffled outcomes seem to have this share, over the count of batches, explained once in twenty times.
_LUCK = 5.0
_MOST_WEIGHT_UNKNOWN = 0.1


class Regression:
    """Learns the outcomes `y` from the features `x` (batches, features). NaN counts as no departure."""

    def __init__(self, x: Floats, y: Floats) -> None:
        x, self._level = np.nan_to_num(x), y.mean()
        self._centre, self._spread, self._y = x.mean(axis=0), x.std(axis=0), y - self._level
        self._spread[self._spread <= RESIDUE * np.abs(self._centre)] = np.inf
        scores = (x - self._centre) / self._spread
        self._low, self._high = scores.min(axis=0), scores.max(axis=0)
        correlations = np.abs(self._y @ scores) / (len(y) * (y.std() or 1.0))
        self.weights = correlations**_FOCUS / (np.linalg.norm(correlations**_FOCUS) or 1.0)
        self._points, best = scores * self.weights, float(np.clip(correlations.max() ** 2, 0.01, 0.99))
        self._noise = _NOISE * (1 - best) / best
        self._factor = cho_factor(self._kernel(self._points) + self._noise * np.eye(len(y)))

    def _placed(self, x: Floats) -> tuple[Floats, Floats]:
        """Each feature in SDs: the part that lies within the history's range, and the part beyond it."""
        scores = (np.nan_to_num(x) - self._centre) / self._spread
        inside = scores.clip(self._low, self._high)
        return inside, scores - inside

    def answer(self, x: Floats) -> tuple[Floats, Floats]:
        """Each row's outcome, and its doubt: a relative SD that grows as any feature leaves the history."""
        inside, beyond = self._placed(x)
        points = (inside + _FOLLOWED * np.arcsinh(beyond / _FOLLOWED)) * self.weights
        likeness = self._kernel(points)
        shares = cho_solve(self._factor, likeness.T, check_finite=False).T
        prior = _STRAIGHT * (points**2).sum(axis=1) + _LOCAL + self._noise
        strange = np.minimum(np.abs(beyond), _UNLIKE) ** 2
        variance = (prior - (shares * likeness).sum(axis=1)) * (1 + strange.mean(axis=1))
        return self._level + shares @ self._y, np.sqrt(variance)

    def is_unlike(self, x: Floats, blur: Floats | float) -> bool:
        """Whether any feature is far beyond the history's range, even after its `blur`."""
        return bool((np.abs(self._placed(x)[1]) - blur / self._spread > _UNLIKE).any())

    def _kernel(self, points: Floats) -> Floats:
        products = points @ self._points.T
        squares = (points**2).sum(axis=1)[:, None] + (self._points**2).sum(axis=1) - 2 * products
        return _STRAIGHT * products + _LOCAL * np.exp(-np.sqrt(squares.clip(0)) / _FADING)


@dataclass(frozen=True)
class DayModel:
    """An interval's half-width is `reach` times the regression's doubt."""

    regression: Regression
    reach: float

    def interval(self, features: Floats, blur: Floats | float = 0.0) -> tuple[float, float, float] | None:
        """(value, lower, upper). None if the batch is unlike the history, or lacks what most counts."""
        weights = self.regression.weights
        unknown = np.isnan(features) @ weights / weights.sum()
        if self.regression.is_unlike(features, blur) or unknown > _MOST_WEIGHT_UNKNOWN:
            return None
        (value,), (doubt,) = self.regression.answer(features[None])
        return float(value), float(value - self.reach * doubt), float(value + self.reach * doubt)


def fit_day(x: Floats, y: Floats) -> DayModel | None:
    """The batches are oldest first. None unless the held-out error is below the mean's by more than luck."""
    count = len(y)
    if count < MIN_BATCHES or not np.ptp(y):
        return None
    errors, doubts, plain = np.empty((3, count))
    folds = min(max(_FOLDED_BATCHES // count, _FEWEST_FOLDS), _MOST_FOLDS)
    for held in np.arange(count) % folds == np.arange(folds)[:, None]:
        values, doubts[held] = Regression(x[~held], y[~held]).answer(x[held])
        errors[held], plain[held] = y[held] - values, y[held] - y[~held].mean()
    skill, luck = 1 - (errors @ errors) / (plain @ plain), _LUCK / count
    if skill <= luck:
        return None
    # A plant drifts, so the next batches may be as far off as the later half is from what the earlier taught.
    half = count // 2
    values, later_doubts = Regression(x[:half], y[:half]).answer(x[half:])
    bias = np.mean((y[half:] - values) / later_doubts)
    # A model that only just passed was flattered by its history, so its errors count as the mean's would.
    variance = (np.mean((errors / doubts) ** 2) + bias**2) / (1 - luck**2 / skill)
    return DayModel(Regression(x, y), stdtrit(count - 1, (1 + COVERAGE) / 2) * math.sqrt(variance))
