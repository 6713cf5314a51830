"""ONNX's matrix products and contractions."""

from __future__ import annotations

from ....dialects.core.ops import require
from ...operators import products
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
