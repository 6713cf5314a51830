"""`OrtValue`: a tensor or a sequence, which is always in the host's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import onnx

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.dlpack import as_array
from .errors import WrongUseError


def require_host(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise WrongUseError(
            f"Stair holds no values on the device {device_type!r}: use 'cpu', and a run copies them"
        )


def numpy_type(element_type: Any) -> np.dtype[Any]:
    """It is given as NumPy's type, or as ONNX's number for it."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in onnx.helper.get_all_tensor_dtypes():
        raise WrongUseError(f"{element_type} is not an element type of ONNX")
    return onnx.helper.tensor_dtype_to_np_dtype(element_type)


def element_name(code: int) -> str:
    return onnx.TensorProto.DataType.Name(code).lower()


def _plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type, if its arrays have the bytes that ONNX Runtime's tensors would."""
    if dtype.kind in "OSUT":
        raise WrongUseError("an OrtValue can't be made of strings: give those to `run`")
    if dtype.name.startswith(("int2", "uint2", "int4", "uint4", "float4", "float6")):
        raise WrongUseError(f"Stair does not pack {dtype} into shared bytes: give arrays to `run`")
    return dtype


def array_at(pointer: int, element_type: Any, shape: Sequence[int]) -> Array:
    """A view of memory that the caller owns."""
    dtype = _plain(numpy_type(element_type))
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or (size and not pointer):
        raise WrongUseError(f"no tensor of shape {list(shape)} can be at the address {pointer}")
    memory: Any = (ctypes.c_char * size).from_address(pointer) if size else bytearray()
    return np.ndarray(tuple(shape), dtype, memory)


class OrtValue:
    def __init__(self, content: Any) -> None:
        self.content = content
        """As `Model.run` takes and gives it: an array, a list or None."""

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """It shares the memory of an array that is dense."""
        require_host(device_type)
        array = np.asarray(numpy_obj, order="C")
        _plain(array.dtype)
        return cls(array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """The same bits as another type, such as bfloat16."""
        dtype = _plain(numpy_type(onnx_element_type))
        if dtype.itemsize != data.itemsize:
            raise WrongUseError(f"the elements of {data.dtype} and {dtype} differ in size")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        require_host(device_type)
        return cls(np.zeros(tuple(shape), _plain(numpy_type(element_type))))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        return cls.ortvalue_from_numpy(as_array(data))

    def numpy(self) -> Array:
        if not self.is_tensor():
            raise WrongUseError("this OrtValue holds no tensor")
        return self.content

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return onnx.helper.np_dtype_to_tensor_dtype(self.numpy().dtype)

    def data_type(self) -> str:
        if self.is_tensor():
            return f"tensor({element_name(self.element_type())})"
        if not (self.content and self.is_tensor_sequence()):
            raise WrongUseError("this OrtValue holds no tensor: `get_outputs` has its type")
        return f"seq({OrtValue(self.content[0]).data_type()})"

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self.content is not None

    def is_tensor(self) -> bool:
        return isinstance(self.content, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        items = cast(list[Any], self.content)
        return type(items) is list and all(isinstance(each, np.ndarray) for each in items)

    def update_inplace(self, data: Array | OrtValue) -> None:
        own, new = self.numpy(), np.asarray(data)
        if (own.dtype, own.size) != (new.dtype, new.size):
            raise WrongUseError(
                f"an OrtValue of {own.dtype}{self.shape()} can't take {new.dtype}{list(new.shape)}"
            )
        own[...] = new.reshape(own.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()
