"""Runs the scan over a batch's rows, and hands out the shifts that it finds."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.declared import Role
from titerwatch.analysis.signal.noise import MEMORY
from titerwatch.analysis.transitions.blocks import SHIFT, TAG, Shift, scale_type
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.scan import scan


class ShiftFinder:
    """The scan's state for one batch of about `rows` rows, which is infinite where that is not known."""

    def __init__(self, roles: Sequence[Role], step: float, rows: float, c: Constants) -> None:
        tags, self._lengths, known = len(roles), Lengths.of(rows, step, c), rows < math.inf
        # Compiled code is handed a record by its address, but a tuple field by field.
        self._c = np.array([c], list(Constants.__annotations__.items()))[0]
        self._tags, self._steps = np.zeros(tags, TAG), np.zeros(tags, SHIFT)
        self._tags["row"] = self._steps["end"] = -1
        self._tags["is_set"] = [role == "set point" for role in roles]
        self._steps["tag"], self._steps["closed"] = np.arange(tags), True
        self._scratch = np.empty(max(c.window, c.sampled, MEMORY) + 2 * c.hold, np.float32)

        finest = _power_of_two(c.finest * rows if known else 1)
        coarsest = max(2 * finest, _power_of_two(2 * self._lengths.longest_step / c.window))
        # A batch of unknown length may be short, so its regimes are sought at finer scales as well.
        shortest = self._lengths.shortest_regime / (1 if known else 3)
        regime = _power_of_two(max(shortest / c.hold, finest, c.hold / 2))
        sizes = 1 << np.arange((regime * (4 if known else 16)).bit_length())
        self._scales = np.zeros((tags, len(sizes)), scale_type(c))
        self._scales["size"] = sizes
        self._scales["seeks_steps"] = (finest <= sizes) & (sizes <= coarsest)
        self._scales["seeks_regimes"] = sizes >= regime

    def update(self, rows: NDArray[np.int64], columns: Floats, scores: Floats) -> list[Shift]:
        """The shifts that these rows reveal or carry on, in the order known. Also fills in `scores`."""
        state, columns = (self._tags, self._steps, self._scales), np.ascontiguousarray(columns)
        found = np.empty(8 * (int(self._lengths.longest_step) + self._scales.shape[1]) + len(rows), SHIFT)
        shifts, count = [], -1
        while count < 0:
            count = scan(*state, rows, columns, self._lengths, self._c, scores, self._scratch, found)
            shifts += [Shift(*fields) for fields in found[: abs(count)].tolist()]
        return sorted(shifts, key=lambda each: each.known)

    @property
    def still_open(self) -> list[Shift]:
        return [Shift(*fields) for fields in self._steps[self._steps["closed"] == 0].tolist()]


def _power_of_two(size: float) -> int:
    return 1 << round(math.log2(max(size, 1)))
