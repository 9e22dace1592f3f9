"""Takes each sample through the scales, and hands out the shifts that stand out.

Whether a shift is large enough to matter is judged later, by `significance`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.declared import Role
from titerwatch.analysis.signal.noise import CHANGES, HABIT, MEMORY, habitual, note_change
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.knn_kernel import Singles, sort_into
from titerwatch.analysis.transitions.regimes import PICKS, pick, regime_scale, seek_regime
from titerwatch.analysis.transitions.shifts import LEVEL, SHIFT, SLOPE, Records, Shift, push
from titerwatch.analysis.transitions.steps import FIRST_JUDGED, seek_step, step_scale

# A tag's latest reading and its row, its extremes, and the level and margin that its open step is held to.
_TAG = np.dtype(
    [("row", np.int64), ("rows", np.int64), *CHANGES, ("is_set", np.int64)]
    + [(name, np.float64) for name in ("value", "lowest", "highest", "mark", "margin")]
)


class ShiftFinder:
    """The scan's state for one batch of about `rows` rows, which is infinite where that is not known."""

    def __init__(self, roles: Sequence[Role], step: float, rows: float, c: Constants) -> None:
        tags, self._lengths, known = len(roles), Lengths.of(rows, step, c), rows < math.inf
        # Compiled code is handed a record by its address, but a tuple field by field.
        self._c = np.array([c], list(Constants.__annotations__.items()))
        self._tags, self._steps = np.zeros(tags, _TAG), np.zeros(tags, SHIFT)
        self._tags["row"] = self._steps["end"] = -1
        self._tags["is_set"] = [role == "set point" for role in roles]
        self._steps["tag"], self._steps["closed"] = np.arange(tags), True
        self._scratch = np.empty(max(c.window, c.sampled, MEMORY, 2 * PICKS * c.hold), np.float32)

        finest = _octave(c.finest * rows if known else 1)
        coarsest = max(finest + 1, _octave(2 * self._lengths.longest_step / c.window))
        self._scales = _scales(tags, range(finest, coarsest + 1), step_scale(c))
        # A batch of unknown length may be short, so its regimes are sought at finer scales as well.
        regime = max(_octave(self._lengths.shortest_regime / c.hold / (1 if known else 3)), 2)
        self._regimes = _scales(tags, range(regime, regime + (3 if known else 5)), regime_scale(c))

    def update(self, rows: NDArray[np.int64], columns: Floats, scores: Floats) -> list[Shift]:
        """The shifts that these rows reveal or carry on, in the order known. Also fills in `scores`."""
        state = self._tags, self._steps, self._scales, self._regimes, self._lengths, self._c[0], self._scratch
        shifts, count, room = [], -1, len(rows) + 64
        while count < 0:
            found = np.empty(room := 2 * room, SHIFT)
            count = _scan(*state, rows, np.ascontiguousarray(columns), scores, found)
            shifts += [Shift(*fields) for fields in found[: max(count, ~count)].tolist()]
        return sorted(shifts, key=lambda each: each.known)

    @property
    def still_open(self) -> list[Shift]:
        return [Shift(*fields) for fields in self._steps[self._steps["closed"] == 0].tolist()]


def _octave(size: float) -> int:
    return round(math.log2(max(size, 1)))


def _scales(tags: int, octaves: range, record: np.dtype[np.void]) -> Records:
    scales = np.zeros((tags, len(octaves)), record)
    scales["size"] = 1 << np.array(octaves)
    return scales


@compiled(allocates=False)
def _scan(
    tags: Records,
    steps: Records,
    scales: Records,
    regimes: Records,
    lengths: Lengths,
    c: Constants,
    scratch: Singles,
    rows: NDArray[np.int64],
    columns: Floats,
    scores: Floats,
    found: Records,
) -> int:
    """Take the samples of `columns` (tags, rows) that each tag has not seen, and put shifts in `found`.

    Returns how many, with the bits inverted if `found` grew full first. An open step is reported anew as it
    grows. `scores` is raised to each row's highest score.
    """
    count = 0
    for index in range(len(tags)):
        tag, step, own, slow = tags[index], steps[index], scales[index], regimes[index]
        for sample in range(len(rows)):
            value, known = columns[index, sample], rows[sample]
            if np.isnan(value) or known <= tag["row"]:
                continue
            gap = known - tag["row"]
            if not tag["readings"] or gap > lengths.longest_step:
                gap = _start_afresh(tag, step, own, slow, value)
            if count + 4 * (gap + len(own) + len(slow)) > len(found):
                return ~count
            last, was_open = tag["value"], not step.closed
            _note(tag, step, value, known, scratch)
            for left in range(gap - 1, -1, -1):  # a gap is crossed in a straight line
                reading = value - (value - last) * left / gap if left else value
                tag["rows"] += 1
                for scale in own:
                    scale["total"] += reading
                    if tag["rows"] & (scale["size"] - 1):
                        continue
                    level, scale["total"] = scale["total"] / scale["size"], 0.0
                    if scale["seen"] >= FIRST_JUDGED:
                        score, count = seek_step(
                            tag, step, scale, level, left, lengths, c, scratch, found, count
                        )
                        scores[sample] = max(scores[sample], score)
                    push(scale["series"][SLOPE], level - scale["series"][LEVEL, -1])
                    push(scale["series"][LEVEL], level)
                    scale["seen"] += 1
                for scale in slow:
                    scale["total"] += reading
                    scale["seen"] *= not left or gap <= scale["size"]
                    if scale["size"] > PICKS:
                        pick(scale, reading, tag["rows"])
                    if not tag["rows"] & (scale["size"] - 1):
                        count = seek_regime(tag, step, scale, c, scratch, found, count)
            if was_open and step.closed and step.end - step.start > lengths.longest_step:
                for scale in own:  # a move without end is the tag's new way, which must be learnt
                    scale["sampled"] = 0
    return count


@compiled(allocates=False)
def _start_afresh(tag: np.void, step: Shift, scales: Records, regimes: Records, value: float) -> int:
    if not tag["readings"]:
        tag["lowest"] = tag["highest"] = value
    tag["value"], tag["rows"], step.closed = value, 0, True
    for scale in scales:
        scale["seen"] = scale["sampled"] = scale["total"] = 0
    for scale in regimes:
        scale["seen"] = scale["pick"] = scale["total"] = scale["means"][-1] = 0
    return 1


@compiled(allocates=False)
def _note(tag: np.void, step: Shift, value: float, row: int, scratch: Singles) -> None:
    """Keep what the tag has shown so far. A step's own changes are not what the tag usually does."""
    if step.closed or tag["changes"] <= MEMORY:
        # A set point's first changes are meant, however alike they are.
        due = not tag["is_set"] if tag["changes"] < MEMORY else not tag["changes"] % MEMORY
        if due and value != tag["value"]:
            sort_into(tag["sizes"], scratch[:MEMORY])
            usual = np.float64(scratch[MEMORY - HABIT])
            step.usual_change = habitual(
                usual, tag["changes"], tag["falls"], tag["readings"], max(tag["highest"], -tag["lowest"])
            )
        note_change(tag, value - tag["value"])
    tag["row"], tag["value"] = row, value
    tag["lowest"], tag["highest"] = min(tag["lowest"], value), max(tag["highest"], value)
    step.known, step.span = row, tag["highest"] - tag["lowest"]
