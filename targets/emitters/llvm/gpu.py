"""Printing each `simt.kernel` as LLVM IR for a GPU.

Bodies use generic pointers, as on a CPU. LLVM works out their address spaces from their origins.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....dialects import loop, program, simt
from ....dialects.core.errors import Error
from ....dialects.core.ops import require
from ....dialects.index import Expr, product, variable
from ....dialects.simt.kinds import AddressSpace
from ...descriptions.attribute import target_of
from ...descriptions.gpus import subgroup_size_of
from ...descriptions.record import Target
from ...runtime.drivers import entry_name
from ...runtime.memory import ALIGNMENT
from ..lowering import not_lowered
from .functions import FrameLayout, Function, Shared
from .intrinsics import Intrinsics
from .spelling import memory_type, value_type
from .unit import Unit

_GLOBAL, _LOCAL = 1, 3
"""LLVM's numbers for the address spaces, which both vendors share."""

_POINT = "#point"  # no variable of the IR can have this name


def emit_kernels(module: ModuleOp, intrinsics: Intrinsics) -> Unit:
    target = target_of(module)
    shared = Shared(Unit(target), FrameLayout(), "nounwind convergent")
    for kernel in program.kernels_of(module).values():
        if not isinstance(kernel, simt.KernelOp):
            raise not_lowered("a GPU's code", kernel)
        kernel.check_limits()
        _check_subgroups(kernel, target)
        _Kernel(shared, kernel, intrinsics, target).finish()
    shared.unit.prelude = intrinsics.prelude
    return shared.unit


def _check_subgroups(kernel: simt.KernelOp, target: Target) -> None:
    """A record may claim more than the processor has, and LLVM aborts if it is asked for that."""
    size = subgroup_size_of(target.cpu)
    for op in simt.subgroup_ops(kernel):
        op.check_limits()
        require(
            not target.lacks_subgroup_ops, f"{op.name} can't have the features {target.features!r}"
        )
        needs = f"@{kernel.symbol} needs subgroups of {op.span} threads"
        require(op.span <= size, f"{needs}; those of {target.cpu} have {size}")


class _Kernel(Function):
    def __init__(
        self, module: Shared, op: simt.KernelOp, intrinsics: Intrinsics, target: Target
    ) -> None:
        super().__init__(module, entry_name(op.symbol), set())
        self.op, self.intrinsics, self.target = op, intrinsics, target

    def finish(self) -> None:
        """It takes the address of each buffer and then its variables, each in 64 bits."""
        op, writer, table, parameters = self.op, self.writer, self.intrinsics, list[str]()
        exchanged = op.exchanged()
        for number, value in enumerate(op.block.args):
            promise = "noalias " * (value not in exchanged)
            parameters.append(
                f"ptr addrspace({_GLOBAL}) {promise}align {ALIGNMENT} %buffer{number}"
            )
            self.values[value] = self._generic(f"%buffer{number}", _GLOBAL)
        for number, name in enumerate(op.variables()):
            parameters.append(f"i64 %given{number}")
            writer.variables[name] = writer.let(f"trunc i64 %given{number} to i32")
        for axes, call in (op.block_axes, table.block_id), (op.thread_axes, table.thread_id):
            for (name, _), dim in zip(axes, "xyz", strict=False):
                writer.variables[name] = writer.let(f"call i32 {call.format(dim=dim)}")
        writer.extents |= op.binds
        self.block(op.block)
        writer.do("ret void")
        x, y, z = [*(count for _, count in op.thread_axes), 1, 1, 1][:3]
        own = table.attributes.format(x=x, y=y, z=z, threads=op.thread_count)
        attributes = f"{self.module.attributes} {own}"
        writer.finish("void", self.name, ", ".join(parameters), attributes, table.convention)

    def _generic(self, pointer: str, space: int) -> str:
        """The pointer, in the generic address space."""
        if not space:
            return pointer
        return self.writer.let(f"addrspacecast ptr addrspace({space}) {pointer} to ptr")

    def emit(self, op: Operation) -> str | None:
        match op:
            case simt.AllocOp():
                return self._memory(op)
            case simt.BarrierOp():
                for instruction in self.intrinsics.barrier:
                    self.writer.do(instruction)
            case simt.ShuffleOp():
                type = value_type(op.result.type)
                word = self.writer.pure(f"bitcast {type} {self.values[op.value]} to i32")
                other = self.intrinsics.shuffle(self.writer, word, op.xor.data)
                return self.writer.pure(f"bitcast i32 {other} to {type}")
            case simt.MmaOp():
                self._multiply(op)
            case simt.SubgroupReduceOp():
                shuffles = op.as_shuffles()
                self.values[shuffles.args[0]] = self.values[op.value]
                self.block(shuffles)
                return self.values[loop.yielded_by(shuffles)[0]]
            case simt.PointOp() if op.guard():
                self.writer.when(op.guard(), "", lambda: self._point(op))
            case simt.PointOp():
                with self.writer.scope():
                    self._point(op)
            case loop.ParallelOp():  # none of its loops was bound, so one thread runs them
                self._loops(op, op.axes)
            case loop.AllocOp() | loop.WindowOp() | loop.PrefetchOp() | loop.PollOp():
                raise not_lowered("a GPU's code", op)
            case _:
                return super().emit(op)
        return None

    def _multiply(self, op: simt.MmaOp) -> None:
        row = self.target.matrix_instruction(op.factors)
        if row is None or row.layout != op.layout.data:
            wanted = f"matrix instruction for {op.factors} in the layout {op.layout.data}"
            raise Error(f"the record of {self.target.cpu} has no {wanted}")
        operands = op.split([self.values[value] for value in op.operands])
        sums = self.intrinsics.multiply(self.writer, row, *operands)
        self.values |= zip(op.results, sums, strict=True)

    def _memory(self, op: simt.AllocOp) -> str:
        type, writer, stack = op.result.type, self.writer, self.intrinsics.stack_space
        array = f"[{max(int(type.size), 1)} x {memory_type(type.dtype)}]"
        align = f"align {simt.LOCAL_ALIGNMENT}"
        if op.kind.data == AddressSpace.PRIVATE:
            return self._generic(writer.local(f"{array}, {align}, addrspace({stack})"), stack)
        name = f"@{self.name}_{writer.name('local').replace('.', '')}"
        writer.unit.globals[name] = f"internal addrspace({_LOCAL}) global {array} undef, {align}"
        return self._generic(name, _LOCAL)

    def _point(self, op: simt.PointOp) -> None:
        writer = self.writer
        writer.variables[_POINT] = writer.counter(op.at.data)
        writer.extents[_POINT] = product(extent for _, extent in op.axes)
        for name, index in op.coordinates(variable(_POINT)).items():
            writer.variables[name] = writer.counter(index)
        writer.extents |= op.axes
        self.block(op.block)

    def _loops(self, op: loop.Scope, axes: Sequence[tuple[str, Expr]]) -> None:
        if not axes:
            return self.block(op.block)
        (name, extent), writer = axes[0], self.writer
        with writer.counting("task", "0", writer.counter(extent)) as (counter, _, _):
            writer.variables[name], writer.extents[name] = counter, extent
            self._loops(op, axes[1:])
