"""Ways of looking at a batch's distance from the good batches' course, each from earlier ticks alone.

Arrays are (batches, ticks, variables), so that the history and a running batch take the same code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from titerwatch.analysis.baseline.constants import WIDENING
from titerwatch.analysis.batch import Floats

Quantity = Literal["level", "variability", "lasting", "addition", "stuck", "shut", "saturated", "silent"]
# A tag stands still inside its range, or below or above the course; or it gives no readings.
RESTS: tuple[Quantity, ...] = ("stuck", "shut", "saturated", "silent")


@dataclass(frozen=True)
class View:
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
    """Those from `shortest` to `longest` ticks wide. A change back towards the course is no news."""
    view, now = View(quantity), offsets
    while view.width <= longest:
        apart = view.width // view.stride  # the rows between two windows that lie end to end
        if view.width >= shortest:
            before = mean_present(_lagged(now, range(apart, apart * WIDENING + 1, apart)))
            yield Seen(view, now)
            yield Seen(View(quantity, view.width, True), now - before, np.abs(now) > np.abs(before))
        now = mean_present(_lagged(now[:, apart - 1 :: apart], range(WIDENING)), least=WIDENING // 2 + 1)
        view = View(quantity, view.width * WIDENING)


def lasting(offsets: Floats, width: int) -> Seen:
    """How far off course it has been in every one of so many ticks."""
    view, known = View("lasting", width), np.nan_to_num(offsets)
    above, below = (
        view.rows(minimum_filter1d(side, width, axis=1, mode="constant", origin=(width - 1) // 2)).clip(0)
        for side in (known, -known)
    )
    return Seen(view, above - below)


def _lagged(values: Floats, lags: range) -> Floats:
    return np.stack([delayed(values, lag) for lag in lags])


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


def mean_present(values: Floats, axis: int = 0, least: int = 1) -> Floats:
    """Without NaN; NaN where fewer than `least` are left."""
    present = np.isfinite(values)
    count = present.sum(axis=axis, dtype=values.dtype)
    return np.where(present, values, 0).sum(axis=axis) / np.where(count >= least, count, np.nan)
