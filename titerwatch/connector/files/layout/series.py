"""Columns that tell apart the series in one batch's rows: the reactors of an experiment, or a log's tags.

Such a column shows in the times. A label such as a phase takes over from the one before it, whereas the rows
of one series go on at their own pace between those of the others.
"""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.connector.files import names
from titerwatch.connector.files.cells.text import distinct
from titerwatch.connector.files.layout.splitting import Ids
from titerwatch.connector.files.limits import MAX_COLUMNS

Groups = NDArray[np.intp]


@dataclass(frozen=True)
class Key:
    """A column's different ids, and each row's index into them. A row without one has the first, ""."""

    column: str
    ids: list[str]
    index: Groups

    @property
    def names_reactors(self) -> bool:
        ids = self.ids[1:]
        if names.is_a(names.UNIT, self.column) and any(map(_is_unit, ids)):
            return False
        return names.is_reactor_column(self.column) or all(map(names.REACTOR_ID.fullmatch, ids))

    @property
    def is_numbered(self) -> bool:
        """Whether the ids differ only in a number or a last letter, as those of like things do."""
        return len({re.sub(r"\d+|(?<![A-Za-z])[A-Za-z]$", "", each) for each in self.ids[1:]}) == 1


def read_key(rows: pa.Table, column: str) -> Key | None:
    """None for a column whose cells hardly repeat, never change, or are often blank."""
    if not 2 <= len(distinct(rows[column])[0]) <= min(rows.num_rows / 2, MAX_COLUMNS):
        return None
    key = Key(column, *Ids().read(rows[column]))
    return key if len(key.ids) > 2 and np.mean(key.index > 0) > 0.9 else None


def find_keys(
    rows: pa.Table, time: Floats, texts: Sequence[str], values: Mapping[str, Floats], within: Groups | None
) -> list[Key]:
    """Those of the `texts` columns, and of the whole numbers among `values`, that tell series apart.

    `within` groups the rows by what is known to do so already.
    """
    own = np.flatnonzero(~np.isnan(time))
    own = own if within is None else own[within[own] == np.bincount(within[own], minlength=1).argmax()]
    whole = list(values)
    for some in (own[:20], own[:2000]):  # the first rows rule most columns out
        whole = [name for name in whole if not (np.abs(np.modf(values[name][some])[0]) > 0).any()]
    columns = [*texts, *whole] if whole and not _is_one_clock(np.sort(time[own])) else texts
    keys = [key for name in columns if (key := read_key(rows, name))]
    keys.sort(key=lambda key: (not key.names_reactors, key.column in values))
    found: list[Key] = []
    own = own[np.argsort(time[own], kind="stable")] if keys else own
    for key in keys:
        others = [value for name, value in values.items() if name != key.column]
        ordered = map(operator.itemgetter(own), others)
        if others and _tells_apart(key, time[own], key.index[own], ordered, key.column in values):
            found.append(key)
            own = own[key.index[own] == np.bincount(key.index[own]).argmax()]
    return found


def follow_each_other(key: Key, time: Floats | None) -> bool:
    """Whether a column names batches that ran one after the other: reactors, or ids with a pause between.

    Without a `time`, numbered ids that each have one run of rows are taken for batches.
    """
    if key.names_reactors:
        return names.is_reactor_column(key.column)
    if names.is_a(names.PERSON, key.column):
        return False
    if time is None:
        return key.is_numbered and np.count_nonzero(np.diff(key.index)) == len(key.ids) - 2
    order = np.argsort(time, kind="stable")[: np.count_nonzero(~np.isnan(time))]
    changes, steps = np.diff(key.index[order]) != 0, np.diff(time[order])
    once_each = changes.sum() == len(key.ids) - 2 and steps.any()
    return bool(once_each and 10 * np.median(steps[steps > 0]) < steps[changes].min())


def come_in_bunches(time: Floats) -> bool:
    """Whether rows come a few at a time, as those of several series do, and then not for long."""
    steps = np.diff(time)
    if len(steps) <= 20:
        return False
    mean = (time[-1] - time[0]) / len(steps)
    short = np.count_nonzero((steps > 0) & (steps < mean / 100))
    return bool(short > 0.4 * len(steps) and np.count_nonzero(steps > mean / 2) > 10)


def _is_unit(text: str) -> bool:
    return names.looks_like_unit(text) and not re.search(r"\d$", text)


def _is_one_clock(time: Floats) -> bool:
    """Whether sorted times follow each other at about one pace, without repeats or bunches."""
    steps = np.diff(time)
    if len(steps) < 2:
        return True
    usual = np.median(steps)
    return bool(usual and np.mean(steps > 3 * usual) < 0.01 and np.mean(steps < usual / 10) < 0.1)


def _tells_apart(key: Key, time: Floats, groups: Groups, values: Iterable[Floats], numbers: bool) -> bool:
    """The rows are in the order of time. With `numbers`, the key may be a signal of whole numbers."""
    if len(np.unique(groups)) < 2:
        return False
    largest = groups == np.bincount(groups).argmax()
    own, repeats = np.unique(time[largest], return_counts=True)
    others, gaps = np.unique(time[~largest]), np.diff(own)
    # For each gap between the largest group's rows, how many times of other groups fall into it.
    between, shared = np.diff(np.searchsorted(others, own)), np.isin(own, others)
    interrupted = between > 0
    if np.count_nonzero(interrupted) + shared[-1] < 2:
        return False
    if key.names_reactors:
        return True
    # A label also shares its times with others where a spreadsheet dropped the seconds, but not evenly.
    rows_each = np.unique(np.searchsorted(time, time) * len(key.ids) + groups, return_counts=True)[1]
    even = np.mean(rows_each == np.median(repeats)) >= 0.8
    even &= np.median(repeats) == 1 or shared.sum() >= 0.8 * between.sum()
    undisturbed = (shared[:-1] | (gaps <= 1.25 * np.median(gaps)))[interrupted]
    overlap = (own[1:] > others[0]) & (own[:-1] <= others[-1])
    keeps_pace = even and undisturbed.mean() >= 0.8 and interrupted[overlap].mean() >= 0.2
    if numbers:
        return bool(keeps_pace and rows_each.mean() < 1.02 and _is_one_clock(own))
    takes_turns = even and interrupted.sum() > 2 and np.median(between[interrupted]) <= 2 * len(key.ids) - 4
    differ = takes_turns and any(_is_smoother_apart(value, groups) for value in values)
    return bool(keeps_pace and differ if _is_one_clock(time) else keeps_pace or differ)


def _is_smoother_apart(value: Floats, groups: Groups) -> bool:
    apart = np.nansum(np.abs(np.diff(value[np.argsort(groups, kind="stable")])))
    return bool(apart < 0.25 * np.nansum(np.abs(np.diff(value))))
