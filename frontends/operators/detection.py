"""Non-maximum suppression, and the overlap of boxes."""

from __future__ import annotations

from enum import auto

from ...dialects.core.attributes import WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.core.types import TensorType
from ...dialects.graph import SuppressOp
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import product
from ..indexing import delinearize, stack, take, true_offsets
from ..sizes import bind
from ..tensor import Tensor, as_tensor, emit
from .modes import Mode


class BoxFormat(Mode):
    """What the four numbers of a box are."""

    CORNERS = auto()
    """Two opposite corners."""
    CENTER = auto()
    """Its centre, and then its two extents."""


def intersection_over_union(a: Tensor, b: Tensor, format: BoxFormat = BoxFormat.CORNERS) -> Tensor:
    """Of boxes [..., 4] that broadcast together."""
    first, second = _edges(a, format), _edges(b, format)
    height, width = (
        (high.apply(Fn.MIN, other_high) - low.apply(Fn.MAX, other_low)).relu()
        for (low, high), (other_low, other_high) in zip(first, second, strict=True)
    )
    area, other_area = ((y[1] - y[0]) * (x[1] - x[0]) for y, x in (first, second))
    return height * width / (area + other_area - height * width)


def _edges(boxes: Tensor, format: BoxFormat) -> list[tuple[Tensor, Tensor]]:
    """The low and the high edge of each box, along both dimensions."""
    pairs = [(boxes.pick(-1, d), boxes.pick(-1, d + 2)) for d in (0, 1)]
    if BoxFormat(format) is BoxFormat.CENTER:
        pairs = [(center - extent / 2, center + extent / 2) for center, extent in pairs]
    return [(a.apply(Fn.MIN, b), a.apply(Fn.MAX, b)) for a, b in pairs]


def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_per_class: Tensor | int,
    max_overlap: Tensor | float = 0,
    score_threshold: Tensor | float | None = None,
    format: BoxFormat = BoxFormat.CORNERS,
) -> Tensor:
    """Choose among boxes [batch, boxes, 4] by their scores [batch, classes, boxes], best first.

    A box is dropped unless its score is above the threshold, or if its intersection over union
    with a chosen box is above `max_overlap`. Each row of the result is (image, class, box).
    """
    builder = scores.builder
    require(scores.rank == 3, f"the scores must be [batch, classes, boxes], not {scores}")
    boxes = boxes.assume([scores.dim(0), scores.dim(2), 4])
    real = scores.element if scores.element is boxes.element else DType.f64
    given = [max_overlap] if score_threshold is None else [max_overlap, score_threshold]
    thresholds = [as_tensor(builder, each, real).reshape([]).cast(real) for each in given]
    boxes, scores = boxes.cast(real), scores.cast(real)
    # The limit is often "any number", so the room for each class is that of the fullest one.
    is_candidate = scores.equals(scores) if score_threshold is None else scores > thresholds[1]
    most = is_candidate.cast(DType.i32).sum(2).reduce(ReduceKind.MAX).cast(DType.i64)
    (limit,) = bind(as_tensor(builder, max_per_class, DType.i64).apply(Fn.MIN, most).relu())
    operands = (each.value for each in (boxes, scores, stack(thresholds, 0)))
    type = TensorType.of(DType.i64, [*scores.shape[:2], limit])
    chosen = emit(builder, SuppressOp.of(*operands, kind=WordAttr(BoxFormat(format)), type=type))
    offsets = true_offsets(chosen >= 0)
    indices = take(chosen.with_shape([product(chosen.shape)]), offsets, 0)
    return stack([*delinearize(offsets, chosen.shape)[:2], indices], 1)
