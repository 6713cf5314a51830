"""The settings that ONNX Runtime keeps for a whole process."""

from __future__ import annotations

import warnings
from typing import Any

from ...dialects.core.interface.forks import import_whole
from ...targets.runtime.pool import MAX_THREADS
from .options import SessionOptions

VERSION = "1.32.0"
"""The release of ONNX Runtime whose interface this follows. Programs compare it with a minimum."""

_shared_threads = 0


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    own = import_whole("importlib.metadata").version("stair")
    return f"Stair {own}, with the interface of ONNX Runtime {VERSION}"


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    global _shared_threads
    _shared_threads = intra_op_num_threads


def threads_for(options: SessionOptions) -> int | None:
    """None leaves the choice to Stair."""
    count = options.intra_op_num_threads if options.use_per_session_threads else _shared_threads
    return min(count, MAX_THREADS) if count > 0 else None


def set_seed(seed: int, /) -> None:
    message = "set_seed has no effect in Stair: give each random operator a `seed` attribute"
    warnings.warn(message, stacklevel=2)


def set_default_logger_severity(severity: int, /) -> None:
    """Stair logs through Python's logger `stair`, which the program configures."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Stair logs through Python's logger `stair`, which the program configures."""


def disable_telemetry_events() -> None:
    """Stair has no telemetry."""


def enable_telemetry_events() -> None:
    """Stair has no telemetry."""


def preload_dlls(*libraries: Any, **named: Any) -> None:
    """Stair needs a GPU's driver, but none of the vendor's libraries."""
