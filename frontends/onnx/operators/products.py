"""ONNX's matrix products and contractions, and the rotation of attention's operands."""

from __future__ import annotations

from ....dialects.core.ops import require
from ...operators import attention, products
from ...tensor import Tensor
from ..node import Node, define, operator

define(
    {
        "MatMul": lambda n: n[0] @ n[1],
        "Einsum": lambda n: products.einsum(n.attribute("equation"), *n.tensors),
        "Det": lambda n: products.determinant(n[0]),
    }
)


@operator("Gemm")
def _gemm(node: Node) -> Tensor:
    a, b = node[0], node[1]
    are_matrices = b.rank == 2 and (a.rank == 2 or node.version >= 29)
    require(are_matrices, f"its operands must be matrices, not {a} and {b}")
    a = a.moved(-1, -2) if node.flag("transA") and a.rank > 1 else a
    b = b.transpose() if node.flag("transB") else b
    alpha, beta = node.attribute("alpha"), node.attribute("beta")
    return products.gemm(a, b, node.optional(2), alpha=alpha, beta=beta)


@operator("RotaryEmbedding")
def _rotary_embedding(node: Node) -> Tensor:
    x, positions = node[0], node.optional(3)
    heads = x if x.rank == 4 else attention.split_heads(x, node.attribute("num_heads", 0))
    batch, _, length, head_size = heads.shape
    pairs = (node.attribute("rotary_embedding_dim") or head_size) // 2

    def for_each_token(cache: Tensor) -> Tensor:
        rows = cache if positions is None else cache.gather(positions)
        shape = [1 if rows.dim(0) == 1 else batch, length, pairs]
        return rows.assume(shape).respell(1, [1], 0)

    cos, sin = for_each_token(node[1]), for_each_token(node[2])
    result = attention.rotate(heads, cos, sin, interleaved=node.flag("interleaved"))
    return result if x.rank == 4 else attention.merge_heads(result)
