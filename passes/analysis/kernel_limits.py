"""What a target lets one kernel do. Passes ask here, so that they need know no target."""

from collections.abc import Collection, Iterable

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.attributes import Axes
from ...dialects.graph import ComputeOp
from ...dialects.index import Expr
from ...targets.descriptions.attribute import has_target, target_of
from ...targets.descriptions.record import Target
from .strides import is_affine


def target_or_any(module: ModuleOp) -> Target:
    """For passes that also work before `set-target`. They then see a target without limits."""
    return target_of(module) if has_target(module) else Target("", "")


def can_read_all(ops: Collection[ComputeOp], target: Target, spare: int = 0) -> bool:
    """Whether one kernel can take all the tensors that the ops read, and `spare` buffers more."""
    if not target.max_buffers:
        return True
    sources = {load.source for op in ops for load in op.loads()}
    return target.takes(len(sources - {op.result for op in ops}) + spare)


def can_write_at(indices: Iterable[Expr], axes: Axes, target: Target) -> bool:
    """A thread that can't scatter has to work out its point of the axes from the indices that it
    writes. It can't do so if they are divided."""
    return target.can_scatter or all(is_affine(index, dict(axes)) for index in indices)
