"""Publish and HistoryRead replies, decoded from the binary encoding (OPC 10000-6, 5.2) straight to columns.

Making an object of each value costs more than all the rest of acquisition. So one pass finds where each
DataValue starts, from a table of sizes, and NumPy takes the fields of all that are laid out alike. The rare
values that are not scalar numbers are decoded one by one.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Any

import numpy as np
from asyncua import ua
from asyncua.ua.ua_binary import Primitives, nodeid_from_binary, struct_from_binary
from numpy.typing import NDArray

from titerwatch.connector.opcua.wire.variants import (
    EXACT,
    HAS_VALUE,
    NO_ELEMENT,
    OFFSETS,
    TAIL,
    UNDECODABLE,
    ForwardBuffer,
    element,
    plain,
    read_variant,
)

# `source` and `server` are UTC nanoseconds, or 0 where there is no timestamp from 1970 to 2262.
VALUE = np.dtype(
    [("handle", "<u4"), ("status", "<u4"), ("source", "<i8"), ("server", "<i8"), ("value", "<f8")]
)

MALFORMED = (ua.UaError, struct.error, IndexError, ValueError)

_UNIX_TICKS = 116_444_736_000_000_000
_MOST_TICKS = (2**63 - 2**40) // 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A reply's type, time and handle; a Good result; and no diagnostics, strings or further header.
_PLAIN_HEADER = re.compile(rb"\x01\0.{14}\0{5}(\0{4}|\xff{4})\0{3}", re.S)

# The built-in types 1 to 11, from Boolean to Double.
_FORMATS = ("u1", "i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8")
_BOOLEAN = 1
_NUMBERS = dict(enumerate(map(np.dtype, _FORMATS), start=1))
_VARIANT = [1, *(1 + number.itemsize for number in _NUMBERS.values()), *[0] * 244]


@dataclass(frozen=True)
class Values:
    """Rows of a structured array, and the text of those that have any."""

    rows: NDArray[np.void]
    text: dict[int, str]

    @staticmethod
    def join(parts: Sequence["Values"], dtype: np.dtype[np.void]) -> "Values":
        if len(parts) == 1:
            return parts[0]
        firsts = accumulate((len(part.rows) for part in parts), initial=0)
        text = {
            first + row: each
            for first, part in zip(firsts, parts, strict=False)
            for row, each in part.text.items()
        }
        return Values(np.frombuffer(b"".join(part.rows.tobytes() for part in parts), dtype), text)

    def take(self, order: NDArray[np.intp]) -> "Values":
        places = enumerate(order.tolist()) if self.text else ()
        return Values(self.rows.take(order), {row: self.text[at] for row, at in places if at in self.text})

    def elements(self, wanted: Mapping[int, int | None]) -> "Values":
        """With the array in each of these rows replaced by its element at that index, if one is given."""
        if all(index is None for index in wanted.values()):
            return self
        rows, text = self.rows.copy(), dict(self.text)
        for row, index in wanted.items():
            if index is None:
                continue
            rows["value"][row], string = (picked := element(text.pop(row), index)) or (math.nan, None)
            if picked is None:
                rows["status"][row] = NO_ELEMENT
            elif string is not None:
                text[row] = string
        return Values(rows, text)


@dataclass(frozen=True)
class Message:
    """A NotificationMessage. A keep-alive has nothing in it, and bears the number of the next message."""

    sequence: int
    time: int
    keep_alive: bool
    values: Values
    status_changes: tuple[int, ...]


@dataclass(frozen=True)
class Published:
    subscription: int
    available: tuple[int, ...]
    more: bool
    message: Message


def nanoseconds(moment: datetime | None) -> int:
    return max(0, (moment - _EPOCH) // timedelta(microseconds=1) * 1000) if moment else 0


def moment(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time // 1000)


def publish_response(data: bytes) -> Published:
    position = after_header(data)
    subscription, count = struct.unpack_from("<Ii", data, position)
    count = max(count, 0)
    *available, more = struct.unpack_from(f"<{count}I?", data, position + 8)
    return Published(subscription, tuple(available), more, _message(data, position + 9 + 4 * count))


def republish_response(data: bytes) -> Message:
    return _message(data, after_header(data))


def read_response(data: bytes) -> list[ua.DataValue]:
    """Each value that was read. One that cannot be decoded has no value, and a status that says so."""
    starts, _, others = _walk(data, after_header(data), prefix=0)
    undecodable = ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(UNDECODABLE)))
    return [
        undecodable
        if others.get(row, 0) is None
        else struct_from_binary(ua.DataValue, ForwardBuffer(data, start))
        for row, start in enumerate(starts)
    ]


def history_response(data: bytes) -> tuple[Values, bytes | None]:
    """The values and the continuation point for the one node that was asked for."""
    buffer = ForwardBuffer(data, after_header(data) + 4)
    ua.StatusCode(Primitives.UInt32.unpack(buffer)).check()
    continuation = Primitives.Bytes.unpack(buffer)
    _, start, end = _extension_object(data, buffer.cur_pos)
    return _values(data, start, prefix=0) if end > start else Values.join([], VALUE), continuation


def after_header(data: bytes) -> int:
    """Where the reply's own fields begin. Raises its result, if that is not Good."""
    if plain_header := _PLAIN_HEADER.match(data):
        return plain_header.end()
    buffer = ForwardBuffer(data)
    nodeid_from_binary(buffer)
    struct_from_binary(ua.ResponseHeader, buffer).ServiceResult.check()
    return buffer.cur_pos


def _extension_object(data: bytes, position: int) -> tuple[Any, int, int]:
    """The type's id, and where the body starts and ends."""
    buffer = ForwardBuffer(data, position)
    kind = nodeid_from_binary(buffer).Identifier
    length = Primitives.Int32.unpack(buffer) if buffer.read(1)[0] else 0
    return kind, buffer.cur_pos, buffer.cur_pos + length if length >= 0 else len(data)


def _message(data: bytes, position: int) -> Message:
    sequence, ticks, count = struct.unpack_from("<Iqi", data, position)
    position += 16
    arrays, changes = [], []
    for _ in range(count):
        kind, start, position = _extension_object(data, position)
        if kind == ua.ObjectIds.DataChangeNotification_Encoding_DefaultBinary:
            arrays.append(_values(data, start, prefix=4))
        elif kind == ua.ObjectIds.StatusChangeNotification_Encoding_DefaultBinary:
            changes.append(struct.unpack_from("<I", data, start)[0])
    time = _from_ticks(ticks)
    return Message(sequence, time, count <= 0, Values.join(arrays, VALUE), tuple(changes))


def _from_ticks(ticks: Any) -> Any:
    """For a number or an array."""
    since = ticks - _UNIX_TICKS
    return since * 100 * ((since > 0) & (since < _MOST_TICKS))


def _walk(data: bytes, position: int, prefix: int) -> tuple[Sequence[int], Sequence[int], dict[int, Any]]:
    """Where each DataValue starts, where its variant ends, and the variants that are not scalar numbers."""
    (count,) = struct.unpack_from("<i", data, position)
    position += 4 + prefix
    if count > 1 and data[position] & HAS_VALUE and (size := _VARIANT[data[position + 1]]):
        # Mostly all are laid out like the first, which their first two bytes show.
        step = 1 + size + TAIL[data[position]] + prefix
        end = position + count * step
        alike = (data[at:end:step] == data[at : at + 1] * count for at in (position, position + 1))
        if end - prefix <= len(data) and all(alike):
            return range(position, end, step), range(position + 1 + size, end + 1 + size, step), {}
    starts: list[int] = []
    tails: list[int] = []
    others = {}
    for row in range(count):
        starts.append(position)
        mask = data[position]
        position += 1
        if mask & HAS_VALUE:
            if size := _VARIANT[data[position]]:
                position += size
            else:
                others[row], position = read_variant(data, position)
        tails.append(position)
        position += TAIL[mask] + prefix
    if position - prefix > len(data):
        raise ua.UaError("the server's reply is cut short")
    return starts, tails, others


def _alike(
    data: bytes, starts: Sequence[int], tails: Sequence[int]
) -> Iterator[tuple[int, int, Any, Any, Any]]:
    """For each layout: its first byte and its variant's type, and its values' rows, starts and tails."""
    if isinstance(starts, range) and isinstance(tails, range):
        spans = (slice(each.start, each.stop, each.step) for each in (starts, tails))
        yield data[starts[0]], data[starts[0] + 1], slice(None), next(spans), next(spans)
    elif starts:
        start, tail, byte = np.array(starts), np.array(tails), np.frombuffer(data, np.uint8)
        # A value without a variant has only its first byte before its tail, which may be the reply's end.
        valued = tail > start + 1
        layout = byte[start].astype(np.intp) << 8 | byte[start + valued] * valued
        for key in np.unique(layout).tolist():
            rows = np.flatnonzero(layout == key)
            yield key >> 8, key & 0xFF, rows, start[rows], tail[rows]


def _values(data: bytes, position: int, prefix: int) -> Values:
    """The array of DataValues at this position, each value after a client handle of `prefix` bytes."""
    starts, tails, others = _walk(data, position, prefix)
    rows, text = np.zeros(len(starts), VALUE), dict[int, str]()
    value = rows["value"]

    def gather(dtype: np.dtype[Any], positions: Any, offset: int) -> NDArray[Any]:
        """The field that lies `offset` bytes from each position."""
        if isinstance(positions, slice):
            return np.ndarray(len(rows), dtype, data, positions.start + offset, (positions.step,))
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))[positions + offset]

    for mask, kind, alike, start, tail in _alike(data, starts, tails):
        if prefix:
            rows["handle"][alike] = gather(VALUE["handle"], start, -prefix)
        for name, offset in OFFSETS[mask]:
            field = gather(VALUE[name], tail, offset)
            rows[name][alike] = field if name == "status" else _from_ticks(field)
        if kind not in _NUMBERS:
            value[alike] = math.nan
            continue
        numbers = gather(_NUMBERS[kind], start, 2)
        with np.errstate(invalid="ignore"):
            value[alike] = numbers != 0 if kind == _BOOLEAN else numbers
        if numbers.dtype.kind != "f" and numbers.itemsize == 8:
            large = np.abs(value[alike]) >= EXACT
            places = np.arange(len(rows))[alike][large]
            others.update(zip(places.tolist(), numbers[large].tolist(), strict=True))
    for row, other in others.items():
        if other is None:
            rows["status"][row] = UNDECODABLE
        value[row], string = plain(other.Value if isinstance(other, ua.Variant) else other)
        if string is not None:
            text[row] = string
    return Values(rows, text)
