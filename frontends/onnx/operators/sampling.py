"""ONNX's operators that read between the elements of an image."""

from __future__ import annotations

from ...operators.interpolation import Interpolation
from ...operators.sampling import Outside, Pooling, deformable_conv, grid_sample, roi_align
from ...tensor import Tensor
from ..node import Node, operator
from .windows import window_of

_INTERPOLATIONS = {
    "linear": Interpolation.LINEAR,
    "nearest": Interpolation.NEAREST,
    "cubic": Interpolation.CUBIC,
    # The names before opset 20.
    "bilinear": Interpolation.LINEAR,
    "bicubic": Interpolation.CUBIC,
}


@operator("GridSample")
def _grid_sample(node: Node) -> Tensor:
    return grid_sample(
        node[0],
        node[1],
        node.mode("mode", _INTERPOLATIONS),
        Outside(node.choice("padding_mode", *Outside)),
        align_corners=node.flag("align_corners"),
    )


@operator("DeformConv")
def _deform_conv(node: Node) -> Tensor:
    return deformable_conv(
        node[0],
        node[1],
        node[2],
        window_of(node, node[1].shape[2:]),
        node.optional(3),
        mask=node.optional(4),
        groups=node.attribute("group"),
        offset_groups=node.attribute("offset_group"),
    )


@operator("RoiAlign")
def _roi_align(node: Node) -> Tensor:
    samples = node.attribute("sampling_ratio")
    return roi_align(
        node[0],
        node[1],
        node[2],
        (node.attribute("output_height"), node.attribute("output_width")),
        node.mode("mode", {"avg": Pooling.AVERAGE, "max": Pooling.MAX}),
        scale=node.attribute("spatial_scale"),
        samples=samples if samples > 0 else None,
        half_pixel=node.attribute("coordinate_transformation_mode") == "half_pixel",
    )
