"""What passes know of a processor. Instruction sets differ here, as data, and nowhere else."""

from __future__ import annotations

from dataclasses import dataclass

from ...dialects.core.dtypes import DType
from ..runtime.vendors import CUDA, ROCM

KIB = 1024


OPENCL = "opencl"
"""The `triple` of an OpenCL device, whose `cpu` is its name."""


WASM, WEBGPU, WEBGL = WEB = ("wasm", "webgpu", "webgl")

TRIPLES = {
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
        return next((name for name, triple in TRIPLES.items() if triple == self.triple), "cpu")

    @property
    def has_doubles(self) -> bool:
        return "fp64" in self.features if self.family == OPENCL else not self.word_bytes

    @property
    def has_avx512(self) -> bool:
        return "+avx512f" in self.features or self.cpu == "x86-64-v4"

    def has_quads(self, lanes: int | None) -> bool:
        """Whether LLVM has that instruction. It ends the process if it is asked for and has not."""
        present = self.features.split(",")
        return any(f"+{name}" in present and lanes == n for name, n in QUAD_LANES.items())

    def stored_bytes(self, dtype: DType) -> int:
        return max(dtype.size, self.word_bytes)

    def takes(self, buffers: int) -> bool:
        """Whether a kernel can read so many, besides its result and a buffer of its own."""
        return not self.max_buffers or buffers + 2 <= self.max_buffers

    def lanes(self, dtype: DType) -> int:
        """Narrow types get as many lanes as 32-bit ones, which they mostly meet in arithmetic."""
        return max(self.vector_bytes // max(dtype.size, 4), 1)


QUAD_LANES = {"avx512vnni": 16, "avxvnni": 8}
