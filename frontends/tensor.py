"""A tensor of a graph that is being built, with NumPy's operators and the basic layers.

The functions after the class make a tensor from none, or from several.
"""

from __future__ import annotations

import operator
import string
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.ir import Attribute, Operation, SSAValue

from ..dialects import graph
from ..dialects.core.attributes import (
    IndicesAttr,
    IntAttr,
    IntsAttr,
    NumberAttr,
    TextAttr,
    WordAttr,
)
from ..dialects.core.dtypes import Array, DType
from ..dialects.core.errors import InputError
from ..dialects.core.interface.calls import public_methods
from ..dialects.core.interface.signature import MAX_SIZE
from ..dialects.core.ops import require
from ..dialects.core.syntax import list_text
from ..dialects.core.types import TensorType, shaped
from ..dialects.graph.kinds import ElementwiseKind as Fn
from ..dialects.graph.kinds import ReduceKind
from ..dialects.index import (
    ZERO,
    Expr,
    Index,
    Shape,
    ceildiv,
    equal,
    expr,
    exprs,
    maximum,
    minimum,
    product,
)
from ..dialects.program import ConstantOp
from .arithmetic import Arithmetic
from .op_builder import OpBuilder

Axes = int | Sequence[int] | None
PerAxis = Index | Sequence[Index]

_LARGEST_I32 = 2**31 - 1
_UNHEARD_OF_BYTES = 100 << 30


@public_methods()
class Tensor(Arithmetic["Operand"]):
    """A value of the graph. Each method adds ops to the graph, and computes nothing."""

    def __init__(self, builder: OpBuilder, value: SSAValue) -> None:
        self.builder, self.value = builder, value

    @property
    def shape(self) -> Shape:
        return shaped(self.value).shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def element(self) -> DType:
        return shaped(self.value).dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.numpy

    def __repr__(self) -> str:
        return f"Tensor({shaped(self.value).text()})"

    def __iter__(self) -> Iterator[Tensor]:
        """Without this, Python would try one index after another, for ever."""
        count = self.dim(0).constant
        require(count is not None, f"the length of {self} is known only at run time", InputError)
        return (self[index] for index in range(count or 0))

    # Arithmetic

    def apply(self, function: str, *others: Operand) -> Tensor:
        """A function of `graph.elementwise`, such as "exp" or "max"."""
        return elementwise(self.builder, function, self, *others)

    def _elementwise(self, function: str, *operands: Operand) -> Tensor:
        return elementwise(self.builder, function, *operands)

    @property
    def _element_type(self) -> DType:
        return self.element

    def equals(self, other: Operand) -> Tensor:
        return self.apply(Fn.EQUAL, other)

    def relu(self) -> Tensor:
        return self.apply(Fn.MAX, 0)

    def clip(self, low: Operand | None, high: Operand | None) -> Tensor:
        raised = self if low is None else self.apply(Fn.MAX, low)
        return raised if high is None else raised.apply(Fn.MIN, high)

    def cast(self, dtype: DType | DTypeLike) -> Tensor:
        type = TensorType.of(DType.of(dtype), self.shape)
        return self if type == self.value.type else self._op(graph.CastOp, type=type)

    def __matmul__(self, other: Operand) -> Tensor:
        a, b = self, as_tensor(self.builder, other)
        require(a.rank and b.rank, f"a matrix product needs ranks of 1 or more, unlike {a} @ {b}")
        inner = max(b.rank - 2, 0)
        self.builder.require(
            equal(a.shape[-1], b.shape[inner]),
            f"{list_text(a.shape)} and {list_text(b.shape)} must agree in their inner dimension",
        )
        if a.shape[-1].names:
            a = a.assume([*a.shape[:-1], b.shape[inner]])
        b = b.assume([*b.shape[:inner], a.shape[-1], *b.shape[inner + 1 :]])
        batch = self.builder.broadcast_shape([a.shape[:-2], b.shape[:-2]])
        a, b = (x.stretched_within((*batch, *x.shape[-2:])) for x in (a, b))
        letters = string.ascii_uppercase[: len(batch)]
        left, right = (letters[len(batch) - len(x.shape[:-2]) :] for x in (a, b))
        m, n = "m" * (a.rank > 1), "n" * (b.rank > 1)
        return einsum(f"{left}{m}k,{right}k{n}->{letters}{m}{n}", a, b)

    def __rmatmul__(self, other: Operand) -> Tensor:
        return as_tensor(self.builder, other) @ self

    # Reductions and normalisations

    def reduce(self, kind: str, axes: Axes = None, keepdims: bool = False) -> Tensor:
        """`kind` is "add", "mul", "max", "min" or "mean"."""
        chosen = self.axes(axes)
        result = self._op(graph.ReduceOp, kind=WordAttr(kind), axes=IntsAttr(chosen))
        kept = [dim for d, dim in enumerate(self.shape) if d not in chosen]
        return result if keepdims else result.with_shape(kept)

    def sum(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce(ReduceKind.ADD, axes, keepdims)

    def mean(self, axes: Axes = None, keepdims: bool = False) -> Tensor:
        return self.reduce(ReduceKind.MEAN, axes, keepdims)

    def softmax(self, axes: Axes = -1) -> Tensor:
        return self._op(graph.SoftmaxOp, axes=IntsAttr(self.axes(axes)))

    def layer_norm(self, axes: Axes = -1, epsilon: float = 1e-5) -> Tensor:
        """Without scale and bias: multiply and add them."""
        chosen = IntsAttr(self.axes(axes))
        return self._op(graph.LayerNormOp, axes=chosen, epsilon=self._number(epsilon))

    def batch_norm(
        self, scale: Operand, bias: Operand, mean: Operand, variance: Operand, epsilon: float = 1e-5
    ) -> Tensor:
        statistics = [as_tensor(self.builder, each) for each in (scale, bias, mean, variance)]
        x = self._with_channels(statistics[0].dim(0))
        statistics = [each.assume(x.shape[1:2]) for each in statistics]
        return x._op(graph.BatchNormOp, *statistics, epsilon=self._number(epsilon))

    # Windows. The tensor is [batch, channels, ...]. `padding` has one amount for all sides, one
    # for each dimension, or those before each dimension and then those after.

    def conv(
        self,
        weights: Operand,
        bias: Operand | None = None,
        *,
        strides: int | Sequence[int] = 1,
        padding: PerAxis = 0,
        dilations: int | Sequence[int] = 1,
        groups: int = 1,
    ) -> Tensor:
        filters = as_tensor(self.builder, weights)
        if groups > 1 and filters.dim(0).names:
            filters = filters.assume([filters.dim(0) // groups * groups, *filters.shape[1:]])
        if filters.dim(1).names and not self.dim(1).names:
            filters = filters.assume(
                [filters.dim(0), self.dim(1) // max(groups, 1), *filters.shape[2:]]
            )
        x = self._with_channels(filters.dim(1) * groups)
        window = self._window(strides, padding, dilations)
        result = x._op(graph.ConvOp, filters, groups=IntAttr(groups), **window)._not_negative()
        if bias is None:
            return result
        return result + as_tensor(self.builder, bias).reshape(
            [result.shape[1], *[1] * (self.rank - 2)]
        )

    def pool(
        self,
        kind: str,
        window: PerAxis,
        *,
        strides: int | Sequence[int] = 1,
        padding: PerAxis = 0,
        dilations: int | Sequence[int] = 1,
    ) -> Tensor:
        """`kind` is "max", "add" or "mean". Padding does not count."""
        if kind == ReduceKind.MEAN:
            ones = as_tensor(self.builder, 1, self.element).broadcast([1, 1, *self.shape[2:]])
            total, count = (
                x.pool(
                    ReduceKind.ADD, window, strides=strides, padding=padding, dilations=dilations
                )
                for x in (self, ones)
            )
            return total / count
        sizes = IndicesAttr(self._per_axis(window))
        options = self._window(strides, padding, dilations)
        return self._op(graph.PoolOp, kind=WordAttr(kind), window=sizes, **options)._not_negative()

    # Movement

    def reshape(self, shape: Sequence[Index]) -> Tensor:
        """One dimension may be -1."""
        dims, size = exprs(shape), product(self.shape)
        message = f"{list_text(self.shape)} must have as many elements as {list_text(dims)}"
        if -1 in dims:
            others = product(dim for dim in dims if dim != -1)
            require(dims.count(expr(-1)) == 1 and others != 0, f"-1 is ambiguous in {list(dims)}")
            dims = tuple(size // others if dim == -1 else dim for dim in dims)
        self.builder.require((*dims, *equal(size, product(dims))), message)
        return self.with_shape(dims)

    def transpose(self, order: Sequence[int] | None = None) -> Tensor:
        chosen = tuple(reversed(range(self.rank)) if order is None else map(self.axis, order))
        return self._op(graph.TransposeOp, order=IntsAttr(chosen))

    def broadcast(self, shape: Sequence[Index]) -> Tensor:
        """Broadcast against `shape`, as if adding zeros of that shape."""
        self.builder.require(exprs(shape), f"{list_text(shape)} can't have a negative dimension")
        full = self.builder.broadcast_shape([self.shape, exprs(shape)])
        return self if full == self.shape else self._op(graph.BroadcastOp, type=self._type(full))

    def pad(self, before: Sequence[Index], after: Sequence[Index], fill: float = 0) -> Tensor:
        pads = IndicesAttr(exprs([*before, *after]))
        return self._op(graph.PadOp, pads=pads, fill=self._number(fill))._not_negative()

    def gather(self, indices: Operand, axis: int = 0) -> Tensor:
        chosen = as_tensor(self.builder, indices, DType.i64)
        return self._op(graph.GatherOp, chosen, axis=IntAttr(self.axis(axis)))

    def slice(self, axis: int, start: Index | None, stop: Index | None, step: int = 1) -> Tensor:
        """Python's slice along one axis."""
        require(step, "a slice's step can't be 0")
        axis = self.axis(axis)
        dim = self.shape[axis]
        low, high = (ZERO, dim) if step > 0 else (expr(-1), dim - 1)
        ends = (low, high) if step > 0 else (high, low)
        first, last = (
            default if end is None else self._clamp(expr(end), dim, low, high)
            for end, default in zip((start, stop), ends, strict=True)
        )
        span = last - first if step > 0 else first - last
        count = ceildiv(span, abs(step)) if abs(step) < MAX_SIZE else minimum(span, 1)
        return self.part(
            axis, first, self.builder.abbreviated(self.builder.simplified(maximum(count, 0))), step
        )

    def __getitem__(self, key: Any) -> Tensor:
        """Integers and slices, one for each leading dimension."""
        parts: tuple[Any, ...] = np.index_exp[key]
        require(len(parts) <= self.rank, f"{len(parts)} indices for {self}")
        result = self
        for axis, part in reversed(list(enumerate(parts))):
            if isinstance(part, Integral):
                result = result.gather(int(part), axis)
            else:
                fault = f"an index is an integer or a slice, not {part!r}; for a tensor, use gather"
                require(type(part) is slice, fault, InputError)
                step = 1 if part.step is None else part.step
                result = result.slice(axis, part.start, part.stop, step)
        return result

    # What follows is for `frontends/operators/` and the importers, and is not public.

    def axis(self, axis: int, rank: int | None = None) -> int:
        """An axis counted from 0, given one that may count from the end."""
        rank = self.rank if rank is None else rank
        require(-rank <= axis < rank, f"there is no axis {axis} in rank {rank}")
        return operator.index(axis) % rank

    def axes(self, axes: Axes) -> tuple[int, ...]:
        """As `axis`, in order. None stands for all axes."""
        chosen = (
            range(self.rank)
            if axes is None
            else [axes]
            if isinstance(axes, int | np.integer)
            else axes
        )
        return tuple(sorted(map(self.axis, chosen)))

    def dim(self, axis: int) -> Expr:
        return self.shape[self.axis(axis)]

    def part(self, axis: int, start: Index, count: Index, step: int = 1) -> Tensor:
        """A slice of `count` elements along an axis. The caller knows that they are in bounds."""
        shape, starts, steps = list(self.shape), [ZERO] * self.rank, [1] * self.rank
        shape[axis], starts[axis] = expr(count), expr(start)
        steps[axis] = step if abs(step) < MAX_SIZE else 1  # it then takes one element at most
        window = {"starts": IndicesAttr(tuple(starts)), "steps": IntsAttr(tuple(steps))}
        return self._op(graph.SliceOp, type=self._type(shape), **window)

    def pick(self, axis: int, index: Index) -> Tensor:
        """The elements at one index of an axis, without that axis. It is not checked either."""
        return self.part(axis, index, 1).respell(axis, [])

    def respell(self, axis: int, dims: Sequence[Index], count: int = 1) -> Tensor:
        """Reshape, with `dims` in place of the `count` dimensions from `axis` on. So it can
        expand, collapse, insert and remove axes. The caller knows that the sizes agree."""
        axis = axis + self.rank if axis < 0 else axis
        return self.with_shape([*self.shape[:axis], *dims, *self.shape[axis + count :]])

    def moved(self, axis: int, to: int) -> Tensor:
        """NumPy's `moveaxis`."""
        order = [d for d in range(self.rank) if d != self.axis(axis)]
        order.insert(self.axis(to), self.axis(axis))
        return self if order == sorted(order) else self.transpose(order)

    def along(self, axis: int, rank: int) -> Tensor:
        """A vector, shaped so that it runs along `axis` when it is broadcast to `rank`."""
        return self.with_shape([product(self.shape), *[1] * (rank - 1 - self.axis(axis, rank))])

    def bitcast(self, dtype: DType) -> Tensor:
        return self._op(graph.BitcastOp, type=TensorType.of(dtype, self.shape))

    def with_shape(self, shape: Sequence[Index]) -> Tensor:
        """Reshape, where the caller knows that the sizes agree."""
        type = self._type(shape)
        return self if type == self.value.type else self._op(graph.ReshapeOp, type=type)

    def assume(self, shape: Sequence[Index]) -> Tensor:
        """The same tensor, with other expressions for its sizes. A run checks that they agree."""
        message = f"{list_text(self.shape)} must be {list_text(shape)}"
        require(len(shape) == self.rank, message)
        pairs = zip(self.shape, shape, strict=True)
        self.builder.require((c for a, b in pairs for c in equal(a, b)), message)
        if exprs(shape) == self.shape:
            return self
        # A reshape would have to divide to find each element's indices.
        window = {"starts": IndicesAttr((ZERO,) * self.rank), "steps": IntsAttr((1,) * self.rank)}
        return self._op(graph.SliceOp, type=self._type(shape), **window)

    def stretched_within(self, shape: Shape) -> Tensor:
        """Prepare the tensor to be an operand of an op whose result has `shape`.

        An op broadcasts only the dimensions that are known to be 1. A symbolic one that may be 1
        is broadcast here, to its size in `shape`.
        """
        tail = shape[len(shape) - self.rank :]
        dims = tuple(dim if dim == 1 else full for dim, full in zip(self.shape, tail, strict=True))
        return self if dims == self.shape else self._op(graph.BroadcastOp, type=self._type(dims))

    def _clamp(self, end: Expr, dim: Expr, low: Expr, high: Expr) -> Expr:
        """An end of a slice, counted from 0 and kept between `low` and `high`."""
        if dim.names and end.constant is not None and abs(end.constant) > MAX_SIZE:  # an open end
            return high if end.constant > 0 else low
        # Exporters mean this as an open end, and a minimum would hide that the size stays the same.
        known = int(product(each for each in self.shape if not each.names)) * self.element.size
        if dim.names and end == _LARGEST_I32 and known * _LARGEST_I32 > _UNHEARD_OF_BYTES:
            message = f"a slice that ends at {end} takes an axis of at most that length"
            self.builder.require([end - dim], message)
            return high
        if self.builder.proves(end):
            clamped = minimum(end, high)
        elif self.builder.proves(-end - 1):
            clamped = maximum(end + dim, low)
        else:
            clamped = minimum(maximum(end + dim * minimum(maximum(-end, 0), 1), low), high)
        return self.builder.simplified(clamped)

    def _op(self, op: type[graph.Named], /, *others: Tensor, **properties: Any) -> Tensor:
        return emit(self.builder, op.of(self.value, *(t.value for t in others), **properties))

    def _type(self, shape: Sequence[Index]) -> TensorType:
        return TensorType.of(self.element, shape)

    def _number(self, value: float) -> NumberAttr:
        return NumberAttr.of(np.array(value).astype(self.dtype).flat[0])

    def _with_channels(self, channels: Expr) -> Tensor:
        return (
            self.assume([self.shape[0], channels, *self.shape[2:]]) if self.dim(1).names else self
        )

    def _not_negative(self) -> Tensor:
        self.builder.require(self.shape, f"the result {list_text(self.shape)} can't be negative")
        return self

    def _per_axis(self, value: PerAxis) -> tuple[Expr, ...]:
        return exprs([value] * (self.rank - 2) if isinstance(value, Index | np.integer) else value)

    def _window(
        self, strides: PerAxis, padding: PerAxis, dilations: PerAxis
    ) -> dict[str, Attribute]:
        pads = self._per_axis(padding)
        return {
            "strides": IntsAttr(tuple(map(int, self._per_axis(strides)))),
            "dilations": IntsAttr(tuple(map(int, self._per_axis(dilations)))),
            "pads": IndicesAttr(pads * 2 if len(pads) == self.rank - 2 else pads),
        }


Operand = Tensor | Array | np.generic | float


def emit(builder: OpBuilder, op: Operation) -> Tensor:
    return Tensor(builder, builder.insert(op))


def constant(builder: OpBuilder, value: ArrayLike, name: str = "constant") -> Tensor:
    """A copy of `value` as a constant."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise InputError(f"the constant {name!r} is not an array: {error}") from None
    return emit(builder, ConstantOp.of(array, name))


def as_tensor(builder: OpBuilder, operand: Operand, dtype: DType | None = None) -> Tensor:
    """Python's numbers take `dtype`. Tensors and arrays keep their own."""
    if isinstance(operand, Tensor):
        require(operand.builder is builder, "a tensor belongs to another builder")
        return operand
    if dtype is None or isinstance(operand, np.ndarray | np.generic):
        return constant(builder, operand)
    return constant(builder, dtype.exactly(operand))


def elementwise(builder: OpBuilder, function: str, *operands: Operand) -> Tensor:
    """Apply a function of `graph.elementwise` to operands that broadcast together."""
    return _apply(builder, function, _as_tensors(builder, operands))


def where(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    """Each element from `if_true` where the condition is true, and else from `if_false`."""
    builder = condition.builder
    return _apply(builder, Fn.WHERE, [condition, *_as_tensors(builder, [if_true, if_false])])


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    require(tensors, "there are no tensors to join")
    builder, axis, first = tensors[0].builder, tensors[0].axis(axis), tensors[0].shape
    fitted = [t.assume([*first[:axis], t.dim(axis), *first[axis + 1 :]]) for t in tensors]
    values = [as_tensor(builder, each).value for each in fitted]
    return emit(builder, graph.ConcatOp.of(*values, axis=IntAttr(axis)))


def einsum(equation: str, a: Tensor, b: Tensor) -> Tensor:
    """One `graph.contract`, such as "ik,kj->ij"."""
    values = a.value, as_tensor(a.builder, b).value
    return emit(a.builder, graph.ContractOp.of(*values, kind=TextAttr(equation)))


def _as_tensors(builder: OpBuilder, operands: Sequence[Operand]) -> list[Tensor]:
    """Python's numbers take the type of the first tensor among them."""
    dtype = next((each.element for each in operands if isinstance(each, Tensor)), DType.f32)
    return [as_tensor(builder, operand, dtype) for operand in operands]


def _apply(builder: OpBuilder, function: str, tensors: Sequence[Tensor]) -> Tensor:
    shape = builder.broadcast_shape([tensor.shape for tensor in tensors])
    values = [tensor.stretched_within(shape).value for tensor in tensors]
    return emit(builder, graph.ElementwiseOp.of(*values, kind=WordAttr(function)))
