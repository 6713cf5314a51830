"""Stair: a tensor compiler that takes ONNX models, one visible step at a time, to fast code."""

import os.path
from typing import TYPE_CHECKING, Any

from .dialects.core.errors import Error, InputError, UnsupportedError
from .dialects.core.interface.forks import import_whole

if TYPE_CHECKING:
    from .dialects.core.interface.packed import register_function
    from .dialects.interpreter.machine import interpret
    from .frontends.builder import GraphBuilder
    from .frontends.kernels.definitions import KernelBuilder
    from .frontends.kernels.loops import LoopBuilder
    from .frontends.tensor import Tensor
    from .pipelines.building import read
    from .pipelines.checking.report import check
    from .pipelines.compiler import compile
    from .pipelines.named import pipeline
    from .pipelines.pipeline import Pipeline
    from .pipelines.tuning.tuner import tune
    from .targets.runtime.model import Model, load
    from .targets.runtime.session import Session

__all__ = [
    "Error",
    "GraphBuilder",
    "InputError",
    "KernelBuilder",
    "LoopBuilder",
    "Model",
    "Pipeline",
    "Session",
    "Tensor",
    "UnsupportedError",
    "check",
    "compile",
    "interpret",
    "load",
    "pipeline",
    "read",
    "register_function",
    "tune",
]

# A file `onnxruntime.py` beside this one would hide the real package from programs started here.
__path__.append(os.path.join(os.path.dirname(__file__), "tools", "aliases"))

# Each is imported on first use, so that running compiled code needs neither xDSL nor ONNX.
_HOMES = {
    "GraphBuilder": ".frontends.builder",
    "KernelBuilder": ".frontends.kernels.definitions",
    "LoopBuilder": ".frontends.kernels.loops",
    "Model": ".targets.runtime.model",
    "Pipeline": ".pipelines.pipeline",
    "Session": ".targets.runtime.session",
    "Tensor": ".frontends.tensor",
    "check": ".pipelines.checking.report",
    "compile": ".pipelines.compiler",
    "interpret": ".dialects.interpreter.machine",
    "pipeline": ".pipelines.named",
    "load": ".targets.runtime.model",
    "read": ".pipelines.building",
    "register_function": ".dialects.core.interface.packed",
    "tune": ".pipelines.tuning.tuner",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_whole("importlib.metadata").version("stair")
    if name in ("onnx_backend", "onnxruntime"):
        return import_whole(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_whole(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
