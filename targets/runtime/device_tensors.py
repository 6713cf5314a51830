"""Tensors that stay on a CUDA or ROCm device, and pass to and from other libraries by DLPack.

The default stream puts the libraries' work in order. An input's library is asked to finish it for
that stream, and a run follows that stream before it touches such a tensor. A run has ended when
it returns, so its outputs are ready for any stream, and its inputs may be changed on any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.dlpack import HOST, address, capsule_on, view_anywhere
from .drivers import Buffer
from .streams import Stream
from .transfers import Transfers
from .vendors import Vendor


class DeviceTensor:
    """A dense tensor in a GPU's memory. Another library takes it with no copy, as in
    `torch.from_dlpack(tensor)`, and `numpy()` copies it to the host."""

    def __init__(
        self, vendor: Vendor, buffer: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._vendor, self.buffer, self.shape, self.dtype = vendor, buffer, shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize

    def numpy(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        if self.nbytes:
            with self._vendor.active():
                self._vendor.call("MemcpyDtoH", address(array), self.buffer.address, self.nbytes)
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor on a device can't be an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._vendor.dlpack_type, self._vendor.number

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        here = self.__dlpack_device__()
        if dl_device == HOST and copy is not False:
            return capsule_on(HOST, self.numpy(), max_version)
        if copy or dl_device not in (None, here):
            raise BufferError("a tensor on a device can be copied only to the host")
        if stream not in (None, self._vendor.default_stream):
            self.buffer.forget()  # no later run could know when that stream is done with it
        # NumPy makes the capsule, from an array that keeps the buffer alive and is never read.
        layout = {"shape": (self.nbytes,), "typestr": "|u1", "data": (self.buffer.address, False)}
        owner = SimpleNamespace(__array_interface__=layout | {"version": 3}, buffer=self.buffer)
        return capsule_on(here, np.asarray(owner).view(self.dtype).reshape(self.shape), max_version)

    def __repr__(self) -> str:
        where = f"{self._vendor.title} device {self._vendor.number}"
        return f"<stair tensor {self.dtype}{list(self.shape)} on {where}>"


@dataclass
class FutureTensor:
    """An output that is to stay on the device. It is allocated once the run knows its shape."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    allocate: Callable[[tuple[int, ...], np.dtype[Any]], DeviceTensor]
    first: int = 0

    def fill(self, value: int) -> None:
        self.first = value


class Borrowed:
    """The memory of another library's tensor, which it keeps alive."""

    def __init__(self, vendor: Vendor, tensor: Any) -> None:
        with vendor.active():  # PyTorch exports only from the current device
            self._view = view_anywhere(tensor, vendor.default_stream)
        if not self._view.flags.c_contiguous:
            raise BufferError("on a device it must be contiguous")
        self.address, self.is_writable = address(self._view), self._view.flags.writeable
        self.end = self.address + self._view.nbytes
        self.shape, self.dtype = self._view.shape, self._view.dtype


def copy_from_tensor(tensor: DeviceTensor, buffer: Buffer, transfers: Transfers) -> None:
    transfers.move(_after_its_users(tensor, transfers), (buffer, 0), tensor.nbytes)


def copy_to_tensor(buffer: Buffer, tensor: DeviceTensor, transfers: Transfers) -> None:
    transfers.move((buffer, 0), _after_its_users(tensor, transfers), tensor.nbytes)


def _after_its_users(tensor: DeviceTensor, transfers: Transfers) -> tuple[Buffer, int]:
    cast(Stream, transfers.queue).follow_default_stream()
    return tensor.buffer, 0
