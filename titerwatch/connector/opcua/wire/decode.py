"""Publish and HistoryRead replies, decoded from the binary encoding (OPC 10000-6, 5.2) straight to columns.

Making an object of each value costs more than all the rest of acquisition. So one pass finds where each
DataValue starts, from a table of sizes, and NumPy gathers the fields. The rare values that are not
scalar numbers are decoded one by one.
"""

import math
import struct
from collections.abc import Mapping, Sequence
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
_LAST_TICK = _UNIX_TICKS + (2**63 - 2**40) // 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# The built-in types 1 to 11, from Boolean to Double.
_FORMATS = ("u1", "i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8")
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
    position = _after_header(data)
    subscription, count = struct.unpack_from("<Ii", data, position)
    count = max(count, 0)
    *available, more = struct.unpack_from(f"<{count}I?", data, position + 8)
    return Published(subscription, tuple(available), more, _message(data, position + 9 + 4 * count))


def republish_response(data: bytes) -> Message:
    return _message(data, _after_header(data))


def read_response(data: bytes) -> list[ua.DataValue]:
    """Each value that was read. One that cannot be decoded has no value, and a status that says so."""
    starts, _, others = _walk(data, _after_header(data), prefix=0)
    undecodable = ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(UNDECODABLE)))
    return [
        undecodable
        if others.get(row, 0) is None
        else struct_from_binary(ua.DataValue, ForwardBuffer(data, int(start)))
        for row, start in enumerate(starts)
    ]


def history_response(data: bytes) -> tuple[Values, bytes | None]:
    """The values and the continuation point for the one node that was asked for."""
    buffer = ForwardBuffer(data, _after_header(data) + 4)
    ua.StatusCode(Primitives.UInt32.unpack(buffer)).check()
    continuation = Primitives.Bytes.unpack(buffer)
    _, start, end = _extension_object(data, buffer.cur_pos)
    return _values(data, start, prefix=0) if end > start else Values.join([], VALUE), continuation


def _after_header(data: bytes) -> int:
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
    time = int(_from_ticks(np.array(ticks)))
    return Message(sequence, time, count <= 0, Values.join(arrays, VALUE), tuple(changes))


def _from_ticks(ticks: NDArray[np.int64]) -> NDArray[np.int64]:
    usable = (ticks > _UNIX_TICKS) & (ticks < _LAST_TICK)
    return (np.where(usable, ticks, _UNIX_TICKS) - _UNIX_TICKS) * 100


def _walk(data: bytes, position: int, prefix: int) -> tuple[Any, Any, dict[int, Any]]:
    """Where each DataValue starts, where its variant ends, and the variants that are not scalar numbers."""
    (count,) = struct.unpack_from("<i", data, position)
    position += 4 + prefix
    if count > 1 and data[position] & HAS_VALUE and (size := _VARIANT[data[position + 1]]):
        # Mostly all are laid out like the first, which their first two bytes show.
        step = 1 + size + TAIL[data[position]] + prefix
        end = position + count * step
        alike = (data[at:end:step] == data[at : at + 1] * count for at in (position, position + 1))
        if end - prefix <= len(data) and all(alike):
            every = np.arange(position, end, step)
            return every, every + 1 + size, {}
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


def _groups(keys: NDArray[np.uint8]) -> list[tuple[int, Any]]:
    """Each key that occurs, and its rows."""
    found = set(keys.tobytes())
    return [(key, slice(None) if len(found) == 1 else keys == key) for key in found]


def _values(data: bytes, position: int, prefix: int) -> Values:
    """The array of DataValues at this position, each value after a client handle of `prefix` bytes."""
    starts, tails, others = _walk(data, position, prefix)
    rows, text = np.zeros(len(starts), VALUE), dict[int, str]()
    if not len(starts):
        return Values(rows, text)

    def gather(dtype: np.dtype[Any], positions: NDArray[np.int64]) -> NDArray[Any]:
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))[positions]

    start, tail, byte, value = np.asarray(starts), np.asarray(tails), _NUMBERS[1], rows["value"]
    if prefix:
        rows["handle"] = gather(VALUE["handle"], start - prefix)
    value[:] = math.nan
    for mask, alike in _groups(gather(byte, start)):
        for name, offset in OFFSETS[mask]:
            field = gather(VALUE[name], tail[alike] + offset)
            rows[name][alike] = field if name == "status" else _from_ticks(field)
    # A value without a variant has only its first byte before its tail, which may be the reply's end.
    valued = tail > start + 1
    for kind, alike in _groups(gather(byte, start + valued) * valued):
        if kind in _NUMBERS:
            numbers = gather(_NUMBERS[kind], start[alike] + 2)
            with np.errstate(invalid="ignore"):
                value[alike] = numbers != 0 if kind == ua.VariantType.Boolean.value else numbers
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
