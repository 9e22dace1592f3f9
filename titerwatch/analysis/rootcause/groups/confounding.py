"""How the outcome lines up with the calendar, the reactor or a lot, which findings cannot be told from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.listing import listed
from titerwatch.analysis.rootcause.grouping import Group
from titerwatch.analysis.rootcause.groups.allowance import Allowance, shuffles
from titerwatch.analysis.rootcause.groups.selection import is_dated

# A rival explanation must account for this share of the outcome's variance, and be this unlikely by chance.
STRONG = 0.5
RARE = 0.02
# Each term of a drift must gain this much chi-square, which chance gives 1 time in 70.
TERM_COST = 6.0
MOST_DEGREES = 3


def drift_of(values: Floats, allowance: Allowance) -> int:
    """The degree of the curve that the `values` follow over the calendar; 0 if there is none.

    A change at one time is no drift, but the event to be explained. That is so where a stretch of the
    calendar fits better than the curve.
    """
    freedom = max(0, len(values) - allowance.terms.shape[1] - MOST_DEGREES)
    rests = [np.nan_to_num(replace(allowance, drift=n).rest(values)) for n in range(MOST_DEGREES + 1)]
    left = np.square(rests).sum(axis=1)

    def cost(squares: float, terms: int) -> float:
        return freedom * np.log(max(squares, 1e-12 * left[0], 1e-300)) + TERM_COST * terms

    degree = min(range(len(left)), key=lambda n: cost(left[n], n))
    stretch = _stretch(rests[0]) if degree else None
    # A stretch has two terms: its time and its size.
    if stretch and cost(left[0] - stretch[1], 2) < cost(left[degree], degree):
        return 0
    return degree


def confounders(
    cases: Sequence[Case], badness: Floats, good: Group, bad: Group, calendar: bool
) -> Iterator[str]:
    """A warning for each rival explanation of the `badness` of the `cases`, which are in order of time."""
    if min(len(good.batches), len(bad.batches)) < 2 or not badness.any():
        return
    if calendar and (found := _stretch(badness)):
        group, stretch = bad if badness[found[0]].sum() > 0 else good, cases[found[0]]
        order = (
            "the calendar" if is_dated(cases) else "the order of the batch names, and so perhaps the calendar"
        )
        members = sum(case.name in group.batches for case in stretch)
        share = "all" if members == len(group.batches) else f"{members} of the"
        yield (
            f"The groups are confounded with {order}: {share} "
            f"{len(group.batches)} {group.phrase} came close together, from batch {stretch[0].name} to "
            f"{stretch[-1].name}. Anything else that changed over time would show up here too."
        )
    for column in sorted({column for case in cases for column in case.context}):
        labels = {case.name: case.context.get(column) or "none" for case in cases}
        if lines_up(list(labels.values()), badness):
            sides = [
                f"{group.phrase} had {listed(sorted({labels[name] for name in group.batches}), 4)}"
                for group in (good, bad)
            ]
            yield (
                f"The groups are confounded with {column}: {sides[0]}, and {sides[1]}. These data cannot "
                f"tell the effect of {column} from that of a finding. To allow for it, use --within."
            )


def lines_up(labels: Sequence[str], values: Floats) -> bool:
    """Whether the labels account for the batches' values."""
    members = np.array(labels)[:, None] == np.unique(labels)
    explained = (_shuffled(values) @ members) ** 2 / members.sum(axis=0)
    return members.shape[1] < len(labels) and _is_rival(explained.sum(axis=1), values)


def _stretch(values: Floats) -> tuple[slice, float] | None:
    """The unbroken stretch of batches that accounts for the values, and the sum of squares that it does.

    One that begins the campaign is a step, and any other a passing episode.
    """
    count = len(values)
    marks = np.unique(np.linspace(0, count, min(count, 40) + 1).round().astype(int))[:-1]
    first, last = (marks[each] for each in np.triu_indices(len(marks), 1))
    running, size = np.pad(np.cumsum(_shuffled(values), axis=1), ((0, 0), (1, 0))), last - first
    explained = (running[:, last] - running[:, first]) ** 2 * count / (size * (count - size))
    for tried, rare in ((explained * (first == 0), 0.1 if count < 10 else RARE), (explained, RARE)):
        if _is_rival(tried.max(axis=1), values, rare):
            best = tried[0].argmax()
            return slice(first[best], last[best]), tried[0, best]
    return None


def _shuffled(values: Floats) -> Floats:
    return (values - values.mean())[shuffles(values, np.zeros(len(values), dtype=np.intp), 1000)]


def _is_rival(explained: Floats, values: Floats, rare: float = RARE) -> bool:
    """`explained` is the sum of squares between the rival's classes: the real one, then each shuffle's."""
    share = explained[0] / (len(values) * values.var())
    chance = np.mean(explained >= (1 - 1e-9) * explained[0])
    return bool(share >= STRONG and chance <= (0.1 if share > 0.999 else rare))
