"""The compiled loop that takes each sample through the scales, and reports the shifts that stand out.

Whether a shift is large enough to matter is judged later, by `significance`.
"""

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import HABIT, MEMORY, RESIDUE, habitual, note_change
from titerwatch.analysis.transitions.blocks import (
    LEVEL,
    SCATTER,
    SLOPE,
    TINY,
    Shift,
    joined,
    log_scatter,
    push,
)
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.knn_kernel import Singles, ranked
from titerwatch.analysis.transitions.regimes import boundary, is_kink, separation
from titerwatch.analysis.transitions.steps import FIRST_JUDGED, begin, follow, novelty, overtakes

Records = NDArray[np.void]


@compiled(allocates=False)
def scan(
    tags: Records,
    steps: Records,
    scales: Records,
    rows: NDArray[np.int64],
    columns: Floats,
    lengths: Lengths,
    c: Constants,
    scores: Floats,
    scratch: Singles,
    found: Records,
) -> int:
    """Take the samples of `columns` (tags, rows) that each tag has not seen, and put shifts in `found`.

    Returns how many, with the sign turned if `found` grew full first. An open step is reported anew as it
    grows. `scores` is raised to each row's highest score.
    """
    count = 0
    for index in range(len(tags)):
        tag, step, own, column = tags[index], steps[index], scales[index], columns[index]
        for sample in range(len(rows)):
            value, known = column[sample], rows[sample]
            if np.isnan(value) or known <= tag["row"]:
                continue
            gap = known - tag["row"]
            if not tag["readings"] or gap > lengths.longest_step:
                gap = _start_afresh(tag, step, own, value)
            if count + 4 * (gap + len(own)) > len(found):
                return -count
            last, was_open = tag["value"], not step.closed
            _note(tag, step, value, known, scratch)
            for left in range(gap - 1, -1, -1):  # a gap is crossed in a straight line
                mean, variance, covariance = value - (value - last) * left / gap if left else value, 0.0, 0.0
                for scale in own:
                    if scale["seeks_steps"] and scale["seen"] >= FIRST_JUDGED:
                        score, count = _seek_step(
                            tag, step, scale, mean, left, lengths, c, scratch, found, count
                        )
                        scores[sample] = max(scores[sample], score)
                    if scale["seeks_steps"] or scale["seeks_regimes"]:
                        push(scale["series"][LEVEL], mean)
                        push(scale["series"][SLOPE], mean - scale["mean"])
                    pair = joined(scale, mean, variance, covariance)
                    scale["mean"], scale["variance"], scale["covariance"] = mean, variance, covariance
                    scale["seen"] += 1
                    scale["unbroken"] = 0 if left and gap > scale["size"] else scale["unbroken"] + 1
                    if scale["seeks_regimes"]:
                        count = _seek_regime(tag, step, scale, known - left, c, scratch, found, count)
                    if scale["seen"] % 2:
                        break
                    mean, variance, covariance = pair
            if was_open and step.closed and step.end - step.start > lengths.longest_step:
                for scale in own:  # a move without end is the tag's new way, which must be learnt
                    scale["sampled"] = 0
    return count


@compiled(allocates=False)
def _start_afresh(tag: np.void, step: Shift, scales: Records, value: float) -> int:
    if not tag["readings"]:
        tag["lowest"] = tag["highest"] = value
    tag["value"], step.closed = value, True
    for scale in scales:
        scale["seen"] = scale["unbroken"] = scale["sampled"] = 0
    return 1


@compiled(allocates=False)
def _note(tag: np.void, step: Shift, value: float, row: int, scratch: Singles) -> None:
    """Keep what the tag has shown so far. A step's own changes are not what the tag usually does."""
    if step.closed or tag["changes"] <= MEMORY:
        # A set point's first changes are meant, however alike they are.
        due = not tag["is_set"] if tag["changes"] < MEMORY else not tag["changes"] % MEMORY
        if due and value != tag["value"]:
            usual = ranked(tag["sizes"], MEMORY - HABIT + 1, scratch)
            step.usual_change = habitual(
                usual, tag["changes"], tag["falls"], tag["readings"], max(tag["highest"], -tag["lowest"])
            )
        note_change(tag, value - tag["value"])
    tag["row"], tag["value"] = row, value
    tag["lowest"], tag["highest"] = min(tag["lowest"], value), max(tag["highest"], value)
    step.known, step.span = row, tag["highest"] - tag["lowest"]


@compiled(allocates=False)
def _seek_step(
    tag: np.void,
    step: Shift,
    scale: np.void,
    level: float,
    left: int,
    lengths: Lengths,
    c: Constants,
    scratch: Singles,
    found: Records,
    count: int,
) -> tuple[float, int]:
    """For a block that ends `left` rows before the tag's latest: its score, and the new count of `found`."""
    row, size = tag["row"] - left, scale["size"]
    centre = row - size // 2
    score, usual = novelty(step, scale, level, row, not left, c, scratch)
    if score > c.threshold:
        jumps = abs(level - scale["mean"]) > c.threshold * usual
        if not step.closed and jumps and overtakes(step, scale, level, c):
            step.closed, step.end = True, min(step.end, centre - size)
            found[count] = step
            count += 1
        if step.closed:
            begin(step, scale, level, centre, c)
            step.score, tag["mark"], tag["margin"] = score, level, c.threshold * usual
    if not step.closed and size == step.block:
        # On a coarse grid, a full rest would run two feeds together.
        wait = max(min(c.rest * size, lengths.brief), (FIRST_JUDGED + 1) * size)
        if level == 0:
            wait = max(wait, min(lengths.dropout, c.moment * row))
        follow(tag, step, level, centre, wait, lengths.longest_step, c)
        found[count] = step
        count += step.closed or centre - step.end <= size  # while it rests there is no news
    return score, count


@compiled(allocates=False)
def _seek_regime(
    tag: np.void,
    step: Shift,
    scale: np.void,
    row: int,
    c: Constants,
    scratch: Singles,
    found: Records,
    count: int,
) -> int:
    push(scale["series"][SCATTER], log_scatter(scale))
    blocks, size = min(scale["unbroken"] - 1, 2 * c.hold), scale["size"]
    if 2 * blocks < 3 * c.hold:
        return count
    for feature in range(SLOPE, SCATTER + (size >= c.hold)):
        series = scale["series"][feature, -blocks:]
        least = RESIDUE * abs(scale["mean"]) + TINY if feature == SLOPE else 1 / size
        score = separation(series, least, c, scratch)
        if score > c.regime_threshold:
            back, old, new = boundary(series, c, scratch)
            if feature == SLOPE and not is_kink(series, new - old, c):
                continue
            found[count] = step
            shift = found[count]
            shift.feature, shift.block, shift.score, shift.closed = feature, size, score, True
            shift.start = shift.end = row - back * size - (size // 2 if feature == SLOPE else 0)
            shift.before = old / size if feature == SLOPE else np.exp(old)
            shift.after = shift.farthest = new / size if feature == SLOPE else np.exp(new)
            count += 1
    return count
