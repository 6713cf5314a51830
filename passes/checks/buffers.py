"""The rules for buffers: which may be written, and what their sizes may depend on."""

from __future__ import annotations

from ...dialects import loop
from ...dialects.core.diagnostics import blame
from ...dialects.core.errors import Error
from ...dialects.core.ops import describe, require
from ...dialects.graph import ComputeOp
from ...dialects.index import is_symbol
from ...dialects.loop.effects import origin, writes
from ...dialects.program import Call, ConstantOp, InvokeOp, Kernel, MainOp
from .sites import name_of


def require_safe_writes(main: MainOp, kernels: dict[str, Kernel]) -> None:
    """Code is generated on the promise that inputs don't change and that no target is aliased."""
    written = writes(main)
    for op in main.walk():
        if isinstance(op, Call):
            kernel, stored = kernels[op.callee_name], writes(kernels[op.callee_name])
            pairs = zip(op.operands, kernel.block.args, strict=True)
            targets = [origin(value) for value, argument in pairs if argument in stored]
        else:
            targets = list(map(origin, op.written)) if isinstance(op, InvokeOp) else []
        for target in targets:
            once = list(map(origin, op.operands)).count(target) == 1
            with blame(op):
                require(once, f"{describe(op)} takes {name_of(target)} twice, and writes it")
        written.update(targets)
    for name, value in zip(main.inputs.data, main.input_values, strict=True):
        require(value not in written, f"the input {name!r} is written; only outputs may be")
    require(not any(isinstance(v.owner, ConstantOp) for v in written), "a constant is written")


def require_unchanged_tensors(main: MainOp, kernels: dict[str, Kernel]) -> None:
    """A kernel of explicit loops may be called on tensors, and then writes only its results."""
    for call in (op for op in main.walk() if isinstance(op, Call) and op.results):
        kernel = kernels[call.callee_name]
        kept = writes(kernel).isdisjoint(kernel.block.args[: len(call.operands)])
        with blame(call):
            require(kept, f"{describe(call)} writes a tensor that it is given")


def require_invariant_size(op: loop.AllocOp | loop.ViewOp | ComputeOp) -> None:
    type = op.result.type
    if varying := sorted(name for name in type.size.names if not is_symbol(name)):
        raise Error(
            f"{describe(op)}: {type.text()} depends on a loop, that of {varying[0]}; "
            "give it the size that the largest iteration needs"
        )
