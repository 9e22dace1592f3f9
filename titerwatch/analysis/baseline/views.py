"""Ways of looking at a batch's distance from the good batches' course, each from earlier ticks alone.

Arrays are (batches, ticks, variables), so that the history and a running batch take the same code.
"""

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
    view, now, lasting, lags = View(quantity), offsets, offsets, np.arange(WIDENING)
    while view.width <= longest:
        apart = view.width // view.stride  # the rows between two windows that lie end to end
        if view.width >= shortest:
            before = _mean_of_lags(now, apart * (lags + 1), 1)
            yield Seen(view, now)
            if quantity == "level" and view.width > WIDENING:
                yield Seen(View("lasting", view.width), lasting)
            yield Seen(View(quantity, view.width, True), now - before, np.abs(now) > np.abs(before))
        now = _mean_of_lags(now[:, apart - 1 :: apart], lags, WIDENING // 2 + 1)
        lasting = _least_of_lags(lasting, apart) if quantity == "level" else lasting
        view = View(quantity, view.width * WIDENING)


def _mean_of_lags(values: Floats, lags: NDArray[np.int64], least: int) -> Floats:
    """The mean of the rows so much earlier, if at `least` so many are present."""
    lines = np.ascontiguousarray(values).reshape(len(values), values[0].size)
    return _mean_of_shifts(lines, lags * values.shape[2], least).reshape(values.shape)


@compiled()
def _mean_of_shifts(lines: Floats, shifts: NDArray[np.int64], least: int) -> Floats:
    means, none, one = np.zeros_like(lines), lines.dtype.type(0), lines.dtype.type(1)
    for batch in range(len(lines)):
        counts = np.zeros_like(lines[batch])
        for shift in shifts:
            line, total, count = lines[batch], means[batch, shift:], counts[shift:]
            for cell in range(len(total)):
                total[cell] += none if np.isnan(line[cell]) else line[cell]
                count[cell] += none if np.isnan(line[cell]) else one
        for cell in range(len(counts)):
            means[batch, cell] = means[batch, cell] / counts[cell] if counts[cell] >= least else np.nan
    return means


def _least_of_lags(values: Floats, apart: int) -> Floats:
    """At rows so far `apart`, the value nearest to 0 of the last `WIDENING`; 0 unless they agree in sign."""
    lags = [delayed(values[:, apart - 1 :: apart], lag) for lag in range(WIDENING)]
    above, below = reduce(np.minimum, lags), reduce(np.maximum, lags)
    return np.fmax(above, 0) + np.fmin(below, 0)


def delayed(values: Floats, lag: int) -> Floats:
    later = np.empty_like(values)
    later[:, :lag] = np.nan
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


def mean_present(values: NDArray[Any], axis: int = 0) -> Floats:
    """Without NaN; NaN where none is left."""
    present = np.isfinite(values)
    rest = [each for each in range(values.ndim) if each != axis]
    # Unlike `sum`, this is quick along any axis.
    total, count = (
        np.einsum(each, range(values.ndim), rest)
        for each in (np.where(present, values, 0), present.astype(values.dtype))
    )
    return total / np.where(count, count, np.nan)
