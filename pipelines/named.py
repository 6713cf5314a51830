"""The default pipelines, top to bottom, with the reason for each pass's place."""

from __future__ import annotations

from collections.abc import Callable

from ..dialects.core.interface.calls import public
from ..passes.check_accesses import CheckAccesses
from ..passes.graph.assign_layouts import AssignLayouts
from ..passes.graph.decompose import Decompose
from ..passes.graph.evaluate_weights import EvaluateWeights
from ..passes.graph.fold_batch_norm import FoldBatchNorm
from ..passes.graph.fold_constants import FoldConstants
from ..passes.graph.fuse import Fuse
from ..passes.graph.merge_kernels import MergeKernels
from ..passes.graph.outline_kernels import OutlineKernels
from ..passes.graph.pair_integers import PairIntegers
from ..passes.graph.recognize import Recognize
from ..passes.graph.simplify import Simplify
from ..passes.graph.winograd import Winograd
from ..passes.loop.bufferize import Bufferize
from ..passes.loop.expand_math import ExpandMath
from ..passes.loop.hoist_masks import HoistMasks
from ..passes.loop.insert_polls import InsertPolls
from ..passes.loop.lower_to_loops import LowerToLoops
from ..passes.loop.parallelize import Parallelize
from ..passes.loop.plan_memory import PlanMemory
from ..passes.loop.prefetch import Prefetch
from ..passes.loop.tile import Tile
from ..passes.loop.unroll import Unroll
from ..passes.loop.vectorize import Vectorize
from ..passes.scheduling.assign_texels import AssignTexels
from ..passes.scheduling.select_schedules import SelectSchedules
from ..passes.set_target import SetTarget
from ..passes.simt.bind_threads import BindThreads
from ..passes.simt.insert_barriers import InsertBarriers
from ..passes.simt.legalize_types import LegalizeTypes
from ..passes.simt.outline_launches import OutlineLaunches
from ..passes.simt.place_buffers import PlaceBuffers
from ..passes.simt.reduce_across_threads import ReduceAcrossThreads
from ..passes.simt.stage_locally import StageLocally
from ..targets.descriptions.catalogue import family_of
from ..targets.descriptions.record import WASM, WEB, WEBGL
from .pipeline import Pipeline

OPTIMIZATIONS = (
    *("fold-constants", "simplify", "recognize", "fold-batch-norm", "pair-integers", "winograd"),
    *("fuse", "assign-layouts", "merge-kernels", "select-schedules", "tile", "parallelize"),
    *("vectorize", "unroll", "hoist-masks", "prefetch"),
)
"""The passes that a pipeline is right without."""


@public()
def pipeline(target: str = "cpu") -> Pipeline:
    """The passes that `stair.compile` runs for a target."""
    family, start = family_of(target), Pipeline([SetTarget(target)]) + to_kernels()
    if family == "cpu":
        return start + to_cpu_loops()
    if family == WASM:  # it has one thread, and no way to prefetch
        return start + to_cpu_loops().without("parallelize", "prefetch")
    if family not in WEB:
        return start + to_simt()
    # Expanding the functions makes 64-bit integers, so types come after that.
    shaders = start + to_simt().before("plan-memory", LegalizeTypes())
    return shaders.before("select-schedules", AssignTexels()) if family == WEBGL else shaders


def to_kernels() -> Pipeline:
    """From named ops to scheduled kernels."""
    return Pipeline(
        [
            # Only what was written by hand can be out of bounds, and only now is it as written.
            CheckAccesses(),
            FoldConstants(),
            # Patterns are easiest to see in a clean graph, and while ops still have names.
            Simplify(),
            Recognize(),
            FoldBatchNorm(),
            PairIntegers(),
            # On weights that batch norm is already folded into.
            Winograd(),
            Decompose(),
            Fuse(),
            # After fusion few tensors are left, and only those need a layout.
            AssignLayouts(),
            # Nothing changes a weight after its packing.
            EvaluateWeights(),
            OutlineKernels(),
            # From here on, each distinct kernel is paid for once.
            MergeKernels(),
            SelectSchedules(),
        ]
    )


def to_cpu_loops() -> Pipeline:
    """From scheduled kernels to the loops that the LLVM emitter prints."""
    return Pipeline(
        [
            Bufferize(),
            Tile(),
            Parallelize(),
            Vectorize(),
            LowerToLoops(),
            ExpandMath(),
            # Unrolling multiplies the ops, so it comes late. It turns masks on a window's taps
            # into ones that loops can't change, which are then hoisted.
            Unroll(),
            HoistMasks(),
            Prefetch(),
            # The loops are now final, and so is the work in each.
            InsertPolls(),
            # Last, to see the buffers that tiling made.
            PlanMemory(),
        ]
    )


def to_simt() -> Pipeline:
    """From scheduled kernels to launches of the kernels that a device's emitter prints."""
    return Pipeline(
        [
            Bufferize(),
            Tile(),
            Parallelize(),
            # The loops now show where blocks would have to wait for one another.
            OutlineLaunches(),
            # It makes loops that are then bound like any other.
            ReduceAcrossThreads(),
            BindThreads(),
            StageLocally(),
            # Once all buffers are known. Threads need no barrier for private ones.
            PlaceBuffers(),
            InsertBarriers(),
            # What one thread does is lowered as on a CPU.
            Vectorize(),
            LowerToLoops(),
            ExpandMath(),
            Unroll(),
            PlanMemory(),
        ]
    )


def _opencl() -> Pipeline:
    """Everything, for the default OpenCL device."""
    return pipeline("opencl")


def _cpu() -> Pipeline:
    """Everything, for this machine."""
    return pipeline("cpu")


NAMED_PIPELINES: dict[str, Callable[[], Pipeline]] = {
    "cpu": _cpu,
    "opencl": _opencl,
    "to-kernels": to_kernels,
    "to-cpu-loops": to_cpu_loops,
    "to-simt": to_simt,
}
"""Each may stand for its passes in the text of a pipeline."""
