"""The operators of the domain `ai.onnx.ml`: classical machine learning.

Where the specification leaves a case open, as it does for binary classifiers, they do what ONNX
Runtime does, since the converters are tested against that.
"""

from . import encoders, features, linear, trees

__all__ = ["encoders", "features", "linear", "trees"]
