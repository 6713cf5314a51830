"""Layers that make, repeat, pad and rearrange elements, and compute nothing with them."""

from __future__ import annotations

from collections.abc import Sequence
from enum import auto

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.core.ops import require
from ...dialects.core.syntax import list_text
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import (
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
    simplify,
)
from ...dialects.interpreter.folding import known_integers
from ..indexing import iota, mirrored, stack, take
from ..sizes import bind, check, size
from ..tensor import Tensor, concat, constant, where
from .modes import Mode


class Extension(Mode):
    """How a tensor is padded with its own elements."""

    REFLECT = auto()
    """By its mirror image, without repeating the edge."""
    EDGE = auto()
    WRAP = auto()


class DepthOrder(Mode):
    """How the channels of a deep tensor are ordered."""

    BLOCKS_FIRST = auto()
    """[row in the block, column in the block, channel], as in TensorFlow."""
    CHANNELS_FIRST = auto()
    """[channel, row in the block, column in the block], as in PyTorch's pixel shuffle."""


def arange(start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    """NumPy's `arange` of three scalars. Its length may be a data-dependent size."""
    builder, message = start.builder, "the step of a range can't be 0"
    first, end = known_integers(start.value), known_integers(stop.value)
    known_step = known_scalar(step.value)
    require(known_step != 0, message)
    if known_step is not None and first is not None and end is not None:
        span: Expr = (end.item() - first.item()) * int(np.sign(known_step))
        count = simplify(maximum(ceildiv(span, abs(int(known_step))), 0))
    else:
        check(~step.equals(0), message)
        if start.element.is_float:
            length = ((stop - start) / step).apply(Fn.CEIL)
        else:
            distance, stride = stop.cast(DType.i64) - start.cast(DType.i64), step.cast(DType.i64)
            length = (distance + stride - stride.clip(-1, 1)) / stride
        (count,) = bind(length.relu().cast(DType.i64), "the range is too long")
    return iota(builder, count, start.element) * step + start


def dynamic_slice(x: Tensor, axis: int, start: Tensor, stop: Tensor, step: int = 1) -> Tensor:
    """A slice whose ends are data. They may count from the end, and are clamped to the axis."""
    require(step, "a slice's step can't be 0")
    axis, dim, backwards = x.axis(axis), size(x.builder, x.dim(axis)), int(step < 0)
    stride = min(abs(step), MAX_SIZE)
    start, stop = (where(i < 0, i.cast(DType.i64) + dim, i.cast(DType.i64)) for i in (start, stop))
    start, stop = start.clip(0, dim - backwards), stop.clip(-backwards, dim - backwards)
    count = ((start - stop if backwards else stop - start) + (stride - 1)) / stride
    return x.part(axis, *bind(stack([start, count], 0).relu()), step=step)


def split(x: Tensor, lengths: Sequence[Index], axis: int = 0) -> list[Tensor]:
    """Cut an axis into parts of these lengths."""
    axis, dim, parts = x.axis(axis), x.dim(axis), exprs(lengths)
    message = f"the parts {list_text(parts)} must add up to {dim}"
    x.builder.require((*parts, *equal(sum(parts, ZERO), dim)), message)
    return [x.part(axis, sum(parts[:i], ZERO), length) for i, length in enumerate(parts)]


def tile(x: Tensor, repeats: Sequence[Index]) -> Tensor:
    """Repeat the whole tensor so many times along each axis."""
    require(len(repeats) == x.rank, f"{x} needs {x.rank} counts of repeats, not {len(repeats)}")
    pairs = list(zip(repeats, x.shape, strict=True))
    expanded = x.with_shape([n for dim in x.shape for n in (1, dim)])
    repeated = expanded.broadcast([n for pair in pairs for n in pair])
    return repeated.with_shape([dim * count for count, dim in pairs])


def pad_with(x: Tensor, before: Sequence[Index], after: Sequence[Index], fill: Tensor) -> Tensor:
    """`Tensor.pad`, with a value that may be data."""
    if (number := known_scalar(fill.value)) is not None:
        return x.pad(before, after, number)
    inside = constant(x.builder, True).broadcast(x.shape).pad(before, after, False)
    return where(inside, x.pad(before, after), fill.reshape([]))


def extend(x: Tensor, axis: int, before: Index, after: Index, extension: Extension) -> Tensor:
    """Pad an axis with the tensor's own elements. What a negative amount removes goes first."""
    builder, extension, before, after = x.builder, Extension(extension), expr(before), expr(after)
    length, removed = x.dim(axis) + before + after, simplify(maximum(-before, 0))
    kept = simplify(x.dim(axis) + minimum(before, 0) + minimum(after, 0))
    message = f"the axis {axis} of {x} has no elements left to pad it with"
    builder.require([length, kept - minimum(length, 1)], message)
    count = size(builder, kept)

    def taken(first: Expr, amount: Expr) -> Tensor:
        """So many elements, from an index that counts from the first one that is kept."""
        indices = iota(builder, amount) + size(builder, first)
        match extension:
            case Extension.REFLECT:
                indices = mirrored(indices, count, repeats_edge=False)
            case Extension.EDGE:
                indices = indices.clip(0, count - 1)
            case Extension.WRAP:
                indices %= count
        return take(x, indices + size(builder, removed), axis)

    if not (builder.proves(before) and builder.proves(after)):
        return taken(-before - removed, length)
    # Only the borders need a gather, which goes element by element.
    return concat([taken(-before, before), x, taken(kept, after)], axis)


def depth_to_space(x: Tensor, block: int, order: DepthOrder = DepthOrder.BLOCKS_FIRST) -> Tensor:
    """From [n, c * block * block, h, w] to [n, c, h * block, w * block]."""
    n, depth, h, w = _image_shape(x, block)
    c = depth // block**2
    if DepthOrder(order) is DepthOrder.BLOCKS_FIRST:
        blocks = x.reshape([n, block, block, c, h, w]).transpose([0, 3, 4, 1, 5, 2])
    else:
        blocks = x.reshape([n, c, block, block, h, w]).transpose([0, 1, 4, 2, 5, 3])
    return blocks.with_shape([n, c, h * block, w * block])


def space_to_depth(x: Tensor, block: int, order: DepthOrder = DepthOrder.BLOCKS_FIRST) -> Tensor:
    """The inverse of `depth_to_space`."""
    n, c, h, w = _image_shape(x, block)
    x.builder.require([-(h % block), -(w % block)], f"{h} and {w} must be multiples of {block}")
    blocks = x.with_shape([n, c, h // block, block, w // block, block])
    if DepthOrder(order) is DepthOrder.BLOCKS_FIRST:
        blocks = blocks.transpose([0, 3, 5, 1, 2, 4])
    else:
        blocks = blocks.transpose([0, 1, 3, 5, 2, 4])
    return blocks.with_shape([n, c * block**2, h // block, w // block])


def _image_shape(x: Tensor, block: int) -> Shape:
    require(x.rank == 4, f"the input must be [batch, channels, height, width], not {x}")
    require(block > 0, f"the side of a block must be positive, not {block}")
    return x.shape


def triangle(x: Tensor, diagonal: Tensor | int = 0, *, upper: bool = True) -> Tensor:
    """Keep the elements of each matrix on and above a diagonal, or on and below it."""
    return where(_diagonals(x) >= diagonal if upper else _diagonals(x) <= diagonal, x, 0)


def eye_like(x: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix of booleans with the shape of `x`, which is true on one diagonal."""
    require(x.rank == 2, f"the input must be a matrix, not {x}")
    return _diagonals(x).equals(diagonal)


def _diagonals(x: Tensor) -> Tensor:
    """Each element's distance above the main diagonal of the last two dimensions."""
    return iota(x.builder, x.dim(-1)) - iota(x.builder, x.dim(-2)).along(0, 2)


def one_hot(indices: Tensor, depth: Index, axis: int = -1) -> Tensor:
    """Booleans along a new axis, true at each index. An index out of range gives none."""
    rank = indices.rank + 1
    axis = indices.axis(axis, rank)
    expanded = indices.cast(DType.i64).respell(axis, [1], 0)
    return expanded.equals(iota(indices.builder, depth).along(axis, rank))
