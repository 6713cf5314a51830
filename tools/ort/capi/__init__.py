"""The place from which programs import ONNX Runtime's exceptions.

Python loads these files anew under each name that the parent has, such as `onnxruntime.capi`. So
they define nothing themselves, and have no relative imports.
"""

from importlib import import_module

import_module(f"{__name__}.onnxruntime_pybind11_state")
