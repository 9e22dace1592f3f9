"""NumPy to Arrow and back through buffers. Arrow's own converters import pandas, which is slow and large."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def from_numpy(numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """Null wherever `present` is false."""
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """A writable copy of a numeric column without nulls."""
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def sparse_binary(cells: Mapping[int, bytes], length: int) -> pa.Array:
    """Null but in the rows of `cells`."""
    rows, present, offsets = sorted(cells), np.zeros(length, bool), np.zeros(length + 1, np.int32)
    present[rows], offsets[1:][rows] = True, [len(cells[row]) for row in rows]
    parts = (
        np.packbits(present, bitorder="little"),
        offsets.cumsum(dtype=np.int32),
        b"".join(map(cells.__getitem__, rows)),
    )
    return pa.Array.from_buffers(pa.binary(), length, [pa.py_buffer(each) for each in parts])


def joined(texts: pa.Array) -> bytes:
    """All strings of a newly made array, end to end."""
    _, offsets, data = texts.buffers()
    return data[: int(np.frombuffer(offsets, np.int32)[len(texts)])].to_pybytes() if len(texts) else b""
