"""The definitions of ATen's operators. PyTorch's own decompositions bring the others to these."""

from . import arithmetic, indexing, layers, movement, reductions

__all__ = ["arithmetic", "indexing", "layers", "movement", "reductions"]
