"""The size of an effect, with its interval: a difference of means by Welch's method, or a line's slope."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.groups.allowance import Allowance

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Summary:
    count: int
    mean: float
    sd: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Difference:
    """`value` is `other` minus `reference`. `p_rise` is the paper's one-tailed Student test of a rise.

    `error` is the standard error of `value`, with Welch's degrees of `freedom`.
    """

    reference: Summary
    other: Summary
    value: float
    interval: tuple[float, float] = (math.nan, math.nan)
    p_value: float = math.nan
    p_rise: float = math.nan
    error: float = math.nan
    freedom: float = math.nan

    @property
    def overlap(self) -> bool:
        return max(self.reference.lowest, self.other.lowest) <= min(
            self.reference.highest, self.other.highest
        )


@dataclass(frozen=True)
class Slope:
    value: float
    interval: tuple[float, float]
    correlation: float
    count: int


@np.errstate(invalid="ignore", divide="ignore")
def slope(x: Floats, y: Floats, allowance: Allowance) -> Slope:
    """Of `y` on `x` by least squares, with the allowance's terms, over the batches that have both."""
    known = np.isfinite(x + y)
    x, y = allowance.rest(np.where(known, [x, y], np.nan).T)[known].T
    freedom = len(x) - np.linalg.matrix_rank(allowance.terms[allowance.rows[known]]) - 1
    value = x @ y / (x @ x)
    reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(
        np.square(y - value * x).sum() / freedom / (x @ x)
    )
    return Slope(value, (value - reach, value + reach), x @ y / np.sqrt((x @ x) * (y @ y)), len(x))


def summary(values: ArrayLike) -> Summary:
    known = np.asarray(values, dtype=float)
    known = known[np.isfinite(known)]
    sd = float(known.std(ddof=1)) if len(known) > 1 else math.nan
    return Summary(len(known), float(known.mean()), sd, float(known.min()), float(known.max()))


def difference(reference: ArrayLike, other: ArrayLike) -> Difference:
    a, b = summary(reference), summary(other)
    value = b.mean - a.mean
    error_a, error_b = a.sd**2 / a.count, b.sd**2 / b.count
    if not error_a + error_b > 0:
        return Difference(a, b, value)
    error = math.sqrt(error_a + error_b)
    freedom = 1 / sum(
        (each / error**2) ** 2 / (n - 1) for each, n in ((error_a, a.count), (error_b, b.count))
    )
    reach = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    pooled_freedom = a.count + b.count - 2
    pooled = ((a.count - 1) * a.sd**2 + (b.count - 1) * b.sd**2) / pooled_freedom
    student = value / math.sqrt(pooled * (1 / a.count + 1 / b.count))
    return Difference(
        a,
        b,
        value,
        (value - reach, value + reach),
        float(2 * stdtr(freedom, -abs(value) / error)),
        float(stdtr(pooled_freedom, -student)),
        error,
        freedom,
    )
