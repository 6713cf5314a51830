"""Every pass, in the order in which it runs, with the reason for its place.

This is the only list of passes. The registry, the named pipelines and `stair.pipeline` all come
from it. It names the passes' files without importing them, so xDSL's entry point stays cheap.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..dialects.core.interface.forks import import_whole

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


@dataclass(frozen=True)
class PassInfo:
    module: str
    """Below `folder`. The file `fold_constants.py` has the class `FoldConstants`, whose name is
    `fold-constants`."""
    optional: bool = False
    """Whether it is an optimisation, without which the result is still right."""
    only: tuple[str, ...] = ()
    """The families of targets that run it, if not all do."""
    not_for: tuple[str, ...] = ()
    folder: str = "passes"

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2].replace("_", "-")

    def load(self) -> type[ModulePass]:
        module = import_whole(f"..{self.folder}.{self.module}", __package__)
        return getattr(module, self.name.title().replace("-", ""))

    def runs_for(self, family: str | None) -> bool:
        return (not self.only or family in self.only) and family not in self.not_for


SET_TARGET = PassInfo("set_target")

TO_KERNELS = (
    # Only what was written by hand can be out of bounds, and only now is it as it was written.
    PassInfo("check_accesses"),
    PassInfo("graph.fold_constants", optional=True),
    # Patterns are easiest to see in a clean graph, and while ops still have names.
    PassInfo("graph.simplify", optional=True),
    PassInfo("graph.recognize", optional=True),
    PassInfo("graph.tie_weights", optional=True),
    # Every pass from here on asks how large the tensors are.
    PassInfo("graph.estimate_sizes", optional=True),
    # It adds symbols, whose estimates follow from those of the state's sizes.
    PassInfo("graph.append_in_place", optional=True, not_for=("webgl",)),
    PassInfo("graph.fold_batch_norm", optional=True),
    PassInfo("graph.multiply_by_blocks", optional=True, only=("cpu", "wasm")),
    PassInfo("graph.pair_integers", optional=True),
    # It transforms the weights, so batch norm must already be folded into them.
    PassInfo("graph.winograd", optional=True),
    # Products of integers are left out, since those have just been made to share their operands.
    PassInfo("graph.merge_products", optional=True),
    PassInfo("graph.split_long_rows", optional=True, not_for=("webgl",)),
    PassInfo("graph.decompose"),
    # Until fusion, each dimension of a tensor is one axis of its compute.
    PassInfo("graph.shrink_producers", optional=True),
    PassInfo("graph.fuse", optional=True),
    # After fusion few tensors are left, and only those need a layout.
    PassInfo("graph.assign_layouts", optional=True),
    # Until here, a contraction's operands are plain loads, which layouts need.
    PassInfo("graph.fuse_operands", optional=True, not_for=("webgl",)),
    # It fuses only what the layouts let run in step, and must know which operands are packed.
    PassInfo("graph.fuse_tiles", optional=True, not_for=("webgpu", "webgl")),
    # Blocks of keys pay only where the scores stay in one kernel.
    PassInfo("graph.online_softmax", optional=True, not_for=("webgpu", "webgl")),
    # What is left unfused of an attention is the version for a few rows.
    PassInfo("graph.split_long_sums", optional=True, only=("cpu",)),
    PassInfo("graph.split_reductions", optional=True, not_for=("cpu", "wasm", "webgl")),
    # Weights are packed for the vectors that they become, so their type changes only now.
    PassInfo("graph.narrow_exact_weights", optional=True),
    PassInfo("graph.keep_weights_narrow", optional=True),
    # A table and a product now read the same integers and scales, each in a layout of its own.
    PassInfo("graph.share_weights", optional=True),
    PassInfo("graph.pack_bits", optional=True),
    # It copies a product's terms, so those must be final, with the decoding of their weights.
    PassInfo("graph.pair_halves", optional=True, only=("cuda", "rocm")),
    # Nothing changes a weight after its packing.
    PassInfo("graph.evaluate_weights"),
    PassInfo("graph.outline_kernels"),
    # From here on, each distinct kernel is compiled once.
    PassInfo("graph.merge_kernels", optional=True),
    # It schedules the versions that it makes, and leaves alone a kernel that has a schedule.
    PassInfo("scheduling.version_kernels", optional=True, only=("cpu", "wasm")),
    # A fragment shader has just one legal schedule, and select-schedules keeps any that it finds.
    PassInfo("scheduling.assign_texels", only=("webgl",)),
    PassInfo("scheduling.select_schedules", optional=True),
)

TO_CPU_LOOPS = (
    PassInfo("loop.bufferize"),
    PassInfo("loop.tile", optional=True),
    # WebAssembly has one thread here, and no instruction to prefetch.
    PassInfo("loop.parallelize", optional=True, not_for=("wasm",)),
    PassInfo("loop.vectorize", optional=True),
    PassInfo("loop.lower_to_loops"),
    PassInfo("loop.expand_math"),
    # Unrolling multiplies the ops, so it comes late. It makes the masks on a window's taps
    # loop-invariant, so that the next pass can hoist them.
    PassInfo("loop.unroll", optional=True),
    # The factors of several iterations now stand side by side.
    PassInfo("loop.vectorize_loads", optional=True, only=("cpu",)),
    PassInfo("loop.hoist_masks", optional=True),
    PassInfo("loop.prefetch", optional=True, not_for=("wasm",)),
    # The loops are now final, and so is the work in each.
    PassInfo("loop.guard_parallel_loops", optional=True, not_for=("wasm",)),
    PassInfo("loop.insert_polls"),
    # It comes last, to see the buffers that tiling made.
    PassInfo("loop.plan_memory"),
)

TO_SIMT = (
    PassInfo("loop.bufferize"),
    PassInfo("loop.tile", optional=True),
    PassInfo("loop.parallelize", optional=True),
    # The loops now show where blocks would have to wait for one another.
    PassInfo("simt.outline_launches"),
    # It makes loops that are then bound like any other.
    PassInfo("simt.reduce_across_threads"),
    PassInfo("simt.bind_threads"),
    # It needs the number of threads, and takes over ops that were just shared out.
    PassInfo("simt.cluster_reductions", optional=True, not_for=("webgl",)),
    PassInfo("simt.stage_locally"),
    # A fragment is read from the packed tiles, at the places of other threads.
    PassInfo("simt.tensorize", optional=True, only=("cuda", "rocm")),
    # All buffers are now known. Barriers come after it, since private buffers need none.
    PassInfo("simt.place_buffers"),
    # It takes what local memory is left, and makes one phase of several.
    PassInfo("simt.double_buffer", optional=True),
    PassInfo("simt.insert_barriers"),
    # What one thread does is lowered as on a CPU.
    PassInfo("loop.vectorize", optional=True),
    PassInfo("loop.lower_to_loops"),
    PassInfo("loop.expand_math"),
    PassInfo("loop.unroll", optional=True),
    # Only now is it plain which elements the threads of a warp touch at once.
    PassInfo("simt.pad_local_buffers", optional=True),
    # Expanding the functions makes 64-bit integers, so types are legalised after that.
    PassInfo("simt.legalize_types", only=("webgpu", "webgl")),
    PassInfo("loop.plan_memory"),
)

LOWERINGS = {
    "cpu": TO_CPU_LOOPS,
    "opencl": TO_SIMT,
    "cuda": TO_SIMT,
    "rocm": TO_SIMT,
    "wasm": TO_CPU_LOOPS,
    "webgpu": TO_SIMT,
    "webgl": TO_SIMT,
}
"""What follows `TO_KERNELS` for each family of targets. Each family is also a named pipeline."""

PARTS = {
    "to-kernels": (TO_KERNELS, "From named ops to scheduled kernels."),
    "to-cpu-loops": (TO_CPU_LOOPS, "From scheduled kernels to loops for the LLVM emitter."),
    "to-simt": (TO_SIMT, "From scheduled kernels to launches for a device's emitter."),
}
"""The other named pipelines. They leave out the passes that only some targets run."""

NAMED_PIPELINES = {
    **{family: f"Every pass for the target {family}." for family in LOWERINGS},
    **{name: summary for name, (_, summary) in PARTS.items()},
}
"""Each name, which may stand for its passes in the text of a pipeline, with a summary."""

CONVERSIONS = tuple(
    PassInfo(module, folder="pipelines") for module in ("linalg_to_graph", "graph_to_linalg")
)
"""From and to upstream MLIR. They are in no pipeline, and need a front end or an emitter."""

PASSES = {
    each.name: each
    for part in ((SET_TARGET,), TO_KERNELS, *LOWERINGS.values(), CONVERSIONS)
    for each in part
}
OPTIMIZATIONS = tuple(name for name, each in PASSES.items() if each.optional)


def passes_for(family: str) -> list[ModulePass]:
    """All that a family of targets runs after `set-target`."""
    return [each.load()() for each in (*TO_KERNELS, *LOWERINGS[family]) if each.runs_for(family)]


def named_passes(name: str) -> list[ModulePass]:
    if name in PARTS:
        return [each.load()() for each in PARTS[name][0] if each.runs_for(None)]
    set_target = SET_TARGET.load()
    return [set_target(target=name), *passes_for(name)]  # pyright: ignore[reportCallIssue]
