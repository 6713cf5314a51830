"""ONNX's operators that combine the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import minimum, product
from ...indexing import arg_extreme, cumulate
from ...tensor import Tensor
from ..node import Definition, Node, define, operator


def _reduction(combine: Callable[[Tensor, tuple[int, ...]], Tensor]) -> Definition:
    """`combine` keeps the axes, as dimensions of 1."""

    def definition(node: Node) -> Tensor:
        x, listed = node[0], node.integers("axes")
        axes = x.axes(listed or ([] if node.attribute("noop_with_empty_axes") else None))
        return _kept(node, combine(x, axes), axes)

    return definition


def _kept(node: Node, x: Tensor, axes: Sequence[int]) -> Tensor:
    kept = [dim for d, dim in enumerate(x.shape) if d not in axes]
    return x if node.attribute("keepdims") else x.with_shape(kept)


def _plain(kind: str) -> Definition:
    return _reduction(lambda x, axes: x.reduce(kind, axes, keepdims=True))


def _real(combine: Callable[[Tensor, tuple[int, ...]], Tensor]) -> Definition:
    """Integers go by way of floats."""
    return _reduction(
        lambda x, axes: combine(x if x.element.is_float else x.cast(DType.f64), axes).cast(
            x.element
        )
    )


def _log_sum_exp(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    largest = x.reduce("max", axes, keepdims=True)
    shift = x.builder.where(abs(largest) < math.inf, largest, 0)
    return (x - shift).apply("exp").sum(axes, keepdims=True).apply("log") + shift


define(
    {
        "ReduceSum": _plain("add"),
        "ReduceProd": _plain("mul"),
        "ReduceMax": _plain("max"),
        "ReduceMin": _plain("min"),
        "ReduceMean": _plain("mean"),
        "ReduceL1": _reduction(lambda x, axes: abs(x).sum(axes, keepdims=True)),
        "ReduceSumSquare": _reduction(lambda x, axes: (x * x).sum(axes, keepdims=True)),
        "ReduceL2": _real(lambda x, axes: (x * x).sum(axes, keepdims=True).apply("sqrt")),
        "ReduceLogSum": _real(lambda x, axes: x.sum(axes, keepdims=True).apply("log")),
        "ReduceLogSumExp": _real(_log_sum_exp),
    }
)


@operator("ArgMax", "ArgMin")
def _arg_extreme(node: Node) -> Tensor:
    x, kind = node[0], node.proto.op_type[3:].lower()
    axis = x.axis(node.attribute("axis"))
    if x.shape[axis] != 1:
        others = minimum(product(x.shape[:axis] + x.shape[axis + 1 :]), 1)
        node.builder.require([x.shape[axis] - others], "its axis can't be empty")
    return _kept(
        node, arg_extreme(kind, x, axis, bool(node.attribute("select_last_index"))), [axis]
    )


@operator("CumSum", "CumProd")
def _cumulate(node: Node) -> Tensor:
    x, listed = node[0], node.integers("axis") or []
    require(len(listed) == 1, "its axis must be one number")
    axis, adds = x.axis(listed[0]), node.proto.op_type == "CumSum"

    def flipped(y: Tensor) -> Tensor:
        return y.slice(axis, None, None, -1).with_shape(x.shape) if node.attribute("reverse") else y

    terms = flipped(x)
    if node.attribute("exclusive"):
        shift = [int(d == axis) for d in range(x.rank)]
        terms = terms.pad(shift, [-each for each in shift], 0 if adds else 1)
    return flipped(cumulate("add" if adds else "mul", terms, axis))
