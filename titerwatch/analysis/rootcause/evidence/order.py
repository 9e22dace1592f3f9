"""Which difference came first. The strongest is nearly always late, and an effect of an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

from titerwatch.analysis.rootcause.evidence.permutation import LEVEL

# One report in 25 has a finding by chance. Most of those miss this p-value, and so cannot go ahead by time.
CLEAR = 0.01
# Among differences that began together, what drives the process counts for this much more than its score.
DRIVING = {"set point": 1.5, "manipulated": 1.25}


class Entrant(NamedTuple):
    """A variable to be ranked. `is_origin` says that most bad batches, each by itself, first left in it."""

    variable: str
    shown_by: float
    score: float
    p_value: float
    role: str
    is_origin: bool


def earliest_first(entrants: Sequence[Entrant], slack: float) -> list[str]:
    """By time, the clear differences and the origin; then the other reliable ones; then the rest.

    Those that showed within `slack` of each other began together.
    """
    order = []
    waiting = sorted(entrants, key=lambda each: -each.score)
    for limit in (CLEAR, LEVEL):
        while tier := [each for each in waiting if each.p_value <= limit or each.is_origin]:
            by_then = min(each.shown_by for each in tier) + slack
            together = [each for each in tier if each.shown_by <= by_then]
            order.append(
                max(together, key=lambda each: (each.is_origin, each.score * DRIVING.get(each.role, 1)))
            )
            waiting.remove(order[-1])
    return [each.variable for each in (*order, *waiting)]
