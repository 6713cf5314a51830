"""Converting the ops of the `tensor` dialect."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.syntax import list_text
from ...dialects.graph.constants import known_scalar
from ...dialects.index import ONE, Expr, maximum, minimum, product
from ..indexing import iota
from ..sizes import bind
from ..sizes import size as as_size
from ..tensor import Tensor, as_tensor, concat, where
from .bodies import dimension
from .frames import Frame, Known
from .linalg import identity_map
from .nodes import Node, Region, Type
from .patterns import window_of
from .structured import convert_structured


def _zeros(frame: Frame, type: Type, shape: Sequence[Expr]) -> Tensor:
    return frame.splat(as_tensor(frame.builder, 0, type.dtype), shape)


def _empty(frame: Frame, node: Node) -> Tensor:
    return _zeros(frame, node.types[0], frame.shape(node.types[0], node.operands))


def _splat(frame: Frame, node: Node) -> Tensor:
    scalar, *sizes = node.operands
    return frame.splat(frame.tensor(scalar), frame.shape(node.types[0], sizes))


def _from_elements(frame: Frame, node: Node) -> Tensor:
    shape = frame.shape(node.types[0], ())
    parts = [frame.tensor(name).reshape([1]) for name in node.operands]
    return concat(parts).reshape(shape) if parts else _zeros(frame, node.types[0], shape)


def _generated(frame: Frame, node: Node, shape: Sequence[Expr]) -> Tensor:
    """The tensor whose elements the op's body gives from their indices."""
    body, type = node.regions[0], node.types[0]
    indices = [
        Node("linalg.index", node.position, [], [Type("index")], [name], {"dim": d})
        for d, name in enumerate(body.arguments)
    ]
    region = Region(["init"], [replace(type, shape=None)], [*indices, *body.nodes])
    initial = _zeros(frame, type, shape)
    return convert_structured(frame, [initial], [identity_map(len(shape))], region)[0]


def _reshaped(frame: Frame, x: Tensor, shape: Sequence[Expr]) -> Tensor:
    scalar, result = frame.splat_of(x), x.reshape(shape)
    return result if scalar is None else frame.splat(scalar, shape)


def _groups(node: Node) -> list[list[int]]:
    return node.attributes["reassociation"]


def _collapse_shape(frame: Frame, node: Node) -> Tensor:
    x, groups = frame.tensor(node.operands[0]), _groups(node)
    return _reshaped(frame, x, [product(x.shape[d] for d in group) for group in groups])


def _expand_shape(frame: Frame, node: Node) -> Tensor:
    shape = frame.indices(node.attributes["static_output_shape"])
    x, groups = frame.tensor(node.operands[0]), _groups(node)
    return _reshaped(frame, frame.fitted(x, [product(shape[d] for d in g) for g in groups]), shape)


def _reshape(frame: Frame, node: Node) -> Tensor:
    x, shape = map(frame.tensor, node.operands)
    require(not shape.dim(0).names, "the result's rank must be static", UnsupportedError)
    return _reshaped(frame, x, bind(shape))


def _concat(frame: Frame, node: Node) -> Tensor:
    parts, axis = [*map(frame.tensor, node.operands)], node.attributes["dim"]
    shape = [None if d == axis else dim for d, dim in enumerate(parts[0].shape)]
    return concat([frame.fitted(x, shape) for x in parts], axis)


def _window(frame: Frame, node: Node) -> tuple[list[Expr], list[Expr], list[Expr]]:
    keys = ("static_offsets", "static_sizes", "static_strides")
    starts, sizes, steps = (frame.indices(node.attributes[key]) for key in keys)
    require(all(s.constant for s in steps), "strides must be constants, not 0", UnsupportedError)
    return starts, sizes, steps


def _sliced(x: Tensor, *window: Sequence[Expr]) -> Tensor:
    for axis, start, size, step in zip(range(x.rank), *window, strict=True):
        x = window_of(x, axis, start, size, step)
    return x


def _extract_slice(frame: Frame, node: Node) -> Tensor:
    """The result may lack dimensions whose static size is 1."""
    x, kept = _sliced(frame.tensor(node.operands[0]), *_window(frame, node)), list[Expr]()
    wanted = list(node.types[0].shape or ())
    for given, dim in zip(node.attributes["static_sizes"], x.shape, strict=True):
        if given != 1 or wanted[len(kept) : len(kept) + 1] == [1]:
            kept.append(dim)
    return x.with_shape(kept)


def _inserted(part: Tensor, x: Tensor, starts: Sequence[Expr], steps: Sequence[Expr]) -> Tensor:
    """The part is padded to the whole shape, and a mask chooses between the two."""
    sizes, builder = part.shape, x.builder
    _sliced(x, starts, sizes, steps)  # it checks the bounds
    require(all(int(step) > 0 for step in steps), "strides must be positive", UnsupportedError)
    if 0 in sizes:
        return x
    is_inside = as_tensor(builder, True, DType.bool)
    for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
        if (start, size) == (0, x.shape[axis]):
            continue
        offset = iota(builder, x.shape[axis]) - as_size(builder, start)
        fits = (
            (offset >= 0)
            & (offset < as_size(builder, size * step))
            & (offset % int(step)).equals(0)
        )
        is_inside = is_inside & fits.along(axis, x.rank)
        if step != 1:
            gaps = [int(step) - 1 if d == axis + 1 else 0 for d in range(x.rank + 1)]
            part = part.respell(axis + 1, [1], 0).pad([0] * len(gaps), gaps)
            part = part.respell(axis, [size * step], 2)
            part = part.part(axis, 0, minimum(size * step, maximum(x.shape[axis] - start, 0)))
    after = [
        dim - start - size for dim, start, size in zip(x.shape, starts, part.shape, strict=True)
    ]
    return where(is_inside, part.pad(starts, after), x)


def _insert_slice(frame: Frame, node: Node) -> Tensor:
    (part, x), (starts, sizes, steps) = map(frame.tensor, node.operands[:2]), _window(frame, node)
    if part.rank == x.rank:
        part = frame.fitted(part, sizes)
    else:
        dims = [dim for dim in part.shape if dim != 1]
        part = frame.fitted(part.with_shape(dims), [n for n in sizes if n != 1]).with_shape(sizes)
    scalar = frame.splat_of(x)
    fill = None if scalar is None else known_scalar(scalar.value)
    if fill is None or any(step != 1 for step in steps):
        return _inserted(part, x, starts, steps)
    after = [dim - start - size for dim, start, size in zip(x.shape, starts, sizes, strict=True)]
    return _padded(part, starts, after, fill)


def _padded(x: Tensor, before: Sequence[Expr], after: Sequence[Expr], fill: float) -> Tensor:
    amounts = [*before, *after]
    x.builder.require(amounts, f"the margins {list_text(amounts)} can't be negative")
    return x.pad(before, after, fill) if any(amount != 0 for amount in amounts) else x


def _pad(frame: Frame, node: Node) -> Tensor:
    x = frame.tensor(node.operands[0])
    before, after = (frame.indices(node.attributes[f"static_{side}"]) for side in ("low", "high"))
    shape = [a + dim + b for a, dim, b in zip(before, x.shape, after, strict=True)]
    filled = _generated(frame, node, shape)
    scalar = frame.splat_of(filled)
    if scalar is not None and (fill := known_scalar(scalar.value)) is not None:
        return _padded(x, before, after, fill)
    return _inserted(x, filled, before, [ONE] * x.rank)


def _extract(frame: Frame, node: Node) -> Tensor:
    x, ones = frame.tensor(node.operands[0]), [ONE] * (len(node.operands) - 1)
    return _sliced(x, frame.indices(node.operands[1:]), ones, ones).with_shape([])


def _insert(frame: Frame, node: Node) -> Tensor:
    scalar, x = map(frame.tensor, node.operands[:2])
    ones = [ONE] * x.rank
    return _inserted(scalar.reshape(ones), x, frame.indices(node.operands[2:]), ones)


TENSOR_OPS: dict[str, Callable[[Frame, Node], Known]] = {
    "tensor.empty": _empty,
    "tensor.splat": _splat,
    "tensor.from_elements": _from_elements,
    "tensor.generate": lambda f, node: _generated(f, node, f.shape(node.types[0], node.operands)),
    "tensor.dim": lambda f, node: dimension(f.tensor(node.operands[0]), f[node.operands[1]]),
    "tensor.cast": lambda frame, node: frame.tensor(node.operands[0]),
    "tensor.collapse_shape": _collapse_shape,
    "tensor.expand_shape": _expand_shape,
    "tensor.reshape": _reshape,
    "tensor.concat": _concat,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.extract": _extract,
    "tensor.insert": _insert,
}
