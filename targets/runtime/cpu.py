"""Running a program on this processor: one native call for each inference."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Mapping, Sequence
from threading import get_ident, main_thread
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.signature import Signature
from .callback import ARGUMENT_TYPES, Callback
from .formulas import formula
from .frame import ENTRY, OUT_OF_MEMORY, Slot, watch_offset
from .heap import NO_ROOM, Heap
from .memory import REMEMBERED_SIZES, address, aligned, aligned_bytes
from .native import Library, Processor, host_processor
from .pool import pool_for
from .programs import CpuProgram
from .storage import HostStorage
from .system.loading import function_address
from .watch import Watch, Watcher

_V2 = {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}
_V3 = {*_V2, "avx", "avx2", "fma", "bmi", "bmi2", "f16c", "movbe", "lzcnt"}
_LEVELS = {
    "x86-64-v2": _V2,
    "x86-64-v3": _V3,
    "x86-64-v4": {*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "generic": set[str](),
}
"""The features that these names imply, as far as they tell processors apart."""

# Looking up a member of an enum takes longer than the store that it is for.
_POOL, _PARALLEL_FOR, _ARENA, _SCRATCH, _SYMBOLS = map(
    int, (Slot.POOL, Slot.PARALLEL_FOR, Slot.ARENA, Slot.SCRATCH, Slot.SYMBOLS)
)


def needed_features(processor: Processor) -> frozenset[str]:
    return processor.features | _LEVELS.get(processor.cpu, set())


def refusal(processor: Processor) -> str | None:
    """Why code for `processor` can't run here, if it can't."""
    host = host_processor()
    if (processor.architecture, processor.system) != (host.architecture, host.system):
        return f"this code is for {processor.triple}, but this machine is {host.triple}"
    if missing := needed_features(processor) - host.features:
        return f"this code needs {', '.join(sorted(missing))}, which this processor lacks"
    if processor.cpu not in (host.cpu, *_LEVELS) and not processor.features:
        return f"this code is for the processor {processor.cpu}, but this one is {host.cpu}"
    return None


def failure_of(program: CpuProgram, result: int) -> Error:
    """The error for a result of the entry point that is not 0."""
    if result == OUT_OF_MEMORY:
        return Error(NO_ROOM)
    return InputError(program.failures[result - 1])


class CpuExecutor:
    """Code that this machine can't run is refused only at its first run, so it can be saved."""

    storage = HostStorage(grows_in_place=True)

    def __init__(self, program: CpuProgram, threads: int) -> None:
        self._program, self._threads = program, threads
        self._weights = [aligned(array) for array in program.weights]
        self._table = np.array([address(array) for array in self._weights], np.uint64)
        self._first_tensor = _SYMBOLS + len(program.signature.symbols)
        self._idle: list[_Workspace] = []
        self._refusal = refusal(program.processor)
        if self._refusal is None:
            self._library = Library(program.objects, [ENTRY])
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)  # this releases the GIL
            self._entry = prototype(self._library.addresses[ENTRY])

    def run(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array] | None:
        try:  # each concurrent run has a workspace of its own, and `pop` is atomic
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._new_workspace()
        frame, pool, place = workspace.frame, pool_for(self._threads), self._first_tensor
        if symbols is not workspace.symbols or pool is not workspace.pool:
            workspace.prepare(symbols, pool)
        for array in (*inputs, *outputs):
            frame[place] = address(array)
            place += 1
        if callback := workspace.callback:
            callback.start((workspace.memory, workspace.heap, self._weights, inputs, outputs))
        # Only the main thread runs the handlers of signals.
        frame[workspace.check_word] = workspace.watcher.check * (get_ident() == main_thread().ident)
        try:
            failure = self._entry(workspace.frame_address)
        finally:  # a workspace that was stopped halfway is not used again
            if workspace.watcher.errors:
                workspace.watcher.raise_errors()
        if callback:
            callback.end()
        found = workspace.take_from_heap(bool(failure)) if workspace.heap else None
        self._idle.append(workspace)
        if failure:
            raise failure_of(self._program, failure)
        return found

    def release_memory(self) -> None:
        self._idle.clear()

    def _new_workspace(self) -> _Workspace:
        if self._refusal is not None:
            raise Error(self._refusal)
        return _Workspace(self._program, self._threads, address(self._table))


class _Workspace:
    """The memory and the frame for one run at a time. It is kept for the next run to reuse."""

    def __init__(self, program: CpuProgram, threads: int, weights: int) -> None:
        signature, remembered = program.signature, functools.lru_cache(REMEMBERED_SIZES)
        self.memory = aligned_bytes(0)
        self.symbols: Mapping[str, int] | None = None
        self.pool: tuple[int, int] | None = None
        self._names = signature.symbols
        total = program.arena + program.scratch * threads
        self._bytes_for = remembered(formula([program.arena, total], self._names))
        """Those of the arena, and those with the threads' scratch."""
        self._late_outputs = remembered(functools.partial(_late_outputs, signature))

        watch = watch_offset(signature)
        self.frame = frame = (ctypes.c_uint64 * (watch + Watch.WORDS))()
        self.frame_address = ctypes.addressof(frame)
        words = memoryview(frame).cast("B").cast("Q")
        self._sizes = sizes = words[Slot.SYMBOLS :][: len(self._names)]
        self._head, self._prepared = words[: Slot.SYMBOLS + len(sizes)].cast("B"), b""
        """The words up to the last symbol, and what they are at the start of a run."""
        self.watcher = watcher = Watcher(self.frame_address + 8 * watch)
        self.check_word = watch + Watch.CHECK
        self.heap = Heap(program.heap_blocks, watcher) if program.heap_blocks else None
        frame[watch + Watch.CALLBACK] = function_address(watcher.signal_callback)
        frame[Slot.WEIGHTS], frame[Slot.THREADS] = weights, threads
        frame[Slot.HEAP], frame[Slot.GROW] = self.heap.words if self.heap else (0, 0)
        self.callback = None
        if program.calls:
            self.callback = Callback(program.calls, signature.symbols, sizes, watcher.errors)
            self._invoke = watcher.guarded(self.callback, *ARGUMENT_TYPES)
            frame[Slot.INVOKE] = function_address(self._invoke)

    def prepare(self, symbols: Mapping[str, int], pool: tuple[int, int]) -> None:
        sizes = [symbols[name] for name in self._names]
        arena, total = self._bytes_for(*sizes)
        self.symbols = None
        if self.memory.size < total:
            self.memory = aligned_bytes(total)
        start, frame = address(self.memory), self.frame
        frame[_POOL], frame[_PARALLEL_FOR] = self.pool = pool
        frame[_ARENA], frame[_SCRATCH] = start, start + arena
        frame[_SYMBOLS : _SYMBOLS + len(sizes)] = sizes
        self.symbols, self._prepared = symbols, self._head.tobytes()

    def take_from_heap(self, has_failed: bool) -> dict[str, Array]:
        """The outputs that the run has left in the first blocks of the heap. Such a run
        changes its frame, which is put back for the next."""
        assert self.heap is not None
        outputs = () if has_failed else self._late_outputs(*self._sizes)
        self._head[:] = self._prepared
        results: dict[str, Array] = {}
        for block, (name, shape, dtype) in enumerate(outputs):
            results[name] = self.heap.take(block, shape, dtype)
        return results


def _late_outputs(
    signature: Signature, *sizes: int
) -> list[tuple[str, tuple[int, ...], np.dtype[Any]]]:
    symbols = dict(zip(signature.symbols, sizes, strict=True))
    specs = (signature.outputs[place] for place in signature.late_outputs)
    return [(spec.name, spec.shape_at(symbols), spec.dtype) for spec in specs]
