"""Running a program on this processor: one native call for each inference."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from threading import get_ident, main_thread

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from .callback import ARGUMENT_TYPES, Callback
from .drivers import raw_bytes
from .frame import ENTRY, OUT_OF_MEMORY, Slot, watch_offset
from .heap import NO_ROOM, Heap
from .memory import address, aligned, aligned_bytes, new_output
from .native import Library, Processor, host_processor
from .pool import pool_for
from .programs import CpuProgram
from .watch import Watch, Watcher, function_address

_LEVELS = {
    "x86-64-v2": {"sse4.2", "popcnt"},
    "x86-64-v3": {"avx2", "fma", "bmi2", "f16c", "movbe", "lzcnt"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "generic": set[str](),
}
"""The features that these names imply, as far as they tell processors apart."""


def refusal(processor: Processor) -> str | None:
    """Why code for `processor` can't run here, if it can't."""
    host = host_processor()
    if (processor.architecture, processor.system) != (host.architecture, host.system):
        return f"this code is for {processor.triple}, but this machine is {host.triple}"
    if missing := (processor.features | _LEVELS.get(processor.cpu, set())) - host.features:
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

    def __init__(self, program: CpuProgram, threads: int) -> None:
        self._program, self._threads = program, threads
        self._weights = [aligned(array) for array in program.weights]
        self._table = np.array([address(array) for array in self._weights], np.uint64)
        self._first_tensor = Slot.SYMBOLS + len(program.signature.symbols)
        self._idle: list[_Workspace] = []
        self._refusal = refusal(program.processor)
        if self._refusal is None:
            self._library = Library(program.objects, [ENTRY])
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)  # this releases the GIL
            self._entry = prototype(self._library.addresses[ENTRY])

    def __call__(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array] | None:
        program = self._program
        try:  # each concurrent run has a workspace of its own, and `pop` is atomic
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._new_workspace()
        frame, pool = workspace.frame, pool_for(self._threads)
        if symbols != workspace.symbols or pool is not workspace.pool:
            workspace.prepare(symbols, pool)
        for place, array in enumerate((*inputs, *outputs), self._first_tensor):
            frame[place] = address(array)
        callback = workspace.callback((self._weights, inputs, outputs)) if program.calls else None
        # Only the main thread runs the handlers of signals.
        frame[workspace.check_word] = workspace.watcher.check * (get_ident() == main_thread().ident)
        try:
            failure = self._entry(frame)
        finally:  # a workspace that was stopped halfway is not used again
            if workspace.watcher.errors:
                workspace.watcher.raise_errors()
        del callback
        found = workspace.data_dependent_outputs() if workspace.heap and not failure else None
        self._idle.append(workspace)
        if failure:
            raise failure_of(program, failure)
        return found

    def _new_workspace(self) -> _Workspace:
        if self._refusal is not None:
            raise Error(self._refusal)
        return _Workspace(self._program, self._threads, address(self._table))


class _Workspace:
    """The memory and the frame for one run at a time. It is kept for the next run to reuse."""

    def __init__(self, program: CpuProgram, threads: int, weights: int) -> None:
        self.program, self.threads, self.memory = program, threads, aligned_bytes(0)
        self.symbols: Mapping[str, int] | None = None
        self.pool: tuple[int, int] | None = None
        watch = watch_offset(program.signature)
        self.frame = frame = (ctypes.c_uint64 * (watch + Watch.WORDS))()
        self.watcher = Watcher(ctypes.addressof(frame) + 8 * watch)
        self.check_word = watch + Watch.CHECK
        self.heap = Heap(program.heap_blocks, self.watcher) if program.heap_blocks else None
        frame[watch + Watch.CALLBACK] = function_address(self.watcher.signal_callback)
        frame[Slot.WEIGHTS], frame[Slot.THREADS] = weights, threads
        frame[Slot.HEAP], frame[Slot.GROW] = self.heap.words if self.heap else (0, 0)

    def prepare(self, symbols: Mapping[str, int], pool: tuple[int, int]) -> None:
        program, frame, arena = self.program, self.frame, int(self.program.arena.evaluate(symbols))
        size = arena + int(program.scratch.evaluate(symbols)) * self.threads
        if self.memory.size < size:
            self.memory = aligned_bytes(size)
        frame[Slot.POOL], frame[Slot.PARALLEL_FOR] = self.pool = pool
        frame[Slot.ARENA], frame[Slot.SCRATCH] = address(self.memory), address(self.memory) + arena
        for place, name in enumerate(program.signature.symbols, Slot.SYMBOLS):
            frame[place] = symbols[name]
        self.symbols = None if self.heap else symbols  # a run with a heap changes its frame

    def callback(self, arrays: object) -> object:
        """The function that makes the packed calls of a run. The caller keeps it until the end."""
        owners, watcher = (self.memory, self.heap, arrays), self.watcher
        call = Callback(self.program.calls, self.sizes, owners, watcher.errors)
        guarded = watcher.guarded(call, *ARGUMENT_TYPES)
        self.frame[Slot.INVOKE] = function_address(guarded)
        return guarded

    def sizes(self) -> dict[str, int]:
        return dict(zip(self.program.signature.symbols, self.frame[Slot.SYMBOLS :], strict=False))

    def data_dependent_outputs(self) -> dict[str, Array]:
        """Copies of the outputs that the run has left in the first blocks of the heap."""
        signature, results = self.program.signature, dict[str, Array]()
        blocks = self.heap.blocks if self.heap else ()
        for block, place in zip(blocks, signature.late_outputs, strict=False):
            spec = signature.outputs[place]
            output = results[spec.name] = new_output(spec, self.sizes())
            raw_bytes(output)[:] = block[: output.nbytes]
        return results
