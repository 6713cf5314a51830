"""What passes know of a processor. Targets differ here, as data, and nowhere else."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...dialects.core.dtypes import DType
from ...dialects.core.fragments import Factors
from ..runtime.system.systems import architecture_in
from ..runtime.vendors import CUDA, ROCM
from .instructions import DOT_INSTRUCTIONS, DotInstruction, MatrixInstruction

KIB = 1024

# A family is a kind of target with one pipeline, one emitter and one runtime.
CPU, OPENCL = "cpu", "opencl"
WASM, WEBGPU, WEBGL = WEB = ("wasm", "webgpu", "webgl")

TRIPLES = {
    WASM: "wasm32-unknown-unknown",
    CUDA: "nvptx64-nvidia-cuda",
    ROCM: "amdgcn-amd-amdhsa",
    OPENCL: OPENCL,
    WEBGPU: WEBGPU,
    WEBGL: WEBGL,
}
"""The triple of each family. Any other triple is that of a CPU."""

_IMPLIED = {
    "x86-64-v2": {"ssse3"},
    "x86-64-v3": {"ssse3", "avx2"},
    "x86-64-v4": {"ssse3", "avx2", "avx512bw"},
}
"""The features of dot instructions that these names imply, unless a record lists its own."""

_AMD_WITH_BFLOAT = ("gfx950", "gfx1250", "gfx1251")


def _is_ampere_or_later(cpu: str) -> bool:
    number = cpu.removeprefix("sm_")
    return number.isdecimal() and int(number) >= 80


@dataclass(frozen=True)
class Target:
    """The facts about one processor. The defaults describe a plain CPU with 128-bit vectors."""

    triple: str
    """LLVM's target triple, or the family's name if LLVM does not generate its code."""
    cpu: str
    """LLVM's name for the processor, or an OpenCL device's own name."""
    features: str = ""
    """LLVM's names for the instructions that it has beyond those of `cpu`, as in `+avx2,+fma`."""

    vector_bytes: int = 16
    registers: int = 16
    """How many vector registers there are."""
    l1_bytes: int = 32 * KIB
    l2_bytes: int = 512 * KIB
    line_bytes: int = 64
    """The size of a cache line."""
    fma_latency: int = 4
    """How many cycles pass until a multiply-add's result is ready."""
    fma_ports: int = 2
    load_ports: int = 2
    """How many multiply-adds, and how many loads, can start in one cycle."""
    index_bits: int = 64
    max_unroll: int = 16
    """How far the reduction loop of a register tile may be unrolled."""
    dot_instructions: tuple[DotInstruction, ...] = ()
    """The widening dot products that passes may count on."""
    by_lane_bytes: int = 0
    """The size of a register from any lane of which a multiply-add can take a factor, or 0."""

    # What follows is 0, and left out of the IR, on a target that has no blocks of threads.

    max_threads: int = 0
    max_threads_z: int = 0
    """The most threads that a block may have in all, and along z."""
    warp: int = 0
    """How many threads run in lockstep. It is 1 where one core runs a block's threads in turn."""
    subgroup_size: int = 0
    """How many threads with neighbouring numbers can shuffle values, if any can."""
    matrix_instructions: tuple[MatrixInstruction, ...] = ()
    """Those that passes may use."""
    compute_units: int = 0
    """How many multiprocessors there are. Each runs whole blocks, several at a time."""
    local_bytes: int = 0
    """The memory that the threads of one block can share."""
    max_buffers: int = 0
    """The most buffers that one kernel can take."""
    max_lanes: int = 0
    """The widest vector that its language has."""
    word_bytes: int = 0
    """The size of all its types, if they have only one. Its buffers then can't share an arena."""
    texel_lanes: int = 0
    """The words in a texel, if a thread can write nothing but one texel."""

    # What one compute unit holds at a time. Where these are 0, a common GPU's are assumed.

    unit_threads: int = 0
    unit_blocks: int = 0
    unit_registers: int = 0
    """Of 32 bits each."""
    unit_local_bytes: int = 0
    bandwidth: int = 0
    """Of the device's memory, in GB/s."""

    @property
    def family(self) -> str:
        return next((name for name, triple in TRIPLES.items() if triple == self.triple), CPU)

    @property
    def architecture(self) -> str:
        return architecture_in(self.triple)

    @property
    def is_gpu(self) -> bool:
        return self.warp > 1 and self.max_threads > 0

    def has_feature(self, name: str) -> bool:
        implied = _IMPLIED.get(self.cpu, ()) if not self.features else ()
        return name in implied or f"+{name}" in self.features.split(",")

    @property
    def can_scatter(self) -> bool:
        """Whether a thread may write where it likes. A fragment shader writes only its own texel,
        so it also has no memory in which one op of a kernel could leave results for the next."""
        return not self.texel_lanes

    @property
    def runs_on_host(self) -> bool:
        """Whether no driver launches its kernels. These then may shuffle vectors, and take a buffer
        under several shapes."""
        return self.family in (CPU, WASM)

    @property
    def has_doubles(self) -> bool:
        return self.has_feature("fp64") if self.family == OPENCL else not self.word_bytes

    @property
    def converted_halves(self) -> tuple[DType, ...]:
        """The half types to which one instruction rounds an f32 exactly. WGSL and GLSL have none:
        they leave open which way it rounds, and what becomes of subnormal numbers and infinity."""
        if self.family in (CUDA, ROCM):
            is_recent = self.cpu in _AMD_WITH_BFLOAT or _is_ampere_or_later(self.cpu)
            return (DType.f16, DType.bf16) if is_recent else (DType.f16,)
        is_recent = self.has_feature("f16c") or self.cpu in ("x86-64-v3", "x86-64-v4")
        is_device = self.family == OPENCL and self.is_gpu
        return (DType.f16,) if is_recent or is_device or self.architecture == "aarch64" else ()

    @property
    def converts_halves(self) -> bool:
        """Whether one instruction converts between f16 and f32."""
        return DType.f16 in self.converted_halves

    @property
    def has_exact_extremes(self) -> bool:
        """Whether one instruction gives a maximum or minimum that keeps NaN and orders zeros."""
        return self.architecture == "aarch64"

    @property
    def needs_factors_in_registers(self) -> bool:
        """Whether it is known that no multiply-add can read a factor from memory."""
        return self.architecture == "aarch64"

    @property
    def saturates_conversions(self) -> bool:
        """Whether its conversion of floats to integers stops at their limits, and makes NaN 0."""
        return self.architecture == "aarch64"

    @property
    def may_have_avx512(self) -> bool:
        """Only LLVM knows what a processor's name implies, so this holds unless it is ruled out."""
        lacks = "-avx512f" in self.features.split(",") or self.cpu in ("x86-64-v2", "x86-64-v3")
        return self.has_feature("avx512f") or (self.architecture == "x86_64" and not lacks)

    def lanes(self, dtype: DType) -> int:
        """Narrow types get as many lanes as 32-bit ones, which they mostly meet in arithmetic."""
        return max(self.vector_bytes // max(dtype.size, 4), 1)

    def load_lanes(self, dtype: DType) -> list[int]:
        """The vectors in which a GPU's thread may load a type, the widest first. That one fills a
        whole load, so for a narrow type it is longer than the vectors of arithmetic."""
        usual, whole = self.lanes(dtype), self.vector_bytes // self.stored_bytes(dtype)
        widest = min(whole, self.max_lanes) if self.is_gpu else usual
        return [usual << bits for bits in range(max(widest // usual, 1).bit_length())][::-1]

    def stored_bytes(self, dtype: DType) -> int:
        """The bytes that one element takes in this target's memory."""
        return max(dtype.size, self.word_bytes)

    def takes(self, buffers: int) -> bool:
        """Whether a kernel can read so many buffers, besides its result and a scratch buffer."""
        return not self.max_buffers or buffers + 2 <= self.max_buffers

    # Subgroups and matrix instructions.

    @property
    def lacks_subgroup_ops(self) -> bool:
        """Whether its features keep LLVM from them: by turning something off, or by a version of
        PTX before 7.0. LLVM aborts if it is asked all the same."""
        names = self.features.split(",")
        versions = [int(n[4:]) for n in names if n.startswith("+ptx") and n[4:].isdecimal()]
        is_old = self.family == CUDA and max(versions, default=0) < 70
        return is_old or any(n.startswith("-") and n not in ("-xnack", "-sramecc") for n in names)

    def matrix_instruction(self, factors: Factors) -> MatrixInstruction | None:
        """Its row for these factors, unless the rest of the record belies it."""
        for row in self.matrix_instructions:
            is_there = self.cpu in row.processors and row.fragments.threads == self.subgroup_size
            if row.factors is factors and is_there and not self.lacks_subgroup_ops:
                return row
        return None

    # Widening dot products.

    def has_dot(self, left: DType, right: DType, sum: DType = DType.i32) -> bool:
        """Whether it has a widening dot product of these types."""
        return any((x.left, x.right, x.sum) == (left, right, sum) for x in self.dot_instructions)

    @property
    def dot_bytes(self) -> DType | None:
        """The bytes that its dot products multiply by signed ones, if it has such a product."""
        if self.matrix_instruction(Factors.I8):
            return DType.i8
        return next((left for left in (DType.u8, DType.i8) if self.has_dot(left, DType.i8)), None)

    def enables(self, row: DotInstruction) -> bool:
        """Whether its triple, features and vectors bear out that it has the instruction."""
        return (
            row.architecture == self.architecture
            and self.has_feature(row.feature)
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
        rows = [row for row in rows if row.sum is DType.i32]
        rows.sort(key=lambda row: (row.architecture != self.architecture, abs(row.lanes - lanes)))
        added = [row for row in rows if self.enables(row)] or rows[:1]
        return replace(self, dot_instructions=(*kept, *added))
