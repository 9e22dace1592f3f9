"""How much a tag's readings change when nothing is happening: their noise, last digit and usual change."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

MAD_TO_SD = 1.4826
RESIDUE = 1e-11  # the share of a value that floating-point arithmetic may leave as error
MEMORY = 32  # the latest changes that say what is usual in a running batch
HABIT = 8  # changes of one size that make it usual
_DECIMAL_HABIT = 3  # the same, for changes of exactly 1 in a decimal place
_SWITCH_SHARE = 0.25  # a change of a larger share of the reading is something switched on or off
_ENOUGH = 4096

# A running tag's latest changes, without those of 0. Records that hold these fields go to `note_change`.
CHANGES = [
    ("readings", np.int64),
    ("changes", np.int64),
    ("falls", np.int64),
    ("sizes", np.float64, (MEMORY,)),
]


def thinned(values: NDArray[Any], most: int = _ENOUGH) -> NDArray[Any]:
    """Evenly spaced values along the last axis: enough for a median, at a cost that does not grow."""
    return values[..., :: -(-values.shape[-1] // most) or 1]


def middle(values: Floats) -> float:
    """The median, without the overhead that `np.median` has on a few values."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


@compiled()
def median_of_three(one: float, other: float, third: float) -> float:
    return min(max(one, min(other, third)), max(other, third))


def rounding_error(values: Floats) -> float:
    """A difference below this is floating-point residue, such as a change of unit leaves."""
    return RESIDUE * float(np.abs(thinned(values)).max(initial=0.0))


@compiled(allocates=False)
def note_change(tag: np.void, change: float) -> None:
    tag["readings"] += 1
    if change:
        tag["sizes"][tag["changes"] % MEMORY] = abs(change)
        tag["changes"] += 1
        tag["falls"] += change < 0


@compiled(allocates=False)
def changes_of(tag: np.void, least: float) -> int:
    """How many of the latest changes are at least `least`."""
    count, sizes = 0, tag["sizes"]
    for index in range(MEMORY):
        count += sizes[index] >= least
    return count


@compiled()
def is_switch(change: float, level: float) -> bool:
    return abs(change) > _SWITCH_SHARE * abs(level)


@compiled()
def is_last_digit(change: float, level: float) -> bool:
    """Whether `change` is exactly 1 in some decimal place, and small beside `level`."""
    power = math.log10(abs(change))
    return abs(power - round(power)) < 1e-4 and not is_switch(change, level)


@compiled()
def habitual(size: float, changes: int, falls: int, readings: int, highest: float) -> float:
    """`size`, if it is a change that a tag makes by habit, and otherwise 0.

    A switch that is seldom thrown is no habit. Nor are a total's few rises, unless they are a round tick.
    """
    if not size or changes >= MEMORY or HABIT * changes > readings:
        return size
    halves = (
        2 * size / 10 ** math.floor(math.log10(2 * size) + 0.1)
    )  # 1 for a tick of 0.5, and 2 for one of 1
    ticks = min(abs(halves - 1), abs(halves - 2)) < 0.02
    return size if (0 < falls < changes or ticks) and not is_switch(size, highest) else 0.0


class Changes:
    """The changes between a finished batch's `readings` of one tag, which have no NaN."""

    def __init__(self, readings: Floats) -> None:
        changes, self._residue = np.diff(readings), rounding_error(readings)
        self._falls = int(np.count_nonzero(changes < -self._residue))
        self._all = np.abs(changes, out=changes)
        self._highest = self._residue / RESIDUE
        sizes = self._all[self._all > self._residue]
        self._count, self._sizes = len(sizes), np.sort(thinned(sizes))

    @property
    def noise(self) -> float:
        """The SD of one reading, from the median change.

        That median is 0 for a tag that is coarsely quantised, or logged only on change. If such a tag
        changes often, it is given half of a small change instead.
        """
        if 2 * self._count > len(self._all):
            return MAD_TO_SD * middle(thinned(self._all)) / np.sqrt(2)
        often = self._count >= max(12, len(self._all) / 20)
        return float(self._sizes[len(self._sizes) // 4]) / 2 if often else 0.0

    @property
    def resolution(self) -> float:
        """The step of the last digit: the smallest change, if it comes often enough. Otherwise 0."""
        least = float(self._sizes[0]) if len(self._sizes) else 0.0
        repeats = np.searchsorted(self._sizes, 1.5 * least)
        if repeats >= _DECIMAL_HABIT and is_last_digit(least, self._highest):
            return least
        return least if repeats >= HABIT and self._is_habit(least) else 0.0

    @property
    def usual(self) -> float:
        """The median change, if it is a habit: a noisy tag's jitter, or a counter's tick."""
        rank = max(HABIT, len(self._sizes) // 2)
        size = float(self._sizes[-rank]) if len(self._sizes) >= rank else 0.0
        return max(self.resolution, size * self._is_habit(size))

    def _is_habit(self, size: float) -> bool:
        return habitual(size, self._count, self._falls, len(self._all), self._highest) > 0
