"""Branches and loops on tensors. Their bodies may use any value from outside.

Both steer by symbols, which `stair.bind` can take from data. Both pass on sizes as they pass on
tensors: each `graph.yield` gives the op's `symbols` their values, so shapes may differ from branch
to branch and from iteration to iteration.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence

from xdsl.ir import Block, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator

from ..core.attributes import ConditionsAttr, IndicesAttr, IntsAttr
from ..core.errors import Error
from ..core.ops import Binder, Op, require
from ..core.types import Shaped, TensorType, shaped
from ..index import Expr
from .named import same_shape


@irdl_op_definition
class YieldOp(Op):
    """End the body of a branch or a loop. `sizes` are the next values of that op's symbols."""

    name = "graph.yield"
    values = var_operand_def(TensorType)
    sizes = opt_prop_def(IndicesAttr)
    traits = traits_def(IsTerminator())

    @property
    def numbers(self) -> tuple[Expr, ...]:
        return self.sizes.data if self.sizes else ()


class Control(Binder, ABC):
    outputs = var_result_def(TensorType)

    @staticmethod
    def end(block: Block) -> YieldOp:
        if not isinstance(block.last_op, YieldOp):
            raise Error("its body must end with graph.yield")
        return block.last_op

    def at(self, value: SSAValue, sizes: Sequence[Expr]) -> Shaped:
        """The value's type once the op's symbols have these sizes."""
        require(len(sizes) == len(self.symbol_names), "it needs one size for each of its symbols")
        values = dict(zip(self.symbol_names, sizes, strict=True))
        return shaped(value).map_indices(lambda dim: dim.substitute(values))

    def check_passed(
        self, given: Sequence[SSAValue], sizes: Sequence[Expr], taken: Sequence[SSAValue]
    ) -> None:
        require(len(given) == len(taken), f"{len(given)} tensors are given for {len(taken)}")
        for source, target in zip(map(shaped, given), taken, strict=True):
            wanted = self.at(target, sizes)
            same = source.dtype is wanted.dtype and same_shape(source.shape, wanted.shape)
            require(same, f"{source.text()} is given for {wanted.text()}")


@irdl_op_definition
class IfOp(Control):
    """What the first body yields if the conditions hold, and otherwise what the second does."""

    name = "graph.if"
    kind = prop_def(ConditionsAttr)
    symbols = opt_prop_def(IndicesAttr)
    then = region_def("single_block")
    otherwise = region_def("single_block")

    def check(self) -> None:
        super().check()
        for region in self.regions:
            end = self.end(region.block)
            require(not region.block.args, "its bodies take no arguments")
            self.check_passed(end.operands, end.numbers, self.results)


@irdl_op_definition
class LoopOp(Control):
    """Run the body while the conditions hold. The symbols start as `first`, and the body's
    arguments as the operands; it yields the next of both, and the last are the op's results.

    Each further tensor that it yields is appended to a result, whose type must at all times have
    room for just what has been appended. `grows` numbers the carried tensors to which it likewise
    appends, instead of replacing them.
    """

    name = "graph.loop"
    initial = var_operand_def(TensorType)
    symbols = prop_def(IndicesAttr)
    first = prop_def(IndicesAttr)
    when = prop_def(ConditionsAttr)
    grows = opt_prop_def(IntsAttr)
    body = region_def("single_block")

    @property
    def appended(self) -> list[int]:
        """The numbers of all the results to which the body appends."""
        grows = self.grows.data if self.grows else ()
        return [*grows, *range(len(self.operands), len(self.results))]

    def check(self) -> None:
        super().check()
        block, count = self.body.block, len(self.operands)
        end = self.end(block)
        self.check_passed(self.operands, self.first.data, block.args)
        require(len(end.operands) == len(self.results), "it needs a result for all that it yields")
        replaced = [number for number in range(count) if number not in self.appended]
        each_once = sorted([*replaced, *self.appended]) == list(range(len(self.results)))
        require(each_once, "`grows` must number carried tensors, each once")
        yielded, arguments = ([x[i] for i in replaced] for x in (end.operands, block.args))
        self.check_passed(yielded, end.numbers, arguments)
        require(self.result_types[:count] == block.arg_types, "it must give what it carries")
        for row, result in ((end.operands[i], self.results[i]) for i in self.appended):
            require(shaped(row).dtype is shaped(result).dtype, "it can't append another type")
        for result in self.results[count:]:
            require(self.at(result, self.first.data).size == 0, "what it appends to starts empty")
