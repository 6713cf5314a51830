"""Buffers, and the ops that read and write them."""

from __future__ import annotations

import re
from abc import ABC
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    MemoryReadEffect,
    MemoryWriteEffect,
    Pure,
)

from ..core.attributes import ConditionsAttr, IndexAttr, IndicesAttr, IntAttr, NumberAttr
from ..core.dtypes import DType
from ..core.ops import Op, require
from ..core.syntax import parse_conditions, parse_index, parse_list, parse_operand
from ..core.types import BufferType, Shaped, lanes_of, scalar_type, shaped, split_type, with_lanes
from ..index import LANE, Conditions, Expr, in_lane, linearize, simplify
from ..program import require_in_main
from .traits import AllocatesResult, ReadsSymbols


class Access(Op, ABC):
    """An op that addresses one element of a tensor or buffer, or one for each lane.

    Integer values may appear in its indices and its mask, which makes it a gather or a scatter.
    They are its `bound` operands, and the expressions call them `%0`, `%1` and so on.
    """

    at = prop_def(IndicesAttr)
    mask = opt_prop_def(ConditionsAttr)

    @property
    def memory(self) -> SSAValue:
        return self.operands[self.leading() - 1]

    @classmethod
    def leading(cls) -> int:
        """How many operands come before those that appear in its indices."""
        return 1

    @property
    def bound(self) -> Sequence[SSAValue]:
        return self.operands[self.leading() :]

    @property
    def lanes(self) -> int | None:
        return None

    @property
    def own_indices(self) -> Sequence[str]:
        return [*(f"%{i}" for i in range(len(self.bound))), *([LANE] if self.lanes else [])]

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.at.data

    @indices.setter
    def indices(self, indices: Sequence[Expr]) -> None:
        self.at = IndicesAttr(tuple(indices))

    @property
    def conditions(self) -> Conditions:
        return self.mask.data if self.mask else ()

    @conditions.setter
    def conditions(self, conditions: Conditions) -> None:
        self.mask = ConditionsAttr(conditions) if conditions else None

    @property
    def offset(self) -> Expr:
        """The row-major offset of the element, in elements."""
        return linearize(self.indices, shaped(self.memory).shape)

    def starts_at_multiple_of(self, count: int) -> bool:
        """Whether the offset of its first element is sure to be one."""
        return simplify(in_lane(self.offset, 0) % count) == 0

    @property
    def is_aligned_vector(self) -> bool:
        """Whether its lanes are neighbours that start at a multiple of their number, whatever its
        mask."""
        if not self.lanes or any(map(lanes_of, self.bound)) or self.offset.stride(LANE) != 1:
            return False
        return self.starts_at_multiple_of(self.lanes)

    def print_syntax(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands[: self.leading()], printer.print_operand)
        text = self.at.text() + (f" if {self.mask.text()}" if self.mask else "")
        for position, part in enumerate(re.split(r"%(\d+)", text)):
            if position % 2:
                printer.print_operand(self.bound[int(part)])
            else:
                printer.print_string(part)
        self.print_tail(printer, skip=("at", "mask"))

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        leading = parser.parse_list(parser.Delimiter.NONE, lambda: parse_operand(parser))
        bound: list[SSAValue] = []
        indices = parse_list(parser, lambda: parse_index(parser, bound))
        head: dict[str, Attribute] = {"at": IndicesAttr(indices)}
        if parser.parse_optional_keyword("if"):
            head["mask"] = ConditionsAttr(parse_conditions(parser, bound))
        return cls.parse_tail(parser, [*leading, *bound], head)

    def check(self) -> None:
        rank = len(shaped(self.memory).shape)
        require(len(self.indices) == rank, f"{len(self.indices)} indices for rank {rank}")
        for value in self.bound:
            allowed = (with_lanes(each, n) for each in (i64, i32) for n in (None, self.lanes))
            require(value.type in allowed, f"an index must be an i64, not {value.type}")

    def check_element(self, value: SSAValue) -> None:
        element = scalar_type(shaped(self.memory).dtype)
        require(split_type(value.type)[0] == element, f"{value.type} does not hold {element}")


def _access(indices: Sequence[Expr], conditions: Conditions) -> dict[str, Attribute | None]:
    mask = ConditionsAttr(conditions) if conditions else None
    return {"at": IndicesAttr(tuple(indices)), "mask": mask}


@irdl_op_definition
class LoadOp(Access):
    """Read an element. Where the mask is false nothing is read, and the result is `fill`, or 0."""

    name = "loop.load"

    source = operand_def(Shaped)
    values = var_operand_def()
    fill = opt_prop_def(NumberAttr)
    result = result_def()

    traits = traits_def(MemoryReadEffect())

    @staticmethod
    def of(
        source: SSAValue,
        indices: Sequence[Expr],
        conditions: Conditions = (),
        fill: NumberAttr | None = None,
        bound: Sequence[SSAValue] = (),
        lanes: int | None = None,
    ) -> LoadOp:
        type = with_lanes(scalar_type(shaped(source).dtype), lanes)
        fill = fill if conditions and fill and fill.data not in ("0", "0.0") else None
        return LoadOp([source, *bound], [type], (), fill=fill, **_access(indices, conditions))

    @property
    def lanes(self) -> int | None:
        return lanes_of(self.result)

    @property
    def fill_value(self) -> float:
        return self.fill.value if self.fill else 0

    def check(self) -> None:
        super().check()
        self.check_element(self.result)


@irdl_op_definition
class StoreOp(Access):
    """Write an element, where the mask is true."""

    name = "loop.store"

    value = operand_def()
    target = operand_def(BufferType)
    values = var_operand_def()

    traits = traits_def(MemoryWriteEffect())

    @staticmethod
    def of(
        value: SSAValue,
        target: SSAValue,
        indices: Sequence[Expr],
        conditions: Conditions = (),
        bound: Sequence[SSAValue] = (),
    ) -> StoreOp:
        return StoreOp([value, target, *bound], (), (), **_access(indices, conditions))

    @classmethod
    def leading(cls) -> int:
        return 2

    @property
    def lanes(self) -> int | None:
        return lanes_of(self.value)

    def check(self) -> None:
        super().check()
        self.check_element(self.value)


@irdl_op_definition
class PrefetchOp(Op):
    """A hint that the element at the offset `position`, which need not exist, is needed soon."""

    name = "loop.prefetch"

    source = operand_def(BufferType)
    position = prop_def(IndexAttr)

    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class AllocOp(Op):
    """An uninitialised buffer.

    After `plan-memory` it has a byte offset in the `arena` of the run or in the `scratch` of the
    thread. If its size is data-dependent, it has a block of the `heap`.
    """

    name = "loop.alloc"

    arena = opt_prop_def(IndexAttr)
    scratch = opt_prop_def(IndexAttr)
    heap = opt_prop_def(IntAttr)
    result = result_def(BufferType)

    traits = traits_def(AllocatesResult())

    @staticmethod
    def of(dtype: DType, shape: Sequence[Expr]) -> AllocOp:
        return AllocOp(types=[BufferType.of(dtype, shape)])


@irdl_op_definition
class ViewOp(Op):
    """The same memory under another shape."""

    name = "loop.view"

    source = operand_def(BufferType)
    result = result_def(BufferType)

    traits = traits_def(Pure(), ReadsSymbols())

    def check(self) -> None:
        require(shaped(self.source).dtype is self.result.type.dtype, "the element types differ")


@irdl_op_definition
class ResizeOp(Op):
    """A buffer of `loop.alloc`, or an output, grown or shrunk. It keeps its first elements, but may
    move, so only the result of its latest resize may be used."""

    name = "loop.resize"
    source = operand_def(BufferType)
    heap = opt_prop_def(IntAttr)
    result = result_def(BufferType)
    traits = traits_def(MemoryWriteEffect())

    def check(self) -> None:
        require(shaped(self.source).dtype is self.result.type.dtype, "the element types differ")
        whole = isinstance(self.source.owner, AllocOp | Block)
        require(whole, "only a buffer of loop.alloc, or an output, can be resized")
        require_in_main(self, "it belongs in stair.main")


@irdl_op_definition
class CopyOp(Op):
    """Write all of one buffer into another, starting at the offset `position`."""

    name = "loop.copy"
    source = operand_def(BufferType)
    target = operand_def(BufferType)
    position = prop_def(IndexAttr)
    traits = traits_def(MemoryWriteEffect())

    def check(self) -> None:
        require(shaped(self.source).dtype is shaped(self.target).dtype, "the element types differ")
        require_in_main(self, "it belongs in stair.main")


@irdl_op_definition
class WindowOp(Op):
    """A read-only row of `source` that starts at the offset `position`, or, where `when` is false,
    a row that is full of `fill`. Only the elements that are read need to lie inside `source`."""

    name = "loop.window"

    source = operand_def(BufferType)
    position = prop_def(IndexAttr)
    when = prop_def(ConditionsAttr)
    fill = prop_def(NumberAttr)
    result = result_def(BufferType)

    traits = traits_def(Pure(), ReadsSymbols())

    def check(self) -> None:
        type = self.result.type
        require(type.is_static and len(type.shape) == 1, "a window is a row of fixed size")
        require(shaped(self.source).dtype is type.dtype, "the element types differ")
