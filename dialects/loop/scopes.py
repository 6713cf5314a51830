"""What all ops that bind index variables share: loops, structured ops and reductions."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, traits_def, var_operand_def
from xdsl.traits import IsTerminator, Pure

from ..core.attributes import Axes, AxesAttr
from ..core.ops import Op, around
from .memory import LoadOp


class Scope(Op, ABC):
    """An op whose body runs once for each point of its axes. Each axis counts up from 0."""

    body = region_def("single_block")

    @property
    def block(self) -> Block:
        return self.body.block

    @property
    def axes(self) -> Axes:
        attribute = self.properties["over"]
        assert isinstance(attribute, AxesAttr)
        return attribute.data

    @axes.setter
    def axes(self, axes: Axes) -> None:
        self.set_axes(axes)

    def set_axes(self, axes: Axes) -> None:
        self.properties["over"] = AxesAttr(axes)

    @property
    def binds(self) -> Axes:
        return self.axes

    @property
    def directive_names(self) -> set[str]:
        """The names by which a schedule's directives can refer to this op's axes or loops."""
        return {name for name, _ in self.axes}

    @property
    def yielded(self) -> Sequence[SSAValue]:
        return yielded_by(self.block)

    def loads(self) -> Iterator[LoadOp]:
        return (op for op in self.walk() if isinstance(op, LoadOp))


@irdl_op_definition
class YieldOp(Op):
    """End a body, and give its values to the op that holds it."""

    name = "loop.yield"

    values = var_operand_def()

    traits = traits_def(IsTerminator(), Pure())


def yielded_by(block: Block) -> Sequence[SSAValue]:
    last = block.last_op
    return last.operands if isinstance(last, YieldOp) else ()


def enclosing(op: Operation, block: Block) -> Operation:
    """The op of `block` that is, or holds, `op`."""
    while op.parent is not block:
        parent = op.parent_op()
        assert parent is not None
        op = parent
    return op


def outside_loops(op: Operation) -> Operation:
    """The outermost loop or structured op that holds `op`, or else `op` itself."""
    return next((each for each in around(op) if isinstance(each, Scope)), op)
