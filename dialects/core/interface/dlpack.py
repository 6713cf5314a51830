"""The memory of arrays, and of other libraries' tensors by DLPack, without a copy. No xDSL here."""

from __future__ import annotations

import ctypes
from typing import Any, cast

import numpy as np

from ..dtypes import Array, DType

_UNSIGNED, _BFLOAT = 1, 4
_TENSOR_AT = {b"dltensor": 0, b"dltensor_versioned": 32}
"""In the structure that a capsule of each name points to."""

HOST = (1, 0)
_GPUS = {2: "CUDA", 10: "ROCm"}
"""By DLPack's types of device."""


class _Tensor(ctypes.Structure):
    """The first fields of DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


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


def _tensor_in(capsule: Any) -> _Tensor:
    name = _capsule_name(capsule)
    start = _capsule_address(capsule, name) if name in _TENSOR_AT else None
    # Another major version has another layout, so no other field may be touched.
    if not start or (name != b"dltensor" and ctypes.c_uint32.from_address(start).value != 1):
        raise BufferError("it is no DLPack tensor of version 0 or 1")
    return _Tensor.from_address(start + _TENSOR_AT[name])


class _Exporter:
    """NumPy refuses bfloat16, so this shows it the same bits as unsigned integers. With a stream,
    it shows a device's memory as the host's."""

    def __init__(self, tensor: Any, stream: int | None = None) -> None:
        self.tensor, self.stream, self.is_bfloat = tensor, stream, False

    def __dlpack__(self, **options: Any) -> Any:
        if self.stream is not None:
            options["stream"] = self.stream
        fields = _tensor_in(capsule := self.tensor.__dlpack__(**options))
        if fields.type_code == _BFLOAT:
            fields.type_code, self.is_bfloat = _UNSIGNED, True
        if self.stream is not None:
            fields.device_type, fields.device_id = HOST
        return capsule

    def view(self) -> Array:
        array = np.from_dlpack(cast(Any, self))
        return array.view(DType.bf16.numpy) if self.is_bfloat else array


def as_array(value: Any) -> Array:
    """A dense array. It shares the value's memory if that is dense too."""
    if hasattr(value, "__dlpack__") and not issubclass(type(value), np.ndarray):
        if gpu := gpu_of(value):
            raise BufferError("it is on {} device {}, so copy it to the host first".format(*gpu))
        value = _Exporter(value).view()
    return np.asarray(value, order="C")


def gpu_of(value: Any) -> tuple[str, int] | None:
    """The kind and the number of the GPU in whose memory a tensor lies, if it does."""
    if value.__class__ is np.ndarray or not hasattr(value, "__dlpack_device__"):
        return None
    try:
        kind, number = value.__dlpack_device__()
    except (ValueError, TypeError, BufferError, RuntimeError):  # `__dlpack__` will say why
        return None
    return (_GPUS[kind], number) if kind in _GPUS else None


def view_anywhere(tensor: Any, stream: int) -> Array:
    """An array with the layout and the address of a GPU's tensor, which it keeps alive. The host
    must never read its elements. They are ready for later work on the stream."""
    return _Exporter(tensor, stream).view()


def capsule_on(device: tuple[int, int], array: Array, max_version: tuple[int, int] | None) -> Any:
    """The array's DLPack capsule, which says that its memory is that of the device."""
    is_bfloat = array.dtype == DType.bf16.numpy
    exported: Any = array.view(np.uint16) if is_bfloat else array
    options = {"max_version": max_version} if max_version else {}
    fields = _tensor_in(capsule := exported.__dlpack__(**options))
    fields.device_type, fields.device_id = device
    fields.type_code = _BFLOAT if is_bfloat else fields.type_code
    return capsule
