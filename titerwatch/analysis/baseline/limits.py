"""How far from their course good batches go in each view, and the limits that follow from it.

A limit is a band of several SDs at that time, which is all that a well-behaved variable needs, and an
allowance at any time for the upsets that good batches have had. So a pulse or a swing that comes at random
is no news, yet it does not hide a smaller fault that lasts, which a wider view sees.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.course import Course, at, fit_course, without_each
from titerwatch.analysis.baseline.envelope import Envelope, shares, views_of
from titerwatch.analysis.baseline.trace import Grid, Ints, Traces
from titerwatch.analysis.baseline.views import (
    RESTS,
    Seen,
    View,
    mean_present,
)
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

_CELLS = 1_000_000  # of the history that are fitted at a time


def fit_envelope(grid: Grid, traces: Traces, resolutions: Floats) -> Envelope:
    """Judges each good batch against the others, and sets the limits by how far they went.

    Variables are fitted a few at a time, as the tables for each left-out batch would fill memory.
    """
    count, size = len(grid.variables), max(_CELLS // traces.slots.size, 1)
    resolutions = np.pad(resolutions, (0, len(grid.labs)))
    parts = [_fit(grid, traces, resolutions, slice(first, first + size)) for first in range(0, count, size)]
    return Envelope(
        grid,
        Course._make(np.concatenate(each, -1) for each in zip(*(part.course for part in parts), strict=True)),
        {view: np.concatenate([part.bands[view] for part in parts], -1) for view in parts[0].bands},
        {view: np.concatenate([part.allowances[view] for part in parts], -1) for view in parts[0].bands},
        np.max([part.replayed for part in parts], axis=0),
        np.any([part.faulty for part in parts], axis=0),
    )


def _fit(grid: Grid, traces: Traces, resolutions: Floats, columns: slice) -> Envelope:
    lab, slots = np.arange(len(grid.variables)) >= len(grid.tags), traces.slots
    traces = traces.of_columns(columns)
    course = fit_course(traces, resolutions[columns], lab[columns])
    tables: dict[View, Floats] = {}
    allowances: dict[View, NDArray[Any]] = {}
    replayed, faulty = np.zeros(len(slots)), np.zeros(len(slots), bool)
    resting = mean_present(course.moving[-1]) < 0.5
    for seen in views_of(grid, course, course.offsets(traces), slots, columns.start):
        view, values, news = seen
        if view.quantity == "lasting":  # It has the band of its mean, and fewer upsets.
            tables[view] = tables[View("level", view.width)]
        else:
            tables[view] = _rests(grid, seen) if view.quantity in RESTS else _bands(grid, course, seen, slots)
        if view.quantity == "addition":  # It is planned, so it has no upsets and says nothing of the plant's.
            allowances[view] = np.zeros((2, len(resting)), np.float32)
            continue
        band = constants.UNUSUAL * at(tables[view], _slots(view, slots))
        upsets = np.array([_highest(side - band) for side in (-values, values)])
        if view.quantity in ("shut", "saturated"):  # A controller may need no output for a good while.
            rest = grid.ticks_in(constants.QUIET * max(constants.AMPLE / len(slots), 1))
            upsets = np.maximum(upsets, rest / constants.RECORD_MARGIN)
        second, record = constants.RECORD_MARGIN * np.sort(upsets, axis=1)[:, -2:, None].swapaxes(0, 1)
        without_own = np.where(upsets == upsets.max(axis=1, keepdims=True), second, record)
        peaks = _highest(shares(seen, tables[view], slots, 1.0, without_own) * news)
        allowances[view] = record[:, 0]
        faulty |= (peaks > constants.FREAK).any(axis=1) & (view.quantity == "lasting")
        # A tag that is mostly at rest has no scale, so its first pulse says nothing of the other tags.
        peaks[:, resting] *= peaks[:, resting] <= constants.FREAK
        replayed = np.maximum(replayed, peaks.max(axis=1))
    bands = {view: table[-1:].copy() for view, table in tables.items()}
    return Envelope(grid, course.of_all(), bands, allowances, replayed, faulty)


def _bands(grid: Grid, course: Course, seen: Seen, slots: Ints) -> Floats:
    """So many of the good batches' SDs that normal ones would keep to the rate.

    An SD may be low by luck, so it is never under its mean for the batch, nor under those just beside it.
    """
    view, values, _ = seen
    mean, square = (without_each(each, _slots(view, slots)) for each in (values, values**2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    tests, freedom = constants.LOOKS * len(grid.variables), len(values) - 1
    if view.quantity == "addition":  # A tag's few additions are much alike, and share one spread.
        spread = spread * 0 + np.sqrt(mean_present(spread**2, axis=1)).astype(np.float32)[:, None]
        tests = len(grid.additions)
        freedom *= tests // len({column for column, *_ in grid.additions})
    least = constants.LEAST_LOG_SPREAD if view.quantity == "variability" else course.least
    floor = np.fmax(mean_present(spread, axis=1), least).astype(np.float32)
    reach = round(grid.ticks_in(constants.JITTER) / view.stride)
    spread = np.maximum(spread, _highest_nearby(np.fmax(spread, floor[:, None]), reach))
    return spread * np.float32(-stdtrit(freedom, constants.RATE / (2 * tests)))


def _rests(grid: Grid, seen: Seen) -> Floats:
    """The band of a rest is the same at all times. One that most good batches never have is unusual."""
    least = constants.LEAST_STUCK if seen.view.quantity == "stuck" else grid.ticks_in(constants.QUIET)
    band = np.maximum(np.quantile(_highest(seen.values), 0.75, axis=0) / constants.UNUSUAL, least)
    return np.tile(band.astype(np.float32), (len(seen.values) + 1, 1, 1))


def _highest_nearby(values: Floats, reach: int) -> Floats:
    """Within so many ticks either way. Each pass doubles the reach."""
    covered = 0
    while step := min(covered + 1, reach - covered):
        wider = values.copy()
        np.maximum(wider[:, step:], values[:, :-step], out=wider[:, step:])
        np.maximum(wider[:, :-step], values[:, step:], out=wider[:, :-step])
        values, covered = wider, covered + step
    return values


@compiled()
def _highest(values: Floats) -> Floats:
    """Over the ticks, and 0 at least."""
    highest = np.zeros((len(values), values.shape[2]), values.dtype)
    for batch in range(len(values)):
        for tick in range(values.shape[1]):
            for column in range(values.shape[2]):
                value, so_far = values[batch, tick, column], highest[batch, column]
                highest[batch, column] = value if value > so_far else so_far
    return highest


def _slots(view: View, slots: Ints) -> Ints:
    return view.rows(slots) // view.stride
