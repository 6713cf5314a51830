"""The ops with a body: structured ops, loops and branches."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import Self

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    IsTerminator,
    NoTerminator,
    Pure,
    RecursiveMemoryEffect,
)

from ..core.attributes import Axes, AxesAttr, ConditionsAttr, IndexAttr, WordAttr
from ..core.kinds import one_of
from ..core.ops import Op, around, parse_nodes, print_body, require
from ..core.syntax import parse_operand
from ..core.types import Shaped, dtype_of, lanes_of
from ..index import Conditions, Expr, names_in
from .kinds import BranchHint, Combiner, LoopKind
from .lanes import CastOp, DotPairsOp, DotQuadsOp
from .memory import LoadOp, StoreOp
from .roles import AxisRole, Role, RoleAttr


class Scope(Op, ABC):
    """An op whose body runs once for each point of its axes."""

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
        """An axis that goes loses its role."""
        holder: Operation | None = self
        while isinstance(holder, ReduceOp):
            holder = holder.parent_op()
        if isinstance(holder, Computation) and holder.role is not None:
            holder.role = holder.role.without(dict(self.axes).keys() - dict(axes).keys())
        self.properties["over"] = AxesAttr(axes)

    @property
    def binds(self) -> Axes:
        return self.axes

    @property
    def yielded(self) -> Sequence[SSAValue]:
        last = self.block.last_op
        return last.operands if isinstance(last, YieldOp) else ()

    def loads(self) -> Iterator[LoadOp]:
        return (op for op in self.walk() if isinstance(op, LoadOp))

    def reductions(self) -> list[ReduceOp]:
        return [op for op in self.walk() if type(op) is ReduceOp and op is not self]


class Structured(Scope, ABC):
    """Its body is scalar and has no control flow, so passes can reshape it."""

    def check_body(self) -> None:
        for op in self.body.walk():
            require(not op.regions or isinstance(op, ReduceOp), f"{op.name} can't be in its body")
            scalar = not any(lanes_of(r) or isinstance(r.type, Shaped) for r in op.results)
            require(scalar, f"{op.name} in its body must give a scalar")


class Computation(Structured, ABC):
    """A structured op that stands by itself, on tensors or on buffers. It may have a role."""

    role = opt_prop_def(RoleAttr)

    def has_role(self, *roles: Role) -> bool:
        return self.role is not None and self.role.role in roles

    def axes_with_role(self, *roles: AxisRole) -> list[str]:
        """Outermost first, those of its reductions included."""
        if self.role is None:
            return []
        given = self.role.axes
        names = (name for scope in (self, *self.reductions()) for name, _ in scope.axes)
        return [name for name in dict.fromkeys(names) if given.get(name) in roles]

    def factors(self) -> tuple[LoadOp, LoadOp] | None:
        """The two loads whose products its one reduction sums, if it has that form. Casts may
        stand between a load and the product."""
        reductions = self.reductions()
        if len(reductions) != 1 or reductions[0].kind.data != Combiner.ADD:
            return None
        term = reductions[0].yielded[0].owner
        if not isinstance(term, arith.MulfOp | arith.MuliOp | DotPairsOp | DotQuadsOp):
            return None
        a, b = map(_before_casts, term.operands[:2])
        if not (isinstance(a, LoadOp) and isinstance(b, LoadOp)) or a.bound or b.bound:
            return None
        return (a, b) if a.parent is b.parent is reductions[0].block else None

    def check_body(self) -> None:
        super().check_body()
        if self.role is None:
            return
        reduced = {name for reduction in self.reductions() for name, _ in reduction.axes}
        for name, role in self.role.axes.items():
            if role in (AxisRole.REDUCTION, AxisRole.TAP):
                require(name in reduced, f"its role names {name!r}, which is no reduced axis")
            else:
                require(name in dict(self.axes), f"its role names {name!r}, which is no axis of it")
        if self.has_role(Role.CONTRACTION):
            require(self.factors(), "a contraction must have one sum, of the products of two loads")


def _before_casts(value: SSAValue) -> Operation | Block:
    while isinstance(value.owner, CastOp):
        value = value.owner.value
    return value.owner


@irdl_op_definition
class YieldOp(Op):
    name = "loop.yield"

    values = var_operand_def()

    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class NestOp(Computation):
    """A structured op on buffers. Its points are independent, and may run in any order."""

    name = "loop.nest"

    over = prop_def(AxesAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def stores(self) -> list[StoreOp]:
        return [op for op in self.block.ops if isinstance(op, StoreOp)]

    def check(self) -> None:
        self.check_body()


@irdl_op_definition
class ReduceOp(Structured):
    """Combine the body's values, in any order, with `initial` if there is one."""

    name = "loop.reduce"

    kind = prop_def(one_of(Combiner))
    over = prop_def(AxesAttr)
    initial = opt_operand_def()
    result = result_def()

    traits = traits_def(RecursiveMemoryEffect())

    def check(self) -> None:
        require(len(self.yielded) == 1, "the body must yield one value")
        for value in (*self.yielded, *self.operands):
            require(value.type == self.result.type, f"{value.type} is not {self.result.type}")
        require(not any(isinstance(op, StoreOp) for op in self.walk()), "the body can't store")
        inside = isinstance(self.parent_op(), Structured)
        require(inside, "a reduction belongs in the body of a structured op")


@irdl_op_definition
class ForOp(Scope):
    """A sequential loop that may carry values from turn to turn.

    A `serial` loop may be made parallel; a `reduction` loop may not.
    """

    name = "loop.for"

    kind = prop_def(one_of(LoopKind))
    over = prop_def(AxesAttr)
    initial = var_operand_def()
    final = var_result_def()

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    @staticmethod
    def of(
        name: str, extent: Expr, kind: str = LoopKind.SERIAL, initial: Sequence[SSAValue] = ()
    ) -> ForOp:
        types = [value.type for value in initial]
        axes = AxesAttr(((name, extent),))
        return ForOp(initial, types, [Block(arg_types=types)], kind=WordAttr(kind), over=axes)

    @property
    def variable(self) -> str:
        return self.axes[0][0]

    @property
    def extent(self) -> Expr:
        return self.axes[0][1]

    def print_syntax(self, printer: Printer) -> None:
        def carried(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_operand(pair[0])
            printer.print_string(" = ")
            printer.print_operand(pair[1])

        kind = "" if self.kind.data == LoopKind.SERIAL else f" {self.kind.data}"
        printer.print_string(f"{kind} {self.over.text()}")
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
        over = AxesAttr(AxesAttr.read(parser))
        pairs: list[tuple[Parser.Argument, SSAValue]] = []
        if parser.parse_optional_keyword("carry"):
            pairs = parser.parse_list(parser.Delimiter.PAREN, carried)
        return cls.create(
            operands=[value for _, value in pairs],
            result_types=[value.type for _, value in pairs],
            properties={"kind": kind, "over": over},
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
    """Loops whose turns are shared between threads."""

    name = "loop.parallel"

    over = prop_def(AxesAttr)

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def check(self) -> None:
        own = dict(self.axes)
        require(names_in(own.values()).isdisjoint(own), "its extents must be independent")
        require(not any(isinstance(op, ParallelOp) for op in self.body.walk()), "it can't nest")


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
    """A place where a run may be interrupted. It stands for about `work` operations, and only
    when those add up to enough does the code ask whether it should stop."""

    name = "loop.poll"
    work = prop_def(IndexAttr)


def enclosing(op: Operation, block: Block) -> Operation:
    """The op of `block` that is, or holds, `op`."""
    while op.parent is not block:
        parent = op.parent_op()
        assert parent is not None
        op = parent
    return op


def outside_loops(op: Operation) -> Operation:
    """The outermost loop of indices that holds `op`, or else `op`."""
    return next((each for each in around(op) if isinstance(each, Scope)), op)
