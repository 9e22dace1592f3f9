"""What is taken out before batches are compared: known factors such as the strain, and a calendar drift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.batch import Floats

SHUFFLES = 4999


@dataclass(frozen=True)
class Allowance:
    """The batches in `rows` are compared. Those with the same number in `strata` agree in all `within`.

    `strata` has every described batch, in order of time. `drift` is the degree of a curve over that order.
    """

    rows: NDArray[np.intp]
    strata: NDArray[np.intp]
    within: tuple[str, ...] = ()
    drift: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.within, "the calendar") if self.drift else self.within

    def __str__(self) -> str:
        return " and ".join(self.names)

    def __bool__(self) -> bool:
        return bool(self.names)

    @cached_property
    def terms(self) -> Floats:
        """(batches, terms): a mean for each stratum, and the curve."""
        place = np.interp(np.arange(len(self.strata)), self.rows, np.linspace(-1, 1, len(self.rows)))
        means = self.strata[:, None] == np.unique(self.strata[self.rows])
        return np.hstack([means, legvander(place, self.drift)[:, 1:]])

    def effect(self, values: Floats) -> Floats:
        """How far the terms move each described batch, by least squares on the `values` of the `rows`."""
        terms, known = self.terms[self.rows], np.isfinite(values)
        products = np.tensordot(known.T, terms[:, :, None] * terms[:, None], 1)
        sums = np.where(known, values - mean_present(values), 0.0).T @ terms
        # The ridge settles the mean of a stratum that has no value.
        sizes = np.linalg.solve(products + 1e-10 * np.eye(terms.shape[1]), sums[..., None])
        return self.terms @ sizes[..., 0].T

    def rest(self, values: Floats) -> Floats:
        """What the terms leave of the `rows`' values, about a mean of 0. Mere rounding is 0 too."""
        centred = values - mean_present(values)
        rest = centred - self.effect(values)[self.rows]
        return rest * (mean_present(rest**2) > 1e-12 * mean_present(centred**2))


def shuffles(values: Floats, strata: NDArray[np.intp], count: int = SHUFFLES) -> NDArray[np.intp]:
    """Orders of the batches that keep each in its stratum: the real arrangement, then a seeded sample.

    No two arrange the `values` alike. Where there are few arrangements, they are drawn until none is new.
    """
    random, real = np.random.default_rng(0), np.arange(len(values))
    codes = np.unique(values.round(9), return_inverse=True)[1].astype(np.int16)
    found, before = {codes.tobytes(): real}, 0
    while before < len(found) <= count:
        before, orders = len(found), np.tile(real, (count, 1))
        for stratum in np.unique(strata):
            orders[:, strata == stratum] = random.permuted(orders[:, strata == stratum], axis=1)
        found |= dict(zip(map(bytes, codes[orders]), orders, strict=True))
    return np.array(list(found.values())[: count + 1])
