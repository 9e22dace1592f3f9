"""A finished batch on an even grid, with spikes and short gaps replaced and each replacement flagged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Batch, Floats
from titerwatch.analysis.profile import Quality
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.signal.noise import Changes
from titerwatch.analysis.signal.spacing import on_grid, step_of
from titerwatch.analysis.signal.spikes import longest_spike
from titerwatch.analysis.signal.stream import Cleaner, CleanRows
from titerwatch.errors import InputError

SPIKE, FILLED, MISSING = 1, 2, 4
SHORT_GAP_SHARE = 0.002


@dataclass(frozen=True)
class Cleaned:
    """`batch` is on an even grid, with replacements. `raw` and `flags` have the shape of its values.

    A flag is 0 for a measured or held value, SPIKE or FILLED for a replaced one, and MISSING for NaN.
    `rows` are what the live analysis would have been given: the same values, before any was replaced.
    """

    batch: Batch
    raw: Floats
    flags: NDArray[np.uint8]
    quality: Mapping[str, Quality]
    rows: CleanRows


def clean(batch: Batch, declared: DeclaredTags = NOTHING_DECLARED) -> Cleaned:
    """Section 2.2.1 of the paper: spikes and short gaps take the mean of the readings on either side.

    A gap is short up to 0.2% of the batch (35 minutes in 12 days), or a spike's length. Longer ones stay NaN.
    """
    if not len(batch.time):
        raise InputError(f"Batch {batch.name} has no samples.")
    batch = on_grid(batch)
    step = batch.clock.seconds(step_of(batch.time))
    rows = Cleaner(batch.tags, step, declared).update(batch.time, batch.values, last=True)
    columns = rows.values.T.copy()
    flags = np.zeros(columns.shape, np.uint8)
    short = max(longest_spike(step), SHORT_GAP_SHARE * len(batch.time))
    quality = {
        tag: _fill(column, rejected, marks, short)
        for tag, column, rejected, marks in zip(batch.tags, columns, rows.rejected.T, flags, strict=True)
    }
    for tag, raw, marks in zip(batch.tags, batch.values.T, flags, strict=True):
        if tag in declared.ranges:
            low, high = declared.ranges[tag]
            outside = np.flatnonzero((marks == MISSING) & np.isfinite(raw) & ((raw < low) | (raw > high)))
            if len(outside) > short:
                quality[tag] = replace(quality[tag], left_range_at=float(batch.time[outside[0]]))
    return Cleaned(replace(batch, values=columns.T), batch.values, flags.T, quality, rows)


def _fill(column: Floats, rejected: NDArray[np.bool_], flags: NDArray[np.uint8], short: float) -> Quality:
    """Give each run of up to `short` blanks its neighbours' mean, in place, and flag every blank."""
    blank = np.isnan(column)
    bad = np.flatnonzero(blank)
    read = column[~blank] if len(bad) else column
    firsts = np.flatnonzero(np.diff(bad, prepend=-2) > 1)
    lengths = np.diff(firsts, append=len(bad))
    if len(read):
        left, right = bad[firsts] - 1, bad[firsts] + lengths
        left, right = np.where(left < 0, right, left), np.where(right == len(column), left, right)
        column[bad] = np.repeat(
            np.where(lengths <= short, (column[left] + column[right]) / 2, np.nan), lengths
        )
    flags[bad] = np.where(np.isnan(column[bad]), MISSING, np.where(rejected[bad], SPIKE, FILLED))
    counts = np.bincount(flags[bad], minlength=MISSING + 1)
    changes = Changes(read)
    return Quality(
        missing=float(counts[FILLED] + counts[MISSING]) / len(column),
        spikes=int(counts[SPIKE]),
        filled=int(counts[FILLED]),
        noise=changes.noise,
        resolution=changes.resolution,
        usual_change=changes.usual,
    )
