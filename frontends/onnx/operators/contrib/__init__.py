"""The definitions of ONNX Runtime's own operators, which it calls contrib operators.

Its optimiser, its quantisers and its model builder write them into ONNX files.
"""

from . import attention, fused, grouped_attention, normalizations, packed_weights, quantized

__all__ = [
    "attention",
    "fused",
    "grouped_attention",
    "normalizations",
    "packed_weights",
    "quantized",
]
