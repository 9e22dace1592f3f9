"""The compiled loops behind Equation 7. Callers check the arguments.

Squared distances are float32, so that a vector register holds many. A non-negative float sorts as its bit
pattern does, and that pattern is close to its logarithm, so the k-th smallest is searched for among integers.
"""

import numpy as np
from numpy.typing import NDArray

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.compiled import compiled

Singles = NDArray[np.float32]
Triple = tuple[np.float32, np.float32, np.float32]

_FAST = {"reassoc", "contract", "nsz"}
_INFINITY = 0x7F800000
_OCTAVE = 1 << 23
_ONE = 127 * _OCTAVE
_ZERO = np.float32(0)
_ASKED = 20  # values that speak for a sorted sample
_TILE = 2  # rows whose distances are computed together
_LINE = 16  # floats in a cache line
_LANES = 64  # floats in one turn of a vectorised loop
# A row further from the centre than 100 times its kNN distance could lose more than 2e-5 of it in float32.
_MAX_REMOTENESS = 100.0**2


@compiled(inline="always")
def _split(bits: NDArray[np.int32], pivot: int) -> tuple[int, int, int]:
    """How many of `bits` are at most `pivot`, the largest of those, and the smallest of the rest."""
    edge = np.uint32(pivot + 1)
    count, top, bottom = np.uint32(0), np.uint32(0), np.uint32(0xFFFFFFFF)
    for i in range(len(bits)):
        # Values under the edge wrap round to the top half of the unsigned range.
        beyond = np.uint32(np.uint32(bits[i]) - edge)
        count = np.uint32(count + np.uint32(beyond >> np.uint32(31)))
        top = max(top, beyond)
        bottom = min(bottom, beyond)
    return (
        np.int64(count).item(),
        np.int64(np.uint32(top + edge)).item(),
        np.int64(np.uint32(bottom + edge)).item(),
    )


@compiled(fastmath=_FAST, allocates=False)
def mean_of_smallest(squares: Singles, k: int, guess: int) -> tuple[float, int]:
    """The exact mean of the `k` smallest `squares`, and the k-th one's bits, as the next call's `guess`."""
    bits = squares.view(np.int32)
    low, high, under, upto = 0, _INFINITY, -1, -1
    pivot, stride, rounds = guess, _OCTAVE / 2, 0
    while low < high:
        count, below, above = _split(bits, pivot)
        if count >= k:
            high, upto = below, count
            low = high if count == k else low
        else:
            low, under = above, count
            high = low if count == k - 1 else high
        rounds += 1
        if under < 0 or upto < 0:
            miss = (k - count) / (k + count)
            pivot = (low if upto < 0 else high) + int(2 * stride * miss)
            stride = min(stride * 2, _INFINITY)
        elif rounds > 6 and rounds % 2:
            pivot = (low + high) // 2
        else:
            pivot = low + int((high - low) * (k - under - 1) / (upto - under - 1))
        pivot = max(min(pivot, high - 1), low)
    kth = np.int32(low).view(np.float32)
    total, taken = np.float32(0), np.int32(0)
    for i in range(len(squares)):
        total += squares[i] if squares[i] < kth else np.float32(0)
        taken = np.int32(taken + np.int32(squares[i] < kth))
    return (np.float64(total) + (k - taken) * np.float64(kth)) / k, low


@compiled(inline="always")
def _three(columns: Singles, tag: int, row: int) -> Triple:
    return columns[tag, row], columns[tag + 1, row], columns[tag + 2, row]


@compiled(fastmath=_FAST)
def _add_square(total: np.float32, one: Triple, other: Triple) -> np.float32:
    x, y, z = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    return total + x * x + y * y + z * z


@compiled(fastmath=_FAST)
def _square_distances(columns: Singles, row: int, start: int, width: int, tile: Singles) -> None:
    """From `row` and the next to `width` rows from `start` on. A pass loads three tags once for both."""
    first, second = tile[0, :width], tile[1, :width]
    stop = start + width
    for j in range(0, len(columns), 3):
        a, b, c = columns[j, start:stop], columns[j + 1, start:stop], columns[j + 2, start:stop]
        at_first, at_second = _three(columns, j, row), _three(columns, j, row + 1)
        for i in range(width):
            other = a[i], b[i], c[i]
            first[i] = _add_square(first[i] if j else _ZERO, at_first, other)
            second[i] = _add_square(second[i] if j else _ZERO, at_second, other)


@compiled()
def _has_copies(samples: Floats, row: int, start: int, squares: Singles, wanted: int) -> bool:
    """Whether `wanted` of the rows at distance 0 in float32 are true copies of `row`."""
    for i in range(len(squares)):
        if squares[i] == 0:
            same = True
            for j in range(samples.shape[1]):
                same &= samples[start + i, j] == samples[row, j]
            wanted -= same
            if not wanted:
                return True
    return False


@compiled()
def _aligned_zeros(size: int) -> Singles:
    """Memory that starts on a cache line, so that no vector load straddles two."""
    memory = np.zeros(size + _LINE, np.float32)
    skip = -np.int64(memory.ctypes.data) // 4 % _LINE
    return memory[skip : skip + size]


@compiled()
def fill_distances(
    samples: Floats, earliest: int, latest: int, k: int, scale: float, first: int, out: Floats
) -> None:
    """`out[i]` becomes Equation 7 for row t = `first` + i, among the rows t + `earliest` to t + `latest`.

    The rows in reach are centred on one of them, multiplied by `scale` and stored tag by tag. They are
    centred anew whenever a row lies too far from that centre, as after a large step.
    """
    n, tags = samples.shape
    base = max(0, min(first, first + earliest))
    reach = min(n, first + len(out) + max(latest, 0)) - base
    shape = -(-tags // 3) * 3, (reach // _LANES + 3) * _LANES + _LINE
    columns = _aligned_zeros(shape[0] * shape[1]).reshape(shape)
    tile = _aligned_zeros(_TILE * shape[1]).reshape((_TILE, shape[1]))
    tile_row, tile_start, tile_width = first - _TILE, 0, 0
    guess, row, centre, centred = _ONE, first, first, False
    while row < first + len(out):
        if not centred:
            for i in range(reach):
                for j in range(tags):
                    columns[j, i] = (samples[base + i, j] - samples[centre, j]) * scale
            centred, tile_row = True, row - _TILE
        start = max(0, row + earliest)
        width = min(n, row + latest + 1) - start
        inside = start <= row < start + width
        neighbours = min(k, width - inside)
        mean = np.nan
        if neighbours > 0:
            if row >= tile_row + _TILE:
                tile_row, tile_start = row, start - (start - base) % _LINE
                tile_width = (start + width + _TILE - tile_start + _LANES) // _LANES * _LANES
                _square_distances(columns, row - base, tile_start - base, tile_width, tile)
            lead, squares = start - tile_start, tile[row - tile_row, :tile_width]
            squares[:lead] = squares[lead + width :] = np.inf
            if inside:
                squares[lead + row - start] = np.inf
            mean, guess = mean_of_smallest(squares, neighbours, guess)
            remoteness = 0.0
            for j in range(tags):
                remoteness += np.float64(columns[j, row - base]) ** 2
            sound = centre == row or remoteness <= _MAX_REMOTENESS * mean < np.inf
            if not (sound or (mean == 0 and _has_copies(samples, row, tile_start, squares, neighbours))):
                centre, centred = row, False
                continue
        out[row - first] = np.sqrt(mean) / scale
        row += 1


@compiled(fastmath=_FAST, allocates=False)
def distance(value: float, window: Floats, k: int, usual: float, scratch: Singles) -> float:
    """Equation 7 from one `value` to the `k` nearest in `window`. `usual` is a rough guess at the result."""
    squares = scratch[: len(window)]
    for i in range(len(window)):
        squares[i] = min(((window[i] - value) * (1 / usual)) ** 2, 1e36)
    return np.sqrt(mean_of_smallest(squares, k, _ONE)[0]) * usual


@compiled(fastmath=_FAST, allocates=False)
def distance_bound(value: float, window: Floats, k: int) -> float:
    """What `distance` cannot exceed, found quickly: the same with the `k` latest in place of the nearest."""
    total = 0.0
    for neighbour in window[-k:]:
        total += (neighbour - value) ** 2
    return np.sqrt(total / k)


@compiled(allocates=False)
def sort_into(values: NDArray[np.floating], out: Singles) -> None:
    """A few `values` in order, in `out`. Counting ranks needs no branch, so it is quick."""
    out[:] = np.inf
    for index in range(len(values)):
        value, rank = values[index], np.int32(0)
        for i in range(len(values)):
            rank = np.int32(rank + np.int32(values[i] < value))
        out[rank] = value
    for i in range(1, len(values)):  # equal values have left gaps
        out[i] = out[i - 1] if out[i] == np.inf else out[i]


@compiled(fastmath=_FAST, allocates=False)
def _log_distance(values: Singles, window: Singles, k: int, itself: int, least: float) -> float:
    """The mean log of Equation 7 over `least`, from a few of `values` to `window`. Both are sorted."""
    first, width, product = 0, min(k + itself, len(window)), 1.0
    stride, unit = -(-len(values) // _ASKED), 1 / ((width - itself) * least**2)
    asked = values[stride // 2 :: stride]
    for value in asked:
        while first + width < len(window) and window[first + width] - value <= value - window[first]:
            first += 1
        squares = 0.0
        for i in range(first, first + width):
            squares += np.float64(window[i] - value) ** 2
        product *= 1 + min(squares * unit, 1e12)
    return np.log(product) / (2 * len(asked))


@compiled(allocates=False)
def contrast(old: Singles, new: Singles, k: int, least: float) -> tuple[float, float]:
    """For each of two sorted samples: how many times as far, by Equation 7, its values lie from the other.

    Both are near 1 for samples of one source, whatever its shape. Their logs estimate the divergences (Wang,
    Kulkarni and Verdú 2009, doi:10.1109/TIT.2009.2016060). Distances under `least` count for little.
    """
    back = _log_distance(old, new, k, 0, least) - _log_distance(old, old, k, 1, least)
    forth = _log_distance(new, old, k, 0, least) - _log_distance(new, new, k, 1, least)
    return np.exp(back), np.exp(forth)
