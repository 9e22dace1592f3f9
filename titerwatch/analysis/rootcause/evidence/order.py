"""Which difference came first. The strongest is nearly always late, and an effect of an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

from titerwatch.analysis.rootcause.evidence.permutation import LEVEL
from titerwatch.analysis.rootcause.features.feature import Feature
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.transitions import AT_A_STEP

# One report in 25 has a finding by chance. Most of those miss this p-value, and so cannot go ahead by time.
CLEAR = 0.01
# Among differences that began together, what drives the process counts for this much more than its score.
DRIVING = {"set point": 1.5, "manipulated": 1.25}
# The start of a tag's level or step is known to this share of a window.
SHARP = 1 / 15


class Entrant(NamedTuple):
    """A variable to be ranked. `began` is the earliest and the latest time at which its difference did."""

    variable: str
    began: tuple[float, float]
    score: float
    p_value: float
    role: str
    is_origin: bool


def onset(told: Feature, first: Span, window: float) -> tuple[float, float]:
    """When a difference began. `first` is the first span in which it was reliable."""
    (start, _), (opens, closes) = told.span.seconds, first.seconds
    if told.source == "offline" or told.span.series == "batch" or told.kind not in ("level", *AT_A_STEP):
        return closes - window, closes
    middle = (start + max(start, opens)) / 2
    return middle - SHARP * window, middle + SHARP * window


def earliest_first(entrants: Sequence[Entrant]) -> list[str]:
    """By time, the clear differences and the origin; then the other reliable ones; then the rest."""
    order = []
    waiting = sorted(entrants, key=lambda each: -each.score)
    for limit in (CLEAR, LEVEL):
        while tier := [each for each in waiting if each.p_value <= limit or each.is_origin]:
            by_then = min(each.began[1] for each in tier)
            together = [each for each in tier if each.began[0] <= by_then]
            order.append(
                max(together, key=lambda each: (each.is_origin, each.score * DRIVING.get(each.role, 1)))
            )
            waiting.remove(order[-1])
    return [each.variable for each in (*order, *waiting)]
