"""ONNX's non-maximum suppression, as a loop that takes the best box of every class at once."""

from __future__ import annotations

import math

from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.ops import require
from ....dialects.index import ZERO, Expr, product
from ...control import Turn, repeat
from ...indexing import coordinates, first_true, positions, take, true_positions
from ...tensor import Tensor
from ..node import Node, operator


def _corners(node: Node, boxes: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The low and the high edge of each box, along both dimensions."""
    pairs = [(boxes.pick(-1, d), boxes.pick(-1, d + 2)) for d in (0, 1)]
    if node.attribute("center_point_box"):
        pairs = [(centre - extent / 2, centre + extent / 2) for centre, extent in pairs]
    return [(a.apply("min", b), a.apply("max", b)) for a, b in pairs]


def _overlap(node: Node, boxes: Tensor, others: Tensor) -> Tensor:
    """The intersection over the union."""
    a, b = _corners(node, boxes), _corners(node, others)
    shared = [
        (p[1].apply("min", q[1]) - p[0].apply("max", q[0])).relu()
        for p, q in zip(a, b, strict=True)
    ]
    own, other = ((x[0][1] - x[0][0]) * (x[1][1] - x[1][0]) for x in (a, b))
    return shared[0] * shared[1] / (own + other - shared[0] * shared[1])


@operator("NonMaxSuppression")
def _suppress(node: Node) -> Tensor:
    builder, scores, where = node.builder, node[1], node.builder.where
    require(scores.rank == 3, "its scores need three dimensions")
    boxes = node[0].assume([scores.dim(0), scores.dim(2), 4])
    most, threshold, least = (
        None if x is None else x.reshape([]) for x in map(node.optional, (2, 3, 4))
    )
    alive = scores.equals(scores) if least is None else scores > least
    candidates = true_positions(alive.reduce("max", [0, 1]))
    boxes, scores, alive = (
        take(boxes, candidates, 1),
        take(scores, candidates, 2),
        take(alive, candidates, 2),
    )

    def body(_: Expr, carried: list[Tensor]) -> Turn:
        (alive,) = carried
        best = first_true(
            alive & scores.equals(where(alive, scores, -math.inf).reduce("max", 2, True)), 2
        )
        covered = _overlap(node, boxes.respell(1, [1], 0), take(boxes, best, 1, 1)) > (
            0 if threshold is None else threshold
        )
        alive &= ~(covered | positions(alive, 2).equals(best))
        return Turn([alive], [take(candidates, best, 0, fill=-1).pick(2, 0)], alive.reduce("max"))

    limit = ZERO if most is None else builder.bind(most.clip(0, MAX_SIZE))[0]
    chosen = repeat(builder, body, [alive], limit, alive.reduce("max"))[1].moved(0, 2)
    places = true_positions(chosen >= 0)
    indices = take(chosen.with_shape([product(chosen.shape)]), places, 0).respell(0, [1], 0)
    return builder.concat([coordinates(places, chosen.shape).part(0, 0, 2), indices]).transpose()
