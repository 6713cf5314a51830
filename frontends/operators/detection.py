"""Non-maximum suppression, as a loop that takes the best box of every class at once."""

from __future__ import annotations

import math
from enum import auto

from ...dialects.core.dtypes import DType
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import Expr, product
from ..control import Iteration, repeat
from ..indexing import delinearize, first_true, indices_along, take, true_offsets
from ..sizes import bind
from ..tensor import Tensor, as_tensor, concat, where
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
    alive = scores.equals(scores) if score_threshold is None else scores > score_threshold
    # Most boxes are below the threshold in every class, so the loop never sees those.
    candidates = true_offsets(alive.reduce(ReduceKind.MAX, [0, 1]))
    boxes = take(boxes, candidates, 1)
    scores, alive = take(scores, candidates, 2), take(alive, candidates, 2)

    def choose_best(_: Expr, carried: list[Tensor]) -> Iteration:
        (alive,) = carried
        best_score = where(alive, scores, -math.inf).reduce(ReduceKind.MAX, 2, keepdims=True)
        best = first_true(alive & scores.equals(best_score), 2)
        overlap = intersection_over_union(
            boxes.respell(1, [1], 0), take(boxes, best, 1, batch=1), format
        )
        alive &= ~((overlap > max_overlap) | indices_along(alive, 2).equals(best))
        chosen = take(candidates, best, 0, fill=-1).pick(2, 0)
        return Iteration([alive], [chosen], keep_going=alive.reduce(ReduceKind.MAX))

    (limit,) = bind(as_tensor(builder, max_per_class, DType.i64).clip(0, MAX_SIZE))
    chosen = repeat(builder, choose_best, [alive], limit, alive.reduce(ReduceKind.MAX))[1].moved(
        0, 2
    )
    offsets = true_offsets(chosen >= 0)
    indices = take(chosen.with_shape([product(chosen.shape)]), offsets, 0).respell(0, [1], 0)
    return concat([delinearize(offsets, chosen.shape).part(0, 0, 2), indices]).transpose()
