"""ATen's operators that take their indices from data, or give indices."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.graph.kinds import ReduceKind
from ...indexing import stack
from ...operators import gathering
from ...sizes import check
from ...tensor import Tensor, where
from ..node import Node, define, operator

_KINDS = {
    **dict.fromkeys(("sum", "add"), ReduceKind.ADD),
    **dict.fromkeys(("prod", "multiply"), ReduceKind.MUL),
    "amax": ReduceKind.MAX,
    "amin": ReduceKind.MIN,
    "mean": ReduceKind.MEAN,
}


def _from_zero(indices: Tensor) -> Tensor:
    """Only Python's subscripts may count from the end."""
    check(indices >= 0, "an index is out of range")
    return indices


define(
    {
        "embedding": lambda n: n[0].gather(_from_zero(n[1])),
        "index_select": lambda n: n[0].gather(_from_zero(n[2]).reshape([-1]), n.get("dim")),
        "gather": lambda n: gathering.gather_elements(n[0], _from_zero(n[2]), n.get("dim")),
        "nonzero": lambda n: gathering.nonzero(n[0]).transpose(),
    },
    moves=True,
)


@operator("topk sort")
def _best(node: Node) -> Sequence[Tensor]:
    axis, largest = node.get("dim"), node.get("largest", node.get("descending"))
    return gathering.top_k(node[0], node.get("k", node[0].dim(axis)), axis, largest=largest)


@operator("scatter scatter_add scatter_reduce")
def _scatter(node: Node) -> Tensor:
    require(node.get("include_self", True), "it needs include_self=True", UnsupportedError)
    indices, updates = _from_zero(node[2]), node.operand(3)
    for axis in range(updates.rank):  # they may be larger than the indices
        updates = updates.slice(axis, 0, indices.dim(axis))
    adds = "scatter_add" in str(node.source.target)
    kind = ReduceKind.ADD if adds else _KINDS.get(node.get("reduce"), ReduceKind.SET)
    return gathering.scatter_elements(
        node[0], indices, updates.broadcast(indices.shape), node.get("dim"), kind
    )


class _Subscripts:
    """NumPy's advanced indexing, as `gather_nd` of the tensor with its indexed axes in front."""

    def __init__(self, x: Tensor, given: Sequence[Tensor | None]) -> None:
        self.axes, indices, axis = list[int](), list[Tensor](), 0
        for each in given:
            parts = [each]
            if each is not None and each.element is DType.bool:
                parts = list(gathering.nonzero(each))
            for part in parts:
                if part is not None:
                    self.axes.append(axis)
                    indices.append(part.cast(DType.i64))
                axis += 1
        self.shape = x.builder.broadcast_shape([each.shape for each in indices])
        self.indices = stack([each.broadcast(self.shape) for each in indices], -1)
        self.order = [*self.axes, *(d for d in range(x.rank) if d not in self.axes)]
        # The indices' own axes take the place of neighbouring subscripts, and else come first.
        before = self.axes[0] if self.axes[-1] - self.axes[0] < len(self.axes) else 0
        own, rank = len(self.shape), len(self.shape) + x.rank - len(self.axes)
        self.result_order = [*range(own, own + before), *range(own), *range(own + before, rank)]


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@operator("index _unsafe_index", moves=True)
def _index(node: Node) -> Tensor:
    x, at = node[0], _Subscripts(node[0], node.get("indices"))
    if len(at.axes) == 1:
        return x.gather(at.indices.reshape(at.shape), at.axes[0])
    return gathering.gather_nd(x.transpose(at.order), at.indices).transpose(at.result_order)


@operator("index_put _unsafe_index_put")
def _index_put(node: Node) -> Tensor:
    x, (first, *others), values = node[0], node.get("indices"), node.operand(2)
    if first is not None and first.element is DType.bool and not others and values.rank == 0:
        mask = first.respell(first.rank, [1] * (x.rank - first.rank), 0)
        return where(mask, x + values if node.get("accumulate") else values, x)
    at = _Subscripts(x, node.get("indices"))
    front = x.transpose(at.order)
    shape = [*at.shape, *front.shape[len(at.axes) :]]
    updates = values.broadcast([shape[d] for d in at.result_order]).transpose(
        _inverse(at.result_order)
    )
    kind = ReduceKind.ADD if node.get("accumulate") else ReduceKind.SET
    return gathering.scatter_nd(front, at.indices, updates, kind).transpose(_inverse(at.order))
