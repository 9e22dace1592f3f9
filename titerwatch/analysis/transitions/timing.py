"""A finished batch's steps, timed and sized on the samples around them."""

from dataclasses import replace

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import middle
from titerwatch.analysis.transitions.shifts import TINY, Shift


def refined(step: Shift, column: Floats, earliest: int, latest: int, rest: int, noise: float) -> Shift:
    """`step` with a least-squares corner at each end, and the median of `rest` rows on each side.

    Only the rows from `earliest` to `latest` are looked at. `column` has no NaN.
    """
    margin = 2 * step.block + step.length // 2
    low, high = max(earliest, step.start - margin), min(latest, step.end + margin)
    before, after = middle(column[low : step.start + 1]), middle(column[step.end : high + 1])
    if abs(after - before) <= max(noise, TINY):
        return replace(step, before=before, after=after)
    progress = ((column[low : high + 1] - before) / (after - before)).round(7).clip(-0.5, 1.5)
    centre = int((progress.clip(0, 1) - 0.5001).cumsum()[:-1].argmin())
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


@compiled(allocates=False)
def _corner(progress: Floats) -> int:
    """Where a series that rests at 0 starts to rise: the least-squares c of b × max(0, i − c)ᵖ.

    p is 1 for a pump, or 2 for a loop that gathers speed, where that fits clearly better.
    """
    total = linear = summed = squares = fourths = best_line = best_curve = 0.0
    energy, straight, curved = progress[0] ** 2, len(progress) - 2, len(progress) - 2
    # Repeated sums from the far end give Σ yᵢ (i − c) and Σ yᵢ (i − c)² for each c in turn.
    for back in range(1, len(progress)):
        total, energy = total + progress[-back], energy + progress[-back] ** 2
        linear, summed = linear + total, summed + linear + total
        squares, fourths = squares + back**2, fourths + float(back) ** 4
        line, curve = max(linear, 0.0) ** 2 / squares, max(2 * summed - linear, 0.0) ** 2 / fourths
        if line > best_line:
            best_line, straight = line, len(progress) - 1 - back
        if curve > best_curve:
            best_curve, curved = curve, len(progress) - 1 - back
    clearly = best_curve - best_line > (energy - best_curve) / 2 + 1e-6 and straight - curved > 2
    return curved if clearly else straight
