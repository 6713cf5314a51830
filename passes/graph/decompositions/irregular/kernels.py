"""Turning an irregular op into the call of a kernel of loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import SSAValue

from .....dialects import graph
from .....dialects.core.remarks import remark
from .....dialects.core.rewriting import emit_before, insert_before, replace
from .....dialects.core.types import TensorType, shaped
from .....dialects.loop.cleanup import erase_unused, simplify_indices
from .....dialects.program import CallOp, KernelOp, ReturnOp, kernels_of, main_of
from .....dialects.program.schedule import Schedule
from ....analysis.dataflow import module_around
from ....analysis.names import fresh
from ....loop.nests import drop_orphaned_directives
from . import device
from .compaction import compact
from .forests import forest
from .fourier import dft
from .loops import Loops
from .scans import cumulate
from .scatters import scatter
from .selection import top_k
from .sorting import sort
from .suppression import suppress

LOOP_RULES: dict[type[Any], Callable[..., None]] = {
    graph.ScatterOp: scatter,
    graph.CumulateOp: cumulate,
    graph.SortOp: sort,
    graph.TopKOp: top_k,
    graph.CompactOp: compact,
    graph.SuppressOp: suppress,
    graph.DftOp: dft,
    graph.ForestOp: forest,
}
"""Each gets the op, an empty kernel, and the buffers of the result and of the operands."""

_GPU_RULES: dict[type[Any], Callable[..., None]] = LOOP_RULES | {
    graph.ScatterOp: device.scatter,
    graph.CumulateOp: device.cumulate,
    graph.SortOp: device.sort,
    graph.TopKOp: device.top_k,
    graph.CompactOp: device.compact,
    graph.SuppressOp: device.suppress,
}
"""A GPU has too many threads to give each a part of a row, and lets those of a block cooperate."""


def call_loops(op: graph.Named) -> SSAValue:
    """Add the op's kernel to the module, and call it."""
    module = module_around(op)
    operands = op.inputs[:3] if isinstance(op, graph.ScatterOp) else op.inputs  # without its hint
    loops = Loops(module)
    final = _reshape_to_output(op) or op
    *sources, result = (
        loops.argument(type.dtype, type.shape) for type in map(shaped, (*operands, final.result))
    )
    result = result.view(op.type.shape)
    rules = _GPU_RULES if loops.target.is_gpu else LOOP_RULES
    rules[type(op)](op, loops, result, *sources)
    loops.insert(ReturnOp())
    name = StringAttr(fresh(op.name.partition(".")[2], set(kernels_of(module))))
    kernel = KernelOp(blocks=[loops.block], sym_name=name, schedule=Schedule.of(loops.directives))
    insert_before(main_of(module), kernel)
    kernel.location = op.location
    erase_unused(kernel.block)
    simplify_indices(kernel)
    drop_orphaned_directives(kernel)
    remark(op, f"{op.name} becomes the loops of @{kernel.symbol}, which bring their own schedule")
    types = [TensorType(shaped(each).data) for each in kernel.block.args[len(operands) :]]
    called = emit_before(op, CallOp(operands, types, callee=SymbolRefAttr(name)))
    if final is not op:
        replace(final, called)
    return called


def _reshape_to_output(op: graph.Named) -> graph.ReshapeOp | None:
    """A model's output can't be a view of a call's result. To save a copy, the kernel gives it."""
    user = op.result.get_user_of_unique_use()
    if not isinstance(user, graph.ReshapeOp):
        return None
    return user if any(isinstance(use.operation, ReturnOp) for use in user.result.uses) else None
