"""Upstream MLIR as a way in: `func`, `linalg` on tensors, `tensor`, `arith` and `math`."""
