"""Did a change help? The outcome of the batches after it, against those before."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from titerwatch.analysis.case import Case
from titerwatch.analysis.listing import listed
from titerwatch.analysis.rootcause.evidence.difference import Difference, difference
from titerwatch.analysis.rootcause.grouping import Group, Grouping
from titerwatch.analysis.rootcause.groups.selection import is_dated
from titerwatch.errors import InputError


@dataclass(frozen=True)
class Remedy:
    """`change` is after minus before, and None when the outcomes are labels."""

    before: Group
    after: Group
    change: Difference | None


def check_remedy(cases: Sequence[Case], usable: Collection[str], grouping: Grouping) -> Remedy | None:
    """`cases` are in order of time. Batches are chosen by date alone: picking the poor ones would flatter."""
    if grouping.change is None:
        return None
    change = _position(cases, grouping.change)
    since = 0 if grouping.since is None else _position(cases, grouping.since)
    before, after = (
        [case for case in side if case.name in usable] for side in (cases[since:change], cases[change:])
    )
    if not before or not after:
        side = "after" if before else "before"
        raise InputError(f"No usable batch with an outcome comes {side} the change at {grouping.change}.")
    values = [[case.outcome for case in side if isinstance(case.outcome, float)] for side in (before, after)]
    return Remedy(
        _group("before", before), _group("after", after), difference(*values) if all(values) else None
    )


def _group(side: str, cases: Sequence[Case]) -> Group:
    names = tuple(case.name for case in cases)
    return Group(side, f"batches {side} the change", f"{names[0]} to {names[-1]}", names, by_date=True)


def _position(cases: Sequence[Case], mark: str | datetime) -> int:
    names = [case.name for case in cases]
    if mark in names:
        return names.index(str(mark))
    try:
        date = datetime.fromisoformat(str(mark))
    except ValueError:
        raise InputError(
            f"{mark!r} is neither a date (2026-03-01) nor one of the usable batches: {listed(names)}."
        ) from None
    if not is_dated(cases):
        raise InputError(f"Not all batches have a start date, so name a batch instead of {mark}.")
    starts = [case.started for case in cases if case.started]
    if date.tzinfo and all(start.tzinfo for start in starts):
        return sum(start < date for start in starts)
    return sum(start.replace(tzinfo=None) < date.replace(tzinfo=None) for start in starts)
