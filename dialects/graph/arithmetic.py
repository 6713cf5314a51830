"""The named ops that compute."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
)

from ..core.attributes import IndicesAttr, IntAttr, IntsAttr, NumberAttr, TextAttr, WordAttr
from ..core.dtypes import DType
from ..core.errors import UnsupportedError
from ..core.kinds import one_of
from ..core.ops import require
from ..core.syntax import list_text
from ..core.types import Shaped, shaped
from ..index import ONE, Expr, Shape, bounds
from .elementwise import FUNCTIONS
from .kinds import POOL_KINDS, REDUCE_KINDS, ElementwiseKind, ProductKind, ReduceKind
from .named import Named, check_axes, check_float, check_number, same_dtype


def _broadcast(dims: Iterable[Expr], types: Sequence[Shaped]) -> Expr:
    sizes = set(dims) - {ONE}
    shapes = " and ".join(list_text(type.shape) for type in types)
    require(len(sizes) <= 1, f"the shapes {shapes} do not agree")
    return sizes.pop() if sizes else ONE


@irdl_op_definition
class ElementwiseOp(Named):
    """One of `elementwise.FUNCTIONS`. Dimensions that are 1 broadcast, as in NumPy."""

    name = "graph.elementwise"

    kind = prop_def(one_of(ElementwiseKind))

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        kind = self.kind.data
        require(kind in FUNCTIONS, f"there is no function {kind!r}")
        function = FUNCTIONS[kind]
        types = self.types(function.arity)
        require(
            kind != ElementwiseKind.WHERE or types[0].dtype is DType.bool,
            "the condition must be bool",
        )
        dtype = same_dtype(types[kind == ElementwiseKind.WHERE :])
        require(
            dtype in function.dtypes, f"{kind} is not supported for {dtype.name}", UnsupportedError
        )
        rank = max(len(type.shape) for type in types)
        padded = [(ONE,) * (rank - len(type.shape)) + type.shape for type in types]
        shape = [_broadcast(dims, types) for dims in zip(*padded, strict=True)]
        return DType.bool if function.is_predicate else dtype, shape


@irdl_op_definition
class CastOp(Named):
    """Convert the elements. A float saturates on its way to an integer, and NaN gives 0.

    A half or a narrow type is converted by way of f32, or of i32 if it is an integer, which wraps.
    """

    name = "graph.cast"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,), dtype = self.types(1), self.type.dtype
        message = f"a cast to {dtype.name} needs a rounding mode: use `to_power_of_two`"
        require(dtype is not DType.f8e8m0fnu or x.dtype is dtype, message, UnsupportedError)
        return dtype, x.shape


@irdl_op_definition
class BitcastOp(Named):
    """The same bits, read as another type.

    If its size differs, the last dimension changes, as in NumPy's `view`. The first of the elements
    that share a wider one is in its lowest bits. The wider type is an integer of up to 32 bits.
    """

    name = "graph.bitcast"

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,), dtype = self.types(1), self.type.dtype
        small, large = sorted((x.dtype, dtype), key=lambda each: each.bits)
        fault = f"the bits of {x.text()} can't be read as {dtype.name}"
        require(DType.bool not in (small, large), fault)
        if small.bits == large.bits:
            return dtype, x.shape
        is_whole = x.shape and x.shape[-1] * x.dtype.bits % dtype.bits == 0
        require(is_whole and large.is_integer and large.bits <= 32, fault)
        require(large.bits % small.bits == 0, fault)
        return dtype, [*x.shape[:-1], x.shape[-1] * x.dtype.bits // dtype.bits]


@irdl_op_definition
class DequantizeOp(Named):
    """What quantised integers stand for: (integers - zero point) * scale.

    The operands are the integers, then optionally a zero point of their type, then optionally a
    scale in f32. Those two broadcast to the integers' shape. The subtraction does not wrap. The
    result is f32 if there is a scale, and i32 if there is none.
    """

    name = "graph.dequantize"

    @property
    def integers(self) -> SSAValue:
        return self.inputs[0]

    @property
    def zero_point(self) -> SSAValue | None:
        return next((x for x in self.inputs[1:] if shaped(x).dtype.is_integer), None)

    @property
    def scale(self) -> SSAValue | None:
        return next((x for x in self.inputs[1:] if shaped(x).dtype.is_real), None)

    @property
    def stored_type(self) -> DType:
        return shaped(self.integers).dtype

    @property
    def difference_type(self) -> DType:
        """The narrowest type that holds an integer less its zero point, or else i64."""
        if self.zero_point is None:
            return self.stored_type
        return {1: DType.i16, 2: DType.i32}.get(self.stored_type.size, DType.i64)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        x, *parameters = self.types()
        require(x.dtype.is_integer, f"it needs integers, not {x.dtype.name}")
        dtypes = [each.dtype for each in parameters]
        require(
            dtypes in ([], [x.dtype], [DType.f32], [x.dtype, DType.f32]),
            f"it takes a zero point in {x.dtype.name} and then a scale in f32, "
            f"not {' and '.join(dtype.name for dtype in dtypes)}",
        )
        for each in parameters:
            pairs = zip(reversed(each.shape), reversed(x.shape), strict=False)
            fits = len(each.shape) <= len(x.shape) and all(own in (ONE, dim) for own, dim in pairs)
            require(fits, f"{each.text()} does not broadcast to {x.text()}")
        return DType.f32 if DType.f32 in dtypes else DType.i32, x.shape


def _product_type(types: Sequence[Shaped], product: WordAttr | None) -> DType:
    check_number(types[0])
    if product is not None:
        require(types[0].dtype is DType.i32, "a widening dot product needs i32")
    return same_dtype(types)


@irdl_op_definition
class ContractOp(Named):
    """A sum of products of two tensors, in Einstein's notation. Dimensions that are 1 broadcast.

    With `product`, each element is an i32 that holds two 16-bit integers (`pairs`) or four bytes
    (`quads`, `signed_quads`), and a widening dot product takes the place of the multiplication.
    """

    name = "graph.contract"
    kind = prop_def(TextAttr)
    product = opt_prop_def(one_of(ProductKind))

    @property
    def letters(self) -> list[str]:
        """The subscripts of the two operands and of the result."""
        equation = self.kind.data
        require(
            re.fullmatch("[a-zA-Z]*,[a-zA-Z]*->[a-zA-Z]*", equation),
            f'{equation!r} is not an equation such as "ik,kj->ij"',
        )
        return re.split(",|->", equation)

    def sizes(self) -> dict[str, Expr]:
        """The extent of each subscript."""
        types = self.types(2)
        found: dict[str, list[Expr]] = {}
        for letters, type in zip(self.letters, types, strict=False):
            require(len(letters) == len(type.shape), f"{letters!r} does not index {type.text()}")
            for letter, dim in zip(letters, type.shape, strict=True):
                found.setdefault(letter, []).append(dim)
        return {letter: _broadcast(dims, types) for letter, dims in found.items()}

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        sizes, output = self.sizes(), self.letters[2]
        message = f"the result's subscripts {output!r} must be distinct, and be the operands' too"
        require(len(set(output) & set(sizes)) == len(output), message)
        return _product_type(self.types(), self.product), [sizes[letter] for letter in output]


class Windowed(Named, ABC):
    """An op that slides a window over all but the first two dimensions, batch and channels.

    `pads` holds the padding before each of those dimensions, then the padding after each.
    """

    strides = prop_def(IntsAttr)
    dilations = prop_def(IntsAttr)
    pads = prop_def(IndicesAttr)

    @property
    @abstractmethod
    def window_shape(self) -> Shape: ...

    def positions(self) -> list[Expr]:
        """How many windows there are along each dimension."""
        sizes, window = shaped(self.inputs[0]).shape[2:], self.window_shape
        strides, dilations, pads = self.strides.data, self.dilations.data, self.pads.data
        rank = len(sizes)
        lengths = (len(window), len(strides), len(dilations), len(pads) / 2)
        require(rank and set(lengths) == {rank}, f"its window must have {rank} dimensions")
        require(min(strides + dilations) >= 1, "strides and dilations must be positive")
        require(all(bounds(pad)[1] >= 0 for pad in pads), "padding can't be negative")
        return [
            (sizes[d] + pads[d] + pads[rank + d] - (window[d] - 1) * dilations[d] - 1) // strides[d]
            + 1
            for d in range(rank)
        ]


@irdl_op_definition
class ConvOp(Windowed):
    """Convolve [batch, channels, ...] with weights [filters, channels / groups, ...].

    `winograd` overrules that pass's cost model: it is the side of a tile, or 1 for no tiles.
    `product` is as in `graph.contract`.
    """

    name = "graph.conv"

    groups = prop_def(IntAttr)
    winograd = opt_prop_def(IntAttr)
    product = opt_prop_def(one_of(ProductKind))

    @property
    def window_shape(self) -> Shape:
        return shaped(self.inputs[1]).shape[2:]

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        x, weights = self.types(2)
        positions, groups = self.positions(), self.groups.data
        require(self.winograd is None or self.winograd.data in (1, 2, 4), "winograd is 1, 2 or 4")
        fits = groups > 0 and x.shape[1] == weights.shape[1] * groups
        require(
            fits and weights.shape[0] % groups == 0,
            f"the weights {weights.text()} do not fit {x.text()} in {groups} groups",
        )
        return _product_type([x, weights], self.product), [x.shape[0], weights.shape[0], *positions]


@irdl_op_definition
class PoolOp(Windowed):
    """The `max` or the sum (`add`) of each window. Padding does not count."""

    name = "graph.pool"

    kind = prop_def(one_of(POOL_KINDS))
    window = prop_def(IndicesAttr)

    @property
    def window_shape(self) -> Shape:
        return self.window.data

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        require(self.kind.data in POOL_KINDS, "the kind is max or add")
        check_number(x)
        return x.dtype, [*x.shape[:2], *self.positions()]


@irdl_op_definition
class ReduceOp(Named):
    """Combine the elements along `axes`, which stay as dimensions of 1."""

    name = "graph.reduce"

    kind = prop_def(one_of(REDUCE_KINDS))
    axes = prop_def(IntsAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        require(not x.dtype.is_only_stored, f"it can't compute in {x.dtype.name}", UnsupportedError)
        kinds = (ReduceKind.MAX, ReduceKind.MIN) if x.dtype is DType.bool else REDUCE_KINDS
        require(self.kind.data in kinds, f"the kind must be one of {', '.join(kinds)}")
        check_axes(self.axes.data, x)
        return x.dtype, [ONE if d in self.axes.data else dim for d, dim in enumerate(x.shape)]


class _AlongAxes(Named, ABC):
    axes = prop_def(IntsAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        (x,) = self.types(1)
        check_float(x)
        check_axes(self.axes.data, x)
        return x.dtype, x.shape


@irdl_op_definition
class SoftmaxOp(_AlongAxes):
    """exp(x) / sum(exp(x)) along `axes`. It does not overflow."""

    name = "graph.softmax"


@irdl_op_definition
class LayerNormOp(_AlongAxes):
    """Give the elements along `axes` mean 0 and variance 1. Scale and bias are separate ops."""

    name = "graph.layer_norm"

    epsilon = prop_def(NumberAttr)


@irdl_op_definition
class BatchNormOp(Named):
    """Normalise dimension 1 by given statistics. Operands: x, scale, bias, mean, variance."""

    name = "graph.batch_norm"

    epsilon = prop_def(NumberAttr)

    def infer(self) -> tuple[DType, Iterable[Expr]]:
        x, *statistics = self.types(5)
        check_float(x)
        fits = len(x.shape) > 1 and all(each.shape == x.shape[1:2] for each in statistics)
        require(fits, f"each statistic needs one value for each channel of {x.text()}")
        return same_dtype([x, *statistics]), x.shape
