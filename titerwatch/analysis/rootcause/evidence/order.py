"""Which difference came first. The strongest is nearly always late, and an effect of an earlier one."""

from collections.abc import Sequence
from dataclasses import dataclass

from titerwatch.analysis.rootcause.evidence.permutation import LEVEL
from titerwatch.analysis.rootcause.features.feature import Feature
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.timeline import MOST_MOMENTS, MOST_WINDOWS
from titerwatch.analysis.rootcause.features.transitions import AT_A_STEP

# One report in 25 has a finding by chance. Most of those miss this p-value, and so cannot go ahead by time.
CLEAR = 0.01
# Among differences that began together, what drives the process counts for this much more than its score.
DRIVING = {"set point": 1.5, "manipulated": 1.25}


@dataclass(frozen=True)
class SharedOrigin:
    """Where most bad batches, each judged by itself, first left the good ones.

    `feature` has a typical batch's times. The group's symptoms can show from the `earliest` batch's on.
    """

    feature: Feature
    earliest: float


@dataclass(frozen=True)
class Entrant:
    """A variable to be ranked. `began` is the earliest and the latest time at which its difference did."""

    variable: str
    began: tuple[float, float]
    score: float
    p_value: float
    role: str
    is_origin: bool


def onset(told: Feature, first: Span, length: float) -> tuple[float, float]:
    """When a difference began, in a batch of `length`. `first` is the first span in which it was reliable."""
    (start, _), (opens, closes) = told.span.seconds, first.seconds
    if told.span.series == "batch" or told.kind not in ("level", "value", *AT_A_STEP):
        return closes - length / MOST_WINDOWS, closes
    slack = length / (MOST_WINDOWS if told.source == "offline" else MOST_MOMENTS / 2)
    return start - slack, (start + max(start, opens)) / 2 + slack * (told.source == "inline")


def earliest_first(entrants: Sequence[Entrant]) -> list[str]:
    """By time, the clear differences and the shared origin; then the other reliable ones; then the rest."""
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
