"""Numbers that a logger writes where it has no reading, such as -9999 or the largest float."""

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats

CODE = "a logger's code for no value"
SENTINEL = f"it is {CODE}; --keep reads the column as it is"

_BEYOND_MEASURE = 1e20
_NINES = [10.0**digits - 1 for digits in range(4, 11)]
_INTEGER_ENDS = [2.0**15 - 1, 2.0**16 - 1, 2.0**31 - 1, 2.0**32 - 1, 2.0**15, 2.0**31]
_CODES = np.array([-999, *_NINES, *_INTEGER_ENDS[:4], *np.negative([*_NINES, *_INTEGER_ENDS])])
_DECIMALS = (0, 0.25, 0.9, 0.99, 1)  # -999.25 and 9999.999 are codes too, but not 9999.37


def sentinel_rows(values: Floats) -> NDArray[np.intp]:
    """A code such as 9999 is a reading where the column's other values come within a tenth of it."""
    if np.fmin.reduce(values, initial=0) > -999 and np.fmax.reduce(values, initial=0) < 9999:
        return np.empty(0, np.intp)
    rows = np.flatnonzero((values >= 9999) | (values <= -999))
    whole = np.trunc(values[rows])
    found, coded = np.abs(whole) >= _BEYOND_MEASURE, np.isin(whole, _CODES)
    coded[coded] = np.isin(np.abs(values[rows[coded]] - whole[coded]).round(2), _DECIMALS)
    if coded.any():
        others = np.delete(values, rows[coded])
        for code in np.unique(whole[coded]):
            if not (np.abs(others - code) <= abs(code) / 10).any():
                found |= coded & (whole == code)
    return rows[found]
