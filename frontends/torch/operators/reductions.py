"""ATen's operators that combine the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.graph.kinds import ElementwiseKind, ReduceKind
from ....dialects.index import maximum, product
from ...indexing import arg_extreme
from ...operators import normalizations, reductions
from ...sizes import size
from ...tensor import Tensor
from ..node import Definition, Node, define, operator


def _axes(node: Node) -> tuple[int, ...]:
    """No axes stand for all, and a scalar may be reduced along its axis 0."""
    dims = node.get("dim", [])
    return node[0].axes(None if dims == [] or not node[0].rank else dims)


def _reduction(kind: ReduceKind) -> Definition:
    return lambda n: n.operand(0).reduce(kind, _axes(n), keepdims=True).reshape(n.shape)


def _position(node: Node, kind: ReduceKind) -> Tensor:
    is_flat = node.get("dim") is None or not node[0].rank
    x = node[0].reshape([product(node[0].shape)]) if is_flat else node[0]
    x = x.cast(DType.u8) if x.element is DType.bool else x
    return arg_extreme(kind, x, x.axis(node.get("dim", 0))).reshape(node.shape)


def _with_position(kind: ReduceKind) -> Definition:
    return lambda n: [n[0].reduce(kind, _axes(n)).reshape(n.shape), _position(n, kind)]


define(
    {
        "sum": _reduction(ReduceKind.ADD),
        "prod": _reduction(ReduceKind.MUL),
        "mean": _reduction(ReduceKind.MEAN),
        "amax max.default": _reduction(ReduceKind.MAX),
        "amin min.default": _reduction(ReduceKind.MIN),
        "any": lambda n: n.operand(0, DType.bool).reduce(ReduceKind.MAX, _axes(n)).reshape(n.shape),
        "max.dim": _with_position(ReduceKind.MAX),
        "min.dim": _with_position(ReduceKind.MIN),
        "argmax": lambda n: _position(n, ReduceKind.MAX),
        "argmin": lambda n: _position(n, ReduceKind.MIN),
        "cumsum": lambda n: reductions.cumulative_sum(n.operand(0), n.get("dim")),
        "cumprod": lambda n: reductions.cumulative_product(n.operand(0), n.get("dim")),
        "_softmax": lambda n: n.operand(0).softmax(_axes(n)),
        "_log_softmax": lambda n: normalizations.log_softmax(n.operand(0), _axes(n)),
        "var.correction": lambda n: _variance_and_mean(n)[0],
    }
)


@operator("linalg_vector_norm")
def _norm(node: Node) -> Tensor:
    x, axes, order = abs(node.operand(0)), _axes(node), node.get("ord")
    if math.isinf(order):
        norm = x.reduce(ReduceKind.MAX if order > 0 else ReduceKind.MIN, axes)
    elif order == 0:
        norm = x.cast(DType.bool).cast(x.element).sum(axes)
    elif order == 2:
        norm = (x * x).sum(axes).apply(ElementwiseKind.SQRT)
    else:
        norm = (x**order).sum(axes) ** (1 / order)
    return norm.reshape(node.shape)


def _variance_and_mean(node: Node) -> Sequence[Tensor]:
    x, axes = node[0], _axes(node)
    count = size(node.builder, maximum(product(x.shape[d] for d in axes), 0), x.element)
    squares = (normalizations.centered(x, axes) ** 2).sum(axes)
    variance = squares / (count - node.tensor(node.get("correction", 1))).relu()
    return [each.reshape(node.shape) for each in (variance, x.mean(axes))]


define({"var_mean.correction": _variance_and_mean})
