"""What passes know of a processor. Instruction sets differ here, as data, and nowhere else."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..dialects.dtypes import DType
from ..dialects.errors import Error, InputError
from .runtime.native import host_processor
from .runtime.opencl_devices import Device, find_device
from .runtime.vendors import CUDA, ROCM, VENDORS

KIB = 1024

OPENCL = "opencl"
"""The `triple` of an OpenCL device, whose `cpu` is its name."""


WASM, WEBGPU, WEBGL = WEB = ("wasm", "webgpu", "webgl")

_TRIPLES = {
    WASM: "wasm32-unknown-unknown",
    WEBGPU: WEBGPU,
    WEBGL: WEBGL,
    OPENCL: OPENCL,
    CUDA: "nvptx64-nvidia-cuda",
    ROCM: "amdgcn-amd-amdhsa",
}


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str = ""
    """LLVM's names for the instructions that the processor has beyond those of `cpu`."""
    vector_bytes: int = 16
    registers: int = 16
    """How many vector registers there are."""
    l1_bytes: int = 32 * KIB
    l2_bytes: int = 512 * KIB
    line_bytes: int = 64
    fma_latency: int = 4
    """Cycles until a multiply-add's result is ready."""
    fma_ports: int = 2
    load_ports: int = 2
    index_bits: int = 64
    max_unroll: int = 16
    """Of a register tile's steps."""
    pair_lanes: int = 0
    """The lanes of the instruction for `loop.dot_pairs`, if there is one."""

    quad_lanes: int = 0
    """The same for `loop.dot_quads`."""

    # What follows is 0, and left out of the IR, on a target that has no blocks of threads.
    max_threads: int = 0
    """In one block."""

    max_threads_z: int = 0
    warp: int = 0
    """How many threads run in lockstep. It is 1 where a block's threads take turns on a core."""

    compute_units: int = 0
    local_bytes: int = 0
    max_buffers: int = 0
    """That one kernel can take."""

    max_lanes: int = 0
    word_bytes: int = 0
    """If it has only types of one size. Its buffers then can't share an arena either."""

    texel_lanes: int = 0
    """If all that a thread can write is one texel, how many words that has."""

    @property
    def is_gpu(self) -> bool:
        return self.warp > 1 and self.max_threads > 0

    @property
    def family(self) -> str:
        """The part of its name before the colon."""
        return next((name for name, triple in _TRIPLES.items() if triple == self.triple), "cpu")

    @property
    def has_doubles(self) -> bool:
        return "fp64" in self.features if self.family == OPENCL else not self.word_bytes

    @property
    def has_avx512(self) -> bool:
        return "+avx512f" in self.features or self.cpu == "x86-64-v4"

    def has_quads(self, lanes: int | None) -> bool:
        """Whether LLVM has that instruction. It ends the process if it is asked for and has not."""
        present = self.features.split(",")
        return any(f"+{name}" in present and lanes == n for name, n in _QUAD_LANES.items())

    def stored_bytes(self, dtype: DType) -> int:
        return max(dtype.size, self.word_bytes)

    def takes(self, buffers: int) -> bool:
        """Whether a kernel can read so many, besides its result and a buffer of its own."""
        return not self.max_buffers or buffers + 2 <= self.max_buffers

    def lanes(self, dtype: DType) -> int:
        """Narrow types get as many lanes as 32-bit ones, which they mostly meet in arithmetic."""
        return max(self.vector_bytes // max(dtype.size, 4), 1)


# The first of these features that a processor has gives its vectors: their bytes and registers.
_VECTORS = {"avx512f": (64, 32), "avx": (32, 16), "neon": (16, 32), "sse2": (16, 16)}


def _named(triple: str, cpu: str, vectors: str, l2_bytes: int) -> Target:
    vector_bytes, registers = _VECTORS[vectors]
    pairs = vector_bytes // 4 if triple == _X86 else 0
    return Target(triple, cpu, "", vector_bytes, registers, l2_bytes=l2_bytes, pair_lanes=pairs)


# The same for the instruction that multiplies pairs of 16-bit integers.
_PAIR_LANES = {"avx512bw": 16, "avx2": 8, "sse2": 4}
_QUAD_LANES = {"avx512vnni": 16, "avxvnni": 8}
_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
_NAMED = {
    "cpu:x86-64-v2": _named(_X86, "x86-64-v2", "sse2", 256 * KIB),
    "cpu:x86-64-v3": _named(_X86, "x86-64-v3", "avx", 512 * KIB),
    "cpu:x86-64-v4": _named(_X86, "x86-64-v4", "avx512f", 1024 * KIB),
    "cpu:aarch64": _named(_ARM, "generic", "neon", 1024 * KIB),
}


_OPENCL_NAMES = (OPENCL, "opencl-gpu")
"""Each may be followed by `:` and a part of a device's name. The second treats it as a GPU."""


# Each of NVIDIA's architectures with the version of PTX that is written for it.
_PTX_VERSIONS = {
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
_ASSUMED = {CUDA: "sm_80", ROCM: "gfx900"}


def _gpu(family: str, architecture: str, features: str, warp: int, local_bytes: int) -> Target:
    return Target(
        _TRIPLES[family],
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


_NAMED.update(
    {
        f"cuda:sm_{n}": _gpu(CUDA, f"sm_{n}", f"+ptx{v}", 32, 48 * KIB)
        for n, v in _PTX_VERSIONS.items()
    }
)
_NAMED.update(
    {f"rocm:gfx{n}": _gpu(ROCM, f"gfx{n}", "", 64 if len(n) == 3 else 32, 64 * KIB) for n in _AMD}
)


def _shader(name: str, **limits: int) -> Target:
    """Browsers promise no more than these limits, and tell nothing of the processor."""
    facts = Target(name, name, index_bits=32, warp=32, compute_units=16, max_lanes=4, word_bytes=4)
    return replace(facts, **limits)


# Of x86's 16 vector registers, engines keep some for themselves, and a product needs one.
# On the way to a stack machine, the steps of an unrolled loop get mixed, and then spill.
_NAMED[WASM] = Target(
    _TRIPLES[WASM], "generic", "+simd128", registers=13, max_unroll=1, pair_lanes=4
)
_NAMED[WEBGPU] = _shader(
    WEBGPU, max_threads=256, max_threads_z=64, local_bytes=16 * KIB, max_buffers=8
)
_NAMED[WEBGL] = _shader(WEBGL, max_threads=1, max_threads_z=1, max_buffers=16, texel_lanes=4)


def family_of(name: str) -> str:
    """One of cpu, opencl, cuda, rocm and those for the web. An unknown name is an error."""
    family = str(name).partition(":")[0]
    if family in _OPENCL_NAMES:
        return OPENCL
    if name not in ("cpu", *VENDORS, *_NAMED):
        near = [each for each in _NAMED if each.startswith(f"{family}:")]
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


def _present_gpu(family: str) -> Target:
    try:
        found = VENDORS[family]().architecture()
    except Error as error:
        found = _ASSUMED[family]
        warnings.warn(f"assuming {family}:{found}, since {error}", stacklevel=2)
    if family == CUDA:  # the driver compiles PTX for any earlier architecture
        found = f"sm_{max((n for n in _PTX_VERSIONS if n <= int(found[3:])), default=found[3:])}"
    return find_target(f"{family}:{found}")


def find_target(name: str) -> Target:
    if family_of(name) != OPENCL:
        return _host() if name == "cpu" else _present_gpu(name) if name in VENDORS else _NAMED[name]
    family, _, part = name.partition(":")
    device = find_device(part)
    return _opencl(device, as_gpu=family != OPENCL or device.kind != "CPU")


def _opencl(device: Device, as_gpu: bool) -> Target:
    facts = device.handle
    processor = Target(OPENCL, device.name, vector_bytes=16, index_bits=32, warp=32)
    if not as_gpu:  # it is this machine's processor, of whose registers OpenCL tells nothing
        vector_bytes = min(4 * max(facts.native_vector_width_float, 1), 64)
        registers = _host().registers if vector_bytes == _host().vector_bytes else 16
        processor = replace(_host(), vector_bytes=vector_bytes, registers=registers, warp=1)
    return replace(
        processor,
        triple=OPENCL,
        cpu=device.name,
        features="+fp64" if facts.double_fp_config else "",
        max_threads=min(facts.max_work_group_size, *facts.max_work_item_sizes[:2]),
        max_threads_z=facts.max_work_item_sizes[2],
        compute_units=facts.max_compute_units,
        # Drivers keep a little for themselves.
        local_bytes=facts.local_mem_size - 256,
        # Each takes an address and an offset, and some room is left for sizes.
        max_buffers=facts.max_parameter_size // 16 - 4,
        max_lanes=16,
        pair_lanes=0,
        quad_lanes=0,
    )


@cache
def _host() -> Target:
    host = host_processor()
    present = host.features | (
        {"neon"} if host.triple.startswith(("aarch64", "arm64")) else set[str]()
    )
    vectors = next((sizes for name, sizes in _VECTORS.items() if name in present), (16, 16))
    pairs, quads = (
        next((lanes for name, lanes in table.items() if name in present), 0)
        for table in (_PAIR_LANES, _QUAD_LANES)
    )
    target = Target(
        host.triple, host.cpu, host.feature_text, *vectors, pair_lanes=pairs, quad_lanes=quads
    )
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        facts = {file.name: file for file in folder.iterdir()}
        if {"level", "type", "size"} <= facts.keys():
            level, kind, size = (facts[n].read_text().strip() for n in ("level", "type", "size"))
            if level in "12" and kind != "Instruction" and int(size.rstrip("K")):
                target = replace(target, **{f"l{level}_bytes": int(size.rstrip("K")) * KIB})
    return target
