"""A tag's recent past as blocks of 1, 2, 4, ... samples, with the level, slope and scatter of each block.

A change of any speed is abrupt at one of these scales, and the memory needed does not grow with the batch.
"""

from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import CHANGES, RESIDUE
from titerwatch.analysis.transitions.constants import Constants

LEVEL, SLOPE, SCATTER = range(3)
TINY = 1e-37  # stands for 0 in a divisor


@dataclass(slots=True)
class Shift:
    """One tag's change of level, slope or scatter, from row `start` to row `end`, give or take `block`.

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
# A tag's latest reading and its row, its extremes, and the level and margin that its open step is held to.
TAG = np.dtype(
    [("row", np.int64), *CHANGES, ("is_set", np.int64)]
    + [(name, np.float64) for name in ("value", "lowest", "highest", "mark", "margin")]
)


@cache
def scale_type(c: Constants) -> np.dtype[np.void]:
    """One tag at one scale. Each series has its latest block last; the slope is in units for each block."""
    kept = max(c.window, 2 * c.hold)
    return np.dtype(
        [(name, np.int64) for name in ("size", "seen", "unbroken", "sampled")]
        + [(name, np.bool_) for name in ("seeks_steps", "seeks_regimes")]
        + [(name, np.float64) for name in ("mean", "variance", "covariance")]  # of the latest block
        + [("series", np.float64, (3, kept))]
        + [("usual", np.float64, (2,)), ("distances", np.float32, (2, c.sampled))],
        align=True,
    )


@compiled(allocates=False)
def push(series: NDArray[np.floating], value: float) -> None:
    """Append `value`, and let the oldest go."""
    for index in range(len(series) - 1):
        series[index] = series[index + 1]
    series[-1] = value


@compiled(allocates=False)
def joined(scale: np.void, mean: float, variance: float, covariance: float) -> tuple[float, float, float]:
    """The mean, variance and covariance with time of the scale's latest block and the next, as one."""
    rise = mean - scale["mean"]
    return (
        scale["mean"] + rise / 2,
        (scale["variance"] + variance) / 2 + rise**2 / 4,
        (scale["covariance"] + covariance) / 2 + rise * scale["size"] / 4,
    )


@compiled(allocates=False)
def log_scatter(scale: np.void) -> float:
    """The log of the latest block's SD about its own straight line."""
    line = 12 * scale["covariance"] ** 2 / max(scale["size"] ** 2 - 1, 1)
    residue = RESIDUE * scale["variance"] + (RESIDUE * scale["mean"]) ** 2 + TINY**2
    return np.log(max(scale["variance"] - line, residue)) / 2
