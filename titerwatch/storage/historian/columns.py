"""Ordering, cutting and joining of sample columns, for both historians."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.storage.instants import DAY_NS
from titerwatch.storage.samples import Readings

# The times that InfluxDB can hold, from 1677 to 2262, less a margin for arithmetic on whole days.
EARLIEST = -(2**63) + 2 * DAY_NS
LATEST = 2**63 - 2 * DAY_NS

NO_READINGS = Readings(np.empty(0, np.int64), np.empty(0, np.float64), np.empty(0, np.uint32))

Rows = NDArray[np.intp]


class Stretch(NamedTuple):
    """What one read asks for."""

    unit: str
    tags: tuple[str, ...]
    start: int
    end: int


def clamp(start: int, end: int) -> tuple[int, int]:
    """A span as plain integers that every store can compare."""
    return min(max(int(start), EARLIEST), LATEST), min(max(int(end), EARLIEST), LATEST)


def storable(time: NDArray[np.int64]) -> tuple[Rows, dict[int, str]]:
    """The rows whose time can be stored, and the reason for each other row."""
    inside = (time >= EARLIEST) & (time < LATEST)
    reason = "its time lies outside the years 1677 to 2262"
    return np.flatnonzero(inside), dict.fromkeys(np.flatnonzero(~inside).tolist(), reason)


def last_of_each(major: NDArray[np.integer], minor: NDArray[np.integer]) -> Rows:
    """Rows in (major, minor) order. Of several rows with the same pair, only the last is kept."""
    # NumPy sorts 16-bit keys by radix, and rows usually arrive in order of one key already.
    small = len(major) > 0 and major.min() >= 0 and major.max() < 2**16
    order = np.argsort(major.astype(np.uint16) if small else major, kind="stable")
    first, second = major[order], minor[order]
    same = first[1:] == first[:-1]
    if not (same & (second[1:] <= second[:-1])).any():
        return order
    order = np.lexsort((minor, major))
    second = minor[order]
    return order[np.append(~(same & (second[1:] == second[:-1])), True)]


def runs(keys: NDArray[np.integer]) -> Iterator[tuple[int, int, int]]:
    """(key, first row, row after the last) for each run of equal keys."""
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)] if len(keys) else []
    return zip(keys[edges[:-1]].tolist(), edges[:-1], edges[1:], strict=True)


def text_of(text: Mapping[int, str], rows: Rows) -> dict[int, str]:
    """The texts of `rows`, keyed by their place in `rows`."""
    if not text:
        return {}
    places = np.flatnonzero(np.isin(rows, np.fromiter(text, np.intp, len(text))))
    return {place: text[row] for place, row in zip(places.tolist(), rows[places].tolist(), strict=True)}


def take(readings: Readings, rows: Rows) -> Readings:
    return Readings(
        readings.time[rows], readings.value[rows], readings.status[rows], text_of(readings.text, rows)
    )


def cut(readings: Readings, first: int, stop: int) -> Readings:
    """Rows `first` up to `stop`, without a copy."""
    text = readings.text and {row - first: each for row, each in readings.text.items() if first <= row < stop}
    return Readings(readings.time[first:stop], readings.value[first:stop], readings.status[first:stop], text)


def within(readings: Readings, start: int, end: int) -> Readings:
    return cut(readings, *readings.time.searchsorted((start, end)).tolist())


def overlay(layers: Sequence[Readings]) -> Readings:
    """One tag's readings from several layers. Where two have the same time, the later layer wins."""
    if len(layers) < 2:
        return layers[0] if layers else NO_READINGS
    text: dict[int, str] = {}
    offset = 0
    for layer in layers:
        text.update((offset + row, each) for row, each in layer.text.items())
        offset += len(layer)
    joined = Readings(
        np.concatenate([layer.time for layer in layers]),
        np.concatenate([layer.value for layer in layers]),
        np.concatenate([layer.status for layer in layers]),
        text,
    )
    if (joined.time[1:] > joined.time[:-1]).all():
        return joined
    order = np.argsort(joined.time, kind="stable")
    time = joined.time[order]
    return take(joined, order[np.append(time[1:] != time[:-1], True)])
