"""ONNX's operators that choose elements by indices, by a mask or by their order."""

from __future__ import annotations

from ....dialects.core.ops import require
from ....dialects.graph.kinds import REDUCE_KINDS, ReduceKind
from ....dialects.index import product
from ...operators import gathering
from ...tensor import Tensor
from ..node import Node, define, operator

define(
    {
        "Gather": lambda n: n[0].gather(n[1], n.attribute("axis")),
        "GatherElements": lambda n: gathering.gather_elements(n[0], n[1], n.attribute("axis")),
        "GatherND": lambda n: gathering.gather_nd(n[0], n[1], n.attribute("batch_dims", 0)),
    },
    moves=True,
)

_REDUCTIONS = {"none": ReduceKind.SET, **{kind.value: kind for kind in REDUCE_KINDS}}


@operator("Scatter", "ScatterElements")
def _scatter_elements(node: Node) -> Tensor:
    kind = node.mode("reduction", _REDUCTIONS)
    return gathering.scatter_elements(node[0], node[1], node[2], node.attribute("axis"), kind)


@operator("ScatterND")
def _scatter_nd(node: Node) -> Tensor:
    return gathering.scatter_nd(node[0], node[1], node[2], node.mode("reduction", _REDUCTIONS))


@operator("TensorScatter", moves=True)
def _tensor_scatter(node: Node) -> Tensor:
    axis, circular = node.attribute("axis"), node.choice("mode", "linear", "circular") == "circular"
    return gathering.update_cache(node[0], node[1], node.optional(2), axis, circular=circular)


@operator("ReverseSequence", moves=True)
def _reverse_sequence(node: Node) -> Tensor:
    batch, time = node.attribute("batch_axis"), node.attribute("time_axis")
    require({batch, time} == {0, 1}, f"its two axes must be 0 and 1, not {batch} and {time}")
    return gathering.reverse_sequences(node[0], node[1], time_first=time == 0)


@operator("NonZero")
def _nonzero(node: Node) -> Tensor:
    return gathering.nonzero(node[0])


def _input_and_axis(node: Node) -> tuple[Tensor, int]:
    """Without an axis, the input is flattened."""
    x, axis = node[0], node.attribute("axis")
    return (x.with_shape([product(x.shape)]), 0) if axis is None else (x, axis)


@operator("Compress", moves=True)
def _compress(node: Node) -> Tensor:
    x, axis = _input_and_axis(node)
    return gathering.compress(x, node[1], axis)


@operator("TopK")
def _top_k(node: Node) -> tuple[Tensor, Tensor]:
    k, largest = node.size("K" if node.version >= 10 else "k"), bool(node.attribute("largest", 1))
    return gathering.top_k(node[0], k, node.attribute("axis"), largest=largest)


@operator("Unique")
def _unique(node: Node) -> gathering.Unique:
    return gathering.unique(*_input_and_axis(node), sorted=node.flag("sorted"))
