"""The memory of arrays, and of other libraries' tensors by DLPack, without a copy. No xDSL here."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ..dtypes import Array, DType

_UNSIGNED, _BFLOAT = 1, 4
_TYPE_CODE_AT = {b"dltensor": 20, b"dltensor_versioned": 52}
"""In the structure that a capsule of each name points to."""

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


_word_at, _DATA_FIELD = ctypes.c_size_t.from_address, object.__basicsize__


def address(array: Array) -> int:
    """The first field of an array in NumPy's C interface. `array.ctypes` is five times slower."""
    return _word_at(id(array) + _DATA_FIELD).value


class _Exporter:
    """NumPy refuses bfloat16, so this shows it the same bits as unsigned integers."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.is_bfloat = tensor, False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.tensor.__dlpack__(**options)
        name = _capsule_name(capsule)
        start = _capsule_address(capsule, name) if name in _TYPE_CODE_AT else None
        # Another major version has another layout, so no other field may be touched.
        if not start or (name != b"dltensor" and ctypes.c_uint32.from_address(start).value != 1):
            raise BufferError("it is no DLPack tensor of version 0 or 1")
        code = ctypes.c_uint8.from_address(start + _TYPE_CODE_AT[name])
        if code.value == _BFLOAT:
            code.value, self.is_bfloat = _UNSIGNED, True
        return capsule


def as_array(value: Any) -> Array:
    """A dense array. It shares the value's memory if that is dense too."""
    if hasattr(value, "__dlpack__") and not issubclass(type(value), np.ndarray):
        exporter: Any = _Exporter(value)
        value = np.from_dlpack(exporter)
        value = value.view(DType.bf16.numpy) if exporter.is_bfloat else value
    return np.asarray(value, order="C")
