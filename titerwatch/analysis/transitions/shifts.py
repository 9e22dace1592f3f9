"""What the scan reports: one tag's change, counted in rows."""

from dataclasses import dataclass, fields

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from titerwatch.analysis.compiled import compiled

LEVEL, SLOPE, PATTERN = range(3)
TINY = 1e-37  # stands for 0 in a divisor
GOLDEN = 40503  # of 65,536: its multiples pick samples in step with no cycle

Records = NDArray[np.void]


@dataclass(slots=True)
class Shift:
    """One tag's change of level, slope or pattern, from row `start` to row `end`, give or take `block`.

    It was `known` at that row, by when the tag had covered `span` and shown a `usual_change`. Compiled code
    holds it as a record of the type `SHIFT`.
    """

    tag: int
    feature: int
    block: int
    start: int
    end: int
    known: int
    closed: int
    before: float
    after: float
    farthest: float
    score: float
    drift: float  # in a row, just before it
    span: float
    usual_change: float
    announced_at: float | None = None

    @property
    def is_step(self) -> bool:
        return self.feature == LEVEL

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def size(self) -> float:
        return abs(self.after - self.before)

    @property
    def reach(self) -> float:
        return abs(self.farthest - self.before)

    @property
    def length(self) -> int:
        return self.end - self.start


@register_jitable
def pace(step: Shift) -> float:
    """How far the step went in a row."""
    return abs(step.farthest - step.before) / max(step.end - step.start, 1)


SHIFT = np.dtype([(each.name, each.type) for each in fields(Shift)[:-1]])


@compiled(allocates=False)
def push(series: NDArray[np.floating], value: float) -> None:
    """Append `value`, and let the oldest go."""
    for index in range(len(series) - 1):
        series[index] = series[index + 1]
    series[-1] = value
