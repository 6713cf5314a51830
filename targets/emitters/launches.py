"""From `stair.main` to the launch plan that a device's runtime follows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from ...dialects import loop, program, simt
from ...dialects.core.ops import about, require
from ...dialects.core.types import Shaped, shaped
from ...dialects.index import ZERO, Expr, is_symbol
from ..descriptions.attribute import target_of
from ..runtime import plan
from ..runtime.plan import Branch, Check, Invoke, Launch, LaunchPlan, Place, Repeat, Step
from .lowering import not_lowered, not_planned

_NO_STEP = (loop.AllocOp, loop.ViewOp, program.ConstantOp, program.RequireOp, program.ReturnOp)
"""The ops for which the host has nothing to do during a run."""


def launch_plan(module: ModuleOp) -> LaunchPlan:
    main = program.main_of(module)
    require(main.arena, "there is no launch plan until plan-memory has run")
    assert main.arena is not None
    constants = [op for op in main.walk() if isinstance(op, program.ConstantOp)]
    planner = _Planner(module, [*main.block.args, *(op.result for op in constants)])
    return LaunchPlan(
        main.signature(),
        [op.array() for op in constants],
        main.arena.data,
        tuple(planner.steps(main.block)),
        planner.target.index_bits,
        planner.target.word_bytes,
    )


def _counts(kernel: simt.KernelOp) -> tuple[Expr, ...]:
    """How far indices must count: the buffers' sizes and dimensions, and the loops' extents."""
    found: dict[Expr, None] = {}
    for type in (each for each in kernel.block.arg_types if isinstance(each, Shaped)):
        found |= dict.fromkeys([type.size, *type.shape])
    scopes = (op for op in kernel.walk() if isinstance(op, loop.Scope))
    found |= dict.fromkeys(extent for op in scopes for _, extent in op.axes)
    return tuple(each for each in found if all(map(is_symbol, each.names)))


class _Planner:
    def __init__(self, module: ModuleOp, outside_arena: Sequence[SSAValue]) -> None:
        self.kernels, self.target = program.kernels_of(module), target_of(module)
        devices = (each for each in self.kernels.values() if isinstance(each, simt.KernelOp))
        self.variables = {kernel.symbol: kernel.variables() for kernel in devices}
        self.checked = set(program.main_of(module).preconditions())
        self.numbers = {value: number for number, value in enumerate(outside_arena, 1)}

    def _place(self, buffer: SSAValue) -> Place:
        root, size = buffer, self.target.stored_bytes(shaped(buffer).dtype)
        while isinstance(root.owner, loop.ViewOp):
            root = root.owner.source
        if isinstance(root.owner, loop.AllocOp | loop.ResizeOp) and root.owner.heap is not None:
            return Place(plan.heap_block(root.owner.heap.data), ZERO, size)
        if isinstance(root.owner, loop.AllocOp):
            if root.owner.arena is None:
                raise not_planned(root.owner)
            return Place(0, root.owner.arena.data, size)
        return Place(self.numbers[root], ZERO, size)

    def steps(self, block: Block) -> Iterator[Step]:
        for op in block.ops:
            match op:
                case simt.LaunchOp():
                    kernel = self.kernels[op.callee_name]
                    assert isinstance(kernel, simt.KernelOp)
                    yield Launch(
                        op.callee_name,
                        tuple(map(self._place, op.operands)),
                        self.variables[op.callee_name],
                        tuple(count for _, count in kernel.block_axes),
                        tuple(int(count) for _, count in kernel.thread_axes),
                        _counts(kernel),
                    )
                case program.InvokeOp():
                    yield Invoke(op.packed(), tuple(map(self._place, op.operands)), op.numbers)
                case program.CheckOp():
                    yield Check(self._place(op.failed), about(op, op.message.data))
                case loop.ForOp() | loop.ParallelOp() if not op.results:
                    body = tuple(self.steps(op.block))
                    for name, extent in reversed(op.axes):
                        body = (Repeat(name, extent, body),)
                    yield from body
                case program.RequireOp() if op not in self.checked:
                    yield plan.Require(op.kind.data, op.failure)
                case program.BindOp():
                    source = op.to.data if op.to else self._place(op.operands[0])
                    yield plan.Bind(op.symbol_names, source, op.failure)
                case program.RepeatOp():
                    yield plan.While(op.kind.data, tuple(self.steps(op.body.block)))
                case loop.AllocOp() | loop.ResizeOp() if op.heap is not None:
                    type = op.result.type
                    size = type.size * self.target.stored_bytes(type.dtype)
                    keeps = isinstance(op, loop.ResizeOp)
                    yield plan.Reserve(plan.heap_block(op.heap.data), size, keeps)
                case loop.CopyOp():
                    source, target = map(self._place, op.operands)
                    start = target.offset + op.position.data * target.element_bytes
                    size = shaped(op.source).size * source.element_bytes
                    yield plan.Copy(source, replace(target, offset=start), size)
                case loop.IfOp():
                    then, otherwise = (tuple(self.steps(region.block)) for region in op.regions)
                    yield Branch(op.kind.data, then, otherwise)
                case _ if not isinstance(op, _NO_STEP):
                    raise not_lowered("a launch plan", op)
                case _:
                    pass
