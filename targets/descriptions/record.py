"""What passes know of a processor. Instruction sets differ here, as data, and nowhere else."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...dialects.core.dtypes import DType
from ..runtime.vendors import CUDA, ROCM
from .instructions import DOT_INSTRUCTIONS, DotInstruction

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
    dot_instructions: tuple[DotInstruction, ...] = ()
    """The widening dot products that passes may count on."""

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

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    def has_dot(self, left: DType, right: DType) -> bool:
        """Whether it has a widening dot product of these types."""
        return any((row.left, row.right) == (left, right) for row in self.dot_instructions)

    def enables(self, row: DotInstruction) -> bool:
        """Whether its triple, features and vectors bear out that it has the instruction."""
        return (
            row.architecture == self.architecture
            and f"+{row.feature}" in self.features.split(",")
            and row.lanes * row.sum.size <= self.vector_bytes
        )

    @property
    def dot_intrinsics(self) -> tuple[DotInstruction, ...]:
        """The rows whose intrinsic may be called. A record may claim more than the processor has,
        by an edit or to test another's schedules, and LLVM aborts if it is asked for those."""
        return tuple(row for row in self.dot_instructions if row.intrinsic and self.enables(row))

    def with_dot_lanes(self, depth: int, lanes: int) -> Target:
        """With dot products of this depth: those that it enables, or else the nearest to `lanes`.
        With 0 lanes it has none."""
        kept = [row for row in self.dot_instructions if row.depth != depth]
        rows = [row for row in DOT_INSTRUCTIONS if row.depth == depth and lanes]
        rows.sort(key=lambda row: (row.architecture != self.architecture, abs(row.lanes - lanes)))
        added = [row for row in rows if self.enables(row)] or rows[:1]
        return replace(self, dot_instructions=(*kept, *added))

    def stored_bytes(self, dtype: DType) -> int:
        return max(dtype.size, self.word_bytes)

    def takes(self, buffers: int) -> bool:
        """Whether a kernel can read so many, besides its result and a buffer of its own."""
        return not self.max_buffers or buffers + 2 <= self.max_buffers

    def lanes(self, dtype: DType) -> int:
        """Narrow types get as many lanes as 32-bit ones, which they mostly meet in arithmetic."""
        return max(self.vector_bytes // max(dtype.size, 4), 1)
