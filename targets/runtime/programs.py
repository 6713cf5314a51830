"""What compiling gives, and all that running needs: code, weights, and how to call the code."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.packed import PackedCall
from ...dialects.core.interface.signature import Signature
from ...dialects.index import Expr
from .native import Processor
from .plan import LaunchPlan


def compressed(text: str) -> bytes:
    return zlib.compress(text.encode(), 1)


def expanded(data: bytes) -> str:
    return zlib.decompress(data).decode()


@dataclass(frozen=True)
class CpuProgram:
    """Saved models hold the names of this class and of its fields, and of `DeviceProgram`'s."""

    objects: Sequence[bytes]
    llvm: bytes
    """What the code was generated from, compressed."""
    processor: Processor
    signature: Signature
    weights: Sequence[Array]
    arena: Expr
    scratch: Expr
    """The bytes that a run needs, and those that each of its threads needs."""
    heap: int
    """How many blocks of memory have data-dependent sizes."""
    failures: Sequence[str]
    """The message for each result of the entry point, from 1 on."""
    calls: Sequence[PackedCall]

    @property
    def family(self) -> str:
        return "wasm" if self.processor.architecture == "wasm32" else "cpu"

    @property
    def heap_blocks(self) -> int:
        """The program's own blocks, and one more for scratch memory of a data-dependent size."""
        return self.heap + 1 if self.heap or self.signature.late else 0


@dataclass(frozen=True)
class DeviceProgram:
    family: str
    code: bytes
    """What the driver takes: OpenCL C, PTX, a code object, WGSL or GLSL."""
    llvm: bytes
    processor: Processor
    plan: LaunchPlan

    @property
    def signature(self) -> Signature:
        return self.plan.signature


Program = CpuProgram | DeviceProgram
