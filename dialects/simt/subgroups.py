"""The ops with which the threads of a subgroup exchange values, with no memory and no barrier.

A subgroup is a warp or a wavefront: as many threads with neighbouring numbers as the target's
`subgroup_size` says.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from .. import loop
from ..core.attributes import IntAttr, WordAttr
from ..core.kinds import one_of
from ..core.ops import Op, around, describe, indices_of, require
from ..index import names_in
from ..loop.kinds import Combiner
from ..loop.scalar import Body
from .kinds import AddressSpace
from .ops import AllocOp, check_uniform, kernel_around, varying_names


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


class SubgroupOp(Op, ABC):
    """An op that the threads of a subgroup run together. Every thread of the block must reach it,
    which is more than CUDA asks, and is what WGSL asks."""

    traits = traits_def(Pure())

    @property
    @abstractmethod
    def span(self) -> int:
        """How many neighbouring threads take part in one exchange. It is a power of two."""

    def check(self) -> None:
        check_uniform(self)
        for outer in around(self):
            is_divergent = isinstance(outer, loop.LetOp) and _varies(outer)
            require(
                not is_divergent,
                f"it is under divergent control flow: the value of {describe(outer)} may differ "
                "between threads",
            )
        self.check_limits()

    def check_limits(self) -> None:
        """Raise `Error` unless the block is made of whole subgroups that are large enough."""
        kernel, size = kernel_around(self), self.span
        if kernel.limit("max_threads") is not None:
            size = kernel.limit("subgroup_size") or 0
            has = f"those of the target have {size}" if size else "the target has none"
            require(size and self.span <= size, f"it needs subgroups of {self.span} threads; {has}")
        require(
            kernel.thread_count % size == 0,
            f"the block's {kernel.thread_count} threads make no whole subgroups of {size}",
        )


def subgroup_ops(kernel: Operation) -> list[SubgroupOp]:
    return [op for op in kernel.walk() if isinstance(op, SubgroupOp)]


def _varies(let: loop.LetOp) -> bool:
    """Whether the threads of a block may give it different values."""
    pending: list[SSAValue] = [let.value]
    seen: set[Operation] = {kernel_around(let)}
    while pending:
        owner = pending.pop().owner
        source = owner if isinstance(owner, Operation) else owner.parent_op()
        if source is None or source in seen:
            continue
        seen.add(source)
        for op in source.walk():
            is_private = isinstance(op, AllocOp) and op.kind.data == AddressSpace.PRIVATE
            if is_private or names_in(indices_of(op)) & varying_names(op):
                return True
            pending += op.operands
    return False


class _OnOneWord(SubgroupOp, ABC):
    value = operand_def()
    result = result_def()

    def check(self) -> None:
        require(self.value.type in (i32, f32), f"it takes an i32 or an f32, not {self.value.type}")
        require(self.result.type == self.value.type, f"the result must be {self.value.type}")
        super().check()


@irdl_op_definition
class ShuffleOp(_OnOneWord):
    """Give the value that another thread of the subgroup has: the one whose number differs from
    this thread's in the bits of `xor`."""

    name = "simt.shuffle"

    xor = prop_def(IntAttr)

    @staticmethod
    def of(value: SSAValue, xor: int) -> ShuffleOp:
        return ShuffleOp([value], [value.type], xor=IntAttr(xor))

    @property
    def span(self) -> int:
        return 1 << self.xor.data.bit_length()

    def check(self) -> None:
        require(self.xor.data > 0, "xor must be positive")
        super().check()


@irdl_op_definition
class SubgroupReduceOp(_OnOneWord):
    """Combine the values of `count` threads whose numbers are `stride` apart, and give each of them
    the result.

    The order is fixed, as a butterfly: neighbours are combined first, then pairs of those, and so
    on. A device's own reduction promises no order, and may drop a NaN, so none is used.
    """

    name = "simt.subgroup_reduce"

    kind = prop_def(one_of(Combiner))
    count = prop_def(IntAttr)
    stride = prop_def(IntAttr)

    @staticmethod
    def of(kind: str, value: SSAValue, count: int, stride: int) -> SubgroupReduceOp:
        sizes = {"count": IntAttr(count), "stride": IntAttr(stride)}
        return SubgroupReduceOp([value], [value.type], (), kind=WordAttr(kind), **sizes)

    @property
    def span(self) -> int:
        return self.count.data * self.stride.data

    def as_shuffles(self) -> Block:
        """A block that takes the operand and yields the result, for an emitter to print."""
        body = Body(Block(arg_types=[self.value.type]))
        total = body(body.block.args[0])
        for xor in butterfly(self.count.data, self.stride.data):
            total = total.combine(self.kind.data, body.emit(ShuffleOp.of(total.ssa, xor)))
        body.insert(loop.YieldOp([total.ssa]))
        return body.block

    def check(self) -> None:
        sizes = self.count.data, self.stride.data
        require(all(map(is_power_of_two, sizes)), "its count and its stride must be powers of two")
        super().check()


def butterfly(count: int, stride: int) -> list[int]:
    """The `xor` of each round of shuffles that combines `count` threads, `stride` apart."""
    return [stride << level for level in range(count.bit_length() - 1)]
