"""The moving-window kNN distance, Equation 7 of the phase-division paper.

    d(x_t) = sqrt( sum_{i=1..k} |x_t - x_{t,i}|^2 / k )

where x_{t,i} are the k rows nearest to x_t in a window that moves with t.
"""

import operator
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numpy.typing import ArrayLike

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.transitions.knn_kernel import fill_distances
from titerwatch.errors import InputError

# Blocks have a fixed size, so that the result does not depend on the number of threads.
_BLOCK = 1024
_WORK_FOR_THREADS = 2e7


def knn_distance(samples: ArrayLike, half_window: int, k: int) -> Floats:
    """Equation 7 for each row of (n, tags) `samples`, among the `half_window` rows on each side of it.

    The samples are taken as they are, without scaling. A row is not its own neighbour. Near either end the
    window is cut short, and if it then holds fewer than `k` rows, all of them count.
    """
    half_window, k = _count("half_window", half_window), _count("k", k)
    values = _table(samples)
    if k > 2 * half_window:
        raise InputError(f"k is {k}, but the window holds {2 * half_window} neighbours; lower k or widen it.")
    if k >= len(values):
        raise InputError(f"k is {k}, which needs at least {k + 1} samples, but there are {len(values)}.")
    return window_distance(values, -half_window, half_window, k)


def window_distance(samples: Floats, earliest: int, latest: int, k: int, *, first: int = 0) -> Floats:
    """Equation 7 for each row t from `first` on, among the rows t + `earliest` to t + `latest` but t itself.

    (-L, L) is the paper's window, (-L, -1) trails and (1, L) leads. `samples` is (n, tags) or (n,), and
    finite. A row with fewer than `k` rows in its window uses them all, and one with none gets NaN.
    """
    values = np.require(samples[:, None] if samples.ndim == 1 else samples, np.float64, ["C", "W"])
    n, tags = values.shape
    earliest, latest = max(-n, min(earliest, n)), max(-n, min(latest, n))
    out = np.empty(n - first)
    scale = _scale(values)

    def fill(start: int) -> None:
        fill_distances(values, earliest, latest, k, scale, first + start, out[start : start + _BLOCK])

    starts = range(0, len(out), _BLOCK)
    threads = min(numba.config.NUMBA_NUM_THREADS, len(starts))
    if threads > 1 and len(out) * (latest - earliest) * tags > _WORK_FOR_THREADS:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, starts))
    else:
        for start in starts:
            fill(start)
    # A wild value, such as the 1e38 that some historians store for "bad", overflows float32 when squared.
    for i in np.flatnonzero(np.isinf(out)):
        row = first + int(i)
        reach = values[max(0, row + earliest) : row + latest + 1]
        wide = 1 / float(np.abs(reach - values[row]).max())
        fill_distances(values, earliest, latest, k, wide, row, out[i : i + 1])
    return out


def distance_among(point: tuple[float, float] | Floats, others: Floats, k: int) -> float:
    """Equation 7 from one `point` to the `k` nearest rows of `others`, which has at least that many."""
    squares = np.square(others - point).sum(axis=1)
    return float(np.sqrt(np.partition(squares, k - 1)[:k].mean()))


def _scale(values: Floats) -> float:
    """A power of two that brings a typical change between rows near 1, the middle of float32's range."""
    changes = np.abs(np.diff(values[:: len(values) // 256 + 1], axis=0)).max(axis=1)
    changes = changes[changes > 0]
    typical = np.median(changes) if len(changes) else np.ptp(values, axis=0).max() if len(values) else 1.0
    return float(np.ldexp(1.0, min(-int(np.frexp(typical)[1]), 1000)))


def _count(name: str, given: int) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__") or given < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {given!r}.")
    return operator.index(given)


def _table(samples: ArrayLike) -> Floats:
    try:
        values = np.asarray(samples, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"samples must be a table of numbers, a column for each tag: {error}") from None
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(f"samples must have the shape (n, tags) with at least one tag, not {values.shape}.")
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"samples has {values[row, column]} in row {row}, column {column}; "
            "fill or drop missing and infinite values first."
        )
    return values
