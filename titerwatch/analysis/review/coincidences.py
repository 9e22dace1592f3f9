"""What else moves with a chart: lots, reactors, and the other charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import betainc

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.review.series import Series
from titerwatch.analysis.review.shifts import LASTING, NEAR, LevelShift
from titerwatch.analysis.rootcause.evidence.difference import Difference, difference
from titerwatch.analysis.rootcause.groups.confounding import lines_up

# A lot has changed where this many batches on either side share none.
_SIDE = 5
_LEVEL = 0.05
_MOST_FEATURES = 8
# A reactor's offset is taken out of a chart where its p-value is below this.
_OFFSET_LEVEL = 0.01


@dataclass(frozen=True)
class LabelChange:
    """A lot, reactor or the like. `changes` counts the campaign's; a rare one tells more."""

    column: str
    row: int
    before: tuple[str, ...]
    after: tuple[str, ...]
    changes: int


def without_offsets(values: Floats, cases: Sequence[Case]) -> Floats:
    """`values` (batches, charts), less the steady offsets between reactors, or others that take turns.

    Those would pass for scatter, and hide a shift. A label that is not used throughout may be its cause.
    """
    for column in sorted({column for case in cases for column in case.context}):
        labels = np.array([case.context.get(column, "") for case in cases])
        names = reduce(np.intersect1d, np.array_split(labels, 3))
        if len(names) < 2:
            continue
        members = (labels == names[:, None]).astype(float)
        table = np.ma.masked_invalid(np.where(members.any(axis=0)[:, None], values, np.nan))
        away, counts = (table - table.mean(axis=0)).filled(0.0), members @ np.isfinite(values)
        offsets = members @ away / counts.clip(1)
        explained = (counts * offsets**2).sum(axis=0) / (away**2).sum(axis=0).clip(1e-300)
        chance = betainc((counts.sum(axis=0) - len(names)) / 2, (len(names) - 1) / 2, (1 - explained).clip(0))
        values = values - members.T @ offsets * (chance < _OFFSET_LEVEL)
    return values


def label_changes(cases: Sequence[Case], shift: LevelShift) -> list[LabelChange]:
    """Labels that were replaced near the shift, or whose mix differs between its sides. Rarest first."""
    found = []
    after_it = (np.arange(shift.since, shift.until) >= shift.row).astype(float)
    for column in sorted({column for case in cases for column in case.context}):
        labels = [case.context.get(column, "") for case in cases]
        turns = [row for row in range(1, len(cases)) if _turns(labels, row)]
        near = [row for row in turns if abs(row - shift.row) <= NEAR]
        if near and len(turns) <= len(cases) / LASTING:
            row = min(near, key=lambda row: abs(row - shift.row))
            before, after = _distinct(labels[:row][-LASTING:]), _distinct(labels[row : row + LASTING])
            found.append(LabelChange(column, row, before, after, len(turns)))
        elif not turns and lines_up(labels[shift.since : shift.until], after_it):
            old, new = labels[shift.since : shift.row], labels[shift.row : shift.until]
            found.append(LabelChange(column, shift.row, _distinct(old), _distinct(new), 1))
    return sorted(found, key=lambda each: (each.changes, abs(each.row - shift.row)))


def _distinct(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, labels)))


def _turns(labels: Sequence[str], row: int) -> bool:
    before, after = _distinct(labels[max(0, row - _SIDE) : row]), _distinct(labels[row : row + _SIDE])
    return bool(labels[row] and before) and set(before).isdisjoint(after)


def across(values: np.ndarray, shift: LevelShift) -> Difference | None:
    """After the shift minus before it. None where either side has too few values."""
    sides = values[shift.since : shift.row], values[shift.row : shift.until]
    return difference(*sides) if all(np.isfinite(side).sum() >= LASTING for side in sides) else None


def feature_changes(others: Sequence[Series], shift: LevelShift) -> list[tuple[Series, Difference]]:
    """Each variable's clearest difference across the shift, where that is beyond chance. Clearest first."""
    tested = []
    for series in others:
        if change := across(series.values, shift):
            # A set point that was altered has no scatter on either side, and so no p-value.
            exact = np.isnan(change.p_value) and not change.overlap
            tested.append((0.0 if exact else np.nan_to_num(change.p_value, nan=1.0), series, change))
    clearest: dict[str, tuple[Series, Difference]] = {}
    for chance, series, change in sorted(tested, key=lambda each: each[0]):
        if chance * len(tested) <= _LEVEL:
            clearest.setdefault(series.variable, (series, change))
    return list(clearest.values())[:_MOST_FEATURES]
