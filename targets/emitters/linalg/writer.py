"""Lines of MLIR text: types, constants, index arithmetic and changes of shape."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....dialects.core.dtypes import Array, DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.index import ONE, Conditions, Expr, Shape, maximum, product


def element_text(dtype: DType) -> str:
    require(not dtype.is_narrow, f"{dtype.name} has no form in linalg here", UnsupportedError)
    return "i1" if dtype is DType.bool else dtype.name.replace("u", "i")


def literal(value: float, dtype: DType) -> str:
    """A float that is not finite is written as its bits."""
    if dtype is DType.bool:
        return "true" if value else "false"
    if not dtype.is_real:
        return str((int(value) + 2 ** (dtype.bits - 1)) % 2**dtype.bits - 2 ** (dtype.bits - 1))
    number = np.array(value, dtype.numpy)
    if np.isfinite(wide := number.astype(np.float64)):
        shortest = np.float32(value) if dtype is DType.f32 else float(wide)
        return np.format_float_scientific(shortest, trim="0").removesuffix("e+00")
    return f"0x{int(number.view(f'u{dtype.size}')):0{2 * dtype.size}X}"


def dense(array: Array) -> str:
    dtype = DType.of(array.dtype)
    if array.size == 0:
        return "dense<>"
    if array.size > _MAX_LISTED and dtype is not DType.bool:
        return f'dense<"0x{array.tobytes().hex().upper()}">'

    def nested(part: Array) -> str:
        return f"[{', '.join(map(nested, part))}]" if part.ndim else literal(part.item(), dtype)

    return f"dense<{nested(array)}>"


_MAX_LISTED = 32
_INDEX_OPS = {"floordiv": "floordivsi", "min": "minsi", "max": "maxsi"}


@dataclass(frozen=True)
class Held:
    """A tensor in the text."""

    name: str
    dtype: DType
    shape: Shape

    @property
    def type(self) -> str:
        dims = "".join(f"{'?' if dim.names else dim}x" for dim in self.shape)
        return f"tensor<{dims}{element_text(self.dtype)}>"


def typed(tensors: Sequence[Held]) -> str:
    return f"{', '.join(x.name for x in tensors)} : {', '.join(x.type for x in tensors)}"


class Writer:
    """One block. It writes each pure op once."""

    def __init__(self, outer: Writer | None = None) -> None:
        self.lines: list[str] = []
        self.variables: dict[str, str] = dict(outer.variables) if outer else {}
        """The value of each symbol and index variable."""
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._written: dict[str, str] = {}

    def fresh(self) -> str:
        return f"%{next(self._numbers)}"

    def op(self, text: str) -> str:
        if text not in self._written:
            self._written[text] = self.fresh()
            self.lines.append(f"{self._written[text]} = {text}")
        return self._written[text]

    def region(self, arguments: Iterable[str], last: str) -> str:
        lines = "".join(f"\n      {line}" for line in (*self.lines, last))
        return f"{{\n    ^bb0({', '.join(arguments)}):{lines}\n    }}"

    def constant(self, value: float, dtype: DType) -> str:
        type = "" if dtype is DType.bool else f" : {element_text(dtype)}"
        return self.op(f"arith.constant {literal(value, dtype)}{type}")

    def index(self, index: Expr) -> str:
        total = None
        for monomial, coefficient in index.terms or (((), 0),):
            factors = [self._atom(Expr([((atom,), 1)])) for atom in monomial]
            if coefficient != 1 or not factors:
                factors.append(self.op(f"arith.constant {coefficient} : index"))
            term = factors[0]
            for factor in factors[1:]:
                term = self.op(f"arith.muli {term}, {factor} : index")
            total = self.op(f"arith.addi {total}, {term} : index") if total else term
        assert total is not None
        return total

    def _atom(self, index: Expr) -> str:
        atom = index.atom
        assert atom is not None
        if atom.kind == "variable":
            require(atom in self.variables, f"no input has the size {atom}", UnsupportedError)
            value = self.variables[atom]
            return value if value.startswith("%") else self.op(value)
        a, b = atom.args
        # In Stair, dividing by a size that is 0 does not trap.
        left = self.index(a)
        right = self.index(maximum(b, 1) if atom.kind in ("floordiv", "mod") else b)
        if atom.kind != "mod":
            return self.op(f"arith.{_INDEX_OPS[atom.kind]} {left}, {right} : index")
        quotient = self.op(f"arith.floordivsi {left}, {right} : index")
        whole = self.op(f"arith.muli {quotient}, {right} : index")
        return self.op(f"arith.subi {left}, {whole} : index")

    def predicate(self, conditions: Conditions) -> str:
        result, zero = None, self.op("arith.constant 0 : index")
        for condition in conditions:
            holds = self.op(f"arith.cmpi sge, {self.index(condition)}, {zero} : index")
            result = self.op(f"arith.andi {result}, {holds} : i1") if result else holds
        return result or self.constant(True, DType.bool)

    def tensor(self, text: str, dtype: DType, shape: Shape) -> Held:
        """An op whose text ends with the type of its result."""
        return Held(self.op(text + Held("", dtype, shape).type), dtype, shape)

    def empty(self, dtype: DType, shape: Shape) -> Held:
        sizes = ", ".join(self.index(dim) for dim in shape if dim.names)
        return self.tensor(f"tensor.empty({sizes}) : ", dtype, shape)

    def padded(self, x: Held, before: Shape, after: Shape, fill: float) -> Held:
        if all(amount == 0 for amount in (*before, *after)):
            return x
        value = self.constant(fill, x.dtype)
        low, high = self._mixed(before), self._mixed(after)
        arguments = [f"{self.fresh()}: index" for _ in x.shape]
        body = Writer(self).region(arguments, f"tensor.yield {value} : {element_text(x.dtype)}")
        shape = tuple(a + dim + b for a, dim, b in zip(before, x.shape, after, strict=True))
        text = f"tensor.pad {x.name} low[{low}] high[{high}] {body} : {x.type} to "
        return self.tensor(text, x.dtype, shape)

    def reshaped(self, x: Held, shape: Shape) -> Held:
        """By way of one dimension, which is dynamic if any that it stands for is."""
        if x.shape == shape:
            return x
        if not x.shape and not any(dim.names for dim in shape):
            element = self.op(f"tensor.extract {x.name}[] : {x.type}")
            return self.tensor(f"tensor.from_elements {element} : ", x.dtype, shape)
        x = x if x.shape else self.reshaped(x, (ONE,))
        if len(x.shape) > 1:
            text = f"tensor.collapse_shape {x.name} {[[*range(len(x.shape))]]} : {x.type} into "
            x = self.tensor(text, x.dtype, _flat(x.shape))
        if x.type != Held("", x.dtype, _flat(shape)).type:
            x = self.tensor(f"tensor.cast {x.name} : {x.type} to ", x.dtype, _flat(shape))
        if len(shape) == 1:
            return Held(x.name, x.dtype, shape)
        text = f"tensor.collapse_shape {x.name} []"
        if shape:
            groups = [[*range(len(shape))]]
            text = f"tensor.expand_shape {x.name} {groups} output_shape [{self._mixed(shape)}]"
        return self.tensor(f"{text} : {x.type} into ", x.dtype, shape)

    def _mixed(self, sizes: Shape) -> str:
        return ", ".join(self.index(size) if size.names else str(size) for size in sizes)


def _flat(shape: Shape) -> Shape:
    """Only its type is written, so any symbol serves for a dynamic size."""
    return (next((dim for dim in shape if dim.names), product(shape)),)
