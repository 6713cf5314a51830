"""Printing structured ops on tensors as upstream MLIR's `linalg`."""
