"""Kernels for a grid of threads, their launches, and what only their bodies can hold."""

from __future__ import annotations

import math
from collections.abc import Iterable

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, region_def, result_def, traits_def
from xdsl.traits import (
    EffectInstance,
    MemoryEffect,
    MemoryEffectKind,
    MemoryReadEffect,
    MemoryWriteEffect,
    NoTerminator,
    RecursiveMemoryEffect,
)
from xdsl.utils.hints import isa

from .. import loop
from ..core.attributes import Axes, AxesAttr, IndexAttr
from ..core.errors import Error
from ..core.kinds import one_of
from ..core.limits import MAX_BLOCKS
from ..core.ops import Op, around, describe, extents_around, indices_of, require, symbols_in
from ..core.types import BufferType
from ..index import (
    Conditions,
    Expr,
    delinearize,
    is_symbol,
    linearize,
    names_in,
    product,
    simplify_conditions,
    variable,
    within,
)
from ..loop.effects import writes
from ..program import Call, InvokeOp, Kernel, is_buffer
from .kinds import AddressSpace

LOCAL_ALIGNMENT = 16
"""In bytes, of every buffer that a kernel allocates."""

_SYNCHRONIZES = (MemoryReadEffect(), MemoryWriteEffect())
"""While a thread waits, others may read and write any buffer. With these traits, `dce` keeps the
op, and `cse` merges no loads across it."""


class _AllocatesResult(MemoryEffect):
    """`cse` keeps two such ops apart, and `dce` erases one whose result is unused."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}


@irdl_op_definition
class KernelOp(Kernel):
    """A kernel that each thread of a grid runs. Its arguments are in global memory.

    `blocks` and `threads` name the ids along x, y and z, with their counts. `given` names the
    variables of the loops around its launches.
    """

    name = "simt.kernel"

    given = opt_prop_def(AxesAttr)
    blocks = opt_prop_def(AxesAttr)
    threads = opt_prop_def(AxesAttr)

    @property
    def given_axes(self) -> Axes:
        return self.given.data if self.given else ()

    @property
    def block_axes(self) -> Axes:
        return self.blocks.data if self.blocks else ()

    @property
    def thread_axes(self) -> Axes:
        return self.threads.data if self.threads else ()

    @property
    def binds(self) -> Axes:
        return self.given_axes + self.block_axes + self.thread_axes

    @property
    def thread_count(self) -> int:
        return math.prod(int(count) for _, count in self.thread_axes)

    @property
    def thread_number(self) -> Expr:
        """A thread's place in its block, with x changing fastest."""
        axes = self.thread_axes[::-1]
        return linearize([variable(name) for name, _ in axes], [count for _, count in axes])

    def variables(self) -> tuple[str, ...]:
        """Its parameters after the buffers: its symbols, and then the variables in `given`."""
        return (*sorted(symbols_in(self)), *dict(self.given_axes))

    def exchanged(self) -> set[SSAValue]:
        """The buffers that other threads may change while one waits at a barrier. An emitter must
        not promise that only its own pointer reaches them, as `restrict` and `noalias` do."""
        waits = any(
            isinstance(op, BarrierOp) and op.kind.data == AddressSpace.GLOBAL for op in self.walk()
        )
        return writes(self) if waits else set()

    def local_bytes(self) -> int:
        allocs = (op for op in self.block.ops if isinstance(op, AllocOp))
        return sum(bytes_of(op.result.type) for op in allocs if op.kind.data == AddressSpace.LOCAL)

    def check(self) -> None:
        super().check()
        require(all(map(is_buffer, self.block.args)), "it takes only buffers")
        require(not self.terminator.operands, "it returns nothing")
        require(max(len(self.block_axes), len(self.thread_axes)) <= 3, "a grid has 3 dimensions")
        for name, count in self.thread_axes:
            require((count.constant or 0) > 0, f"the count of {name} must be a positive number")
        used = names_in(count for _, count in self.given_axes + self.block_axes)
        unknown = {name for name in used if not is_symbol(name)} - dict(self.given_axes).keys()
        require(not unknown, f"the size of its grid can't depend on {', '.join(sorted(unknown))}")
        require(not any(isinstance(op, InvokeOp) for op in self.walk()), "it can't call Python")
        self.check_limits()

    def check_limits(self) -> None:
        """Raise `Error` if it exceeds a limit in the target's record, if the module has one."""
        depth = math.prod(int(count) for _, count in self.thread_axes[2:])
        needs = [
            (self.thread_count, self.limit("max_threads"), "threads in a block"),
            (depth, self.limit("max_threads_z"), "threads along z"),
            (self.local_bytes(), self.limit("local_bytes"), "bytes of local memory"),
            (len(self.block.args), self.limit("max_buffers"), "buffers"),
        ]
        for (_, count), limit, dim in zip(self.block_axes, MAX_BLOCKS, "xyz", strict=False):
            needs.append((count.constant or 0, limit, f"blocks along {dim}"))
        for need, limit, what in needs:
            if limit is not None and need > limit:
                raise Error(f"@{self.symbol} needs {need} {what}; the limit is {limit}")

    def limit(self, name: str) -> int | None:
        """A number in the target's record, if the module has one."""
        module = self.parent_op()
        record = module and module.attributes.get("stair.target")
        entry = record.data.get(name) if isinstance(record, DictionaryAttr) else None
        return entry.value.data if isa(entry, IntegerAttr) else None


def bytes_of(type: BufferType) -> int:
    """The room that a `simt.alloc` of this type takes."""
    return -(-int(type.size) * type.dtype.size // LOCAL_ALIGNMENT) * LOCAL_ALIGNMENT


@irdl_op_definition
class LaunchOp(Call):
    """Run a kernel on its whole grid. A launch sees all that earlier launches wrote."""

    name = "simt.launch"

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    def check(self) -> None:
        require(
            not any(isinstance(op, Kernel) for op in around(self)), "only stair.main may launch"
        )

    def check_against(self, kernel: Kernel | None) -> None:
        super().check_against(kernel)
        name, loops = self.callee_name, extents_around(self)
        if not isinstance(kernel, KernelOp):
            raise Error(f"@{name} must be called, not launched")
        for axis, extent in kernel.given_axes:
            require(loops.get(axis) == extent, f"@{name} needs a loop [{axis}: {extent}] around it")


@irdl_op_definition
class AllocOp(Op):
    """An uninitialised buffer: `local`, one for each block, or `private`, one for each thread."""

    name = "simt.alloc"

    kind = prop_def(one_of([AddressSpace.LOCAL, AddressSpace.PRIVATE]))
    result = result_def(BufferType)

    traits = traits_def(_AllocatesResult())

    def check(self) -> None:
        require(self.result.type.is_static, "its size must be a number")
        require(isinstance(self.parent_op(), KernelOp), "it belongs at the top of a simt.kernel")


def address_space(buffer: SSAValue) -> AddressSpace:
    """Whatever no `simt.alloc` has made is in global memory."""
    owner = buffer.owner
    return AddressSpace(owner.kind.data) if isinstance(owner, AllocOp) else AddressSpace.GLOBAL


@irdl_op_definition
class PointOp(loop.Scope):
    """Run the body once, at the point of the axes whose row-major number is `at`, if there is
    one. This is what is left of a loop whose iterations went to blocks or threads."""

    name = "simt.point"

    over = prop_def(AxesAttr)
    at = prop_def(IndexAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    @staticmethod
    def of(axes: Axes, at: Expr, block: Block | None = None) -> PointOp:
        return PointOp(blocks=[block or Block()], over=AxesAttr(axes), at=IndexAttr(at))

    def guard(self) -> Conditions:
        """The conditions under which the body runs."""
        size = product(extent for _, extent in self.axes)
        return simplify_conditions(within(self.at.data, size), extents_around(self))

    def coordinates(self, number: Expr) -> dict[str, Expr]:
        """The delinearised indices of the point with this number."""
        indices = delinearize(number, [extent for _, extent in self.axes])
        return dict(zip(dict(self.axes), indices, strict=True))

    def check(self) -> None:
        require(names_in(indices_of(self)).isdisjoint(dict(self.axes)), "it can't use its own axes")
        kernel_around(self)


@irdl_op_definition
class BarrierOp(Op):
    """Wait for the block's other threads, and see what they wrote to `local` memory, or to
    `global` memory as well."""

    name = "simt.barrier"

    kind = prop_def(one_of([AddressSpace.LOCAL, AddressSpace.GLOBAL]))

    traits = traits_def(*_SYNCHRONIZES)

    def check(self) -> None:
        check_uniform(self)


@irdl_op_definition
class PhaseOp(Op):
    """The block's threads start the body together, and wait for one another at its end."""

    name = "simt.phase"

    body = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect(), *_SYNCHRONIZES)

    @staticmethod
    def of(*ops: Operation) -> PhaseOp:
        return PhaseOp(blocks=[Block(ops)])

    def check(self) -> None:
        check_uniform(self)


def kernel_around(op: Operation) -> KernelOp:
    kernel = next((each for each in around(op) if isinstance(each, KernelOp)), None)
    if kernel is None:
        raise Error("it belongs in a simt.kernel")
    return kernel


def varying_names(op: Operation) -> set[str]:
    """The index variables around `op` whose values may differ between the threads of a block."""
    names = {name for name, count in kernel_around(op).thread_axes if count != 1}
    for outer in around(op):
        if isinstance(outer, PointOp) and not names_in(indices_of(outer)).isdisjoint(names):
            names.update(dict(outer.axes))
    return names


def check_uniform(op: Operation) -> None:
    """Every thread of a block must reach the op, and equally often, or the others wait forever."""
    varying = varying_names(op)
    for outer in around(op):
        if isinstance(outer, KernelOp):
            continue
        deciding: Iterable[Expr] = (
            outer.guard() if isinstance(outer, PointOp) else indices_of(outer)
        )
        culprits = sorted(names_in(deciding) & varying)
        require(
            not culprits,
            f"it is under divergent control flow: {describe(outer)} depends on "
            f"{', '.join(culprits)}, which differs between threads",
        )
        require(not isinstance(outer, loop.Structured), f"it can't be in {outer.name}")
