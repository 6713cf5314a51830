"""ONNX's non-maximum suppression."""

from __future__ import annotations

from ...operators.detection import BoxFormat, non_max_suppression
from ...tensor import Tensor
from ..node import Node, operator


@operator("NonMaxSuppression")
def _non_max_suppression(node: Node) -> Tensor:
    count, overlap, threshold = (
        None if x is None else x.reshape([]) for x in map(node.optional, (2, 3, 4))
    )
    return non_max_suppression(
        node[0],
        node[1],
        0 if count is None else count,
        0 if overlap is None else overlap,
        threshold,
        BoxFormat.CENTER if node.attribute("center_point_box") else BoxFormat.CORNERS,
    )
