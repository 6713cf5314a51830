"""The targets that have a name, and their records."""

from __future__ import annotations

from dataclasses import replace

from ...dialects.core.errors import InputError
from ..runtime.vendors import CUDA, ROCM, VENDORS
from .instructions import dot_instructions_named
from .record import KIB, OPENCL, TRIPLES, WASM, WEB, WEBGL, WEBGPU, Target

# The first of these features that a processor has gives its vectors: their bytes and registers.
VECTORS = {"avx512f": (64, 32), "avx": (32, 16), "neon": (16, 32), "sse2": (16, 16)}


def _named(triple: str, cpu: str, vectors: str, l2_bytes: int, *dots: str) -> Target:
    vector_bytes, registers = VECTORS[vectors]
    rows = dot_instructions_named(*dots)
    return Target(
        triple, cpu, "", vector_bytes, registers, l2_bytes=l2_bytes, dot_instructions=rows
    )


_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
CATALOGUE = {
    "cpu:x86-64-v2": _named(_X86, "x86-64-v2", "sse2", 256 * KIB, "pmaddwd.128"),
    "cpu:x86-64-v3": _named(_X86, "x86-64-v3", "avx", 512 * KIB, "pmaddwd.256"),
    "cpu:x86-64-v4": _named(_X86, "x86-64-v4", "avx512f", 1024 * KIB, "pmaddwd.512"),
    "cpu:aarch64": _named(_ARM, "generic", "neon", 1024 * KIB),
}


_OPENCL_NAMES = (OPENCL, "opencl-gpu")
"""Each may be followed by `:` and a part of a device's name. The second treats it as a GPU."""


# Each of NVIDIA's architectures with the version of PTX that is written for it.
PTX_VERSIONS = {
    **dict.fromkeys((50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90), 80),
    100: 87,
    120: 87,
    103: 88,
    121: 88,
    88: 90,
    110: 90,
}
_AMD = (
    *("700", "701", "702", "703", "704", "705", "801", "802", "803", "805", "810"),
    *("900", "902", "904", "906", "908", "909", "90a", "90c", "942", "950"),
    *map(str, (*range(1010, 1014), *range(1030, 1037), *range(1100, 1104), *range(1150, 1154))),
    *("1200", "1201", "1250", "1251"),
)
"""All that LLVM 22 can compile for with HIP's calling convention."""
ASSUMED_GPUS = {CUDA: "sm_80", ROCM: "gfx900"}


def _gpu(family: str, architecture: str, features: str, warp: int, local_bytes: int) -> Target:
    return Target(
        TRIPLES[family],
        architecture,
        features,
        index_bits=32,
        max_threads=1024,
        max_threads_z=64,
        warp=warp,
        compute_units=64,  # it is not part of an architecture, and steers only the size of tiles
        local_bytes=local_bytes,
        max_buffers=448,  # of the 4,096 bytes of parameters, some are left for sizes
        max_lanes=16,
    )


CATALOGUE.update(
    {
        f"cuda:sm_{n}": _gpu(CUDA, f"sm_{n}", f"+ptx{v}", 32, 48 * KIB)
        for n, v in PTX_VERSIONS.items()
    }
)
CATALOGUE.update(
    {f"rocm:gfx{n}": _gpu(ROCM, f"gfx{n}", "", 64 if len(n) == 3 else 32, 64 * KIB) for n in _AMD}
)


def _shader(name: str, **limits: int) -> Target:
    """Browsers promise no more than these limits, and tell nothing of the processor."""
    facts = Target(name, name, index_bits=32, warp=32, compute_units=16, max_lanes=4, word_bytes=4)
    return replace(facts, **limits)


# Of x86's 16 vector registers, engines keep some for themselves, and a product needs one.
# On the way to a stack machine, the steps of an unrolled loop get mixed, and then spill.
CATALOGUE[WASM] = Target(
    TRIPLES[WASM],
    "generic",
    "+simd128",
    registers=13,
    max_unroll=1,
    dot_instructions=dot_instructions_named("i32x4.dot_i16x8_s"),
)
CATALOGUE[WEBGPU] = _shader(
    WEBGPU, max_threads=256, max_threads_z=64, local_bytes=16 * KIB, max_buffers=8
)
CATALOGUE[WEBGL] = _shader(WEBGL, max_threads=1, max_threads_z=1, max_buffers=16, texel_lanes=4)


def family_of(name: str) -> str:
    """One of cpu, opencl, cuda, rocm and those for the web. An unknown name is an error."""
    family = str(name).partition(":")[0]
    if family in _OPENCL_NAMES:
        return OPENCL
    if name not in ("cpu", *VENDORS, *CATALOGUE):
        near = [each for each in CATALOGUE if each.startswith(f"{family}:")]
        usual = [
            "cpu",
            "cpu:x86-64-v3",
            "cpu:aarch64",
            *_OPENCL_NAMES,
            "opencl:PART-OF-A-DEVICE-NAME",
            "cuda:sm_80",
            "rocm:gfx900",
            *WEB,
        ]
        listed = ", ".join(near or [*usual, "..."])
        raise InputError(f"there is no target {name!r}; the targets are {listed}")
    return family
