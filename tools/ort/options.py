"""The options of sessions and of runs. Most steer only ONNX Runtime's insides, and do nothing."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from . import errors
from .errors import WrongTypeError, WrongUseError
from .values import OrtValue


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """Each public attribute of the class is an option, with its default."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            value = self._checked(name, value)
        super().__setattr__(name, value)

    def _checked(self, name: str, value: Any) -> Any:
        if not hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        kind: type[Any] = getattr(type(self), name).__class__
        if kind in (int, bool) and (hasattr(value, "__index__") or type(value) is np.bool_):
            return kind(value)
        if not isinstance(value, kind):
            raise WrongTypeError(f"the option {name} is of type {kind.__name__}, unlike {value!r}")
        return value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise WrongUseError(f"{type(self).__name__} has no configuration entry {key!r}")
        return self._entries[key]

    def _add_entry(self, key: Any, value: Any) -> None:
        if not (isinstance(key, str) and isinstance(value, str)):
            raise WrongTypeError(f"an entry is two strings, unlike {key!r} and {value!r}")
        self._entries[key] = value


class RunOptions(_Options):
    only_execute_path_to_fetches: bool = False
    terminate: bool = False

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._entry(key)


class Overrides:
    """The options that change the model itself."""

    def __init__(self) -> None:
        self.sizes_by_name: dict[str, int] = {}
        self.sizes_by_denotation: dict[str, int] = {}
        self.initializers: dict[str, Array] = {}
        self.required: set[str] = set()
        """The initializers that the model must have. Others may be meant for another model."""
        self.files: dict[str, Array] = {}


class SessionOptions(_Options):
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    def __init__(self) -> None:
        super().__init__()
        self._overrides = Overrides()

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._overrides.sizes_by_name[name] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._overrides.sizes_by_denotation[denotation.lower()] = operator.index(size)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        self._overrides.initializers[name] = value.numpy()

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue], /
    ) -> None:
        if len(names) != len(values):
            raise WrongUseError(f"there are {len(names)} names for {len(values)} initializers")
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)
        self._overrides.required.update(names)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        if not len(names) == len(buffers) == len(lengths):
            raise WrongUseError("each file needs a name, a buffer and a length")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._overrides.files[name] = np.frombuffer(buffer, np.uint8)[:length]

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: str, /) -> None:
        raise errors.NotImplemented.of(
            f"Stair can't load {path}, whose operators are written for ONNX Runtime's C interface"
        )


def overrides_of(options: SessionOptions) -> Overrides:
    return options._overrides  # pyright: ignore[reportPrivateUsage]


def entry_of(options: SessionOptions, key: str) -> str | None:
    return options._entries.get(key)  # pyright: ignore[reportPrivateUsage]
