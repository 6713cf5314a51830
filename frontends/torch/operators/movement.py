"""ATen's operators that move elements, or make a tensor from nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.index import ZERO, Expr, expr, product
from ...indexing import iota
from ...operators import movement
from ...sizes import check, size
from ...tensor import Tensor, concat, where
from ..node import Node, define, operator
from ..values import element_type

define(
    {
        # The importer casts each result to its type.
        "clone alias detach lift_fresh_copy _to_copy contiguous": lambda n: n[0],
        "view.default _unsafe_view squeeze unsqueeze": lambda n: n[0].reshape(n.shape),
        "view.dtype": lambda n: n[0].bitcast(element_type(n.get("dtype"))),
        "permute": lambda n: n[0].transpose(n.get("dims")),
        "expand": lambda n: n[0].broadcast(n.shape),
        "copy": lambda n: n[1].broadcast(n.shape),
        "split_with_sizes": lambda n: movement.split(n[0], n.get("split_sizes"), n.get("dim")),
        "full full_like": lambda n: n.tensor(n.get("fill_value")).broadcast(n.shape),
        "scalar_tensor": lambda n: n.operand(0),
        "empty empty_strided empty_permuted": lambda n: n.tensor(0).broadcast(n.shape),
        "_assert_async": lambda n: check(n[0].cast(DType.bool), n.get("assert_msg", "assertion")),
        "_assert_tensor_metadata sym_constrain_range_for_size": lambda _: None,
    },
    moves=True,
)


@operator("arange")
def _arange(node: Node) -> Tensor:
    numbers = iota(node.builder, node.shape[0], node.dtype)
    return numbers * node.tensor(node.get("step", 1)) + node.tensor(node.get("start", 0))


@operator("slice", moves=True)
def _slice(node: Node) -> Tensor:
    return node[0].slice(*map(node.get, ("dim", "start", "end", "step")))


def _place(node: Node) -> tuple[int, Expr]:
    """The axis of a selection, and its index counted from the start."""
    axis, index = node[0].axis(node.get("dim")), expr(node.get("index"))
    index += ZERO if node.builder.proves(index) else node[0].dim(axis)
    node.builder.require([index, node[0].dim(axis) - index - 1], "its index is out of range")
    return axis, index


@operator("select", moves=True)
def _select(node: Node) -> Tensor:
    return node[0].pick(*_place(node))


def _replaced(x: Tensor, axis: int, start: Expr, part: Tensor) -> Tensor:
    end = start + part.dim(axis)
    pieces = x.part(axis, 0, start), part.cast(x.element), x.part(axis, end, x.dim(axis) - end)
    return concat([each for each in pieces if each.dim(axis) != 0] or [x], axis)


@operator("select_scatter", moves=True)
def _select_scatter(node: Node) -> Tensor:
    axis, index = _place(node)
    return _replaced(node[0], axis, index, node[1].respell(axis, [1], 0))


@operator("slice_scatter", moves=True)
def _slice_scatter(node: Node) -> Tensor:
    x, part, step = node[0], node[1].cast(node[0].element), node.get("step")
    axis = x.axis(node.get("dim"))
    start = x.dim(axis) - x.slice(axis, node.get("start"), None).dim(axis)
    if step == 1:
        return _replaced(x, axis, start, part)
    offsets = iota(node.builder, x.dim(axis)) - size(node.builder, start)
    is_new = (
        (offsets >= 0)
        & (offsets % step == 0)
        & (offsets < size(node.builder, part.dim(axis) * step))
    )
    return where(is_new.along(axis, x.rank), part.gather(where(is_new, offsets / step, 0), axis), x)


@operator("cat", moves=True)
def _cat(node: Node) -> Tensor:
    """An empty vector may be joined to a tensor of any rank."""
    parts: Sequence[Tensor] = node.get("tensors")
    parts = [x for x in parts if x.shape != (ZERO,)] or parts
    dtype = element_type(node.source.meta["val"].dtype)
    return concat([x.cast(dtype) for x in parts], node.get("dim"))


@operator("repeat", moves=True)
def _repeat(node: Node) -> Tensor:
    x, repeats = node[0], node.get("repeats")
    return movement.tile(x.respell(0, [1] * (len(repeats) - x.rank), 0), repeats)


@operator("flip", moves=True)
def _flip(node: Node) -> Tensor:
    x = node[0]
    for axis in node.get("dims") if x.rank else ():
        x = x.slice(axis, None, None, -1)
    return x


@operator("roll", moves=True)
def _roll(node: Node) -> Tensor:
    dims = node.get("dims")
    x = node[0] if dims else node[0].reshape([product(node.shape)])
    for shift, dim in zip(node.get("shifts"), dims or [0], strict=True):
        axis, length = x.axis(dim), x.dim(dim)
        moved = expr(shift) % length if length != 0 else ZERO
        x = concat([x.part(axis, length - moved, moved), x.part(axis, 0, length - moved)], axis)
    return x.reshape(node.shape)


def _pads(node: Node, name: str) -> tuple[list[Expr], list[Expr]]:
    """PyTorch lists them from the last axis back."""
    given = [*map(expr, node.get(name)), *[ZERO] * 2 * node[0].rank][: 2 * node[0].rank]
    return given[::2][::-1], given[1::2][::-1]


@operator("constant_pad_nd", moves=True)
def _pad(node: Node) -> Tensor:
    return node[0].pad(*_pads(node, "pad"), node.get("value"))


@operator("reflection_pad1d reflection_pad2d reflection_pad3d", moves=True)
@operator("replication_pad1d replication_pad2d replication_pad3d", moves=True)
def _extend(node: Node) -> Tensor:
    x, kind = node[0], movement.Extension
    how = kind.REFLECT if "reflection" in str(node.source.target) else kind.EDGE
    for axis, (before, after) in enumerate(zip(*_pads(node, "padding"), strict=True)):
        x = movement.extend(x, axis, before, after, how) if before != 0 or after != 0 else x
    return x


@operator("as_strided", moves=True)
def _as_strided(node: Node) -> Tensor:
    """Strides count in PyTorch's memory, which the operand must fill in some order of its axes."""
    x, example = node[0], node.source.args[0].meta["val"]
    strides, order = [*map(node.sizes.of, example.stride())], list[int](example.dim_order())
    dense = [product(x.shape[d] for d in order[place + 1 :]) for place in range(x.rank)]
    is_dense = all(x.shape[d] == 1 or strides[d] == n for d, n in zip(order, dense, strict=True))
    is_whole = is_dense and node.sizes.of(example.storage_offset()) == 0
    require(is_whole, "its operand is a part of a larger tensor", UnsupportedError)
    offsets = node.tensor(node.get("storage_offset", 0), DType.i64)
    for axis, (count, stride) in enumerate(zip(node.shape, node.get("stride"), strict=True)):
        offsets += (iota(node.builder, count) * size(node.builder, stride)).along(
            axis, len(node.shape)
        )
    return x.transpose(order).reshape([product(x.shape)]).gather(offsets)


@operator("unfold", moves=True)
def _unfold(node: Node) -> Tensor:
    x, builder = node[0], node.builder
    axis = x.axis(node.get("dimension"))
    starts = iota(builder, node.shape[axis]) * size(builder, node.get("step"))
    windows = x.gather(starts.along(0, 2) + iota(builder, node.shape[-1]), axis)
    return windows.transpose([*(d for d in range(windows.rank) if d != axis + 1), axis + 1])


@operator("diagonal", moves=True)
def _diagonal(node: Node) -> Tensor:
    x, offset = node[0], node.get("offset")
    rows, columns = (x.axis(node.get(name)) for name in ("dim1", "dim2"))
    others, width = [d for d in range(x.rank) if d not in (rows, columns)], x.dim(columns)
    flat = x.transpose([*others, rows, columns]).respell(x.rank - 2, [x.dim(rows) * width], 2)
    first = size(node.builder, expr(offset) if offset > 0 else width * -offset)
    return flat.gather(
        iota(node.builder, node.shape[-1]) * size(node.builder, width + 1) + first, -1
    )
