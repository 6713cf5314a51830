"""From the text of an upstream module to `stair.main`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Block

from ...dialects.core.diagnostics import diagnostics, remember_text
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import require
from ...dialects.index import Expr, expr, variable
from ..shapes import identifier
from ..sizes import check
from ..tensor import Tensor
from .bodies import AFFINE_OPS, BODY_OPS
from .frames import Frame, Known, index_arithmetic
from .linalg import LINALG_OPS, ImplicitBody, convert_linalg, identity_map
from .nodes import Node, Type, about
from .scalars import SCALAR_OPS
from .structured import convert_structured
from .syntax import Reader
from .tensors import TENSOR_OPS

_FRAME_OPS = {"builtin.module", "func.func", "func.call", "func.return", "cf.assert"}
OPS = frozenset({*_FRAME_OPS, *BODY_OPS, *LINALG_OPS, *TENSOR_OPS, "linalg.yield", "tensor.yield"})


def import_text(text: str, name: str) -> ModuleOp:
    """Convert the function `@main`, or else the only public one, with those that it calls."""
    remember_text(name, text)
    with diagnostics():
        reader = Reader(text, name, OPS.__contains__)
        functions = {str(each.attributes.get("sym_name")): each for each in reader.functions()}
        entry = _entry(functions, name)
        # Each `?` starts as a symbol of its own. Once the ops have shown which must be equal, a
        # second conversion gives those one symbol, so that no pass has to doubt it.
        first = _Conversion(functions, reader.blobs, {})
        module = first.module(entry)
        if sizes := first.equal_sizes():
            module = _Conversion(functions, reader.blobs, sizes).module(entry)
        return module


def _entry(functions: Mapping[str, Node], file: str) -> Node:
    public = [n for n, f in functions.items() if f.attributes.get("sym_visibility") != "private"]
    if "main" in functions or len(public) == 1:
        return functions["main" if "main" in functions else public[0]]
    raise Error(f"{file} has the public functions {public}: name the one to compile @main")


class _Conversion:
    def __init__(
        self, functions: Mapping[str, Node], blobs: Mapping[str, str], sizes: Mapping[str, Expr]
    ) -> None:
        self._frame, self._functions, self._sizes = Frame(blobs), functions, sizes
        self._symbols: list[str] = []
        self._callers: list[Node] = []

    def equal_sizes(self) -> dict[str, Expr]:
        """For symbols of the inputs, the number or the earlier symbol that each must be."""
        sizes: dict[str, Expr] = {}
        for pair in self._frame.equalities:
            a, b = (each.substitute(sizes) for each in pair)
            if a != b and all(
                x.constant is not None or x.variable in self._symbols for x in (a, b)
            ):
                order = [None, *self._symbols]
                kept, gone = sorted((a, b), key=lambda x: order.index(x.variable))
                change = dict.fromkeys(gone.names, kept)
                sizes = {name: each.substitute(change) for name, each in sizes.items()} | change
        return sizes

    def module(self, entry: Node) -> ModuleOp:
        with about(entry):
            types = entry.attributes["function_type"][0]
            given = itertools.zip_longest(types, entry.attributes.get("arg_attrs", ()))
            inputs = [self._input(n, type, notes or {}) for n, (type, notes) in enumerate(given)]
            results, outputs = self._call(entry, inputs), dict[str, Tensor]()
            given = itertools.zip_longest(results, entry.attributes.get("res_attrs", ()))
            for number, (result, notes) in enumerate(given):
                name = _name(notes or {}, "output" if len(results) == 1 else f"output{number}")
                require(name not in outputs, f"two results have the name {name!r}")
                x = self._frame.as_tensor(result)
                outputs[name] = _as(x, _element(notes or {}, x.element))
            require(outputs, "it must return something")
            return self._frame.builder.build(outputs)

    def _input(self, number: int, type: Type, notes: dict[str, Any]) -> Tensor:
        name, dims = _name(notes, f"arg{number}"), list[Expr]()
        for axis, dim in enumerate(type.shape or ()):
            if dim is not None:
                dims.append(expr(dim))
                continue
            given = notes["stair.dims"][axis] if "stair.dims" in notes else f"arg{number}_{axis}"
            self._symbols.append(symbol := f"?{identifier(given)}")
            dims.append(self._sizes.get(symbol, variable(symbol)))
        shape = [dim.variable[1:] if dim.variable else dim for dim in dims]
        x = self._frame.builder.input(name, shape, _element(notes, type.dtype))
        return _as(x, type.dtype)

    def _call(self, function: Node, arguments: Sequence[Known]) -> list[Known]:
        frame = self._frame
        has_body = function.regions and function.regions[0].nodes
        require(has_body, "a function without a body is not supported", UnsupportedError)
        is_new = all(function is not each for each in self._callers)
        require(is_new, "recursion is not supported", UnsupportedError)
        body, outer = function.regions[0], (frame.values, frame.used)
        frame.values, frame.used = {}, body.used()
        self._callers.append(function)
        frame.values |= zip(body.arguments, self._typed(arguments, body.types), strict=True)
        for node in body.nodes[:-1]:
            with about(node):
                results = self._typed(self._convert(node), node.types)
                frame.values |= zip(node.results, results, strict=False)
                self._locate(node, results)
        yielded = body.yielded
        with about(body.nodes[-1]):
            types = function.attributes["function_type"][1]
            results = self._typed([frame[name] for name in yielded], types)
        self._callers.pop()
        frame.values, frame.used = outer
        return results

    def _typed(self, values: Sequence[Known], types: Sequence[Type]) -> list[Known]:
        """The values, checked against the types that the text gives them."""
        require(len(values) == len(types), f"it has {len(values)} values for {len(types)} types")
        found: list[Known] = []
        for value, type in zip(values, types, strict=True):
            if isinstance(value, Tensor) or type != Type("index"):
                x = self._frame.as_tensor(value)
                require(x.element is type.dtype, f"it has {x.element.name}, not {type.element}")
                found.append(self._frame.fitted(x, type.shape or ()))
            else:
                found.append(value)
        return found

    def _locate(self, node: Node, results: Sequence[Known]) -> None:
        """Give the ops that were just made the node's place in the text."""
        file, line, column = node.position
        location = FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))
        for result in (each for each in results if isinstance(each, Tensor)):
            owner = result.value.owner
            for op in (
                ()
                if isinstance(owner, Block)
                else reversed(owner.parent.ops if owner.parent else ())
            ):
                if not isinstance(op.location, UnknownLoc):
                    break
                op.location = location

    def _convert(self, node: Node) -> Sequence[Known]:
        frame, name = self._frame, node.name
        operands = [frame[each] for each in node.operands]
        if name in LINALG_OPS:
            return convert_linalg(frame, node)
        if name in TENSOR_OPS:
            return [TENSOR_OPS[name](frame, node)]
        if name == "arith.constant":
            return [frame.constant(node)]
        if name == "func.call":
            callee = node.attributes["callee"]
            require(callee in self._functions, f"there is no function @{callee}")
            return self._call(self._functions[callee], operands)
        if name == "cf.assert":
            check(frame.tensor(node.operands[0]), node.attributes["msg"])
            return []
        require(name in SCALAR_OPS or name in AFFINE_OPS, "it can't stand here")
        known = frame.indices(node.operands) if name in AFFINE_OPS else operands
        if (index := index_arithmetic(node, known, frame)) is not None:
            return [index]
        return self._elementwise(node, [*map(frame.as_tensor, operands)])

    def _elementwise(self, node: Node, operands: list[Tensor]) -> list[Tensor]:
        """An op of `arith` or `math` is a map whose body is that op."""
        frame, shape, type = self._frame, operands[-1].shape, node.types[0]
        tensors = [*operands, frame.splat(frame.builder.constant(type.dtype.exactly(0)), shape)]
        body = ImplicitBody(node, tensors)
        value = body.add(node.name, *body.arguments[:-1], **node.attributes)
        body.nodes[-1].types = [replace(type, shape=None)]
        maps = [identity_map(len(shape), range(x.rank)) for x in tensors]
        return convert_structured(frame, tensors, maps, body.ending_in(value))


def _name(notes: dict[str, Any], default: str) -> str:
    """Other projects note a name too, as in `onnx.name` and `ml_program.identifier`."""
    names = (name for key, name in notes.items() if key.endswith((".name", ".identifier")))
    return str(notes.get("stair.name", next(names, default)))


def _element(notes: dict[str, Any], default: DType) -> DType:
    """MLIR computes on signless integers, so an unsigned input or output has a note."""
    dtype = DType[notes["stair.element"]] if "stair.element" in notes else default
    require(dtype.bits == default.bits, f"{default.name} can't stand for {dtype.name}")
    return dtype


def _as(x: Tensor, dtype: DType) -> Tensor:
    return x if x.element is dtype else x.bitcast(dtype)
