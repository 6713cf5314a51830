"""ONNX's Resize, and Upsample, which came before it."""

from __future__ import annotations

from ....dialects.core.errors import Error
from ....dialects.core.ops import require
from ....dialects.index import product
from ...operators.interpolation import USUAL_CUBIC, Interpolation
from ...operators.resizing import (
    Alignment,
    Crop,
    Fit,
    Rounding,
    Scaling,
    by_scales,
    resize,
    to_sizes,
)
from ...tensor import Tensor
from ..node import Node, operator

_INTERPOLATIONS = {**{each.value: each for each in Interpolation}, "bilinear": Interpolation.LINEAR}
_ALIGNMENTS = {
    "half_pixel": Alignment.HALF_PIXEL,
    "half_pixel_symmetric": Alignment.HALF_PIXEL_SYMMETRIC,
    "pytorch_half_pixel": Alignment.HALF_PIXEL_OR_FIRST,
    "align_corners": Alignment.CORNERS,
    "asymmetric": Alignment.ASYMMETRIC,
    "tf_half_pixel_for_nn": Alignment.PIXEL_CENTER,
    "tf_crop_and_resize": None,
}
_ROUNDINGS = {
    "round_prefer_floor": Rounding.HALF_DOWN,
    "round_prefer_ceil": Rounding.HALF_UP,
    "floor": Rounding.FLOOR,
    "ceil": Rounding.CEIL,
}
_FITS = {"stretch": Fit.STRETCH, "not_larger": Fit.CONTAIN, "not_smaller": Fit.COVER}


def _given(node: Node, name: str) -> Tensor | None:
    """An empty tensor stands for an input that is left out."""
    tensor = node.operand(name)
    return None if tensor is None or product(tensor.shape) == 0 else node.row(name)


def _scalings(node: Node) -> list[Scaling]:
    x, scales = node[0], _given(node, "scales")
    axes = [x.axis(axis) for axis in node.attribute("axes", range(x.rank))]
    require(len(set(axes)) == len(axes), f"its axes {axes} must be distinct")
    require((scales is None) != (_given(node, "sizes") is None), "it needs either scales or sizes")
    if scales is not None:
        scales = scales.assume([len(axes)])
        return by_scales(x, {axis: scales.pick(0, i) for i, axis in enumerate(axes)})
    lengths, fit = node.sizes("sizes") or [], node.mode("keep_aspect_ratio_policy", _FITS)
    require(len(lengths) == len(axes), f"it needs {len(axes)} sizes, not {len(lengths)}")
    return to_sizes(x, dict(zip(axes, lengths, strict=True)), fit)


def _alignment(node: Node) -> Alignment | Crop:
    if node.version < 11:
        return Alignment.ASYMMETRIC
    if alignment := node.mode("coordinate_transformation_mode", _ALIGNMENTS):
        return alignment
    if (region := _given(node, "roi")) is None:
        raise Error("tf_crop_and_resize needs a roi")
    return Crop(region, node.attribute("extrapolation_value"))


@operator("Resize", "Upsample")
def _resize(node: Node) -> Tensor:
    return resize(
        node[0],
        _scalings(node),
        node.mode("mode", _INTERPOLATIONS),
        _alignment(node),
        rounding=node.mode("nearest_mode", _ROUNDINGS) if node.version >= 11 else Rounding.FLOOR,
        cubic=node.attribute("cubic_coeff_a", USUAL_CUBIC),
        antialias=node.flag("antialias"),
        exclude_outside=node.flag("exclude_outside"),
    )
