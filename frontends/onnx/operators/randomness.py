"""ONNX's random operators."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.dtypes import DType
from ....dialects.graph.constants import known_scalar
from ....dialects.index import Index
from ...operators import randomness
from ...tensor import Tensor, as_tensor, where
from ..node import Node, operator


def _shape_and_type(node: Node) -> tuple[Sequence[Index], DType]:
    """The operators whose names end in `Like` take both from their input."""
    if node.inputs:
        return node[0].shape, node.element_type("dtype", node[0].element)
    return node.sizes("shape") or [], node.element_type("dtype", DType.f32)


@operator("RandomUniform", "RandomUniformLike", moves=True)
def _random_uniform(node: Node) -> Tensor:
    shape, dtype = _shape_and_type(node)
    low, high, seed = map(node.attribute, ("low", "high", "seed"))
    return randomness.uniform(node.builder, shape, low, high, dtype=dtype, seed=seed)


@operator("RandomNormal", "RandomNormalLike", moves=True)
def _random_normal(node: Node) -> Tensor:
    shape, dtype = _shape_and_type(node)
    mean, deviation, seed = map(node.attribute, ("mean", "scale", "seed"))
    return randomness.normal(node.builder, shape, mean, deviation, dtype=dtype, seed=seed)


@operator("Bernoulli", moves=True)
def _bernoulli(node: Node) -> Tensor:
    """ONNX's own body gives 1 with the opposite probability."""
    drawn = randomness.bernoulli(node[0], seed=node.attribute("seed"))
    return drawn.cast(node.element_type("dtype", node[0].element))


@operator("Multinomial")
def _multinomial(node: Node) -> Tensor:
    drawn = randomness.multinomial(node[0], node.size("sample_size"), seed=node.attribute("seed"))
    return drawn.cast(node.element_type("dtype", DType.i32))


@operator("Dropout")
def _dropout(node: Node) -> tuple[Tensor, Tensor]:
    x, ratio, training = node[0], node.optional(1), node.named("training_mode")
    if training is None or known_scalar(training.value) == 0:
        kept = node.builder.constant(True).broadcast(x.shape)
        return x, kept if node.version >= 10 else kept.cast(x.element)
    ratio = (
        as_tensor(x.builder, 0.5, x.element) if ratio is None else ratio.reshape([]).cast(x.element)
    )
    return randomness.dropout(x, where(training.reshape([]), ratio, 0), seed=node.attribute("seed"))
