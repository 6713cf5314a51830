"""The definitions of ONNX's operators, by family.

Each reads a node's attributes, as its opset means them, and calls a method of `Tensor` or a layer
of `frontends/operators/`.
"""

from ..node import OPERATORS
from . import (
    arithmetic,
    contrib,
    control,
    detection,
    gathering,
    ml,
    movement,
    ngrams,
    normalizations,
    optimizers,
    products,
    quantized,
    randomness,
    recurrent,
    reductions,
    resizing,
    sampling,
    sequences,
    signal,
    windows,
)

__all__ = [
    "OPERATORS",
    "arithmetic",
    "contrib",
    "control",
    "detection",
    "gathering",
    "ml",
    "movement",
    "ngrams",
    "normalizations",
    "optimizers",
    "products",
    "quantized",
    "randomness",
    "recurrent",
    "reductions",
    "resizing",
    "sampling",
    "sequences",
    "signal",
    "windows",
]
