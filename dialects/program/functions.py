"""`stair.main`, kernels, and the calls between them."""

from __future__ import annotations

from abc import ABC
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Dialect, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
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
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, Pure, SymbolOpInterface

from ..core.attributes import (
    ATTRIBUTES,
    ConditionsAttr,
    IndexAttr,
    IndicesAttr,
    IntAttr,
    TextAttr,
    TextsAttr,
)
from ..core.constants import DataAttr, Inline
from ..core.diagnostics import blame
from ..core.dtypes import Array, DType
from ..core.errors import Error
from ..core.interface.packed import PackedCall
from ..core.interface.signature import Requirement, Signature, TensorSpec
from ..core.ops import (
    Binder,
    Op,
    about,
    around,
    parse_arguments,
    print_arguments,
    print_body,
    require,
    symbols_in,
)
from ..core.syntax import parse_operand
from ..core.types import BufferType, Shaped, TensorType, shaped, type_text
from ..core.words import in_words
from ..index import LANE, Expr, names_in
from .schedule import Schedule
from .scopes import check_scopes
from .symbols import check_symbols

FORMAT_VERSION = 2
"""The version of the IR's text, written on the module as `stair.version`."""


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
    have data-dependent sizes.
    """

    name = "stair.main"

    inputs = prop_def(TextsAttr)
    outputs = prop_def(TextsAttr)
    updates = opt_prop_def(TextsAttr)
    arena = opt_prop_def(IndexAttr)
    scratch = opt_prop_def(IndexAttr)
    heap = opt_prop_def(IntAttr)
    seed = opt_prop_def(IndexAttr)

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
            return tuple(TensorSpec(name, type.dtype, type.shape) for name, type in pairs)

        required = self.preconditions()
        return Signature(
            specs(self.inputs.data, self.input_values),
            specs(self.outputs.data, self.output_values),
            tuple(Requirement(op.kind.data, op.failure) for op in required),
            frozenset(self.updates.data if self.updates else ()),
            self.data_dependent_symbols(),
            self.seed and self.seed.data.variable,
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

        module = self.parent_op()
        assert isinstance(module, ModuleOp)
        kernels = kernels_of(module)
        distinct = len(kernels) == sum(isinstance(op, Kernel) for op in module.ops)
        require(distinct, "two kernels have the same name")
        for call in self.walk():
            if isinstance(call, Call):
                with blame(call):
                    call.check_against(kernels.get(call.callee_name))

        dims = (dim for value in self.input_values for dim in shaped(value).shape)
        bound = {dim.variable or dim.constant for dim in dims}
        require(None not in bound, "each dimension of an input must be a number or a symbol")
        given = {*bound, self.seed and self.seed.data.variable}
        data_dependent = self.data_dependent_symbols()
        require(given.isdisjoint(data_dependent), "an op binds a size that is already given")
        for name in sorted(symbols_in(module).difference(given, data_dependent)):
            raise Error(f"the size {name} is no dimension of any input, and no op binds it")
        check_symbols(self, self.is_bufferized)


def require_in_main(op: Operation, message: str) -> None:
    """The op may be inside the branches and loops of `stair.main`, but not in one over an index."""
    outer = around(op)
    in_index_loop = any(each.binds for each in outer if isinstance(each, Op))
    require(not in_index_loop and any(isinstance(each, MainOp) for each in outer), message)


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


@irdl_op_definition
class InvokeOp(Op):
    """A packed call: run the Python function that `stair.register_function` gave this name.

    It gets a NumPy array for each operand and result, and then the value of each of `indices`. It
    may write the results, or on buffers the last `writes` operands.
    """

    name = "stair.invoke"

    kind = prop_def(TextAttr)
    writes = opt_prop_def(IntAttr)
    indices = opt_prop_def(IndicesAttr)
    arguments = var_operand_def(Shaped)
    outputs = var_result_def(TensorType)

    @property
    def written(self) -> Sequence[SSAValue]:
        return self.operands[len(self.operands) - self.writes.data :] if self.writes else ()

    @property
    def numbers(self) -> tuple[Expr, ...]:
        return self.indices.data if self.indices else ()

    def packed(self) -> PackedCall:
        types = tuple(map(shaped, (*self.operands, *self.results)))
        return PackedCall(
            self.kind.data,
            tuple((type.dtype, type.shape) for type in types),
            len(self.written) + len(self.results),
            len(self.numbers),
        )

    def check(self) -> None:
        count = self.writes.data if self.writes else 0
        require(0 <= count <= len(self.operands), f"it can't write {count} of its operands")
        require(all(map(is_buffer, self.written)), "only a buffer can be written")
        if self.results or not all(map(is_buffer, self.operands)):
            require_in_main(self, "on tensors, it belongs in stair.main")


def _signature(arguments: Sequence[Attribute], results: Sequence[Attribute]) -> str:
    return " -> ".join(f"({', '.join(map(type_text, types))})" for types in (arguments, results))


@irdl_op_definition
class ReturnOp(Op):
    """End a function. On buffers it has no operands, since results are then arguments."""

    name = "stair.return"

    values = var_operand_def(TensorType)

    traits = traits_def(IsTerminator())


@irdl_op_definition
class ConstantOp(Op):
    """Up to 32 elements inline, or the name of a weight, as in `"w" in "model.onnx"`."""

    name = "stair.constant"

    kind = prop_def(DataAttr)
    result = result_def(Shaped)

    traits = traits_def(Pure())

    @staticmethod
    def of(array: Array, name: str = "constant") -> ConstantOp:
        type = TensorType.of(DType.of(array.dtype), array.shape)
        return ConstantOp(types=[type], kind=DataAttr.of(array, name))

    def array(self) -> Array:
        return self.kind.data.array(self.result.type)

    def check(self) -> None:
        require(self.result.type.is_static, "a constant's shape can't be symbolic")
        require_in_main(self, "constants belong in stair.main")
        if isinstance(self.kind.data, Inline):
            self.array()


@irdl_op_definition
class BindOp(Binder):
    """Give the symbols their values from here on: the elements of the operand, or those of `to`.

    An element that is negative, or above `MAX_SIZE`, ends the run with `message`.
    """

    name = "stair.bind"
    source = opt_operand_def(Shaped)
    symbols = prop_def(IndicesAttr)
    to = opt_prop_def(IndicesAttr)
    message = opt_prop_def(TextAttr)

    @property
    def failure(self) -> str:
        return about(self, self.message.data if self.message else "a size is out of range")

    def check(self) -> None:
        super().check()
        require((self.source is None) != (self.to is None), "it takes either a tensor or `to`")
        count = len(self.to.data) if self.to else shaped(self.operands[0]).size
        require(count == len(self.symbol_names), "it needs one value for each symbol")
        require(not self.source or shaped(self.source).dtype is DType.i64, "sizes are i64")
        require_in_main(self, "symbols are bound in stair.main")


@irdl_op_definition
class RepeatOp(Op):
    """Run the body for as long as the conditions, on symbols that it binds, hold."""

    name = "stair.repeat"
    kind = prop_def(ConditionsAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def check(self) -> None:
        require_in_main(self, "it belongs in stair.main")


@irdl_op_definition
class RequireOp(Op):
    """A condition on the symbols. A run whose sizes break it fails: before it starts, if it can."""

    name = "stair.require"

    kind = prop_def(ConditionsAttr)
    message = prop_def(TextAttr)

    @property
    def failure(self) -> str:
        return about(self, self.message.data.replace("?", ""))

    def check(self) -> None:
        require_in_main(self, "requirements belong in stair.main")


@irdl_op_definition
class CheckOp(Op):
    """End the run with `message` if the single element of `failed` is not 0."""

    name = "stair.check"

    failed = operand_def(Shaped)
    message = prop_def(TextAttr)

    def check(self) -> None:
        flag = shaped(self.failed)
        require(flag.dtype is DType.i32 and flag.size == 1, "the flag must be one i32")
        require_in_main(self, "checks belong in stair.main")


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


def is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, BufferType)


PROGRAM = Dialect(
    "stair",
    [
        *(MainOp, KernelOp, CallOp, InvokeOp, ReturnOp, ConstantOp),
        *(BindOp, RepeatOp, RequireOp, CheckOp),
    ],
    [*ATTRIBUTES, DataAttr, Schedule],
)
