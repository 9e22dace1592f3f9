"""Ways of looking at a batch's distance from the good batches' course, each from earlier ticks alone.

Arrays are (batches, ticks, variables), so that the history and a running batch take the same code.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.baseline.constants import WIDENING
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

Quantity = Literal["level", "variability", "lasting", "addition", "stuck", "shut", "saturated", "silent"]
# A tag stands still inside its range, or below or above the course; or it gives no readings.
RESTS: tuple[Quantity, ...] = ("stuck", "shut", "saturated", "silent")


class View(NamedTuple):
    """The mean of a `quantity` over the last `width` ticks, taken once in every `stride`.

    A `change` is that less what it was before. It shows a step or a drift that a probe's calibration
    offset would hide.
    """

    quantity: Quantity
    width: int = 1
    change: bool = False

    @property
    def measure(self) -> Quantity:
        """The offsets that it is taken from."""
        return "level" if self.quantity in ("lasting", "addition") else self.quantity

    @property
    def stride(self) -> int:
        return 1 if self.quantity == "addition" else max(self.width // WIDENING, 1)

    @property
    def memory(self) -> int:
        """How many ticks have a say in it."""
        return self.width * (1 + self.change * WIDENING)

    def rows(self, ticks: NDArray[Any]) -> NDArray[Any]:
        """Of an array with a row for each tick, those at which this view is taken."""
        return ticks[:, self.stride - 1 :: self.stride]


class Seen(NamedTuple):
    """A view's values, with a row for each stride. Only those that are `news` are judged."""

    view: View
    values: Floats
    news: NDArray[np.bool_] | bool = True


def running_views(quantity: Quantity, offsets: Floats, shortest: int, longest: int) -> Iterator[Seen]:
    """Those from `shortest` to `longest` ticks wide. A change back towards the course is no news.

    A level is also seen as `lasting`: how far off course it has been in every one of the ticks.
    """
    view, now, lasting = View(quantity), offsets, offsets
    while view.width <= longest:
        apart = view.width // view.stride  # the rows between two windows that lie end to end
        if view.width >= shortest:
            before = _mean_of_lags(now, apart, apart, 1, 1)
            yield Seen(view, now)
            if quantity == "level" and view.width > WIDENING:
                yield Seen(View("lasting", view.width), lasting)
            yield Seen(View(quantity, view.width, True), now - before, np.abs(now) > np.abs(before))
        now = _mean_of_lags(now, 0, apart, apart, WIDENING // 2 + 1)
        lasting = _least_of_lags(lasting, apart) if quantity == "level" else lasting
        view = View(quantity, view.width * WIDENING)


@compiled()
def _mean_of_lags(values: Floats, first: int, apart: int, every: int, least: int) -> Floats:
    """At `every` so many rows, the mean of `WIDENING` earlier ones, if at `least` so many are present."""
    batches, ticks, variables = values.shape
    means, count = (
        np.zeros((batches, ticks // every, variables), values.dtype),
        np.zeros(variables, values.dtype),
    )
    for batch, row in np.ndindex(batches, ticks // every):
        latest, total = (row + 1) * every - 1 - first, means[batch, row]
        for earlier in range(latest, max(latest - WIDENING * apart, -1), -apart):
            for column, value in enumerate(values[batch, earlier]):
                total[column] += value if np.isfinite(value) else 0
                count[column] += np.isfinite(value)
        for column in range(variables):
            total[column], count[column] = (
                total[column] / count[column] if count[column] >= least else np.nan,
                0,
            )
    return means


def _least_of_lags(values: Floats, apart: int) -> Floats:
    """At rows so far `apart`, the value nearest to 0 of the last `WIDENING`; 0 unless they agree in sign."""
    lags = [delayed(values[:, apart - 1 :: apart], lag) for lag in range(WIDENING)]
    above, below = reduce(np.minimum, lags), reduce(np.maximum, lags)
    return np.fmax(above, 0) + np.fmin(below, 0)


def delayed(values: Floats, lag: int) -> Floats:
    later = np.full_like(values, np.nan)
    later[:, lag:] = values[:, : max(values.shape[1] - lag, 0)]
    return later


def held(values: Floats) -> Floats:
    """Each value kept until the next one."""
    ticks = np.arange(values.shape[1])[:, None]
    return np.take_along_axis(values, np.maximum.accumulate(ticks * np.isfinite(values), axis=1), axis=1)


def run_lengths(flags: NDArray[np.bool_], weights: NDArray[Any] | float = 1.0) -> Floats:
    """For how many rows each flag has been up, with each row counted by its weight."""
    total = (flags * weights).cumsum(axis=1, dtype=np.float32)
    return total - np.maximum.accumulate(total * ~flags, axis=1)


def mean_present(values: Floats, axis: int = 0) -> Floats:
    """Without NaN; NaN where none is left."""
    before, length, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    flat = np.ascontiguousarray(values, float).reshape(math.prod(before), length, math.prod(after))
    return _mean_present(flat).reshape(before + after)


@compiled()
def _mean_present(values: Floats) -> Floats:
    shape = values.shape[0], values.shape[2]
    total, count = np.zeros(shape), np.zeros(shape)
    for (outer, _, inner), value in np.ndenumerate(values):
        if np.isfinite(value):
            total[outer, inner] += value
            count[outer, inner] += 1
    return total / count
