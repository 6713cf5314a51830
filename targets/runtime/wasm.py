"""Running a program that was compiled to WebAssembly, through wasmtime."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import Lock, no_fork
from .cpu import failure_of
from .drivers import raw_bytes
from .extras import import_extra
from .frame import Slot, watch_offset
from .memory import new_output
from .programs import CpuProgram
from .storage import HostStorage
from .watch import Watch


def support_text() -> str:
    """The LLVM IR that is linked with each model."""
    text = Path(__file__).with_name("wasm.ll").read_text("utf-8")
    return text.replace("$GROW", str(Slot.GROW.value))


BRIEF_SECONDS = 0.1
"""A run that is known to end so soon need not be interruptible."""


class WasmExecutor:
    """It needs wasmtime only from its first run on. It does one run at a time."""

    storage = HostStorage(grows_in_place=False)

    def __init__(self, program: CpuProgram) -> None:
        self._program, self._lock = program, Lock()
        self._instances: dict[int, _Instance] = {}
        """One for each process, since a fork may catch an instance in the middle of a run."""

    def run(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array]:
        with self._lock.held():
            if (process := os.getpid()) not in self._instances:
                self._instances[process] = _Instance(self._program)
            return self._instances[process].run(inputs, outputs, symbols)

    def release_memory(self) -> None:
        """An instance's memory can't shrink, so the next run makes a new one."""
        with self._lock.held():
            self._instances.pop(os.getpid(), None)


@cache
def _first_process() -> int:
    return os.getpid()


class _Instance:
    @no_fork()
    def __init__(self, program: CpuProgram) -> None:
        wasmtime, self._program = import_extra("wasmtime", "wasm"), program
        options = wasmtime.Config()
        options.parallel_compilation = _first_process() == os.getpid()  # a fork loses its threads
        engine = wasmtime.Engine(options)
        self._store = wasmtime.Store(engine)
        module = wasmtime.Module(engine, program.objects[0])
        self._exports = wasmtime.Instance(self._store, module, []).exports(self._store)
        # At exit this comes before Python takes wasmtime's bindings apart, as `__del__` may not.
        weakref.finalize(self, _close, self._store, module, engine)
        self._brief_at: Mapping[str, int] | None = None
        """The sizes of the last run, if that was brief."""
        self._weights = self._put(np.array(list(map(self._put, program.weights)), np.int64))
        self._mark = self._reserve(0)

    def _reserve(self, size: int) -> int:
        if not (address := self._exports["reserve"](self._store, min(size, 2**40)) % 2**32):
            raise Error(f"there is not enough memory for {size:,} bytes; WebAssembly has 4 GiB")
        return address

    def _bytes(self, address: int, size: int) -> Array:
        """A view of the instance's memory, which is valid until more is reserved."""
        start = ctypes.addressof(self._exports["memory"].data_ptr(self._store).contents)
        memory: Any = (ctypes.c_uint8 * size).from_address(start + address)
        return np.frombuffer(memory, np.uint8)

    def _put(self, array: Array) -> int:
        address = self._reserve(array.nbytes)
        self._bytes(address, array.nbytes)[:] = raw_bytes(np.ascontiguousarray(array))
        return address

    def _words(self, address: int, count: int) -> list[int]:
        return self._bytes(address, 8 * count).view(np.int64).tolist()

    def _call(self, frame: int, symbols: Mapping[str, int]) -> int:
        """WebAssembly can't call Python's signal handlers, so a run that may be long takes another
        thread, and this one waits."""
        call = partial(self._exports["run"], self._store, ctypes.c_int32(frame).value)
        signature = self._program.signature
        if symbols == self._brief_at or threading.current_thread() is not threading.main_thread():
            return call()
        stop = self._bytes(frame + 8 * (watch_offset(signature) + Watch.STOP), 1)
        start = monotonic()
        with ThreadPoolExecutor(1) as thread:
            try:
                result: int = thread.submit(call).result()
            finally:
                stop[0] = 1  # wasmtime's memory grows in place
        is_brief = not signature.late and not result and monotonic() - start < BRIEF_SECONDS
        self._brief_at = symbols if is_brief else None
        return result

    def run(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array]:
        program, signature = self._program, self._program.signature
        self._exports["release"](self._store, ctypes.c_int32(self._mark).value)
        heap = self._put(np.zeros(2 * program.heap_blocks, np.int64))
        places = list(map(self._put, (*inputs, *outputs)))
        given = [symbols[name] for name in signature.symbols] + places
        words = np.array([0] * Slot.SYMBOLS + given + [0] * Watch.WORDS)
        words[[Slot.WEIGHTS, Slot.HEAP, Slot.THREADS]] = self._weights, heap, 1
        words[Slot.ARENA] = self._reserve(int(program.arena.evaluate(symbols)))
        words[Slot.SCRATCH] = self._reserve(int(program.scratch.evaluate(symbols)))
        frame = self._put(words)
        if result := self._call(frame, symbols):
            raise failure_of(program, result)

        found = self._words(frame, len(words))[Slot.SYMBOLS :]
        sizes, data_dependent = (
            dict(zip(signature.symbols, found, strict=False)),
            dict[str, Array](),
        )
        results, places = list(outputs), places[len(inputs) :]
        for block, number in enumerate(signature.late_outputs):
            spec = signature.outputs[number]
            results[number] = data_dependent[spec.name] = new_output(spec, sizes)
            (places[number],) = self._words(heap + 16 * block, 1)
        for array, address in zip(results, places, strict=True):
            raw_bytes(array)[:] = self._bytes(address, array.nbytes)
        return data_dependent


def _close(*parts: Any) -> None:
    for part in parts:
        part.close()
