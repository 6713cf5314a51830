"""Finding Stair's named ops in index maps, so that they get the layouts and the schedules that
they would get from any other front end."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import dataclass

from ...dialects import graph
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import ONE, ZERO, Expr, minimum, product, variable
from ..tensor import Tensor, einsum
from .generic import Generic, Operand


def plain(op: Generic, operand: Operand) -> Operand | None:
    """The operand, sliced so that each index is a loop of its own, if slices can do that."""
    x, loops = operand.tensor, [name for index in operand.indices for name in index.names]
    if len(set(loops)) != len(loops) or any(len(index.names) > 1 for index in operand.indices):
        return None
    for axis, index in enumerate(operand.indices):
        name = next(iter(index.names), None)
        step = index.stride(name) if name else ONE
        if step is None or step.constant is None:
            return None
        if not index.variable and not (index == 0 and x.shape[axis] == 1):
            x = window_of(
                x, axis, ZERO + index.constant_term, op.extents.get(name or "", ONE), step
            )
    return Operand(x.with_shape(op.sizes(loops)), tuple(map(variable, loops)))


def window_of(x: Tensor, axis: int, start: Expr, count: Expr, step: Expr) -> Tensor:
    """A slice, whose bounds are checked now or in the run."""
    last, size = start + (count - 1) * step, x.shape[axis]
    if (start, count, step) == (0, size, 1):
        return x
    inside = [start, size - 1 - start, last, size - 1 - last]
    if count.names and step == 1:
        inside = [start, size - 1 - last]
    elif count.names:
        inside = [each * minimum(count, 1) for each in inside if not x.builder.proves(each)]
    fault = f"{count} elements from {start} in steps of {step} must lie in a dimension of {size}"
    x.builder.require([count, *(inside if count != 0 else ())], fault)
    return x.part(axis, start, count, int(step))


def spread(op: Generic, operand: Operand, loops: Sequence[str]) -> Tensor:
    """A plain operand, shaped to broadcast over these loops."""
    own = operand.loops
    x = _ordered(operand.tensor, [own.index(name) for name in loops if name in own])
    first = next((at for at, name in enumerate(loops) if name in own), len(loops))
    return x.with_shape([op.extents[name] if name in own else 1 for name in loops[first:]])


def _ordered(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else x.transpose(order)


def contraction(op: Generic, a: Operand, b: Operand) -> Tensor | None:
    """Its subscripts are those of a matrix product, so that equal kernels are merged."""
    left, right = plain(op, a), plain(op, b)
    if not (left and right) or {*left.loops, *right.loops} != set(op.extents):
        return None
    spare, letters = list(string.ascii_uppercase), dict[str, str]()
    if len(op.extents) > len(spare):
        return None
    for name in reversed([*op.parallel, *op.reduced]):
        sides = name in left.loops, name in right.loops
        usual = "k" if name in op.reduced else {(True, False): "m", (False, True): "n"}.get(sides)
        letters[name] = usual if usual and usual not in letters.values() else ""
    letters = {name: letters[name] or spare.pop(0) for name in reversed(letters)}
    first, second, result = (
        "".join(letters[name] for name in loops) for loops in (left.loops, right.loops, op.parallel)
    )
    return einsum(f"{first},{second}->{result}", left.tensor, right.tensor)


@dataclass(frozen=True)
class _Slide:
    """A dimension whose index is `position * stride + tap * dilation`."""

    axis: int
    position: str
    tap: str
    stride: int
    dilation: int


def _slides(op: Generic, image: Operand) -> list[_Slide]:
    """The sliding dimensions, if each of the others is a loop of its own or has one element."""
    slides: list[_Slide] = []
    names = [name for index in image.indices for name in index.names]
    for axis, index in enumerate(image.indices):
        if index.variable or (index == 0 and image.tensor.shape[axis] == 1):
            continue
        loops = sorted(index.names, key=op.reduced.__contains__)
        if [name in op.reduced for name in loops] != [False, True] or index.constant_term:
            return []
        stride, dilation = ((index.stride(name) or ZERO).constant or 0 for name in loops)
        if min(stride, dilation) < 1:
            return []
        slides.append(_Slide(axis, loops[0], loops[1], stride, dilation))
    return slides if len(set(names)) == len(names) and len(slides) <= 3 else []


def _image(
    op: Generic, image: Operand, slides: list[_Slide], leading: list[list[str]], fill: float
) -> tuple[Tensor, list[Expr]]:
    """The image as [batch, channels, ...], and the padding that it need not be copied for."""
    x, axes, pads = image.tensor, [each.axis for each in slides], [ZERO] * 2 * len(slides)
    if isinstance(pad := x.value.owner, graph.PadOp) and pad.fill.value == fill:
        amounts = pad.pads.data
        if all(amount == 0 or d % x.rank in axes for d, amount in enumerate(amounts)):
            pads = [amounts[side + axis] for side in (0, x.rank) for axis in axes]
            x = Tensor(x.builder, pad.inputs[0])
    named = [image.indices.index(variable(name)) for loops in leading for name in loops]
    units = [axis for axis in range(x.rank) if axis not in named + axes]
    sizes = [*(product(op.sizes(loops)) for loops in leading), *(x.shape[d] for d in axes)]
    return _ordered(x, units + named + axes).with_shape(sizes), pads


def _placed(op: Generic, y: Tensor, slides: list[_Slide], leading: list[str]) -> Tensor:
    """A result of [batch, channels, ...] in the op's own layout. It may leave windows unused."""
    for axis, slide in enumerate(slides, 2):
        y = window_of(y, axis, ZERO, op.extents[slide.position], ONE)
    loops = [*leading, *(each.position for each in slides)]
    return _ordered(y.with_shape(op.sizes(loops)), [loops.index(name) for name in op.parallel])


def convolution(op: Generic, image: Operand, weights: Operand) -> Tensor | None:
    slides, kernel = _slides(op, image), plain(op, weights)
    if not (slides and kernel):
        return None
    taps, positions = [each.tap for each in slides], [each.position for each in slides]
    batch = [n for n in image.loops if n in op.parallel and n not in kernel.loops]
    groups = [n for n in image.loops if n in op.parallel and n in kernel.loops]
    channels = [n for n in image.loops if n in op.reduced]
    filters = [n for n in op.parallel if n not in (*image.loops, *positions)]
    order, count = [*groups, *filters, *channels, *taps], product(op.sizes(groups)).constant
    if sorted(order) != sorted(kernel.loops) or sorted(channels + taps) != sorted(op.reduced):
        return None
    if not count:
        return None
    x, pads = _image(op, image, slides, [batch, groups + channels], 0)
    w = _ordered(kernel.tensor, [kernel.loops.index(name) for name in order]).with_shape(
        [product(op.sizes(groups + filters)), product(op.sizes(channels)), *op.sizes(taps)]
    )
    strides, dilations = [each.stride for each in slides], [each.dilation for each in slides]
    y = x.conv(w, strides=strides, padding=pads, dilations=dilations, groups=count)
    return _placed(op, y, slides, batch + groups + filters)


def pooling(op: Generic, image: Operand, kind: str) -> Tensor | None:
    slides, dtype = _slides(op, image), image.tensor.element
    taps, loops = [each.tap for each in slides], image.loops
    if not slides or kind not in ("max", "add") or not (dtype.is_float or dtype.is_integer):
        return None
    if sorted(taps) != sorted(op.reduced) or len(loops) + len(slides) != len(op.parallel):
        return None
    fill = dtype.lowest if kind == ReduceKind.MAX else 0
    x, pads = _image(op, image, slides, [loops[:-1], loops[-1:]], fill)
    strides, dilations = [each.stride for each in slides], [each.dilation for each in slides]
    y = x.pool(kind, op.sizes(taps), strides=strides, padding=pads, dilations=dilations)
    return _placed(op, y, slides, loops)
