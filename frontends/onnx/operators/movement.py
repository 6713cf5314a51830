"""ONNX's operators that make, measure, reshape and move tensors."""

from __future__ import annotations

import numpy as np

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.index import ZERO, Expr, ceildiv, maximum, minimum, product, simplify
from ....dialects.interpreter.folding import known_elements
from ...edge import Strings, literal
from ...operators import movement
from ...operators.movement import DepthOrder, Extension
from ...ranks import squeeze_all
from ...sizes import bind, check, size, sizes
from ...tensor import Tensor, as_tensor, concat, where
from ...values import Value
from ..node import Node, define, operator
from ..strings import decoded

define(
    {
        "Transpose": lambda n: n[0].transpose(n.attribute("perm")),
        "Concat": lambda n: concat(n.tensors, n.attribute("axis")),
        "Expand": lambda n: n[0].broadcast(n.sizes("shape") or []),
        "Shape": lambda n: sizes(n.builder, n[0].shape[n.attribute("start") : n.attribute("end")]),
        "Size": lambda n: size(n.builder, product(n[0].shape)),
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
    if name in ("value_string", "value_strings"):
        given = node.proto.attribute[0]
        strings = decoded(given.strings) if name[-1] == "s" else decoded([given.s]).reshape(())
        return literal(node.builder, strings)
    require(name in _CONSTANT_TYPES, f"its {name} is not supported", UnsupportedError)
    return node.builder.constant(np.array(node.attribute(name), _CONSTANT_TYPES[name]))


@operator("ConstantOfShape", moves=True)
def _constant_of_shape(node: Node) -> Tensor:
    value = node.attribute("value")
    element = (
        as_tensor(node.builder, 0, DType.f32) if value is None else node.scope.stored(value, "")
    )
    require(product(element.shape) == 1, "its value must have one element")
    require(not isinstance(element, Strings), "its value must be a number")
    return element.with_shape([]).broadcast(node.sizes("input") or [])


@operator("Range")
def _range(node: Node) -> Tensor:
    return movement.arange(*(each.reshape([]) for each in node.tensors))


@operator("Reshape", moves=True)
def _reshape(node: Node) -> Tensor:
    x, shape = node[0], node.known("shape")
    if shape is None:
        return x.reshape(_computed_shape(node))
    if node.flag("allowzero"):
        return x.reshape(shape)
    for new, old in zip(shape, x.shape, strict=False):
        if new.names:  # were it 0, it would stand for the old dimension
            node.builder.require([new - minimum(old, 1)], f"the dimension {new} can't be 0 here")
    return x.reshape([x.dim(d) if new == 0 else new for d, new in enumerate(shape)])


def _computed_shape(node: Node) -> list[Expr]:
    """A shape that is data. The run works out what 0 and -1 stand for, and then binds the sizes."""
    x, builder, wanted = node[0], node.builder, node.row("shape")
    known = known_elements(wanted.value)
    if not node.flag("allowzero"):
        old = sizes(builder, [*x.shape, *[0] * len(known)][: len(known)])
        wanted = where(wanted.equals(0), old, wanted)
    is_inferred = wanted.equals(-1)
    check(is_inferred.cast(DType.i64).sum() < 2, "only one dimension may be -1")
    rest = size(builder, product(x.shape)) / where(is_inferred, 1, wanted).reduce("mul")
    bound = bind(where(is_inferred, rest, wanted), "its shape is invalid")
    pairs = zip(known, bound, strict=True)
    return [own if own is not None and (own.constant or 0) > 0 else symbol for own, symbol in pairs]


@operator("Flatten", moves=True)
def _flatten(node: Node) -> Tensor:
    x, axis = node[0], node.attribute("axis")
    require(-x.rank <= axis <= x.rank, f"there is no axis {axis} in rank {x.rank}")
    return x.with_shape([product(x.shape[:axis]), product(x.shape[axis:])])


@operator("Squeeze", moves=True)
def _squeeze(node: Node) -> Value:
    x, listed = node[0], node.integers("axes")
    if not listed:
        return squeeze_all(x)
    axes = x.axes(listed)
    x = x.assume([1 if d in axes else dim for d, dim in enumerate(x.shape)])
    return x.with_shape([dim for d, dim in enumerate(x.shape) if d not in axes])


@operator("Unsqueeze", moves=True)
def _unsqueeze(node: Node) -> Tensor:
    x, listed = node[0], node.integers("axes") or []
    rank, dims = x.rank + len(listed), iter(x.shape)
    axes = {x.axis(axis, rank) for axis in listed}
    require(len(axes) == len(listed), f"its axes {listed} must be distinct")
    return x.with_shape([1 if d in axes else next(dims) for d in range(rank)])


@operator("Slice", moves=True)
def _slice(node: Node) -> Tensor:
    x, starts, ends = node[0], node.row("starts"), node.row("ends")
    count = int(starts.dim(0))
    axes, steps = node.integers("axes") or range(count), node.integers("steps") or [1] * count
    require(
        count == ends.dim(0) == len(axes) == len(steps),
        "its starts, ends, axes and steps must have the same length",
    )
    rows = zip(axes, known_elements(starts.value), known_elements(ends.value), steps, strict=True)
    for number, (axis, start, end, step) in enumerate(rows):
        if start is None or end is None:
            x = movement.dynamic_slice(x, axis, starts.pick(0, number), ends.pick(0, number), step)
            continue
        if step < 0 and start.constant is not None and start.constant < 0:
            start = simplify(maximum(start + x.dim(axis), 0))  # Python would clamp it to -1
        x = x.slice(axis, start, end, step)
    return x


@operator("Split", moves=True)
def _split(node: Node) -> list[Tensor]:
    x, count = node[0], len(node.proto.output)
    axis, lengths = node.attribute("axis"), node.sizes("split")
    if not lengths:  # from opset 18 on, the last of the equal parts may be shorter
        part = ceildiv(x.dim(axis), count)
        last = x.dim(axis) - part * (count - 1) if node.version >= 18 else part
        lengths = [*[part] * (count - 1), last]
    require(len(lengths) == count, f"it has {count} outputs for {len(lengths)} parts")
    return movement.split(x, lengths, axis)


@operator("Tile", moves=True)
def _tile(node: Node) -> Tensor:
    return movement.tile(node[0], node.sizes("repeats") or [])


@operator("Pad", moves=True)
def _pad(node: Node) -> Tensor:
    x, pads = node[0], node.known("pads")
    if pads is None:  # sizes are never negative, so each is the difference of two
        amounts = node.row("pads")
        more, less = (bind(each.relu()) for each in (amounts, -amounts))
        rows = zip(known_elements(amounts.value), more, less, strict=True)
        pads = [own or a - b for own, a, b in rows]
    mode = node.choice("mode", "constant", *Extension)
    axes = [x.axis(axis) for axis in node.integers("axes") or range(x.rank)]
    require(len(pads) == 2 * len(axes), f"it needs {2 * len(axes)} pads, not {len(pads)}")
    before, after = [ZERO] * x.rank, [ZERO] * x.rank
    for number, axis in enumerate(axes):
        before[axis], after[axis] = pads[number], pads[len(axes) + number]
    if mode != "constant":
        for axis in (axis for axis in axes if before[axis] != 0 or after[axis] != 0):
            x = movement.extend(x, axis, before[axis], after[axis], Extension(mode))
        return x
    fill = node.operand("constant_value" if node.version >= 11 else "value")
    if fill is None or product(fill.shape) == 0:
        return x.pad(before, after)
    return movement.pad_with(x, before, after, fill)


@operator("DepthToSpace", "SpaceToDepth", moves=True)
def _depth_and_space(node: Node) -> Tensor:
    to_space = node.proto.op_type == "DepthToSpace"
    layer = movement.depth_to_space if to_space else movement.space_to_depth
    order = node.mode("mode", {"DCR": DepthOrder.BLOCKS_FIRST, "CRD": DepthOrder.CHANNELS_FIRST})
    return layer(node[0], node.attribute("blocksize"), order)


@operator("Trilu", moves=True)
def _trilu(node: Node) -> Tensor:
    diagonal = 0 if node.optional(1) is None else node[1].reshape([])
    return movement.triangle(node[0], diagonal, upper=node.flag("upper"))


@operator("EyeLike", moves=True)
def _eye_like(node: Node) -> Tensor:
    dtype = node.element_type("dtype", node[0].element)
    return movement.eye_like(node[0], node.attribute("k")).cast(dtype)


@operator("OneHot", moves=True)
def _one_hot(node: Node) -> Tensor:
    depth, indices, values = node.size("depth"), node[0].cast(DType.i64), node[2].reshape([2])
    if node.version >= 11:  # an index may count from the end
        indices = where(indices < 0, indices + size(node.builder, depth), indices)
    is_hot = movement.one_hot(indices, depth, node.attribute("axis"))
    return where(is_hot, values.pick(0, 1), values.pick(0, 0))
