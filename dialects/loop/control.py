"""Explicit control flow: loops, branches, and the points at which a run can be interrupted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import UnitAttr, i32, i64
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    NoTerminator,
    RecursiveMemoryEffect,
)

from ..core.attributes import AxesAttr, ConditionsAttr, IndexAttr, WordAttr
from ..core.kinds import one_of
from ..core.ops import Op, parse_nodes, print_body, require
from ..core.syntax import parse_operand
from ..core.types import dtype_of
from ..index import Conditions, Expr, names_in
from .kinds import BranchHint, LoopKind
from .scopes import Scope
from .traits import ReadsSymbols


@irdl_op_definition
class ForOp(Scope):
    """A sequential loop that may carry values from one iteration to the next.

    A `serial` loop may be made parallel, and a `reduction` loop may not. `vectorize` writes two
    more things on its loops, for `unroll` to read. `along` is the axis that the loop takes a vector
    or a register tile at a time. A `remainder` is part of the code for what is left over after the
    whole tiles, and so runs seldom.
    """

    name = "loop.for"

    kind = prop_def(one_of(LoopKind))
    over = prop_def(AxesAttr)
    initial = var_operand_def()
    final = var_result_def()
    along = opt_prop_def(WordAttr)
    remainder = opt_prop_def(UnitAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect(), ReadsSymbols())

    @staticmethod
    def of(
        name: str,
        extent: Expr,
        kind: str = LoopKind.SERIAL,
        initial: Sequence[SSAValue] = (),
        *,
        along: str | None = None,
        is_remainder: bool = False,
    ) -> ForOp:
        types = [value.type for value in initial]
        return ForOp(
            initial,
            types,
            [Block(arg_types=types)],
            kind=WordAttr(kind),
            over=AxesAttr(((name, extent),)),
            along=WordAttr(along) if along else None,
            remainder=UnitAttr() if is_remainder else None,
        )

    @property
    def variable(self) -> str:
        return self.axes[0][0]

    @property
    def extent(self) -> Expr:
        return self.axes[0][1]

    @property
    def directive_names(self) -> set[str]:
        return {self.variable, self.along.data} if self.along else {self.variable}

    def print_syntax(self, printer: Printer) -> None:
        def carried(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_operand(pair[0])
            printer.print_string(" = ")
            printer.print_operand(pair[1])

        kind = "" if self.kind.data == LoopKind.SERIAL else f" {self.kind.data}"
        printer.print_string(f"{kind} {self.over.text()}")
        if self.along:
            printer.print_string(f" along {self.along.text()}")
        if self.remainder:
            printer.print_string(" remainder")
        if self.initial:
            printer.print_string(" carry ")
            with printer.in_parens():
                printer.print_list(zip(self.block.args, self.initial, strict=True), carried)
        self.print_nodes(printer)
        print_body(printer, self.body)

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        def carried() -> tuple[Parser.Argument, SSAValue]:
            name = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            value = parse_operand(parser)
            return name.resolve(value.type), value

        kind = WordAttr(parser.parse_optional_identifier() or LoopKind.SERIAL)
        properties: dict[str, Attribute] = {"kind": kind, "over": AxesAttr(AxesAttr.read(parser))}
        if parser.parse_optional_keyword("along"):
            properties["along"] = cls.read_property(parser, "along")
        if parser.parse_optional_keyword("remainder"):
            properties["remainder"] = UnitAttr()
        pairs: list[tuple[Parser.Argument, SSAValue]] = []
        if parser.parse_optional_keyword("carry"):
            pairs = parser.parse_list(parser.Delimiter.PAREN, carried)
        return cls.create(
            operands=[value for _, value in pairs],
            result_types=[value.type for _, value in pairs],
            properties=properties,
            attributes=parse_nodes(parser),
            regions=[parser.parse_region([argument for argument, _ in pairs])],
        )

    def check(self) -> None:
        require(len(self.axes) == 1, "a loop has one variable")
        carried = tuple(self.operand_types)
        yielded = tuple(value.type for value in self.yielded)
        same = carried == yielded == tuple(self.result_types) == tuple(self.block.arg_types)
        require(same, "the body must yield one value for each that it carries, of the same type")
        for type in carried:
            dtype_of(type)


@irdl_op_definition
class ParallelOp(Scope):
    """A nest of loops whose iterations are shared between threads.

    Where the conditions `when` don't hold, the thread that meets it runs them all.
    """

    name = "loop.parallel"

    over = prop_def(AxesAttr)
    when = opt_prop_def(ConditionsAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def check(self) -> None:
        own = dict(self.axes)
        require(names_in(own.values()).isdisjoint(own), "an extent can't depend on its own axes")
        conditions = self.when.data if self.when else ()
        require(names_in(conditions).isdisjoint(own), "`when` can't depend on its own axes")
        require(
            not any(isinstance(op, ParallelOp) for op in self.body.walk()), "it can't hold another"
        )


@irdl_op_definition
class LetOp(Scope):
    """Give an index variable a value that comes from data, and run the body once. A value outside
    the variable's range runs nothing.

    This is how data steers the loops of a kernel: the variable can be an extent, or stand in a
    condition. With an extent of 1, the op is a branch that is taken if the value is 0.

        loop.let %found over [count: ?n + 1] { loop.for [i: count] { ... } }
    """

    name = "loop.let"

    value = operand_def()
    over = prop_def(AxesAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect(), ReadsSymbols())

    def check(self) -> None:
        require(len(self.axes) == 1, "it binds one variable")
        require(self.value.type in (i64, i32), f"an index must be an i64, not {self.value.type}")
        require(not self.block.args and not self.yielded, "its body takes and yields nothing")
        is_shared = any(isinstance(op, ParallelOp) for op in self.body.walk())
        require(not is_shared, "it can't hold a parallel loop")


@irdl_op_definition
class IfOp(Op):
    """A branch on indices. `likely` tells the code generator that it is mostly taken."""

    name = "loop.if"

    kind = prop_def(ConditionsAttr)
    hint = opt_prop_def(one_of(BranchHint))
    then = region_def("single_block")
    otherwise = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    @staticmethod
    def of(conditions: Conditions, likely: bool = False) -> IfOp:
        hint = WordAttr(BranchHint.LIKELY) if likely else None
        return IfOp(blocks=[Block(), Block()], kind=ConditionsAttr(conditions), hint=hint)

    def print_syntax(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind.text()}{' likely' if self.hint else ''}")
        self.print_nodes(printer)
        print_body(printer, self.then)
        if self.otherwise.block.ops:
            printer.print_string(" else")
            print_body(printer, self.otherwise)

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        op = cls(blocks=[Block(), Block()], kind=cls.read_property(parser, "kind"))
        op.hint = WordAttr(BranchHint.LIKELY) if parser.parse_optional_keyword("likely") else None
        op.attributes |= parse_nodes(parser)
        for region in op.regions:
            if region is op.then or parser.parse_optional_keyword("else"):
                region.erase_block(0)
                parser.parse_region([]).move_blocks(region)
        return op


@irdl_op_definition
class PollOp(Op):
    """A point at which a run may be interrupted. It counts about `work` operations, and the code
    asks whether it should stop only when the count has grown large enough."""

    name = "loop.poll"
    work = prop_def(IndexAttr)
