"""Another name that ONNX Runtime has for the same classes."""

from importlib import import_module

__getattr__ = import_module("stair.tools.ort.capi.onnxruntime_pybind11_state").__getattr__
