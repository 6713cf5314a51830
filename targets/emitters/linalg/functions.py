"""`stair.main` as a `func.func`, with its kernels inlined."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import graph
from ....dialects.core.diagnostics import blame
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.syntax import quoted
from ....dialects.core.types import Shaped, shaped
from ....dialects.index import ZERO, product
from ....dialects.program import (
    BindOp,
    CallOp,
    CheckOp,
    ConstantOp,
    RequireOp,
    kernels_of,
    main_of,
)
from .generics import compute
from .writer import Held, Writer, dense


def function_text(module: ModuleOp) -> str:
    main, function = main_of(module), _Function(module)
    with blame(main):
        fault = "strings, sequences, state and random numbers have no form in linalg"
        require(not (main.edge or main.state or main.seed), fault, UnsupportedError)
        inputs = [function.input(n, value) for n, value in enumerate(main.block.args)]
        results = function.block(main.block)
        arguments = ", ".join(
            f"{x.name}: {x.type} {_notes(name, shaped(value), is_input=True)}"
            for x, name, value in zip(inputs, main.inputs.data, main.block.args, strict=True)
        )
        types = ", ".join(
            f"{x.type} {_notes(name, shaped(value), is_input=False)}"
            for x, name, value in zip(results, main.outputs.data, main.output_values, strict=True)
        )
    returned = f"{', '.join(x.name for x in results)} : {', '.join(x.type for x in results)}"
    lines = [*function.out.lines, f"return {returned}" if results else "return"]
    body = "".join(f"    {line}\n" for line in lines)
    return f"module {{\n  func.func @main({arguments}) -> ({types}) {{\n{body}  }}\n}}\n"


def _notes(name: str, type: Shaped, is_input: bool) -> str:
    """What MLIR's types leave out, so that the model has the same interface when it is read."""
    notes = [f"stair.name = {quoted(name)}"]
    if is_input and not type.is_static:
        dims = (quoted((dim.variable or "").removeprefix("?")) for dim in type.shape)
        notes.append(f"stair.dims = [{', '.join(dims)}]")
    if type.dtype.is_integer and not type.dtype.is_signed:
        notes.append(f"stair.element = {quoted(type.dtype.name)}")
    return f"{{{', '.join(notes)}}}"


class _Function:
    def __init__(self, module: ModuleOp) -> None:
        self.out, self._kernels = Writer(), kernels_of(module)
        self._tensors: dict[SSAValue, Held] = {}

    def input(self, number: int, value: SSAValue) -> Held:
        type = shaped(value)
        x = self._tensors[value] = Held(f"%arg{number}", type.dtype, type.shape)
        for axis, dim in enumerate(type.shape):
            fault = f"an input's size must be a number or a symbol, not {dim}"
            require(dim.variable or not dim.names, fault, UnsupportedError)
            if dim.variable and dim.variable not in self.out.variables:
                text = f"tensor.dim {x.name}, {self.out.index(ZERO + axis)} : {x.type}"
                self.out.variables[dim.variable] = self.out.op(text)
        return x

    def block(self, block: Block) -> list[Held]:
        *ops, end = block.ops
        for op in ops:
            with blame(op):
                self._tensors |= zip(op.results, self._write(op), strict=True)
        return [self._tensors[value] for value in end.operands]

    def _write(self, op: Operation) -> list[Held]:
        out, operands = self.out, [self._tensors[value] for value in op.operands]
        match op:
            case ConstantOp():
                type = op.result.type
                return [
                    out.tensor(f"arith.constant {dense(op.array())} : ", type.dtype, type.shape)
                ]
            case graph.ComputeOp():
                return [compute(out, op, self._tensors)]
            case graph.ReshapeOp():
                return [out.reshaped(operands[0], op.type.shape)]
            case CallOp():
                block = self._kernels[op.callee_name].block
                self._tensors |= zip(block.args, operands, strict=True)
                return self.block(block)
            case RequireOp():
                out.lines.append(f"cf.assert {out.predicate(op.kind.data)}, {quoted(op.failure)}")
            case CheckOp():
                zero = out.constant(0, operands[0].dtype)
                is_zero = out.op(f"arith.cmpi eq, {self._element(operands[0], 0)}, {zero} : i32")
                out.lines.append(f"cf.assert {is_zero}, {quoted(op.message.data)}")
            case BindOp():
                out.variables |= zip(op.symbol_names, self._sizes(op, operands), strict=True)
            case _:
                raise UnsupportedError(
                    f"{op.name} is no structured op, so it has no form in linalg"
                )
        return []

    def _element(self, x: Held, offset: int) -> str:
        flat = self.out.reshaped(x, (product(x.shape),))
        return self.out.op(
            f"tensor.extract {flat.name}[{self.out.index(ZERO + offset)}] : {flat.type}"
        )

    def _sizes(self, op: BindOp, operands: list[Held]) -> list[str]:
        out = self.out
        if op.to is not None:
            return [*map(out.index, op.to.data)]
        elements = (self._element(operands[0], n) for n in range(len(op.symbol_names)))
        sizes = [out.op(f"arith.index_cast {each} : i64 to index") for each in elements]
        for size in sizes:
            is_size = out.op(f"arith.cmpi sge, {size}, {out.index(ZERO)} : index")
            out.lines.append(f"cf.assert {is_size}, {quoted(op.failure)}")
        return sizes
