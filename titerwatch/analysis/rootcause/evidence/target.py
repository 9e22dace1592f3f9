"""What the features are tested against: the outcome as a number, of which two groups are the case 0 or 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.evidence.difference import slope
from titerwatch.analysis.rootcause.groups.allowance import Allowance, shuffles
from titerwatch.analysis.rootcause.groups.confounding import drift_of

Flags = NDArray[np.bool_]

FEWEST_BATCHES = 3
# A wild value lies this many times the range of the others beyond them.
FAR = 2.0


@dataclass(frozen=True)
class Target:
    """`bad` and `outcome` are those of the compared `rows`. Without an `outcome`, the groups are tested.

    The methods take values with a row for every described batch.
    """

    allowance: Allowance
    bad: Flags
    outcome: Floats | None = None

    @property
    def rows(self) -> NDArray[np.intp]:
        return self.allowance.rows

    @property
    def smaller(self) -> int:
        return int(min(self.bad.sum(), (~self.bad).sum()))

    @property
    def most_wild(self) -> int:
        """How many extreme values at each end are too few to be a group."""
        return max((self.smaller - 1) // 3, (FEWEST_BATCHES - 1) * (self.outcome is not None))

    @cached_property
    def badness(self) -> Floats:
        """What the allowance leaves of the outcome, in units of the step from the good group to the bad."""
        if self.outcome is None:
            return self.allowance.rest(self.bad.astype(float))
        rest = np.nan_to_num(self.allowance.rest(tame(self.allowance.rest(self.outcome))))
        return rest / (rest[self.bad].mean() - rest[~self.bad].mean() or 1.0)

    @cached_property
    def orders(self) -> NDArray[np.intp]:
        return shuffles(self.badness, self.allowance.strata[self.rows])

    def levelled(self, values: Floats) -> Floats:
        """Each described batch's values less the allowance, which is fitted without the wild ones."""
        if not self.allowance:
            return values
        rest = self.allowance.rest(values[self.rows])
        wild = np.isnan(tame(rest, self.most_wild))
        effect = self.allowance.effect(np.where(wild, np.nan, values[self.rows]))
        return np.where(np.nan_to_num(rest).any(axis=0), values - effect, np.nan)

    def tamed(self, values: Floats) -> Floats:
        return tame(self.levelled(values)[self.rows], self.most_wild)

    def adjusted(self, values: Floats, in_proportion: bool) -> Floats:
        """One feature less the allowance, which is fitted beside the groups so that their gap stays whole."""
        scaled = np.log(np.where(values > 0, values, np.nan)) if in_proportion else values
        step = slope(self.bad.astype(float), scaled[self.rows], self.allowance).value
        effect = self.allowance.effect(scaled[self.rows] - np.nan_to_num(step) * self.bad)
        return values / np.exp(effect) if in_proportion else values - effect

    @np.errstate(invalid="ignore", divide="ignore")
    def gap(self, values: Floats) -> Floats:
        """Each feature's slope on the badness. For two groups, that is the bad mean less the good one."""
        tamed = self.tamed(values)
        badness = np.where(np.isnan(tamed), np.nan, self.badness[:, None])
        badness = (badness - mean_present(badness)).round(12)
        return mean_present(badness * (tamed - mean_present(tamed))) / mean_present(badness**2)

    def correlation_inside(self, first: Floats, second: Floats) -> float:
        """Any two real differences correlate through the outcome, so what follows that is taken out."""
        pair = np.column_stack([first, second])
        pair[np.isnan(pair).any(axis=1)] = np.nan
        rest = self.tamed(pair) - np.outer(self.badness, self.gap(pair))
        if np.isfinite(rest).all(axis=1).sum() < max(8, 0.8 * len(rest)) + self.allowance.terms.shape[1] - 1:
            return 0.0
        x, y = np.nan_to_num(rest - mean_present(rest)).round(12).T
        return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or np.inf))


def allowing_for(
    cases: Sequence[Case], values: Floats, within: Sequence[str], calendar: bool
) -> tuple[Allowance, Floats]:
    """The allowance for the `cases` that have one of the `values`, and those, with NaN for a wild one."""
    rows = np.flatnonzero(np.isfinite(values))
    levels = [tuple(case.context.get(column, "") for column in within) for case in cases]
    varying = [column for at, column in enumerate(within) if len({levels[row][at] for row in rows}) > 1]
    allowance, values = Allowance(rows, pd.Series(levels).factorize()[0], tuple(varying)), values[rows]
    if len(set(values)) > 2:
        values = np.where(np.isnan(tame(allowance.rest(values))), np.nan, values)
    return replace(allowance, drift=drift_of(values, allowance) if calendar else 0), values


def tame(values: Floats, most: int = FEWEST_BATCHES - 1) -> Floats:
    """Pull in each feature's most extreme few values, so that one faulty batch cannot hide a real difference.

    They move to just beyond the rest, or become NaN if they are far beyond.
    """
    count = np.isfinite(values).sum(axis=0)
    wild = np.minimum((count + 8) // 20, most)
    low, high = np.take_along_axis(np.sort(values, axis=0), np.array([wild, count - 1 - wild]), axis=0)
    width = high - low
    far = (np.fmax(low - values, values - high) > FAR * width) & (width > 0)
    return np.where(far, np.nan, np.clip(values, low - width / 4, high + width / 4))
