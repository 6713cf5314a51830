"""The ops with which the threads of a subgroup exchange values, with no memory and no barrier.

A subgroup is a warp or a wavefront: as many threads with neighbouring numbers as the target's
`subgroup_size` says.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from .. import loop
from ..core.attributes import IntAttr, WordAttr
from ..core.fragments import LAYOUTS, Factors, Layout
from ..core.kinds import one_of
from ..core.ops import Op, around, describe, indices_of, require
from ..index import names_in
from ..loop.kinds import Combiner
from ..loop.scalar import Body
from .kinds import AddressSpace
from .ops import AllocOp, check_uniform, kernel_around, varying_names

T = TypeVar("T")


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


@irdl_op_definition
class MmaOp(SubgroupOp):
    """A matrix instruction: the subgroup computes `sums + lhs @ rhs`, in any order.

    The operands are a thread's words of `lhs`, then those of `rhs`, and then its sums. `layout`
    names the row of `fragments.LAYOUTS` that says which elements those are.
    """

    name = "simt.mma"

    kind = prop_def(one_of(Factors))
    layout = prop_def(WordAttr)
    words = var_operand_def()
    sums = var_result_def()

    @staticmethod
    def of(factors: Factors, layout: str, operands: Sequence[SSAValue]) -> MmaOp:
        types = [value.type for value in operands[-LAYOUTS[layout].sums.elements :]]
        return MmaOp(operands, types, kind=WordAttr(factors), layout=WordAttr(layout))

    @property
    def factors(self) -> Factors:
        return Factors(self.kind.data)

    @property
    def fragments(self) -> Layout:
        return LAYOUTS[self.layout.data]

    @property
    def span(self) -> int:
        return self.fragments.threads

    def split(self, operands: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        """What stands for each operand, by matrix."""
        lhs, rhs, _ = self.fragments.words
        return operands[:lhs], operands[lhs : lhs + rhs], operands[lhs + rhs :]

    def check(self) -> None:
        name = self.layout.data
        require(name in LAYOUTS, f"there is no layout {name}; there are {', '.join(LAYOUTS)}")
        require(self.fragments.element_bits == self.factors.bits, f"{name} holds no {self.factors}")
        (lhs, rhs, sums), type = self.fragments.words, i32 if self.factors is Factors.I8 else f32
        require(
            list(self.operand_types) == [i32] * (lhs + rhs) + [type] * sums
            and list(self.result_types) == [type] * sums,
            f"it takes {lhs} and {rhs} words of i32 and {sums} sums of {type}, and gives the sums",
        )
        super().check()


def factors_in(term: SSAValue) -> Factors | None:
    """What a term of a sum multiplies, if a matrix instruction could."""
    if isinstance(term.owner, loop.DotFloatsOp):
        return Factors(term.owner.kind.data)
    return Factors.I8 if isinstance(term.owner, loop.DotSignedQuadsOp) else None


def butterfly(count: int, stride: int) -> list[int]:
    """The `xor` of each round of shuffles that combines `count` threads, `stride` apart."""
    return [stride << level for level in range(count.bit_length() - 1)]
