"""Vector instructions with special shapes. A new one is a new row of `DOT_INSTRUCTIONS`."""

from __future__ import annotations

from dataclasses import dataclass

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error


@dataclass(frozen=True)
class DotInstruction:
    """A widening dot product: each lane of the result sums `depth` products of narrow integers."""

    name: str
    """What a target's record calls it in the IR."""
    architecture: str
    """The first part of the triple of the processors that may have it."""
    feature: str
    """LLVM's name for the extension that brings it."""
    lanes: int
    depth: int
    left: DType
    right: DType
    sum: DType
    intrinsic: str = ""
    """LLVM's function for it, which takes the sums so far, the left vector and the right one.
    One for sums of 16 bits takes only the two vectors. It is empty if LLVM finds the instruction
    in plain multiplications and additions."""


_i8, _u8, _i16, _i32 = DType.i8, DType.u8, DType.i16, DType.i32
_VNNI = "llvm.x86.avx512.vpdpbusd"
_NEON = "llvm.aarch64.neon"
_SSSE3, _AVX2, _AVX512 = "llvm.x86.ssse3", "llvm.x86.avx2", "llvm.x86.avx512"

DOT_INSTRUCTIONS = [
    # name, architecture, feature, lanes, depth, left, right, sum, intrinsic
    DotInstruction("pmaddwd.128", "x86_64", "sse2", 4, 2, _i16, _i16, _i32),
    DotInstruction("pmaddwd.256", "x86_64", "avx2", 8, 2, _i16, _i16, _i32),
    DotInstruction("pmaddwd.512", "x86_64", "avx512bw", 16, 2, _i16, _i16, _i32),
    DotInstruction(
        "pmaddubsw.128", "x86_64", "ssse3", 8, 2, _u8, _i8, _i16, f"{_SSSE3}.pmadd.ub.sw.128"
    ),
    DotInstruction(
        "pmaddubsw.256", "x86_64", "avx2", 16, 2, _u8, _i8, _i16, f"{_AVX2}.pmadd.ub.sw"
    ),
    DotInstruction(
        "pmaddubsw.512", "x86_64", "avx512bw", 32, 2, _u8, _i8, _i16, f"{_AVX512}.pmaddubs.w.512"
    ),
    DotInstruction("vpdpbusd.256", "x86_64", "avxvnni", 8, 4, _u8, _i8, _i32, f"{_VNNI}.256"),
    DotInstruction("vpdpbusd.512", "x86_64", "avx512vnni", 16, 4, _u8, _i8, _i32, f"{_VNNI}.512"),
    DotInstruction("sdot.128", "aarch64", "dotprod", 4, 4, _i8, _i8, _i32, f"{_NEON}.sdot"),
    DotInstruction("usdot.128", "aarch64", "i8mm", 4, 4, _u8, _i8, _i32, f"{_NEON}.usdot"),
    DotInstruction("i32x4.dot_i16x8_s", "wasm32", "simd128", 4, 2, _i16, _i16, _i32),
]


def dot_instructions_named(*names: str) -> tuple[DotInstruction, ...]:
    """IR text names rows and can't spell out new ones, since LLVM aborts on a wrong intrinsic."""
    known = {row.name: row for row in DOT_INSTRUCTIONS}
    for name in names:
        if name not in known:
            raise Error(f"there is no dot instruction {name!r}; there are {', '.join(known)}")
    return tuple(known[name] for name in names)


MAX_SHUFFLED_STRIDE = 4
"""On a CPU, a load whose lanes are at most this far apart is a few whole loads and a shuffle."""
