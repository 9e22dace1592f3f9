"""Samples to line protocol.

A unit's numbers go to one measurement with a field for each tag, so tags that share a timestamp share a
line. InfluxDB's cost is mostly for each line, which makes this several times lighter than a line a value.
Whatever is more than a finite number of Good status also gets a line in `details`, which overrides it.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import orjson
from numpy.typing import NDArray

from titerwatch.storage.historian import columns
from titerwatch.storage.historian.columns import Rows
from titerwatch.storage.historian.influx import names
from titerwatch.storage.samples import BAD, GOOD, Samples


class Spelling:
    """How some series are written. It takes a step for each, so keep it for as long as they stay the same.

    A pair that is listed twice has one `place`. `tags` has the places by unit and tag.
    """

    def __init__(self, series: tuple[tuple[str, str], ...], measurement: Callable[[str], str]) -> None:
        self.series = series
        places = {pair: place for place, pair in enumerate(dict.fromkeys(series))}
        self.tags: dict[str, dict[str, int]] = {}
        for (unit, tag), place in places.items():
            self.tags.setdefault(unit, {})[tag] = place
        self.units = list(self.tags)
        numbers = {unit: number for number, unit in enumerate(self.units)}
        self.place = np.array([places[pair] for pair in series], np.int32)
        self.unit = np.array([numbers[unit] for unit, _ in series], np.int32)
        # What stands before each field's number: as it follows another, and as it begins a line, after a slot
        # for the time of the line before.
        fields = [(names.key(measurement(unit)), f"{names.key(tag)}=") for unit, tag in places]
        heads = [f",{field}".replace("%", "%%") for _, field in fields]
        heads += [" %d\n" + " ".join(each).replace("%", "%%") for each in fields]
        self.heads = np.array([each.encode() for each in heads], object)


class Lines:
    """Encodes any rows of one `Samples`. `rows` has each once, by unit and time; the last repeat wins."""

    def __init__(self, samples: Samples, rows: Rows, spelling: Spelling) -> None:
        self.samples, self.spelling = samples, spelling
        self.series, self.unit = spelling.place[samples.index], spelling.unit[samples.index]
        rows = rows[columns.last_of_each(self.series[rows], samples.time[rows])]
        self.rows = rows[np.lexsort((samples.time[rows], self.unit[rows]))]
        finite = np.isfinite(samples.value)
        self.numeric = finite & (samples.status < BAD)
        self.detailed: NDArray[np.bool_] = ~finite | (samples.status != GOOD)
        self.detailed[list(samples.text)] = True

    def encode(self, rows: Rows) -> tuple[bytes, int]:
        """A body for some of `self.rows`, and its number of lines."""
        body, count = self._numbers(rows[self.numeric[rows]])
        details = self._details(rows[self.detailed[rows]])
        # Details go first, so that nobody reads an Uncertain value as Good in between.
        return "".join(details).encode() + body, count + len(details)

    def _numbers(self, rows: Rows) -> tuple[bytes, int]:
        if not len(rows):
            return b"", 0
        time, unit = self.samples.time[rows], self.unit[rows]
        breaks = (time[1:] != time[:-1]) | (unit[1:] != unit[:-1])
        heads = self.spelling.heads
        before = heads.take(self.series[rows] + len(heads) // 2 * np.append(True, breaks)).tolist()
        before[0] = before[0].partition(b"\n")[2]
        stamps = time[np.append(breaks, True)].tolist()
        # orjson writes each number in its shortest exact form, and its commas become the slots for the heads.
        numbers = orjson.dumps(self.samples.value[rows].astype(np.float64), option=orjson.OPT_SERIALIZE_NUMPY)
        untimed = (b"%b" + numbers[1:-1].replace(b",", b"%b") + b" %%d\n") % tuple(before)
        return untimed % tuple(stamps), len(stamps)

    def _details(self, rows: Rows) -> list[str]:
        """Each line has every field, since InfluxDB merges a repeated point field by field."""
        samples = self.samples
        cells = (each[rows].tolist() for each in (samples.index, samples.time, samples.value, samples.status))
        lines = []
        for row, index, time, value, status in zip(rows.tolist(), *cells, strict=True):
            unit, tag = samples.series[index]
            text = samples.text.get(row)
            lines.append(
                f"{names.DETAILS},tag={names.key(tag)},unit={names.key(unit)} status={status}i,"
                f'number="{value!r}",has_text={"f" if text is None else "t"},'
                f"text={names.string_field(text or '')} {time}\n"
            )
        return lines


def event_line(unit: str, kind: str, time: int, fields: Mapping[str, float | str]) -> bytes:
    """Numbers are always floats, so that a field keeps its type. `count` gives each event a field."""
    cells = {"count": "1"}
    for name, value in fields.items():
        key = names.key(f"{name}_" if name in ("unit", "kind") else name)
        if isinstance(value, str):
            cells[key] = names.string_field(value)
        elif math.isfinite(value):
            cells[key] = repr(float(value))
    joined_cells = ",".join(f"{key}={cell}" for key, cell in cells.items())
    return f"{names.EVENTS},kind={names.key(kind)},unit={names.key(unit)} {joined_cells} {time}\n".encode()
