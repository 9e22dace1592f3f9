"""The state of the analysis as bytes and back, whatever its classes hold.

It is a pickle that can name nothing but plain containers, arrays of numbers and the classes of `analysis`,
which does no I/O. So loading one runs no code that the file has chosen.
"""

import io
import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from titerwatch.service.reading import BatchReader

_ANALYSIS = "titerwatch.analysis."
_PLAIN = {
    *(("builtins", name) for name in ("list", "dict", "set", "frozenset", "int", "float", "slice", "range")),
    *(("collections", name) for name in ("defaultdict", "deque", "Counter")),
    *((__name__, name) for name in ("_array", "_scalar", "_frame")),
    (BatchReader.__module__, BatchReader.__name__),
}

Route = tuple[str, ...]


def freeze(state: object, given: Mapping[str, object]) -> bytes:
    """What is `given`, or is part of something given, is only referred to. It must not change."""
    routes: dict[int, Route] = {}
    for name, each in given.items():
        _note_routes(each, (name,), routes)
    file = io.BytesIO()
    _Freezer(file, routes).dump(state)
    return file.getvalue()


def thaw(data: bytes, given: Mapping[str, object]) -> Any:
    """Damaged or foreign `data` may raise any error."""
    return _Thawer(io.BytesIO(data), given).load()


def _is_analysis(value: object) -> bool:
    return type(value).__module__.startswith(_ANALYSIS)


def _parts(value: object) -> dict[str, object]:
    if isinstance(value, dict):
        return {repr(key): each for key, each in value.items()}
    if isinstance(value, list | tuple):
        return {str(place): each for place, each in enumerate(value)}
    return getattr(value, "__dict__", {}) if _is_analysis(value) else {}


def _note_routes(value: object, route: Route, routes: dict[int, Route]) -> None:
    if value is not None and not isinstance(value, str | float | int) and id(value) not in routes:
        routes[id(value)] = route
        for name, part in _parts(value).items():
            _note_routes(part, (*route, name), routes)


class _Freezer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, routes: Mapping[int, Route]) -> None:
        super().__init__(file, protocol=5)
        self._routes = routes

    def persistent_id(self, value: object) -> Route | None:
        return self._routes.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _array, _array_parts(value)
        if isinstance(value, np.generic):
            return _scalar, (np.array(value),)
        if isinstance(value, pd.DataFrame):
            index = value.index.to_numpy(float), value.index.name
            return _frame, (value.to_numpy(float), *index, list(value.columns), value.attrs)
        return NotImplemented


class _Thawer(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, given: Mapping[str, object]) -> None:
        super().__init__(file)
        self._given = given

    def persistent_load(self, route: Route) -> object:
        value = self._given[route[0]]
        for name in route[1:]:
            is_lazy = _is_analysis(value) and isinstance(getattr(type(value), name, None), cached_property)
            value = getattr(value, name) if is_lazy else _parts(value)[name]
        return value

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _PLAIN:
            return super().find_class(module, name)
        if module.startswith(_ANALYSIS) and name.isidentifier():
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no class of the analysis")


def _array_parts(array: NDArray[Any]) -> tuple[object, ...]:
    """A view stays a view of the same array, so that a write to one still shows in the other."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not np.may_share_memory(array, _memory(owner)):  # It is empty, or has gaps.
        owner = array = array.copy()
    memory = pickle.PickleBuffer(_memory(array).data) if owner is array else owner
    return _layout(array.dtype), array.shape, array.strides, memory, array.ctypes.data - owner.ctypes.data


def _memory(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.ravel("K").view(np.uint8)


def _layout(dtype: np.dtype[Any]) -> object:
    """What `np.dtype` makes the very same type from. Compiled code tells an aligned record from another."""
    if dtype.subdtype:
        return _layout(dtype.base), dtype.shape
    if dtype.fields is None:
        return dtype.str
    return {
        "names": list(dtype.fields),
        "formats": [_layout(field[0]) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _array(
    layout: Any, shape: tuple[int, ...], strides: tuple[int, ...], memory: Any, offset: int
) -> NDArray[Any]:
    if (dtype := np.dtype(layout)).hasobject:
        raise pickle.UnpicklingError("an array may hold numbers alone")
    if 0 in shape:
        return np.empty(shape, dtype)
    whole = _memory(memory if isinstance(memory, np.ndarray) else np.frombuffer(memory, np.uint8))
    if not whole.size:  # NumPy checks the bounds of any other.
        raise pickle.UnpicklingError("an array has no contents")
    return np.ndarray(shape, dtype, whole, offset, strides)


def _scalar(array: NDArray[Any]) -> object:
    return array[()]


def _frame(
    values: NDArray[Any], index: NDArray[Any], name: str | None, columns: list[str], attrs: dict[Any, Any]
) -> pd.DataFrame:
    frame = pd.DataFrame(values, index=pd.Index(index, name=name), columns=columns)
    frame.attrs = attrs
    return frame
