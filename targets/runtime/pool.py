"""The native thread pools: one for each thread count, shared by all models."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path

from ...dialects.core.interface.forks import Lock, after_fork
from .native import Library, Processor, generate, host_processor
from .system.cores import physical_cores
from .system.cores import usable_cores as usable_cores
from .system.systems import system_of

MAX_THREADS = 1024

_RELAX = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    "aarch64": "call void @llvm.aarch64.hint(i32 1)",
}

_pools: dict[int, tuple[int, int]] = {}
_lock = Lock()


def default_threads() -> int:
    """A second thread on a core adds no vector units, and would spin against the first."""
    return min(usable_cores(), physical_cores(), MAX_THREADS)


def pool_for(threads: int) -> tuple[int, int]:
    """The addresses of a pool and of `stair_parallel_for`. One thread needs neither."""
    if threads == 1:
        return 0, 0
    if threads not in _pools:
        with _lock.held():
            if threads not in _pools:
                code = _library().addresses
                create = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(code["stair_create_pool"])
                _pools[threads] = create(threads), code["stair_parallel_for"]
    return _pools[threads]


def pool_text(processor: Processor) -> str:
    relax = _RELAX.get(processor.architecture, "")
    text = Path(__file__).with_name("pool.ll").read_text("utf-8")
    text += system_of(processor.triple).llvm_text()
    return text + f"define internal void @relax() {{\n  {relax}\n  ret void\n}}\n"


@cache
def _library() -> Library:
    host = host_processor()
    library = Library(
        [generate(pool_text(host), host, "object")], ["stair_create_pool", "stair_parallel_for"]
    )
    library.keep_forever()
    return library


after_fork(_pools.clear)  # a child has none of its parent's threads, so it starts its own
