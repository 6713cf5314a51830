"""ONNX's operators that combine the elements along axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ....dialects.graph.kinds import ReduceKind
from ...operators import reductions
from ...tensor import Tensor
from ..node import Definition, Node, define, operator

_Combine = Callable[[Tensor, tuple[int, ...]], Tensor]
"""It reduces these axes, and keeps them as dimensions of 1."""


def _reduction(combine: _Combine) -> Definition:
    def definition(node: Node) -> Tensor:
        x, listed = node[0], node.integers("axes")
        axes = x.axes(listed or ([] if node.flag("noop_with_empty_axes") else None))
        return _without_axes(node, combine(x, axes), axes)

    return definition


def _without_axes(node: Node, x: Tensor, axes: Sequence[int]) -> Tensor:
    kept = [dim for d, dim in enumerate(x.shape) if d not in axes]
    return x if node.flag("keepdims") else x.with_shape(kept)


def _plain(kind: ReduceKind) -> Definition:
    return _reduction(lambda x, axes: x.reduce(kind, axes, keepdims=True))


def _in_floats(combine: _Combine) -> Definition:
    """Integers are reduced in f64, and the result is cast back."""

    def converted(x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return combine(x if x.element.is_float else x.cast(DType.f64), axes).cast(x.element)

    return _reduction(converted)


define(
    {
        "ReduceSum": _plain(ReduceKind.ADD),
        "ReduceProd": _plain(ReduceKind.MUL),
        "ReduceMax": _plain(ReduceKind.MAX),
        "ReduceMin": _plain(ReduceKind.MIN),
        "ReduceMean": _plain(ReduceKind.MEAN),
        "ReduceL1": _reduction(reductions.l1_norm),
        "ReduceSumSquare": _reduction(lambda x, axes: (x * x).sum(axes, keepdims=True)),
        "ReduceL2": _in_floats(reductions.l2_norm),
        "ReduceLogSum": _in_floats(lambda x, axes: x.sum(axes, keepdims=True).apply(Fn.LOG)),
        "ReduceLogSumExp": _in_floats(reductions.log_sum_exp),
    }
)


@operator("ArgMax", "ArgMin")
def _arg_extreme(node: Node) -> Tensor:
    layer = reductions.arg_max if node.proto.op_type == "ArgMax" else reductions.arg_min
    axis = node[0].axis(node.attribute("axis"))
    return _without_axes(node, layer(node[0], axis, last=node.flag("select_last_index")), [axis])


@operator("CumSum", "CumProd")
def _cumulative(node: Node) -> Tensor:
    adds, axes = node.proto.op_type == "CumSum", node.integers("axis") or []
    require(len(axes) == 1, f"its axis must be one number, not {axes}")
    layer = reductions.cumulative_sum if adds else reductions.cumulative_product
    return layer(node[0], axes[0], exclusive=node.flag("exclusive"), reverse=node.flag("reverse"))
