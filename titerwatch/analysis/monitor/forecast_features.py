"""What is known about a batch at the end of each culture day, as numbers to learn from."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import DAY, Batch, Floats
from titerwatch.analysis.case import Case, lab_samples
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.spacing import on_grid, step_of
from titerwatch.analysis.signal.stream import Cleaner

# (days, values) for each ("tag", name) and ("lab", name).
Courses = dict[tuple[str, str], Floats]

_STALE_AFTER_DAYS = 2
_ROUNDING = 1e-9
# The share of its course's range by which a day's mean moves when a few rows fall on another day.
_BLURRED = 0.05
_SUMMARIES = 5


def live_courses(batch: Batch | None, offline: pd.DataFrame | None, declared: DeclaredTags) -> Courses:
    """From raw rows. Each counts for the day on which its cleaning was final, so no day sees a later one."""
    courses = {("lab", name): own for name, own in lab_samples(offline).items()}
    if batch is None or not batch.clock.in_seconds or len(batch.time) < 2:
        return courses
    batch = on_grid(batch)
    step = step_of(batch.time)
    rows = Cleaner(batch.tags, step, declared).update(batch.time, batch.values)
    return courses | _tag_courses(batch.tags, rows.known_at, rows.values, step)


def case_courses(case: Case) -> Courses:
    """From a finished batch. A last lab result that is its outcome is the answer, and so no input."""
    courses = {
        ("lab", name): own[:, :-1] if own.size and own[1, -1] == case.outcome else own
        for name, own in case.lab.items()
    }
    if (profile := case.profile) and profile.clock.in_seconds:
        courses |= _tag_courses(profile.tags, profile.time, profile.mean, step_of(profile.time))
    return {key: own for key, own in courses.items() if own.size}


def _tag_courses(tags: Sequence[str], time: Floats, values: Floats, step: float) -> Courses:
    """Each tag's mean over each day of which it has a quarter, dated at that day's end."""
    days, firsts = np.unique(time // DAY + 1, return_index=True)
    counts = np.add.reduceat(np.isfinite(values), firsts, dtype=float)
    counts[counts * step < DAY / 4] = np.nan
    means = zip(tags, (np.add.reduceat(np.nan_to_num(values), firsts) / counts).T, strict=True)
    return {("tag", tag): np.array([days, own])[:, np.isfinite(own)] for tag, own in means}


def usual_courses(history: Sequence[Courses], ignore: Collection[str]) -> Courses:
    """The mean course of what at least half of the batches have."""
    usual = {}
    for key, count in Counter(key for own in history for key in own).items():
        if count >= len(history) / 2 and key[1] not in ignore:
            days, values = np.hstack([own[key] for own in history if key in own])
            _, day, counts = np.unique(np.rint(days), return_inverse=True, return_counts=True)
            usual[key] = np.array([np.bincount(day, days), np.bincount(day, values)]) / counts
    return usual


def features(batches: Sequence[Courses], usual: Courses, last_day: int) -> Floats:
    """(days from 0, batches, features): summaries of the departure from each usual course up to that day.

    They are its latest, its change since the first, and its mean, lowest and highest. NaN is unknown.
    A departure is taken at the result's own time, so sampling hours do not matter.
    """
    times, values = _padded([own.get(key, np.empty((2, 0))) for own in batches for key in usual])
    apart = values.copy()
    for first, course in enumerate(usual.values()):
        apart[first :: len(usual)] -= np.interp(times[first :: len(usual)], *course)
    apart[np.abs(apart) < _ROUNDING * np.abs(values)] = 0.0
    mean = apart.cumsum(axis=1) / np.arange(1, apart.shape[1] + 1)
    extremes = np.minimum.accumulate(apart, axis=1), np.maximum.accumulate(apart, axis=1)
    # Half a day past a usual course's end, nothing says what is usual.
    ends = np.tile([course[0, -1] + 0.5 for course in usual.values()], len(batches))
    days, rows = np.arange(last_day + 1)[:, None], np.arange(len(times))
    latest = (times <= np.minimum(days, ends)[..., None]).sum(axis=2) - 1
    table = np.stack([apart, apart - apart[:, :1], mean, *extremes], axis=2)[rows, latest]
    table[days - times[rows, latest] > _STALE_AFTER_DAYS, :2] = np.nan
    return table.reshape(len(days), len(batches), len(usual) * _SUMMARIES)


def blur(usual: Courses) -> Floats:
    """For each feature, how far one batch's value can differ between live and afterwards."""
    return np.repeat([_BLURRED * np.ptp(values) for _, values in usual.values()], _SUMMARIES)


def _padded(courses: Sequence[Floats]) -> Floats:
    """(2, courses, results). Each ends in NaN, which is its latest result before it has any."""
    counts = np.array([own.shape[1] for own in courses])
    padded = np.full((2, len(courses), counts.max() + 1), np.nan)
    padded[:, np.arange(counts.max() + 1) < counts[:, None]] = np.concatenate(courses, axis=1)
    return padded


def last_day(case: Case) -> int:
    """The last whole day that the batch reached, give or take three hours."""
    inline = case.profile.duration / DAY if case.profile and case.profile.clock.in_seconds else 0.0
    return int(max([inline, *(days.max(initial=0.0) for days, _ in case.lab.values())]) + 1 / 8)
