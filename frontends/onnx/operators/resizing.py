"""ONNX's Resize, as one gather along each axis that changes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import Expr, minimum, product
from ....dialects.interpreter.folding import known_scalar
from ...indexing import iota, size, stack, take
from ...tensor import Tensor
from ..node import Node, operator
from .sampling import taps_at, weighted

_MODES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)


@dataclass(frozen=True)
class _Axis:
    """`new` elements stand for `old` ones. Kept apart, the two give exact ties when rounding."""

    axis: int
    length: Expr
    old: Tensor
    new: Tensor


def _given(node: Node, name: str) -> Tensor | None:
    tensor = node.operand(name)
    return None if tensor is None or product(tensor.shape) == 0 else node.row(name)


def _scaled_length(dim: Expr, scale: Tensor) -> Expr:
    if (known := known_scalar(scale.value)) is not None:
        require(0 < known < math.inf, f"it can't scale by {known}")
        top, bottom = float(known).as_integer_ratio()
        if bottom <= 64:
            return dim * top // bottom
    length = size(scale.builder, dim, scale.element) * scale
    return scale.builder.bind(length.apply("floor"), "its scales must be positive")[0]


def _axes(node: Node, real: DType) -> list[_Axis]:
    x, builder, scales = node[0], node.builder, _given(node, "scales")
    axes, one = (
        [x.axis(axis) for axis in node.attribute("axes", range(x.rank))],
        builder.tensor(1, real),
    )
    require((scales is None) != (_given(node, "sizes") is None), "it needs either scales or sizes")
    if scales is not None:
        factors = [scales.assume([len(axes)]).pick(0, i) for i in range(len(axes))]
        return [
            _Axis(a, _scaled_length(x.shape[a], f), one, f.cast(real))
            for a, f in zip(axes, factors, strict=True)
        ]
    lengths = node.sizes("sizes") or []
    require(len(lengths) == len(axes), f"it needs {len(axes)} sizes")
    found = [
        _Axis(a, n, size(builder, x.shape[a], real), size(builder, n, real))
        for a, n in zip(axes, lengths, strict=True)
    ]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return found
    scale = stack([each.new / each.old for each in found], 0).reduce(
        "min" if policy == "not_larger" else "max"
    )
    return [
        _Axis(e.axis, builder.bind((e.old * scale + 0.5).apply("floor"))[0], one, scale)
        for e in found
    ]


def _coordinates(node: Node, axis: _Axis, mode: str, crop: Sequence[Tensor]) -> Tensor:
    builder, real = node.builder, axis.old.element
    at, last = iota(builder, axis.length, real), size(builder, node[0].shape[axis.axis] - 1, real)
    steps = size(builder, axis.length - 1, real)
    centre = (at + 0.5) * axis.old / axis.new
    match mode:
        case "asymmetric":
            return at * axis.old / axis.new
        case "tf_half_pixel_for_nn":
            return centre
        case "align_corners":
            return at * last / steps.apply("max", 1)
        case "pytorch_half_pixel":
            return builder.where(steps > 0, centre - 0.5, 0)
        case "half_pixel_symmetric":
            return (last + 1 - (steps + 1) * axis.old / axis.new) / 2 + centre - 0.5
        case "tf_crop_and_resize":
            span = (crop[1] - crop[0]) * last
            return builder.where(steps > 0, at * span / steps, span / 2) + crop[0] * last
        case _:
            return centre - 0.5


def _nearest(node: Node, at: Tensor) -> Tensor:
    modes = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    mode = node.choice("nearest_mode", *modes) if node.version >= 11 else "floor"
    shift, rounding = ((-0.5, "ceil"), (0.5, "floor"), (0, "floor"), (0, "ceil"))[modes.index(mode)]
    return (at + shift).apply(rounding).cast(DType.i64)


def _interpolate(node: Node, x: Tensor, axis: _Axis, at: Tensor) -> Tensor:
    builder, last = node.builder, size(node.builder, x.shape[axis.axis] - 1)
    mode = node.choice("mode", "nearest", "linear", "cubic", "bilinear")
    if mode == "nearest":
        return take(x, _nearest(node, at).clip(0, last), axis.axis)
    stretch = (axis.old / axis.new).apply("max", 1) if node.attribute("antialias") else None
    taps = taps_at(at, node.attribute("cubic_coeff_a") if mode == "cubic" else None, stretch)
    indices, weights = taps.indices.clip(0, last), taps.weights
    if node.attribute("exclude_outside"):
        weights = builder.where(indices.equals(taps.indices), weights, 0)
    if node.attribute("exclude_outside") or stretch is not None:
        weights = weights / weights.sum(1, keepdims=True)
    weights = weights.with_shape([*weights.shape, *[1] * (x.rank - 1 - axis.axis)])
    return weighted(take(x.cast(at.element), indices, axis.axis), weights).sum(axis.axis + 1)


@operator("Resize", "Upsample")
def _resize(node: Node) -> Tensor:
    x, builder = node[0], node.builder
    real = DType.f64 if x.element is DType.f64 else DType.f32
    mode = (
        node.choice("coordinate_transformation_mode", *_MODES)
        if node.version >= 11
        else "asymmetric"
    )
    axes = _axes(node, real)
    region = _given(node, "roi") if mode == "tf_crop_and_resize" else None
    require(mode != "tf_crop_and_resize" or region is not None, "it needs a roi")
    for number, axis in reversed(list(enumerate(axes))):
        dim = x.shape[axis.axis]
        if region is None and axis.length == dim and axis.old.value is axis.new.value:
            continue
        builder.require([dim - minimum(axis.length, 1)], "it can't enlarge an empty dimension")
        crop = (
            []
            if region is None
            else [region.reshape([2, len(axes)]).cast(real)[i, number] for i in (0, 1)]
        )
        at = _coordinates(node, axis, mode, crop)
        x = _interpolate(node, x, axis, at)
        if crop:
            outside = ((at < 0) | (at > size(builder, dim - 1, real))).along(axis.axis, x.rank)
            x = builder.where(
                outside, builder.constant(node.attribute("extrapolation_value")).cast(x.element), x
            )
    return x if x.element is node[0].element else x.apply("round").cast(node[0].element)
