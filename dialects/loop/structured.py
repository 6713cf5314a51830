"""Structured ops: named axes around a scalar body, as in MLIR's `linalg.generic`.

The parallel axes belong to a `Computation`, and the reduced axes to the `Reduction`s in its body.
What follows a reduction in the body is its epilogue.
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence, Set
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
    EffectInstance,
    MemoryEffect,
    MemoryEffectKind,
    NoTerminator,
    RecursiveMemoryEffect,
)

from ..core.attributes import Axes, AxesAttr
from ..core.kinds import one_of
from ..core.ops import Op, indices_of, parse_arguments, print_arguments, print_body, require
from ..core.syntax import parse_operand
from ..core.types import Shaped, dtype_of, lanes_of
from .kinds import Combiner
from .lanes import ByteDotOp, CastOp, DotFloatsOp, DotOp, DotPairsOp
from .memory import LoadOp, StoreOp
from .roles import AxisRole, Role, RoleAttr
from .scopes import Scope, yielded_by
from .traits import ReadsSymbols


class Structured(Scope, ABC):
    """An op whose body is scalar and has no control flow, so that passes can reshape its axes."""

    def reductions(self) -> list[Reduction]:
        """The reductions inside this op, at any depth, outermost first."""
        own = [op for op in self.block.ops if op.regions and isinstance(op, Reduction)]
        return [each for op in own for each in (op, *op.reductions())]

    @property
    def computation(self) -> Computation | None:
        """The op that this one is, or is a reduction of."""
        op: Operation | None = self
        while isinstance(op, Reduction):
            op = op.parent_op()
        return op if isinstance(op, Computation) else None

    def set_axes(self, axes: Axes) -> None:
        """An axis that is removed loses its role."""
        if (holder := self.computation) is not None and holder.role is not None:
            holder.role = holder.role.without(dict(self.axes).keys() - dict(axes).keys())
        super().set_axes(axes)


class Computation(Structured, ABC):
    """A structured op that stands by itself, on tensors or on buffers. It may have a role."""

    role = opt_prop_def(RoleAttr)

    def has_role(self, *roles: Role) -> bool:
        return self.role is not None and self.role.role in roles

    def axes_with_role(self, *roles: AxisRole) -> list[str]:
        """The axes, reduced ones included, that have one of `roles`, outermost first."""
        if self.role is None:
            return []
        given = self.role.axes
        names = (name for scope in (self, *self.reductions()) for name, _ in scope.axes)
        return [name for name in dict.fromkeys(names) if given.get(name) in roles]

    def factors(self) -> tuple[LoadOp, LoadOp] | None:
        """The two loads whose products its only reduction sums, if it has that form.

        Casts may stand between a load and the product, so that an operand can be narrower in
        memory than the sum is.
        """
        reductions = self.reductions()
        if len(reductions) != 1 or not reductions[0].is_sum:
            return None
        term = reductions[0].yielded[0].owner
        if not isinstance(term, arith.MulfOp | arith.MuliOp | DotPairsOp | ByteDotOp):
            return None
        a, b = map(_before_casts, term.operands[:2])
        if not (isinstance(a, LoadOp) and isinstance(b, LoadOp)) or a.bound or b.bound:
            return None
        return (a, b) if a.parent is b.parent is reductions[0].block else None

    def multiplicands(self) -> tuple[SSAValue, SSAValue] | None:
        """What its only reduction, a sum, multiplies: the values of a contraction's two operands.

        Passes let a contraction grow beyond the form of `factors`. An operand may be decoded from
        several loads. A term may scale several widening dot products, of which the first counts.
        """
        reductions = self.reductions()
        if len(reductions) != 1 or not reductions[0].is_sum:
            return None
        block, term = reductions[0].block, reductions[0].yielded[0].owner
        product = next((op for op in block.ops if isinstance(op, DotOp)), term)
        if not isinstance(product, arith.MulfOp | arith.MuliOp | DotOp | DotFloatsOp):
            return None
        a, b = product.operands[:2]
        if not all(any(isinstance(op, LoadOp) for op in made_of(x, block)) for x in (a, b)):
            return None
        # An instruction fixes which of its operands is the signed one, so here the loads decide.
        is_swapped = product is not term and made_of(b, block)[0].is_before_in_block(
            made_of(a, block)[0]
        )
        return (b, a) if is_swapped else (a, b)

    def operand_loads(self) -> tuple[LoadOp, LoadOp] | None:
        """The first load in each of the `multiplicands`, which stands for that operand."""
        if (factors := self.factors()) or not (values := self.multiplicands()):
            return factors
        block = self.reductions()[0].block
        a, b = (next(op for op in made_of(x, block) if isinstance(op, LoadOp)) for x in values)
        return None if a.bound or b.bound else (a, b)

    def check_body(self) -> None:
        for op in self.body.walk():
            require(not op.regions or isinstance(op, Reduction), f"{op.name} can't be in its body")
            scalar = not any(lanes_of(r) or isinstance(r.type, Shaped) for r in op.results)
            require(scalar, f"{op.name} in its body must give a scalar")
        if self.role is None:
            return
        reduced = {name for reduction in self.reductions() for name, _ in reduction.axes}
        for name, role in self.role.axes.items():
            if role in (AxisRole.REDUCTION, AxisRole.TAP):
                require(name in reduced, f"its role names {name!r}, which is no reduced axis")
            else:
                require(name in dict(self.axes), f"its role names {name!r}, which is no axis of it")
        if self.has_role(Role.CONTRACTION):
            fault = "a contraction must have one sum, of the products of two loads"
            require(self.operand_loads(), fault)


def made_of(value: SSAValue, block: Block) -> list[Operation]:
    """The ops of the block that the value depends on, its own included, in their order."""
    needed, found = {value}, list[Operation]()
    for op in reversed(block.ops):
        if not needed.isdisjoint(op.results):
            needed.update(op.operands)
            found.append(op)
    return found[::-1]


def _before_casts(value: SSAValue) -> Operation | Block:
    while isinstance(value.owner, CastOp):
        value = value.owner.value
    return value.owner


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


class KeptByRole(MemoryEffect):
    """Keeps xDSL's `dce` and `cse` from erasing a reduction that a role describes.

    They know nothing of roles, and would leave one that names a missing axis. An allocation is the
    one effect that keeps an op alive and hinders nothing else. `canonicalize` erases such a
    reduction together with the role.
    """

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        holder = op.computation if isinstance(op, Reduction) else None
        has_role = holder is not None and holder.role is not None
        return {EffectInstance(MemoryEffectKind.ALLOC)} if has_role else set()


class Reduction(Structured, ABC):
    """An op that combines, in any order, the values that its body yields at its points.

    Its operands are initial values. `combiners.py` builds the code that combines two values.
    """

    traits = traits_def(RecursiveMemoryEffect(), ReadsSymbols(), KeptByRole())

    @property
    def is_sum(self) -> bool:
        return False

    @property
    def is_float_sum(self) -> bool:
        return self.is_sum and dtype_of(self.results[0].type).is_float

    def forget_role(self) -> None:
        """Drop the role that describes this reduction, which is about to be erased or replaced."""
        if (holder := self.computation) is not None:
            holder.role = None

    def check(self) -> None:
        inside = isinstance(self.parent_op(), Structured)
        require(inside, "a reduction belongs in the body of a structured op")
        require(not any(isinstance(op, StoreOp) for op in self.walk()), "the body can't store")
        self.check_types(self.yielded, "the body must yield")

    def check_types(self, values: Sequence[SSAValue], what: str) -> None:
        wanted, given = (", ".join(str(v.type) for v in each) for each in (self.results, values))
        require(wanted == given, f"{what} {wanted}, not {given or 'nothing'}")


@irdl_op_definition
class ReduceOp(Reduction):
    """Combine the body's values with a built-in combiner, and with `initial` if there is one."""

    name = "loop.reduce"

    kind = prop_def(one_of(Combiner))
    over = prop_def(AxesAttr)
    initial = opt_operand_def()
    result = result_def()

    @property
    def is_sum(self) -> bool:
        return self.kind.data == Combiner.ADD

    def check(self) -> None:
        super().check()
        if self.operands:
            self.check_types(self.operands, "the initial value must be")


@irdl_op_definition
class ReduceTupleOp(Reduction):
    """A reduction of several values at once, whose second region combines two tuples into one.

    This is Halide's tuple reduction and XLA's variadic reduce. The largest element and its index:

        %best, %where = loop.reduce_tuple %lowest, %none over [k: 100] : f32, i64 {
          %v = loop.load %x[k] : f32
          %i = loop.index k : i64
          loop.yield %v, %i
        } combine (%a: f32, %i: i64, %b: f32, %j: i64) { ... loop.yield %larger, %its_index }

    The combiner must be associative and commutative. Each lane, tile and thread starts from the
    initial values, so combining those with themselves must leave them as they are. The interpreter
    checks that.
    """

    name = "loop.reduce_tuple"

    over = prop_def(AxesAttr)
    initial = var_operand_def()
    final = var_result_def()
    # IRDL numbers the regions in this order, and would put an inherited one last.
    body = region_def("single_block")
    combiner = region_def("single_block")

    @property
    def combined(self) -> Sequence[SSAValue]:
        """The values that the combiner yields."""
        return yielded_by(self.combiner.block)

    def print_syntax(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        self.print_tail(printer)
        print_body(printer, self.body)
        printer.print_string(" combine ")
        print_arguments(printer, self.combiner.block)
        print_body(printer, self.combiner)

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        initial = parser.parse_list(parser.Delimiter.NONE, lambda: parse_operand(parser))
        op = cls.parse_tail(parser, initial, {})
        op.add_region(parser.parse_region([]))
        parser.parse_keyword("combine")
        op.add_region(parser.parse_region(parse_arguments(parser)))
        return op

    def check(self) -> None:
        require(self.results, "it must reduce at least one value")
        super().check()
        require(not self.block.args, "the body takes no arguments")
        count, arguments = len(self.results), self.combiner.block.args
        self.check_types(self.operands, "the initial values must be")
        for half in (arguments[:count], arguments[count:]):
            self.check_types(half, "the combiner must take two tuples of")
        self.check_types(self.combined, "the combiner must yield")
        for op in self.combiner.block.ops:
            # It also combines partial results, which belong to no point of the axes.
            uses_indices = isinstance(op, Op) and any(True for _ in indices_of(op))
            plain = not (op.regions or uses_indices or isinstance(op, LoadOp))
            require(plain, f"{op.name} can't be in the combiner, which may only do arithmetic")
