"""Which of the variables that went off course together is the cause, live and afterwards alike."""

import math
from collections.abc import Sequence

import numpy as np

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.baseline import Baseline
from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.monitor.crossings import Crossing, Judgement


def opening(
    baseline: Baseline, judgement: Judgement, lead: Crossing, crossings: Sequence[Crossing], until: int
) -> list[Crossing]:
    """Those `crossings` that were under way with `lead`, likeliest cause first, by the ticks before `until`.

    A cause steps and stays, while an answer to it builds up, swings or fades. It is also likelier to be an
    output than a measured tag. A failed output may stay inside its own wide limits, so one that was merely
    unusual all that while is named too, where it is the likeliest.
    """
    grid = judgement.envelope.grid
    # The longer a view needed to see it, the less exact its onset.
    latest = lead.start + 2 + (lead.seen - lead.start) // constants.WIDENING
    together = [each for each in crossings if each.start <= latest and each.lasts_beyond(lead.start)]
    end = min(lead.start + judgement.quiet, max(each.end or until for each in together))
    horizon = min(until, max(lead.end or until, end))
    roles = [baseline.role(variable) for variable in grid.variables]
    suspects = [
        each
        for each in judgement.suspects(lead.start, horizon)
        if roles[each.column] != "measured" and each.start <= latest and each.lasts_beyond(end - 2)
    ]

    def odds(crossing: Crossing) -> float:
        own = [each for each in (*together, *suspects) if each.column == crossing.column]
        score = max(judgement.peak(each, max(horizon, each.seen + 1)) for each in own)
        prior = constants.OUTPUT_ODDS if roles[crossing.column] in ("set point", "manipulated") else 1
        own_end = min(crossing.end or end, end)
        lasted = (own_end - lead.start) / (end - lead.start)
        return prior * _steadiness(judgement, crossing, lead.start, own_end) * lasted * math.sqrt(score)

    ranked = sorted([*together, *suspects], key=lambda each: (-odds(each), each.view.quantity != "stuck"))
    return [ranked[0], *(each for each in ranked[1:] if each in together)]


def _steadiness(judgement: Judgement, crossing: Crossing, start: int, end: int) -> float:
    """The mean offset over its ripple. An output that stands still has none, though the course moves on."""
    grid = judgement.envelope.grid
    span = 0, slice(start + (grid.tick > grid.step), end), crossing.column  # The onset is inside a tick.
    offsets, values = judgement.offsets["level"][span], judgement.trace.mean[span]
    if crossing.view.change:  # An offset that was there before is no part of it.
        before = judgement.offsets["level"][0, max(start - judgement.quiet, 0) : start, crossing.column]
        offsets = offsets - np.nan_to_num(mean_present(before))
    known = np.isfinite(offsets + values)
    if crossing.view.quantity in ("variability", "silent") or known.sum() < 2:
        return 1.0
    size, ripple = abs(offsets[known].mean()), min(offsets[known].std(), values[known].std())
    return float(size / ripple) if size < constants.MOST_STEADY * ripple else constants.MOST_STEADY
