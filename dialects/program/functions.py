"""`stair.main`, kernels, and the calls between them."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface

from ..core.attributes import (
    IndexAttr,
    IntAttr,
    TextsAttr,
)
from ..core.diagnostics import blame
from ..core.errors import Error
from ..core.interface.edge import Edge
from ..core.interface.forms import Boundary
from ..core.interface.signature import Requirement, Signature, TensorSpec
from ..core.interface.state import state_tensors
from ..core.ops import (
    Binder,
    Op,
    parse_arguments,
    print_arguments,
    print_body,
    require,
    symbols_in,
)
from ..core.syntax import parse_operand
from ..core.types import BufferType, Shaped, TensorType, shaped, type_text
from ..core.words import in_words
from ..index import LANE, ZERO, names_in
from .edge import EdgeAttr
from .frame import MAIN, require_in_main
from .schedule import Schedule
from .scopes import check_scopes
from .sizes import RequireOp
from .state import StateAttr
from .symbols import check_symbols


class Function(Op, ABC):
    """`stair.main` or a kernel: one block that sees no value from outside."""

    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove())

    @property
    def block(self) -> Block:
        return self.body.block

    @property
    def terminator(self) -> Operation:
        last = self.block.last_op
        if not isinstance(last, ReturnOp):
            raise Error("the body must end with stair.return")
        return last

    def print_syntax(self, printer: Printer) -> None:
        if isinstance(self, Kernel):
            printer.print_string(f" @{self.symbol}")
        print_arguments(printer, self.block)
        self.print_tail(printer, skip=("sym_name",))
        print_body(printer, self.body)

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        head = {"sym_name": _parse_symbol(parser)} if issubclass(cls, Kernel) else {}
        arguments = parse_arguments(parser)
        op = cls.parse_tail(parser, (), head)
        if attributes := parser.parse_optional_attr_dict_with_keyword():  # as on a `func.func`
            op.attributes |= attributes.data
        op.add_region(parser.parse_region(arguments))
        return op

    def check(self) -> None:
        for value in (*self.block.args, *self.terminator.operands):
            shaped(value)
        names = [name for name, _ in self.binds]
        require(len({*names, LANE}) > len(names), "it binds an index twice")
        check_scopes(self.block, set(), set(names), 0)


def _parse_symbol(parser: Parser) -> StringAttr:
    start = parser.pos
    name = parser.parse_symbol_name().data
    if not (name.isascii() and name.isidentifier()):
        parser.raise_error("a kernel's name must be an identifier", start)
    return StringAttr(name)


@irdl_op_definition
class MainOp(Function):
    """The model. `arena` and `scratch` are the bytes that a run, and each of its threads, need.

    An output in `updates` starts as the array that the caller gave for it, or as zeros. The
    symbol `seed` is a new random number in each run. `heap` counts the blocks of memory that
    have data-dependent sizes. `edge` says which tensors stand for strings or other values.
    `state` pairs inputs with the outputs that are their next values.
    """

    name = MAIN

    inputs = prop_def(TextsAttr)
    outputs = prop_def(TextsAttr)
    updates = opt_prop_def(TextsAttr)
    arena = opt_prop_def(IndexAttr)
    scratch = opt_prop_def(IndexAttr)
    heap = opt_prop_def(IntAttr)
    seed = opt_prop_def(IndexAttr)
    edge = opt_prop_def(EdgeAttr)
    state = opt_prop_def(StateAttr)

    @property
    def is_bufferized(self) -> bool:
        return len(self.block.args) > len(self.inputs.data)

    @property
    def input_values(self) -> Sequence[SSAValue]:
        return self.block.args[: len(self.inputs.data)]

    @property
    def output_values(self) -> Sequence[SSAValue]:
        return (*self.block.args[len(self.inputs.data) :], *self.terminator.operands)

    def data_dependent_symbols(self) -> tuple[str, ...]:
        """The sizes that ops bind, which are therefore unknown when a run starts."""
        binders = (op for op in self.walk() if isinstance(op, Binder))
        return tuple(dict.fromkeys(name for op in binders for name in op.symbol_names))

    def preconditions(self) -> list[RequireOp]:
        """The requirements that can be checked before a run starts."""
        unknown = set(self.data_dependent_symbols())
        required = (op for op in self.block.ops if isinstance(op, RequireOp))
        return [op for op in required if unknown.isdisjoint(names_in(op.kind.data))]

    def signature(self) -> Signature:
        def specs(names: Sequence[str], values: Sequence[SSAValue]) -> tuple[TensorSpec, ...]:
            pairs = zip(names, map(shaped, values), strict=True)
            return tuple(
                TensorSpec(name, type.dtype, tuple(dim.substitute(no_room) for dim in type.shape))
                for name, type in pairs
            )

        required, state = self.preconditions(), self.state or StateAttr(())
        no_room = {each.spare: ZERO for each in state.appends}
        return Signature(
            specs(self.inputs.data, self.input_values),
            specs(self.outputs.data, self.output_values),
            tuple(Requirement(op.kind.data, op.failure) for op in required),
            frozenset(self.updates.data if self.updates else ()),
            self.data_dependent_symbols(),
            self.seed and self.seed.data.variable,
            self.edge.data if self.edge else Edge(),
            state.pairs,
            state.appends,
        )

    def check(self) -> None:
        super().check()
        for names, values, what in (
            (self.inputs.data, self.input_values, "input"),
            (self.outputs.data, self.output_values, "output"),
        ):
            require(len(names) == len(values), f"{len(names)} names for {len(values)} {what}s")
            require(len(set(names)) == len(names), f"two {what}s have the same name")
        require(self.outputs.data, "a model needs an output")
        if self.edge is not None:
            Boundary(self.signature())  # it refuses a port that does not fit its tensors

        if self.state is not None:
            state_tensors(self.signature())  # it refuses a wrong pair

        module = self.parent_op()
        if not isinstance(module, ModuleOp):
            raise Error("it must stand directly in the module")
        kernels = kernels_of(module)
        for kernel in (op for op in module.ops if isinstance(op, Kernel)):
            with blame(kernels[kernel.symbol]):
                require(
                    kernels[kernel.symbol] is kernel, f"two kernels have the name @{kernel.symbol}"
                )
        for call in self.walk():
            if isinstance(call, Call):
                with blame(call):
                    call.check_against(kernels.get(call.callee_name))

        dims = (dim for value in self.input_values for dim in shaped(value).shape)
        bound = {dim.variable or dim.constant for dim in dims}
        require(None not in bound, "each dimension of an input must be a number or a symbol")
        is_negative = any(isinstance(dim, int) and dim < 0 for dim in bound)
        require(not is_negative, "a dimension of an input is negative; an open one is written ?n")
        given = {*bound, self.seed and self.seed.data.variable}
        given.update(self.signature().append_symbols if self.state else ())
        data_dependent = self.data_dependent_symbols()
        require(given.isdisjoint(data_dependent), "an op binds a size that is already given")
        for name in sorted(symbols_in(module).difference(given, data_dependent)):
            raise Error(f"the size {name} is no dimension of any input, and no op binds it")
        check_symbols(self, self.is_bufferized)


class Kernel(Function, ABC):
    sym_name = prop_def(StringAttr)
    schedule = opt_prop_def(Schedule)

    traits = traits_def(SymbolOpInterface())

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    def take(self, *kinds: type) -> Schedule:
        """Give the schedule, and remove from it the directives of `kinds`, which a pass applies."""
        schedule = self.schedule or Schedule(())
        if self.schedule is not None:
            self.schedule = schedule.without(*kinds)
        return schedule


@irdl_op_definition
class KernelOp(Kernel):
    """A function that `stair.main` calls. Its schedule says how its loops are to be made."""

    name = "stair.kernel"


class Call(Op, ABC):
    """A call or a launch of a kernel, which it names by its symbol."""

    callee = prop_def(SymbolRefAttr)
    arguments = var_operand_def(Shaped)

    @property
    def callee_name(self) -> str:
        return self.callee.string_value()

    def print_syntax(self, printer: Printer) -> None:
        printer.print_string(f" @{self.callee_name}")
        printer.print_operands(self.operands)
        self.print_tail(printer, skip=("callee",))

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        callee = SymbolRefAttr(_parse_symbol(parser))
        operands = parser.parse_list(parser.Delimiter.PAREN, lambda: parse_operand(parser))
        return cls.parse_tail(parser, operands, {"callee": callee})

    def check_against(self, kernel: Kernel | None) -> None:
        if kernel is None:
            raise Error(f"there is no kernel @{self.callee_name}")
        wanted = _signature(kernel.block.arg_types, kernel.terminator.operand_types)
        given = _signature(self.operand_types, self.result_types)
        # A kernel of explicit loops takes tensors as buffers, and its results last.
        buffers = [BufferType(shaped(value).data) for value in (*self.operands, *self.results)]
        written = _signature(buffers, ())
        # A kernel that `legalize-types` has been through takes its buffers as words.
        words = _signature([BufferType.of(*in_words(*each.data)) for each in buffers], ())
        require(
            wanted == given or wanted == (written if self.results else words),
            f"@{self.callee_name} is {wanted}, but is called as {given}",
        )


@irdl_op_definition
class CallOp(Call):
    """Call a kernel. Equal kernels are merged, so it is the call that names the source nodes."""

    name = "stair.call"

    outputs = var_result_def(TensorType)

    def check(self) -> None:
        require_in_main(self, "only stair.main may call a kernel")

    def check_against(self, kernel: Kernel | None) -> None:
        super().check_against(kernel)
        require(isinstance(kernel, KernelOp), f"@{self.callee_name} must be launched, not called")


def _signature(arguments: Sequence[Attribute], results: Sequence[Attribute]) -> str:
    return " -> ".join(f"({', '.join(map(type_text, types))})" for types in (arguments, results))


@irdl_op_definition
class ReturnOp(Op):
    """End a function. On buffers it has no operands, since results are then arguments."""

    name = "stair.return"

    values = var_operand_def(TensorType)

    traits = traits_def(IsTerminator())


def main_of(module: ModuleOp) -> MainOp:
    mains = mains_of(module)
    if len(mains) != 1:
        raise Error(f"a model has exactly one stair.main, but this module has {len(mains)}")
    return mains[0]


def mains_of(module: ModuleOp) -> list[MainOp]:
    """For passes, which also accept a module of kernels alone."""
    return [op for op in module.ops if isinstance(op, MainOp)]


def kernels_of(module: ModuleOp) -> dict[str, Kernel]:
    return {op.symbol: op for op in module.ops if isinstance(op, Kernel)}


def calls_of(module: ModuleOp) -> list[Call]:
    return [op for op in main_of(module).walk() if isinstance(op, Call)]
