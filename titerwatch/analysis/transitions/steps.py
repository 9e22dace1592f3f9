"""Steps: a block whose level or slope is far from its nearest neighbours opens one, and rest closes it.

A tag is followed in blocks of 1, 2, 4, ... samples, so a change of any speed is abrupt at one of these
scales, and the memory needed does not grow with the batch.
"""

import math
from functools import cache

import numpy as np

from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import RESIDUE, median_of_three
from titerwatch.analysis.transitions.constants import Constants, Lengths
from titerwatch.analysis.transitions.knn_kernel import Singles, distance, distance_bound, sort_into
from titerwatch.analysis.transitions.shifts import GOLDEN, LEVEL, SLOPE, TINY, Records, Shift, pace, push

FIRST_JUDGED = 3  # blocks that give two slopes to compare a third with


@cache
def step_scale(c: Constants) -> np.dtype[np.void]:
    """One tag at one scale. Each series has its latest block last; the slope is in units for each block."""
    return np.dtype(
        [(name, np.int64) for name in ("size", "seen", "sampled")]
        + [("total", np.float64), ("series", np.float64, (2, c.window))]
        + [("usual", np.float64, (2,)), ("distances", np.float32, (2, c.sampled))],
        align=True,
    )


@compiled(allocates=False)
def seek_step(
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
    row, size, latest = tag["row"] - left, scale["size"], scale["series"][LEVEL, -1]
    centre = row - size // 2
    score, usual = _novelty(step, scale, level, row, not left, c, scratch)
    if score > c.threshold:
        jumps = abs(level - latest) > c.threshold * usual
        if not step.closed and jumps and _overtakes(step, scale, level, c):
            step.closed, step.end = True, min(step.end, centre - size)
            found[count] = step
            count += 1
        if step.closed:
            _begin(step, scale, level, centre, c)
            step.score, tag["mark"], tag["margin"] = score, level, c.threshold * usual
    if not step.closed and size == step.block:
        # On a coarse grid, a full rest would run two feeds together.
        wait = max(min(c.rest * size, lengths.brief), (FIRST_JUDGED + 1) * size)
        if level == latest and tag["value"] == tag["lowest"] and not tag["is_set"]:  # a lost signal?
            wait = max(wait, min(lengths.dropout, c.moment * row))
        _follow(tag, step, level, centre, wait, lengths.longest_step, c)
        found[count] = step
        count += step.closed or centre - step.end <= size  # while it rests there is no news
    return score, count


@compiled(allocates=False)
def _novelty(
    step: Shift, scale: np.void, level: float, row: int, learn: bool, c: Constants, scratch: Singles
) -> tuple[float, float]:
    """The score of a new block that ends at `row`, and the usual distance that it is a multiple of.

    The score is Equation 7 from its level, or its slope, to the window before it. A feature has no say while
    the tag's last `step` would still make it new.
    """
    seen, score, unit = scale["seen"], 0.0, 0.0
    since_step = (row - step.end) / scale["size"] - 1 if step.closed else np.inf
    if not scale["sampled"]:
        scale["usual"][:] = max(abs(scale["series"][SLOPE, -1]), abs(scale["series"][SLOPE, -2]))
    learn = learn and (scale["sampled"] < c.window or seen * GOLDEN & 0xFFFF < 0x4000)
    scale["sampled"] += learn
    least = step.usual_change * c.digits / c.threshold / math.sqrt(scale["size"])
    least = max(least, RESIDUE * abs(level), TINY)
    for feature in (LEVEL, SLOPE):
        series, past = scale["series"][feature], scale["distances"][feature]
        window = series[-min(seen - feature, c.window) :]
        value = level - scale["series"][LEVEL, -1] if feature == SLOPE else level
        k = math.ceil(c.neighbours * len(window))
        usual = max(scale["usual"][feature], least)
        heard = since_step >= (1 if feature == SLOPE else k)
        if not learn and not (heard and distance_bound(value, window, k) > c.threshold * usual):
            continue
        far = distance(value, window, k, usual, scratch)
        if heard and far > score * usual:
            score, unit = far / usual, usual
        if learn:
            # One step must not become what is usual, while a lasting restlessness soon does.
            push(past, min(far, c.margin * usual) if scale["sampled"] > FIRST_JUDGED + 1 else far)
            count = min(scale["sampled"], len(past))
            if count < len(past) or not scale["sampled"] % c.rest:
                sort_into(past[-count:], scratch[:count])
                scale["usual"][feature] = scratch[math.ceil(c.usual * count) - 1]
    return score, unit


@compiled(allocates=False)
def _overtakes(step: Shift, scale: np.void, level: float, c: Constants) -> bool:
    """Whether a new block moves so much faster than the open step that it begins another."""
    grown = step.end - step.start > FIRST_JUDGED * step.block
    speed = abs(level - scale["series"][LEVEL, -1]) / scale["size"]
    return scale["size"] < step.block + grown and c.pace * speed > pace(step)


@compiled(allocates=False)
def _begin(step: Shift, scale: np.void, level: float, centre: int, c: Constants) -> None:
    """Open `step` at a new block, and date it back over the blocks that were already on their way."""
    levels = scale["series"][LEVEL]
    back, rise = 1, level - scale["series"][LEVEL, -1]
    while back < min(c.neighbours * min(scale["seen"], c.window), (centre - step.end) // scale["size"]):
        if not (levels[-back] - levels[-back - 1]) / rise > 2 * c.pace:
            break
        back += 1
    paused = (centre - step.end) // scale["size"] - back
    step.start, step.end = max(centre - back * scale["size"], step.end), centre
    step.before, step.farthest = median_of_three(levels[-back], levels[-back - 1], levels[-back - 2]), level
    # An earlier step spoils only one third of the window.
    third = (min(scale["seen"], c.window) - back) // 3
    marks = levels[len(levels) - back - 3 * third :: max(third, 1)]
    rises = (marks[1] - marks[0], marks[2] - marks[1], marks[3] - marks[2]) if third else (0.0, 0.0, 0.0)
    drift = abs(median_of_three(*rises)) / max(third * scale["size"], 1)
    # Just after another step, what seems drift may be one noisy ramp that was cut in two.
    step.drift = min(drift, step.drift) if step.block and paused < third else drift
    step.block, step.closed = scale["size"], False


@compiled(allocates=False)
def _follow(
    tag: np.void, step: Shift, level: float, centre: int, wait: float, longest: float, c: Constants
) -> None:
    """Carry the open step on to a new block of its own scale, and close it once the tag rests."""
    waited = centre - step.end
    kept_up = min(c.pace * pace(step) * waited, abs(step.farthest - step.before) / 2)
    # Turning back takes the whole margin, or noise would carry the step on to and fro.
    onward = (level > tag["mark"]) == (step.farthest > step.before)
    margin = tag["margin"] / 2 if onward else tag["margin"]
    if abs(level - tag["mark"]) > max(margin, kept_up) + step.drift * waited:
        tag["mark"], step.end = level, centre
    if abs(level - step.before) > abs(step.farthest - step.before):
        step.farthest = level
    step.after = level if step.end == centre else (step.after + level) / 2
    step.score = max(step.score, c.threshold * abs(level - step.before) / tag["margin"])
    length = step.end - step.start
    # A slow ramp gets the time that it needs to show progress through the noise.
    wait = max(wait, c.pace * length, 2 * tag["margin"] / pace(step) if length > step.block else 0.0)
    step.closed = centre - step.end >= min(wait, longest / 2) or length > longest
