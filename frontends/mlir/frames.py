"""The values of a function that is being converted, and what is known of their sizes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.core.dtypes import Array, DType
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.syntax import list_text
from ...dialects.index import Expr, Index, ceildiv, expr, maximum, minimum
from ..builder import GraphBuilder
from ..sizes import bind, size
from ..tensor import Tensor
from .nodes import Bits, Map, Node, Resource, Type

Known = Tensor | Expr
"""A scalar is a tensor of rank 0, but an `index` stays an expression for as long as it can."""


class Frame:
    def __init__(self, blobs: Mapping[str, str]) -> None:
        self.builder, self.blobs = GraphBuilder(), blobs
        self.values: dict[str, Known] = {}
        self.used: set[str] = set()
        """The values that some op of the function reads."""
        self.equalities: list[tuple[Expr, Expr]] = []
        """The sizes that the ops need to be equal."""
        self._splats: dict[SSAValue, Tensor] = {}

    def __getitem__(self, name: str) -> Known:
        require(name in self.values, f"{name} is not defined")
        return self.values[name]

    def as_tensor(self, value: Known) -> Tensor:
        return size(self.builder, value) if isinstance(value, Expr) else value

    def tensor(self, name: str) -> Tensor:
        return self.as_tensor(self[name])

    def indices(self, entries: Iterable[str | int]) -> list[Expr]:
        """Numbers and `index` values as sizes. One that comes from data must not be negative."""
        values = (self[each] if isinstance(each, str) else expr(each) for each in entries)
        return [x if isinstance(x, Expr) else bind(x)[0] for x in values]

    def shape(self, type: Type, dynamic: Sequence[str]) -> list[Expr]:
        dims = type.shape or ()
        require(dims.count(None) == len(dynamic), "it needs a size for each dynamic dimension")
        given = iter(dynamic)
        return self.indices([next(given) if dim is None else dim for dim in dims])

    def fitted(self, x: Tensor, shape: Sequence[Index | None]) -> Tensor:
        """The tensor with these sizes, which a run checks. None leaves a size as it is."""
        require(len(shape) == x.rank, f"{list_text(x.shape)} must have rank {len(shape)}")
        pairs = [(a, a if b is None else expr(b)) for a, b in zip(x.shape, shape, strict=True)]
        self.equalities += [(a, b) for a, b in pairs if a != b]
        result = x.assume([b for _, b in pairs])
        if (scalar := self.splat_of(x)) is not None:
            self._splats[result.value] = scalar
        return result

    def splat(self, scalar: Tensor, shape: Sequence[Index]) -> Tensor:
        result = scalar.broadcast(shape)
        self._splats[result.value] = scalar
        return result

    def splat_of(self, x: Tensor) -> Tensor | None:
        """The scalar that all elements are known to be."""
        return x if x.rank == 0 else self._splats.get(x.value)

    def constant(self, node: Node) -> Known:
        (type,), given = node.types, node.attributes["value"]
        if type == Type("index"):
            return expr(int(_numbers(given, DType.i64)))
        shape = [int(dim) for dim in self.shape(type, ())]
        array = self._array(given, type.dtype, int(np.prod(shape)))
        if array.size == 1:
            return self.splat(self.builder.constant(array.reshape(())), shape)
        return self.builder.constant(array.reshape(shape), "".join(node.results)[1:])

    def _array(self, given: Any, dtype: DType, count: int) -> Array:
        if isinstance(given, Resource):
            require(given.name in self.blobs, f"the text lacks the resource {given.name}")
            # A blob starts with its alignment, in four bytes.
            return np.frombuffer(bytes.fromhex(self.blobs[given.name]), dtype.numpy, offset=4)
        if isinstance(given, Type):
            raise UnsupportedError("only dense constants are supported")
        if not isinstance(given, str):
            return _numbers(given, dtype)
        data = np.frombuffer(bytes.fromhex(given.removeprefix("0x")), np.uint8)
        if dtype is not DType.bool:
            return data.view(dtype.numpy)
        if data.size in (1, count) and (data.size == count or data[0] in (0, 255)):
            return data != 0
        return np.unpackbits(data, bitorder="little")[:count] != 0


def _numbers(given: Any, dtype: DType) -> Array:
    def one(number: Any) -> Any:
        if isinstance(number, Bits) or not dtype.is_real:
            bits = number.value if isinstance(number, Bits) else number
            if not isinstance(bits, int) or not -(2**dtype.bits) <= 2 * bits < 2 ** (
                dtype.bits + 1
            ):
                raise Error(f"{bits} is not a value of {dtype.name}")
            if dtype is DType.bool:
                return bool(bits)
            return np.array(bits % 2**dtype.bits, f"u{dtype.size}").view(dtype.numpy)[()]
        return float(number)

    with np.errstate(over="ignore"):
        return np.array([*map(one, np.array(given, object).flat)], dtype.numpy).squeeze()


def index_arithmetic(node: Node, operands: Sequence[object], frame: Frame) -> Expr | None:
    """The result as an expression, if the operands are such and the op has an equal in them."""
    known = [each for each in operands if isinstance(each, Expr)]
    if len(known) != len(operands) or node.types != [Type("index")]:
        return None
    dialect, _, name = node.name.partition(".")
    if dialect == "affine":
        affine: Map = node.attributes["map"]
        require(affine.loops == len(known), f"its map takes {affine.loops} operands")
        values = {f"d{number}": each for number, each in enumerate(known)}
        result, *others = (index.substitute(values) for index in affine.indices)
        for other in others:
            result = (minimum if name == "min" else maximum)(result, other)
        return result
    if len(known) != 2:
        return None
    (a, b), is_natural = known, all(map(frame.builder.proves, known))
    results = {"addi": a + b, "subi": a - b, "muli": a * b}
    results |= {"minsi": minimum(a, b), "maxsi": maximum(a, b)}
    if is_natural:
        results |= {"minui": minimum(a, b), "maxui": maximum(a, b)}
    # MLIR leaves a division by 0 undefined, so a divisor need only not be negative.
    if "div" in name or "rem" in name:
        if frame.builder.proves(b):
            results |= {"floordivsi": a // b, "ceildivsi": ceildiv(a, b)}
        if is_natural:
            results |= {"divsi": a // b, "divui": a // b, "ceildivui": ceildiv(a, b)}
            results |= {"remsi": a % b, "remui": a % b}
    return results.get(name)
