"""A model's inputs and outputs when some of them are in its GPU's memory."""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ...dialects.core.errors import InputError
from ...dialects.core.interface.calls import require_names_to
from ...dialects.core.interface.dlpack import gpu_of
from ...dialects.core.interface.signature import Signature, TensorSpec, require_names, typed_input
from .device_tensors import Borrowed, DeviceTensor, FutureTensor
from .memory import allocator
from .storage import Tensor
from .streams import DeviceMemory
from .vendors import Vendor


def has_gpu_tensor(values: Any) -> bool:
    """Whether it is a mapping that holds one."""
    return (
        hasattr(values, "values") and hasattr(values, "keys") and any(map(gpu_of, values.values()))
    )


class _Lease:
    """Memory that an output uses, for as long as any library has that output."""

    def __init__(self, memory: DeviceMemory, unused: deque[DeviceMemory]) -> None:
        self.address = memory.address
        self._return = weakref.finalize(self, unused.append, memory)
        self._return.atexit = False
        self._memory = memory

    def forget(self) -> None:
        """Free it in the end, which waits for the whole device, and do not use it again."""
        self._return.detach()


class Exchange:
    """`vendor` finds the GPU, which a model needs only when it runs."""

    def __init__(self, signature: Signature, vendor: Callable[[], Vendor]) -> None:
        self._signature, self._vendor = signature, vendor
        self._on_host = {name for port in signature.edge.outputs for name in port.tensors}
        """The tensors from which the host makes strings, maps and lists."""
        self._unused = deque[DeviceMemory](maxlen=2 * len(signature.outputs))
        """Allocating and freeing both take longer than a small model does."""

    def inputs(self, specs: Sequence[TensorSpec], feeds: Mapping[str, Any]) -> list[Tensor]:
        require_names(specs, feeds)
        return [self.input(spec, feeds[spec.name]) for spec in specs]

    def input(self, spec: TensorSpec, value: Any) -> Tensor:
        if not gpu_of(value):
            return typed_input(spec, value)
        tensor = self._borrowed(f"the input {spec.name!r}", value)
        if tensor.dtype != spec.dtype:
            fault = f"the input {spec.name!r} has element type {tensor.dtype}"
            raise InputError(f"{fault}; expected {spec}")
        return tensor

    def targets(self, out: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, Tensor]:
        """What `out` holds, checked. A run works on copies, so an input may be among them."""
        require_names_to(out, "`out`", "tensors", 'model.run(feeds, out={"name": tensor})')
        targets, memories = dict(out), dict[str, Borrowed]()
        arrays = {name: value for name, value in out.items() if not gpu_of(value)}
        self._signature.check_out(arrays, [], sizes)
        for name in out.keys() - arrays.keys():
            spec, what = (
                self._signature.writable_output(name),
                f"the tensor for the output {name!r}",
            )
            targets[name] = self._borrowed(what, out[name])
            memories[name] = targets[name].buffer
            if (targets[name].dtype, targets[name].shape) != (spec.dtype, spec.shape_at(sizes)):
                raise InputError(f"{what} must be {spec.dtype}{list(spec.shape_at(sizes))}")
            if not memories[name].is_writable:
                raise InputError(f"{what} must be writable")
        for (name, a), (other, b) in combinations(memories.items(), 2):
            if max(a.address, b.address) < min(a.end, b.end):
                raise InputError(f"the tensors for the outputs {name!r} and {other!r} overlap")
        return targets

    def allocator(self, spec: TensorSpec, sizes: Mapping[str, int]) -> Callable[[], Tensor]:
        """As the host's `allocator`, for an output that stays on the device if it can."""
        if spec.name in self._on_host:
            return allocator(spec, sizes)
        return partial(FutureTensor, spec.shape_at(sizes), spec.dtype, self._new)

    def release_memory(self) -> None:
        self._unused.clear()

    def _borrowed(self, what: str, value: Any) -> DeviceTensor:
        vendor = self._vendor()
        if (there := gpu_of(value)) != (here := (vendor.title, vendor.number)):
            places = ("{} device {}".format(*each or ()) for each in (there, here))
            raise InputError("{} is on {}, but the model runs on {}".format(what, *places))
        try:
            memory = Borrowed(vendor, value)
        except (ValueError, TypeError, BufferError, RuntimeError) as error:
            raise InputError(f"{what} can't be used: {error}") from None
        return DeviceTensor(vendor, memory, memory.shape, memory.dtype)

    def _new(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceTensor:
        size, vendor = max(math.prod(shape) * dtype.itemsize, 1), self._vendor()
        memory = self._reused(size) or DeviceMemory(vendor, size)
        return DeviceTensor(vendor, _Lease(memory, self._unused), shape, dtype)

    def _reused(self, size: int) -> DeviceMemory | None:
        """Any thread may add or take memory meanwhile, so this does not iterate."""
        with suppress(IndexError):
            for _ in range(len(self._unused)):
                if size <= (memory := self._unused.popleft()).size <= 2 * size:
                    return memory
                self._unused.append(memory)
        return None
