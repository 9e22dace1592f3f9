"""Sort batches into groups by their outcome: by thresholds, by labels, by a change, or by a natural split."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations, pairwise

import numpy as np

from titerwatch.analysis.baseline.outcome import is_good
from titerwatch.analysis.case import Case, Exclusion
from titerwatch.errors import InputError

MOST_GROUPS = 8
ALL_PAIRS_UP_TO = 3
GOOD_WORDS = {"good", "ok", "pass", "passed", "normal", "golden", "accepted", "released", "yes", "true"}
BAD_WORDS = {"bad", "fail", "failed", "abnormal", "poor", "rejected", "oos", "no", "false"}


@dataclass(frozen=True)
class Grouping:
    """With nothing given, a number is tested as it is, and each label is a group.

    `change` is the first batch after a remedy, or its date. `since` is the first to count as before it.
    `within` names the known factors, among the batches' context, that are allowed for.
    """

    threshold: float | Sequence[float] | None = None
    good: str | Sequence[str] | None = None
    bad: str | Sequence[str] | None = None
    higher_is_better: bool = True
    change: str | datetime | None = None
    since: str | datetime | None = None
    within: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.thresholds and self.labels:
            raise InputError("Give either a threshold or good and bad labels, not both.")
        if not all(map(math.isfinite, self.thresholds)):
            raise InputError("A threshold must be a finite number.")
        if len({_key(label) for label in self.labels}) < len(self.labels):
            raise InputError(f"The good and bad labels must all differ: {', '.join(self.labels)}.")
        if self.since is not None and self.change is None:
            raise InputError("'since' bounds the batches before a change, so give the change too.")

    @property
    def thresholds(self) -> list[float]:
        return sorted({float(each) for each in _listed(self.threshold)})

    @property
    def labels(self) -> list[str]:
        return [*_listed(self.good), *_listed(self.bad)]

    def is_good(self, outcome: float) -> bool | None:
        """Whether a number meets every threshold; None where there is none."""
        hardest = (max if self.higher_is_better else min)(self.thresholds, default=None)
        return is_good(outcome, hardest, (), self.higher_is_better)


@dataclass(frozen=True)
class Group:
    """`name` is short, for a legend. `phrase` fits a sentence, and `rule` says who belongs."""

    name: str
    phrase: str
    rule: str
    batches: tuple[str, ...]
    by_date: bool = False


@dataclass(frozen=True)
class Split:
    """`groups` runs from best to worst. `note` says what was chosen for the user.

    A `graded` outcome is tested as a number, and its two groups serve to tell and draw the result.
    """

    groups: tuple[Group, ...] = ()
    thresholds: tuple[float, ...] = ()
    excluded: tuple[Exclusion, ...] = ()
    note: str = ""
    graded: bool = False

    @property
    def ranked(self) -> list[Group]:
        """Before and after a change are neither good nor bad."""
        return [group for group in self.groups if not group.by_date]

    @property
    def pairs(self) -> list[tuple[Group, Group]]:
        """The best against the worst, then the rest. Many groups are each compared with the best alone."""
        ranked = self.ranked
        every = list(combinations(ranked, 2))[: None if len(ranked) <= ALL_PAIRS_UP_TO else len(ranked) - 1]
        every.sort(key=lambda pair: pair != (ranked[0], ranked[-1]))
        return every + [pair for pair in pairwise(self.groups) if pair[1].by_date]

    def group_of(self, batch: str) -> str | None:
        return next((group.name for group in self.groups if batch in group.batches), None)


def split(cases: Sequence[Case], outcome: str, grouping: Grouping) -> Split:
    """All `cases` have an outcome. Raises InputError unless they make at least two groups."""
    if not cases:
        raise InputError(f"No usable batch has a value of {outcome}, so there is nothing to compare.")
    numbers = {case.name: case.outcome for case in cases if isinstance(case.outcome, float)}
    if grouping.labels or (not grouping.thresholds and len(numbers) <= len(cases) / 2):
        return _by_label(cases, outcome, grouping)
    if not numbers:
        raise InputError(
            f"{outcome} holds labels such as {cases[0].outcome!r}, so a threshold cannot split it. "
            "Give the good and bad labels instead."
        )
    thresholds = grouping.thresholds or [natural_threshold(list(numbers.values()), outcome)]
    groups = _by_threshold(numbers, outcome, thresholds, grouping.higher_is_better)
    text = [case for case in cases if case.name not in numbers]
    return Split(
        tuple(reversed(groups) if grouping.higher_is_better else groups),
        tuple(thresholds),
        tuple(Exclusion(case.name, f"its {outcome} is {case.outcome!r}, not a number") for case in text),
        graded=not grouping.thresholds and len(set(numbers.values())) > 2,
    )


def natural_threshold(values: Sequence[float], outcome: str) -> float:
    """Otsu's split: the one that leaves least variance inside the groups, with three or more in each."""
    ordered = np.sort(values)
    sizes = np.flatnonzero(np.diff(ordered)) + 1
    if not len(sizes):
        raise InputError(
            f"All {len(values)} batches have the same {outcome}, so there is nothing to compare."
        )
    smaller = np.minimum(sizes, len(ordered) - sizes)
    sizes = sizes[smaller >= min(3, smaller.max())]
    between = np.cumsum(ordered - ordered.mean())[sizes - 1] ** 2 / (sizes * (len(ordered) - sizes))
    low, high = ordered[sizes[between.argmax()] - 1 :][:2]
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(2, 17))
    return next((each for each in roundings if low < each < high), float(high))


def _by_threshold(
    numbers: dict[str, float], outcome: str, thresholds: list[float], higher: bool
) -> list[Group]:
    """Rising. An outcome that equals a threshold is in the better group."""
    passed = {
        batch: sum(is_good(value, each, (), higher) == higher for each in thresholds)
        for batch, value in numbers.items()
    }
    groups = []
    for index, (low, high) in enumerate(pairwise([-math.inf, *thresholds, math.inf])):
        if low == -math.inf:
            name, rule = "low", f"below {high:g}" if higher else f"of {high:g} or less"
        elif high == math.inf:
            name, rule = "high", f"of {low:g} or more" if higher else f"above {low:g}"
        else:
            name, rule = f"{low:g} to {high:g}", f"between {low:g} and {high:g}"
        rule, members = f"{outcome} {rule}", tuple(batch for batch in numbers if passed[batch] == index)
        if not members:
            raise InputError(
                f"No batch has {rule}: the {len(numbers)} usable batches run from {min(numbers.values()):g} "
                f"to {max(numbers.values()):g}. Check the threshold."
            )
        phrase = f"batches with {name} {outcome}" if name.isalpha() else f"batches with {rule}"
        groups.append(Group(name, phrase, rule, members))
    return groups


def _by_label(cases: Sequence[Case], outcome: str, grouping: Grouping) -> Split:
    keys = {case.name: _key(case.outcome) for case in cases}
    spelling = {_key(case.outcome): _shown(case.outcome) for case in reversed(cases)}
    counts = Counter(keys.values())
    found = ", ".join(repr(spelling[key]) for key, _ in counts.most_common(MOST_GROUPS))
    for label in grouping.labels:
        if _key(label) not in counts:
            raise InputError(f"No usable batch has the {outcome} {label!r}. The labels include {found}.")
    good, bad = ([_key(label) for label in _listed(side)] for side in (grouping.good, grouping.bad))
    better, worse = ("high", "low") if grouping.higher_is_better else ("low", "high")
    rest = sorted(
        set(counts) - {*good, *bad},
        key=lambda key: (key not in {better, *GOOD_WORDS}, key in {worse, *BAD_WORDS}, -counts[key], key),
    )
    order = [*good, *(() if good and bad else rest), *bad]
    if not 2 <= len(order) <= MOST_GROUPS:
        raise InputError(
            f"A comparison needs 2 to {MOST_GROUPS} labels, and {outcome} has {len(order)}: {found}."
            + (" Give the good and bad ones." if len(order) > 2 else "")
        )
    return Split(
        tuple(
            Group(
                spelling[key],
                f"{spelling[key]} batches" if key[0].isalpha() else f"batches with {outcome} {spelling[key]}",
                f"{outcome} is {spelling[key]}",
                tuple(name for name in keys if keys[name] == key),
            )
            for key in order
        ),
        excluded=tuple(
            Exclusion(
                name, f"its {outcome} is {spelling[key]!r}, which is neither the good nor the bad label"
            )
            for name, key in keys.items()
            if key not in order
        ),
        note="" if good else f"No good label was given, so {spelling[order[0]]!r} is taken as the good one.",
    )


def _listed(given: object) -> list[str]:
    if given is None:
        return []
    return [str(each) for each in (given if isinstance(given, list | tuple | np.ndarray) else [given])]


def _shown(label: float | str | None) -> str:
    return f"{label:.12g}" if isinstance(label, float) else str(label).strip()


def _key(label: float | str | None) -> str:
    """The same for "Good" and "good ", and for "1" and 1.0."""
    try:
        return _shown(float(str(label)))
    except ValueError:
        return _shown(label).casefold()
