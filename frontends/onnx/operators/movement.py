"""ONNX's operators that make, measure, reshape and move tensors."""

from __future__ import annotations

import numpy as np

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.ops import require
from ....dialects.index import ZERO, Expr, ceildiv, equal, maximum, minimum, product, simplify
from ....dialects.interpreter.folding import known_elements, known_integers, known_scalar
from ...indexing import iota, mirrored, size, stack, take
from ...tensor import Tensor
from ..node import Node, define, operator
from ..undecided import UndecidedError

define(
    {
        "Identity": lambda n: n[0],
        "Transpose": lambda n: n[0].transpose(n.attribute("perm")),
        "Concat": lambda n: n.builder.concat(n.tensors, n.attribute("axis")),
        "Expand": lambda n: n[0].broadcast(n.sizes("shape") or []),
        "Shape": lambda n: n.builder.sizes(n[0].shape[n.attribute("start") : n.attribute("end")]),
        "Size": lambda n: n.builder.sizes(product(n[0].shape)),
        # A value is a tensor or is left out, so whether it is there is known now.
        "Optional": lambda n: n[0],
        "OptionalGetElement": lambda n: n[0],
        "OptionalHasElement": lambda n: n.builder.constant(n.optional(0) is not None),
    },
    moves=True,
)

_CONSTANT_TYPES = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}


@operator("Constant", moves=True)
def _constant(node: Node) -> Tensor:
    require(len(node.proto.attribute) == 1, "it needs exactly one value")
    name = node.proto.attribute[0].name
    if name == "value":
        return node.scope.stored(node.attribute(name), node.proto.output[0])
    require(name in _CONSTANT_TYPES, f"its {name} is not supported", UnsupportedError)
    return node.builder.constant(np.array(node.attribute(name), _CONSTANT_TYPES[name]))


@operator("ConstantOfShape", moves=True)
def _constant_of_shape(node: Node) -> Tensor:
    value = node.attribute("value")
    element = node.builder.tensor(0, DType.f32) if value is None else node.scope.stored(value, "")
    require(product(element.shape) == 1, "its value must have one element")
    return element.with_shape([]).broadcast(node.sizes("input") or [])


@operator("Range")
def _range(node: Node) -> Tensor:
    builder, (first, limit, delta) = node.builder, (each.reshape([]) for each in node.tensors)
    start, end, step = (
        known_integers(first.value),
        known_integers(limit.value),
        known_scalar(delta.value),
    )
    require(step != 0, "its delta can't be 0")
    if step is not None and start is not None and end is not None:
        span: Expr = (end.item() - start.item()) * int(np.sign(step))
        count = simplify(maximum(ceildiv(span, abs(int(step))), 0))
    else:
        builder.check(~delta.equals(0), "its delta can't be 0")
        if first.element.is_float:
            steps = ((limit - first) / delta).apply("ceil")
        else:
            reach, stride = limit.cast(DType.i64) - first.cast(DType.i64), delta.cast(DType.i64)
            steps = (reach + stride - stride.clip(-1, 1)) / stride
        (count,) = builder.bind(steps.relu().cast(DType.i64), "its length is too large")
    return iota(builder, count, first.element) * delta + first


@operator("Reshape", moves=True)
def _reshape(node: Node) -> Tensor:
    x, shape = node[0], node.known("shape")
    if shape is None:
        return x.reshape(_computed_shape(node))
    if node.attribute("allowzero"):
        return x.reshape(shape)
    for new, old in zip(shape, x.shape, strict=False):
        if new.names:  # were it 0, it would stand for the old dimension
            node.builder.require([new - minimum(old, 1)], f"the dimension {new} can't be 0 here")
    return x.reshape([x.dim(d) if new == 0 else new for d, new in enumerate(shape)])


def _computed_shape(node: Node) -> list[Expr]:
    """Kernels settle what 0 and -1 stand for, so that only true sizes are bound."""
    x, builder, wanted = node[0], node.builder, node.row("shape")
    known = known_elements(wanted.value)
    if not node.attribute("allowzero"):
        old = builder.sizes([*x.shape, *[0] * len(known)][: len(known)])
        wanted = builder.where(wanted.equals(0), old, wanted)
    is_open = wanted.equals(-1)
    builder.check(is_open.cast(DType.i64).sum() < 2, "only one dimension may be -1")
    rest = size(builder, product(x.shape)) / builder.where(is_open, 1, wanted).reduce("mul")
    bound = builder.bind(builder.where(is_open, rest, wanted), "its shape is invalid")
    pairs = zip(known, bound, strict=True)
    return [own if own is not None and (own.constant or 0) > 0 else late for own, late in pairs]


@operator("Flatten", moves=True)
def _flatten(node: Node) -> Tensor:
    x, axis = node[0], node.attribute("axis")
    require(-x.rank <= axis <= x.rank, f"there is no axis {axis} in rank {x.rank}")
    return x.with_shape([product(x.shape[:axis]), product(x.shape[axis:])])


@operator("Squeeze", moves=True)
def _squeeze(node: Node) -> Tensor:
    x, listed = node[0], node.integers("axes")
    axes = x.axes(listed) if listed else [d for d, dim in enumerate(x.shape) if dim == 1]
    for dim in () if listed else (dim for dim in x.shape if dim != 1):
        if (
            dim.names
            and dim.names.isdisjoint(node.builder.binders)
            and not node.builder.proves(dim - 2)
        ):
            raise UndecidedError(f"without axes, its rank depends on whether {dim} is 1", dim)
        node.builder.require([(dim - 1) * (dim - 1) - 1], f"{dim} can't be 1: it decides the rank")
    x = x.assume([1 if d in axes else dim for d, dim in enumerate(x.shape)])
    return x.with_shape([dim for d, dim in enumerate(x.shape) if d not in axes])


@operator("Unsqueeze", moves=True)
def _unsqueeze(node: Node) -> Tensor:
    x, listed = node[0], node.integers("axes") or []
    rank, dims = x.rank + len(listed), iter(x.shape)
    axes = {x.axis(axis, rank) for axis in listed}
    require(len(axes) == len(listed), "its axes must be distinct")
    return x.with_shape([1 if d in axes else next(dims) for d in range(rank)])


@operator("Slice", moves=True)
def _slice(node: Node) -> Tensor:
    x, starts, ends = node[0], node.row("starts"), node.row("ends")
    count = int(starts.dim(0))
    axes, steps = node.integers("axes") or range(count), node.integers("steps") or [1] * count
    require(count == ends.dim(0) == len(axes) == len(steps), "its lists differ in length")
    rows = zip(axes, known_elements(starts.value), known_elements(ends.value), steps, strict=True)
    for number, (axis, start, end, step) in enumerate(rows):
        if start is None or end is None:
            x = _computed_slice(x, x.axis(axis), starts.pick(0, number), ends.pick(0, number), step)
            continue
        if step < 0 and start.constant is not None and start.constant < 0:
            start = simplify(maximum(start + x.dim(axis), 0))  # Python would stop at -1
        x = x.slice(axis, start, end, step)
    return x


def _computed_slice(x: Tensor, axis: int, start: Tensor, end: Tensor, step: int) -> Tensor:
    require(step, "a slice's step can't be 0")
    builder, dim, back = x.builder, size(x.builder, x.dim(axis)), int(step < 0)
    stride = min(abs(step), MAX_SIZE)
    start, end = (
        builder.where(i < 0, i.cast(DType.i64) + dim, i.cast(DType.i64)) for i in (start, end)
    )
    start, end = start.clip(0, dim - back), end.clip(-back, dim - back)
    count = ((start - end if back else end - start) + (stride - 1)) / stride
    return x.part(axis, *builder.bind(stack([start, count], 0).relu()), step=step)


@operator("Split", moves=True)
def _split(node: Node) -> list[Tensor]:
    x, count = node[0], len(node.proto.output)
    axis = x.axis(node.attribute("axis"))
    dim, sizes = x.shape[axis], node.sizes("split")
    if not sizes:
        part = ceildiv(dim, count)
        sizes = [*[part] * (count - 1), dim - part * (count - 1) if node.version >= 18 else part]
    require(len(sizes) == count, f"it has {count} outputs for {len(sizes)} parts")
    message = f"the parts {sizes} must add up to {dim}"
    node.builder.require((*sizes, *equal(sum(sizes, ZERO), dim)), message)
    return [x.part(axis, sum(sizes[:i], ZERO), length) for i, length in enumerate(sizes)]


@operator("Tile", moves=True)
def _tile(node: Node) -> Tensor:
    x, repeats = node[0], node.sizes("repeats") or []
    require(len(repeats) == x.rank, "it needs one count for each dimension")
    pairs = list(zip(repeats, x.shape, strict=True))
    spaced = x.with_shape([n for dim in x.shape for n in (1, dim)])
    repeated = spaced.broadcast([n for pair in pairs for n in pair])
    return repeated.with_shape([count * dim for count, dim in pairs])


@operator("Pad", moves=True)
def _pad(node: Node) -> Tensor:
    x, builder, pads = node[0], node.builder, node.known("pads")
    if pads is None:  # sizes are never negative, so each is the difference of two
        amounts = node.row("pads")
        more, less = (builder.bind(each.relu()) for each in (amounts, -amounts))
        rows = zip(known_elements(amounts.value), more, less, strict=True)
        pads = [own or a - b for own, a, b in rows]
    mode = node.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = [x.axis(axis) for axis in node.integers("axes") or range(x.rank)]
    require(len(pads) == 2 * len(axes), f"it needs {2 * len(axes)} pads")
    before, after = [ZERO] * x.rank, [ZERO] * x.rank
    for position, axis in enumerate(axes):
        before[axis], after[axis] = pads[position], pads[len(axes) + position]
    if mode != "constant":
        for axis in (axis for axis in axes if before[axis] != 0 or after[axis] != 0):
            x = _pad_from_itself(x, axis, before[axis], after[axis], mode)
        return x
    fill = node.operand("constant_value" if node.version >= 11 else "value")
    if fill is None or product(fill.shape) == 0:
        return x.pad(before, after)
    if (number := known_scalar(fill.value)) is not None:
        return x.pad(before, after, number)
    inside = builder.constant(True).broadcast(x.shape).pad(before, after, False)
    return builder.where(inside, x.pad(before, after), fill.reshape([]))


def _pad_from_itself(x: Tensor, axis: int, before: Expr, after: Expr, mode: str) -> Tensor:
    """What a negative pad removes goes first."""
    builder, length = x.builder, x.dim(axis) + before + after
    cut, kept = (
        simplify(maximum(-before, 0)),
        simplify(x.dim(axis) + minimum(before, 0) + minimum(after, 0)),
    )
    builder.require([length, kept - minimum(length, 1)], f"there is nothing to {mode} along {axis}")
    places, count = iota(builder, length) - size(builder, before + cut), size(builder, kept)
    if mode == "reflect":
        places = mirrored(places, count, repeats_edge=False)
    else:
        places = places.clip(0, count - 1) if mode == "edge" else places % count
    return take(x, places + size(builder, cut), axis)


@operator("DepthToSpace", moves=True)
def _depth_to_space(node: Node) -> Tensor:
    x, block = node[0], node.attribute("blocksize")
    require(x.rank == 4 and block > 0, "it needs four dimensions, and a positive block size")
    n, c, h, w = x.shape
    depth = c // block**2
    if node.choice("mode", "DCR", "CRD") == "DCR":
        cells = x.reshape([n, block, block, depth, h, w]).transpose([0, 3, 4, 1, 5, 2])
    else:
        cells = x.reshape([n, depth, block, block, h, w]).transpose([0, 1, 4, 2, 5, 3])
    return cells.with_shape([n, depth, h * block, w * block])


@operator("SpaceToDepth", moves=True)
def _space_to_depth(node: Node) -> Tensor:
    x, block = node[0], node.attribute("blocksize")
    require(x.rank == 4 and block > 0, "it needs four dimensions, and a positive block size")
    n, c, h, w = x.shape
    node.builder.require([-(h % block), -(w % block)], f"{h} and {w} must be multiples of {block}")
    order = [0, 3, 5, 1, 2, 4] if node.choice("mode", "DCR", "CRD") == "DCR" else [0, 1, 3, 5, 2, 4]
    cells = x.with_shape([n, c, h // block, block, w // block, block]).transpose(order)
    return cells.with_shape([n, c * block**2, h // block, w // block])


def _diagonal(x: Tensor) -> Tensor:
    """Each element's distance above the main diagonal of the last two dimensions."""
    return iota(x.builder, x.dim(-1)) - iota(x.builder, x.dim(-2)).along(0, 2)


@operator("Trilu", moves=True)
def _triangle(node: Node) -> Tensor:
    x, k = node[0], node[1].reshape([]) if node.optional(1) is not None else 0
    return node.builder.where(
        _diagonal(x) >= k if node.attribute("upper") else _diagonal(x) <= k, x, 0
    )


@operator("EyeLike", moves=True)
def _eye(node: Node) -> Tensor:
    require(node[0].rank == 2, "it needs a matrix")
    return (
        _diagonal(node[0])
        .equals(node.attribute("k"))
        .cast(node.element_type("dtype", node[0].element))
    )


@operator("OneHot", moves=True)
def _one_hot(node: Node) -> Tensor:
    builder, depth, indices = node.builder, node.size("depth"), node[0].cast(DType.i64)
    axis, values = indices.axis(node.attribute("axis"), indices.rank + 1), node[2].reshape([2])
    if node.version >= 11:
        indices = builder.where(indices < 0, indices + size(builder, depth), indices)
    hot = indices.respell(axis, [1], 0).equals(iota(builder, depth).along(axis, indices.rank + 1))
    return builder.where(hot, values.pick(0, 1), values.pick(0, 0))
