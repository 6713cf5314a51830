"""Instructions with special shapes: dot products and matrix products. A new one is a new row."""

from __future__ import annotations

from dataclasses import dataclass

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.fragments import LAYOUTS, Factors, Layout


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


@dataclass(frozen=True)
class MatrixInstruction:
    """The threads of a subgroup multiply two small matrices, and add the product to a third."""

    name: str
    """What a target's record calls it in the IR."""
    processors: tuple[str, ...]
    """Those that have it. LLVM aborts if it is asked for it on any other."""
    factors: Factors
    layout: str
    """Its row in the table of fragment layouts, which gives its shape too."""
    intrinsic: str
    operand: str
    """The type in which LLVM takes the factors: a word at a time for NVIDIA, and all for AMD."""

    @property
    def form(self) -> tuple[Factors, str]:
        """What a `simt.mma` says of it."""
        return self.factors, self.layout

    @property
    def fragments(self) -> Layout:
        return LAYOUTS[self.layout]


_TURING = ("sm_75",)
_AMPERE = tuple(f"sm_{number}" for number in (80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121))
_CDNA1, _CDNA2, _CDNA3, _CDNA4 = ("gfx908",), ("gfx90a",), ("gfx942",), ("gfx950",)


def _mma(
    processors: tuple[str, ...], factors: Factors, shape: tuple[int, int, int], suffix: str
) -> MatrixInstruction:
    m, n, k = shape
    return MatrixInstruction(
        f"mma.m{m}n{n}k{k}.{factors}",
        processors,
        factors,
        f"mma_{m}x{n}x{k}_b{factors.bits}",
        f"llvm.nvvm.mma.m{m}n{n}k{k}.row.col.{suffix}",
        "<2 x half>" if factors is Factors.F16 else "i32",
    )


def _mfma(
    processors: tuple[str, ...], factors: Factors, depth: int, suffix: str, operand: str
) -> MatrixInstruction:
    shape, sums = f"16x16x{depth}", "i32" if factors is Factors.I8 else "f32"
    return MatrixInstruction(
        f"mfma.{shape}.{factors}",
        processors,
        factors,
        f"mfma_{shape}_b{factors.bits}",
        f"llvm.amdgcn.mfma.{sums}.{shape}{suffix}",
        operand,
    )


MATRIX_INSTRUCTIONS = (
    _mma(_TURING, Factors.F16, (16, 8, 8), "f32.f32"),
    _mma(_TURING, Factors.I8, (8, 8, 16), "s8"),
    _mma(_AMPERE, Factors.F16, (16, 8, 16), "f32.f32"),
    _mma(_AMPERE, Factors.BF16, (16, 8, 16), "bf16"),
    _mma(_AMPERE, Factors.I8, (16, 8, 32), "s8"),
    _mma(_AMPERE, Factors.TF32, (16, 8, 8), "tf32"),
    _mfma(_CDNA1 + _CDNA2 + _CDNA3 + _CDNA4, Factors.F16, 16, "f16", "<4 x half>"),
    _mfma(_CDNA1, Factors.BF16, 8, "bf16", "<2 x i16>"),
    _mfma(_CDNA2 + _CDNA3 + _CDNA4, Factors.BF16, 16, "bf16.1k", "<4 x i16>"),
    _mfma(_CDNA1 + _CDNA2, Factors.I8, 16, "i8", "i32"),
    _mfma(_CDNA3 + _CDNA4, Factors.I8, 32, ".i8", "i64"),
    _mfma(_CDNA3, Factors.TF32, 8, ".xf32", "<2 x float>"),
)


def matrix_instructions_of(processor: str, tf32: bool = False) -> tuple[MatrixInstruction, ...]:
    """TF32 drops bits of the operands, so a target has it only on request."""
    rows = (row for row in MATRIX_INSTRUCTIONS if processor in row.processors)
    return tuple(row for row in rows if tf32 or row.factors is not Factors.TF32)


def matrix_instructions_named(*names: str) -> tuple[MatrixInstruction, ...]:
    known = {row.name: row for row in MATRIX_INSTRUCTIONS}
    for name in names:
        if name not in known:
            raise Error(f"there is no matrix instruction {name!r}; there are {', '.join(known)}")
    return tuple(known[name] for name in names)


MAX_SHUFFLED_STRIDE = 4
"""On a CPU, a load whose lanes are at most this far apart is a few whole loads and a shuffle."""
