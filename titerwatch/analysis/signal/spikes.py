"""The despiker: a few readings that leave a tag's level and come straight back are no part of its course.

It looks only as far ahead as a doubtful reading needs, so the running batch and its history get the same
answer.
"""

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled
from titerwatch.analysis.signal.noise import (
    CHANGES,
    MEMORY,
    RESIDUE,
    changes_of,
    is_last_digit,
    median_of_three,
    note_change,
)

SPIKE_JUMPS = 7.0  # a reading is doubtful if it jumps this many times as far as the tag's median change
_FIRST_ROWS = 8  # rows that show a tag's level and noise before its first reading is judged
_RETURNED = 1 / 3  # the share of its jump that a reading may keep, and still have come back
_FADING = _RETURNED ** (1 / 5)  # a change is remembered for five rows, so a quick cycle's next is no spike
_SPIKE_SECONDS, _FEWEST_ROWS, _MOST_ROWS = 300.0, 3, 12

DESPIKER = np.dtype(
    [
        ("cursor", np.int64),  # the first row that is not settled
        ("level", np.float64),  # the latest reading that was kept
        ("change", np.float64),  # the size of the change that led to it, or what is left of a larger one
        *CHANGES,
    ],
    align=True,
)


def longest_spike(step: float) -> int:
    """In rows: five minutes, but from 3 to 12 rows."""
    return min(max(round(_SPIKE_SECONDS / step), _FEWEST_ROWS), _MOST_ROWS)


@compiled(allocates=False)
def _doubtful(tag: np.void, change: float, longest: int) -> bool:
    """Whether `change` is not of the tag's usual size, its last digit, or as large as one just before."""
    if abs(change) <= RESIDUE * abs(tag["level"]) or _RETURNED < abs(tag["change"] / change) < 1 / _RETURNED:
        return False
    alike = changes_of(tag, abs(change) / SPIKE_JUMPS)
    # A long rest counts as so many changes of 0.
    changes = min(MEMORY, max(tag["changes"], tag["readings"] // longest, 1))
    return (
        tag["readings"] >= _FIRST_ROWS - 2 and 2 * alike < changes and not is_last_digit(change, tag["level"])
    )


@compiled(allocates=False)
def _begin(tag: np.void, first: Floats) -> None:
    """Start from the median of the first three readings, and from the changes after the first."""
    one, count = first[0], 0
    last = tag["level"] = one
    for reading in first[1:]:
        if not np.isnan(reading):
            count += 1
            if count == 2:
                tag["level"] = median_of_three(one, last, reading)
            if count >= 2:
                note_change(tag, reading - last)
            last = reading


@compiled(allocates=False)
def _look_ahead(ahead: Floats, level: float, longest: int, ended: bool) -> tuple[int, int]:
    """For the doubtful `ahead[0]`: how many rows its spike has (0 if it is none), and how many rows told.

    The second is -1 where later rows must tell. A spike stays back, while a loop that hunts swings on.
    No reading waits for more than `longest` rows.
    """
    jump, strides, back = ahead[0] - level, 0, 0
    for row in range(1, len(ahead)):
        share = (ahead[row] - level) / jump
        if _RETURNED < -share < 1 / _RETURNED:
            return 0, row
        if back:
            return back, row
        back = row if abs(share) < _RETURNED else 0
        strides += (ahead[row] - ahead[row - 1]) / jump > _RETURNED
        if row == longest or (not back and strides == row == 2):
            return back, row
    # At the batch's end, two readings are a level and one is a spike.
    return back or int(len(ahead) == 1), len(ahead) - 1 if ended else -1


@compiled(allocates=False)
def despike(
    tags: NDArray[np.void],
    columns: Floats,
    longest: int,
    ended: bool,
    spikes: NDArray[np.bool_],
    told_by: NDArray[np.int64],
) -> None:
    """Move each tag's cursor through `columns` (tags, rows), and mark its `spikes`.

    `told_by` is raised, for each row, to the last row that its verdict needed.
    """
    for index in range(len(tags)):
        tag, column = tags[index], columns[index]
        row = tag["cursor"]
        while row < len(column):
            if np.isnan(column[row]):
                row += 1
                continue
            if not tag["readings"]:
                if row + _FIRST_ROWS > len(column) and not ended:
                    break
                _begin(tag, column[row : row + _FIRST_ROWS])
                told_by[row] = max(told_by[row], min(row + _FIRST_ROWS, len(column)) - 1)
            change = column[row] - tag["level"]
            if _doubtful(tag, change, longest):
                length, waited = _look_ahead(column[row:], tag["level"], longest, ended)
                if waited < 0:
                    break
                told_by[row] = max(told_by[row], row + waited)
                if length:
                    for spike in range(row, row + length):
                        spikes[index, spike] = not np.isnan(column[spike])
                    note_change(tag, change)
                    row += length
                    continue
            note_change(tag, change)
            tag["level"], tag["change"] = column[row], max(abs(change), tag["change"] * _FADING)
            row += 1
        tag["cursor"] = row
