"""The exceptions, and the classes that ONNX Runtime's native module has as well."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    for home in map(import_module, ("stair.tools.ort.errors", "stair.tools.ort")):
        if name in home.__all__:
            return getattr(home, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
