from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..dialects import loop
from ..dialects.core.attributes import TextsAttr
from ..dialects.core.diagnostics import blame
from ..dialects.core.ops import around, extents_around
from ..dialects.core.patterns import rewrite_ops
from ..dialects.graph import ComputeOp
from ..dialects.index import Conditions, follows, maximum
from ..dialects.program import Function, Kernel, MainOp, kernels_of
from .base import MainPass
from .checks.buffers import require_invariant_size, require_safe_writes, require_unchanged_tensors
from .checks.partial_ops import PARTIAL_OPS, GuardPartialOp
from .checks.races import require_no_race
from .checks.run_time import RunTimeChecks
from .checks.sites import Site
from .checks.sizes import require_assumptions


@dataclass(frozen=True)
class CheckAccesses(MainPass):
    """Prove each hand-written access in bounds, or check it at run time, or refuse it.

    An access that is checked is masked, so it touches nothing outside its buffer, and sets a flag
    that fails the run. Also refused are writes to inputs, and iterations of a parallel loop that
    are seen to race. Outputs of explicit loops start as zeros or as the caller's arrays.
    What any op assumes of symbolic sizes is proved too, or becomes a `stair.require`.

        loop.for [i: ?n] { %v = loop.load %x[i + 1] : f32 }

    becomes, if %x may be shorter than ?n + 1,

        loop.for [i: ?n] {
          loop.store %one, %failed[] if ?m <= i + 1
          %v = loop.load %x[i + 1] if i + 1 < ?m : f32
        }
    """

    name = "check-accesses"

    defer_nests: bool = False
    """Leave the unproved accesses in nests to a second run of this pass, after `lower-to-loops`."""

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        kernels = kernels_of(module)
        known = tuple(condition for op in main.preconditions() for condition in op.kind.data)
        require_assumptions(main, kernels)
        if main.is_bufferized:
            require_safe_writes(main, kernels)
            main.updates = TextsAttr(main.outputs.data)
        require_unchanged_tensors(main, kernels)
        for function in (main, *kernels.values()):
            with blame(function):
                _check_function(function, main, known, self.defer_nests)


def _check_function(function: Function, main: MainOp, known: Conditions, defer_nests: bool) -> None:
    """`known` is what holds of the symbols throughout a run."""
    where = f"in @{function.symbol}, " if isinstance(function, Kernel) else ""
    ops, checks = list(function.walk()), RunTimeChecks(function, main, where)
    if any(isinstance(op, loop.StoreOp | ComputeOp) for op in ops):
        require_no_race(function, known, where)
    for op in ops:
        if isinstance(op, loop.NestOp | loop.Reduction | loop.ForOp | loop.ParallelOp):
            _clamp_extents(op, known)
    rewrite_ops((op for op in ops if type(op) in PARTIAL_OPS), [GuardPartialOp()])
    for op in (
        op for op in ops if isinstance(op, loop.AllocOp | loop.ViewOp | loop.Access | ComputeOp)
    ):
        with blame(op):
            if not isinstance(op, loop.Access):
                require_invariant_size(op)
            if isinstance(op, loop.Access | ComputeOp):
                site = Site.of(op, known)
                is_deferred = defer_nests and any(isinstance(x, loop.NestOp) for x in around(op))
                if (doubts := site.unproved_bounds(where)) and not is_deferred:
                    checks.add(site, doubts)


def _clamp_extents(scope: loop.Scope, known: Conditions) -> None:
    """A negative extent means no iterations, but its remainder by a tile's size would be some."""
    outer = extents_around(scope)
    scope.axes = tuple(
        (name, extent if follows(extent, known, outer) else maximum(extent, 0))
        for name, extent in scope.axes
    )
