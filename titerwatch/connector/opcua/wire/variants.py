"""Variants other than scalar numbers, each decoded alone, so that one bad value costs no other."""

import json
import math
import struct
from datetime import datetime
from typing import Any

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import nodeid_from_binary, struct_from_binary, variant_from_binary

# A float holds every integer up to this.
EXACT = 2**53
UNDECODABLE = ua.StatusCodes.BadDecodingError
NO_ELEMENT = ua.StatusCodes.BadIndexRangeNoData

# The bits of a DataValue's first byte, and the fields that follow its variant, in order, with their sizes.
HAS_VALUE = 1
_FIELDS = ((2, "status", 4), (4, "source", 8), (16, "", 2), (8, "server", 8), (32, "", 2))
# By that byte: the size of those fields together, and where each that we keep begins.
TAIL = [sum(size for bit, _, size in _FIELDS if mask & bit) for mask in range(256)]
OFFSETS = [
    [
        (name, sum(size for earlier, _, size in _FIELDS[:place] if mask & earlier))
        for place, (bit, name, _) in enumerate(_FIELDS)
        if name and mask & bit
    ]
    for mask in range(256)
]

# The built-in types of OPC 10000-6, 5.1.2, by number.
_SIZES = {0: 0, 1: 1, 2: 1, 3: 1, 4: 2, 5: 2, 6: 4, 7: 4, 8: 8, 9: 8, 10: 4, 11: 8, 13: 8, 14: 16, 19: 4}
_NODE_IDS, _NAME, _TEXT, _EXTENSION_OBJECT, _DATA_VALUE, _VARIANT, _DIAGNOSTICS = (17, 18), *range(20, 26)
_ARRAY, _DIMENSIONS, _TYPE = 0x80, 0x40, 0x3F
_DEEPEST = 50


class ForwardBuffer(Buffer):
    """asyncua's own takes a negative length for a step back, even to before the reply's start."""

    def read(self, size: int) -> bytes:
        if size < 0:
            raise ua.UaError("the server's reply has a negative length")
        return super().read(size)


def read_variant(data: bytes, position: int) -> tuple[ua.Variant | None, int]:
    """The variant, or None if it cannot be decoded, and where it ends."""
    end = _end(data, position, _VARIANT, 0)
    buffer = ForwardBuffer(data, position, end - position)
    try:
        variant = variant_from_binary(buffer)
    # asyncua raises whatever its parsing happens to run into.
    except Exception:
        return None, end
    # It takes an XML body for no body.
    return variant if buffer.cur_pos == end else None, end


def _end(data: bytes, position: int, kind: int, depth: int) -> int:
    """Where a value of this built-in type ends."""
    if depth > _DEEPEST:
        raise ua.UaError("a value in the server's reply is nested too deeply")
    if kind in _SIZES:
        end = position + _SIZES[kind]
    elif kind == _VARIANT:
        mask = data[position]
        end = (_array_end if mask & _ARRAY else _end)(data, position + 1, mask & _TYPE, depth + 1)
        end = _array_end(data, end, 6, depth) if mask & _DIMENSIONS else end
    elif kind == _DATA_VALUE:
        mask = data[position]
        end = (_end(data, position + 1, _VARIANT, depth) if mask & HAS_VALUE else position + 1) + TAIL[mask]
    elif kind in (*_NODE_IDS, _EXTENSION_OBJECT, _DIAGNOSTICS):
        buffer = ForwardBuffer(data, position)
        _ = (
            struct_from_binary(ua.DiagnosticInfo, buffer)
            if kind == _DIAGNOSTICS
            else nodeid_from_binary(buffer)
        )
        end = buffer.cur_pos
        if kind == _EXTENSION_OBJECT:
            end = _array_end(data, end + 1, 3, depth) if data[end] else end + 1
    elif kind == _TEXT:
        end = position + 1
        for _ in range((data[position] & 3).bit_count()):
            end = _array_end(data, end, 3, depth)
    else:
        # Strings, and types yet to be defined, are bytes after a length.
        end = _array_end(data, position + 2 * (kind == _NAME), 3, depth)
    if end > len(data):
        raise ua.UaError("the server's reply is cut short")
    return end


def _array_end(data: bytes, position: int, kind: int, depth: int) -> int:
    count, position = max(0, struct.unpack_from("<i", data, position)[0]), position + 4
    if count > len(data) - position:
        raise ua.UaError("the server's reply is cut short")
    if kind in _SIZES:
        return int(position + count * _SIZES[kind])
    for _ in range(count):
        position = _end(data, position, kind, depth)
    return position


def plain(value: Any) -> tuple[float, str | None]:
    """A decoded value as a number, and as text where a float cannot hold it."""
    match value:
        case None:
            return math.nan, None
        case bool() | int() | float():
            return float(value), str(value) if isinstance(value, int) and abs(value) > EXACT else None
        case list():
            return math.nan, _as_text(json.dumps(value, default=_as_text, ensure_ascii=False))
    return math.nan, _as_text(value)


def _as_text(value: Any) -> str:
    match value:
        case ua.LocalizedText():
            return _as_text(value.Text or "")
        case datetime():
            return value.isoformat()
        case bytes():
            return value.hex()
    return str(value).encode(errors="surrogateescape").decode(errors="backslashreplace")


def element(array: str | None, index: int) -> tuple[float, str | None] | None:
    """One element of an array that `plain` made text of, as `plain` gives it. None if there is none."""
    try:
        items = json.loads(array or "")
    except (ValueError, RecursionError):
        return None
    return plain(items[index]) if isinstance(items, list) and index < len(items) else None


def as_stored(found: ua.DataValue, index: int | None = None) -> tuple[float, str | None, int]:
    """The number, text and status that would be stored of a value that was read, or of one element of it."""
    (number, text), status = plain(found.to_python()), found.StatusCode.value if found.StatusCode else 0
    if index is None or text is None:
        return number, text, status
    picked = element(text, index)
    return (*picked, status) if picked else (math.nan, None, NO_ELEMENT)
