"""A finished batch's steps, timed and sized on the samples around them."""

from dataclasses import replace

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.signal.noise import middle
from titerwatch.analysis.transitions.blocks import TINY, Shift


def refined(step: Shift, column: Floats, earliest: int, latest: int, rest: int, noise: float) -> Shift:
    """`step` with a least-squares corner at each end, and the median of `rest` rows on each side.

    Only the rows from `earliest` to `latest` are looked at. `column` has no NaN.
    """
    margin = 2 * step.block + step.length // 2
    low, high = max(earliest, step.start - margin), min(latest, step.end + margin)
    before, after = middle(column[low : step.start + 1]), middle(column[step.end : high + 1])
    if abs(after - before) <= max(noise, TINY):
        return replace(step, before=before, after=after)
    progress = np.clip(np.round((column[low : high + 1] - before) / (after - before), 7), -0.5, 1.5)
    centre = int(np.argmin(np.cumsum(np.clip(progress, 0, 1) - 0.5001)[:-1]))
    start = low + _corner(progress[: centre + 2])
    end = high - _corner(1 - progress[centre:][::-1])
    # A loop that settles slowly is still short of its new level when the step ends.
    settled = min(end + min(end - start, rest) // 2, latest)
    return replace(
        step,
        start=start,
        end=end,
        block=max(1, round((end - start) * min(1.0, noise / abs(after - before)))),
        before=middle(column[max(earliest, start - rest) : start + 1]),
        after=middle(column[settled : min(settled + rest, latest) + 1]),
    )


def _corner(progress: Floats) -> int:
    """Where a series that rests at 0 starts to rise: the least-squares c of b × max(0, i − c)ᵖ.

    p is 1 for a pump, or 2 for a loop that gathers speed, where that fits clearly better.
    """
    steps = np.arange(1.0, len(progress))
    # Repeated sums from the far end give Σ yᵢ (i − c) and Σ yᵢ (i − c)² for every c at once.
    linear = np.cumsum(np.cumsum(progress[:0:-1]))
    square = 2 * np.cumsum(linear) - linear
    fits = [np.maximum(sums, 0) ** 2 / np.cumsum(steps ** (2 * p)) for p, sums in ((1, linear), (2, square))]
    straight, curved = (len(steps) - 1 - int(np.argmax(fit)) for fit in fits)
    residual = progress @ progress - fits[1].max()
    clearly = fits[1].max() - fits[0].max() > residual / 2 + 1e-6 and straight - curved > 2
    return curved if clearly else straight
