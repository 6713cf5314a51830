"""Memory between two pages that can't be touched, so that a stray access ends the process."""

import ctypes
import math
import mmap
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np
from xdsl.passes import ModulePass

from stair.dialects.core.attributes import IntAttr
from stair.dialects.loop import AllocOp
from stair.dialects.program import main_of
from stair.targets.runtime import cpu, heap, model
from stair.targets.runtime.memory import address


def _forbid(start, size):
    pages = ctypes.c_void_p(start), ctypes.c_size_t(size)
    if sys.platform == "win32":
        no_access, before = 1, ctypes.c_uint32()
        assert ctypes.windll.kernel32.VirtualProtect(*pages, no_access, ctypes.byref(before))
    else:
        assert ctypes.CDLL(None).mprotect(*pages, 0) == 0


class Guards:
    """A buffer can lie exactly against only one page: that after it, or that before."""

    def __init__(self, at_end):
        self.at_end = at_end

    def bytes(self, size):
        if size > 1 << 28:  # every byte is touched here, as it would not be in a real run
            raise MemoryError
        page = mmap.PAGESIZE
        inner = size + -size % page
        memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
        memory[page : page + inner] = 0xFF  # as floats, NaN
        for start in (0, page + inner):
            _forbid(address(memory) + start, page)
        start = page + (inner - size) * self.at_end
        return memory[start : start + size]

    def empty(self, shape, dtype):
        size = math.prod(shape) * dtype.itemsize
        return self.bytes(size).view(dtype).reshape(shape)

    def allocator(self, spec, sizes):
        return lambda: self.empty(spec.shape_at(sizes), spec.dtype)

    def copy(self, array):
        np.copyto(made := self.empty(array.shape, array.dtype), array)
        return made

    @contextmanager
    def installed(self):
        """For the weights, arena, heap and outputs of models that are made and run meanwhile."""
        replaced = [
            (cpu, "aligned", self.copy),
            (cpu, "aligned_bytes", self.bytes),
            (heap, "aligned_bytes", self.bytes),
            (model, "allocator", self.allocator),
        ]
        with ExitStack() as stack:
            for each in replaced:
                stack.enter_context(mock.patch.object(*each))
            yield


@dataclass(frozen=True)
class SeparateBuffers(ModulePass):
    """Move each buffer from the arena to a block of the heap, where it has guards of its own."""

    name = "separate-buffers"

    def apply(self, ctx, op):
        main = main_of(op)
        for alloc in [each for each in main.walk() if isinstance(each, AllocOp) and each.arena]:
            number = main.heap.data if main.heap else 0
            alloc.arena, alloc.heap, main.heap = None, IntAttr(number), IntAttr(number + 1)
