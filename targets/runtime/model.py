"""A compiled model, as its user sees it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.calls import public
from ...dialects.core.interface.forks import cached_property
from ...dialects.core.interface.forms import Boundary
from ...dialects.core.interface.signature import Signature, TensorSpec
from . import files, wasm
from .carrying import Carrier
from .cpu import CpuExecutor, refusal
from .device import DeviceExecutor
from .drivers import Timeline
from .exchange import Exchange, has_gpu_tensor
from .folders import read_folder
from .memory import REMEMBERED_SIZES, allocator
from .native import generate
from .pool import MAX_THREADS, default_threads
from .programs import CpuProgram, DeviceProgram, Program, expanded
from .session import Session
from .storage import Storage
from .vendors import VENDORS

_SOURCES = {
    "opencl": ("opencl",),
    "cuda": ("ptx", "asm"),
    "rocm": (),
    "webgpu": ("wgsl",),
    "webgl": ("glsl",),
}
"""The forms under which `source` gives a device's code, if that is text."""


class Executor(Protocol):
    @property
    def storage(self) -> Storage:
        """Where sessions keep their state. `run` takes its tensors in place of arrays."""
        ...

    def run(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array] | None:
        """Run on checked inputs, and fill the outputs. Gives those that it has made itself.

        Runs share `symbols`, so it must not be changed.
        """
        ...

    def release_memory(self) -> None:
        """Drop the working memory that no run is using."""
        ...


def _executor_for(
    program: Program, threads: int, device: int | None, timeline: Timeline | None
) -> Executor:
    if isinstance(program, DeviceProgram):
        return DeviceExecutor(program, device, timeline)
    if device is not None:
        raise InputError(f"the target {program.family} has no devices, so leave `device` out")
    return CpuExecutor(program, threads) if program.family == "cpu" else wasm.WasmExecutor(program)


def _sized(
    signature: Signature, *shapes: tuple[int, ...]
) -> tuple[dict[str, int], list[tuple[str, Callable[[], Array]]]]:
    """Check the inputs' shapes. Gives the symbols' sizes, and a way to allocate each output."""
    sizes = signature.sizes_for(*shapes)
    return sizes, [(spec.name, allocator(spec, sizes)) for spec in signature.outputs]


class Model:
    """Call it, or `run` it, from any number of threads. Its outputs belong to the caller."""

    def __init__(
        self,
        program: Program,
        threads: int,
        device: int | None = None,
        timeline: Timeline | None = None,
    ) -> None:
        self._program, self._threads, self._signature = program, threads, program.signature
        self._device, self._executor = device, _executor_for(program, threads, device, timeline)
        self._exchange: Exchange | None = None
        if program.family in VENDORS:
            vendor = functools.partial(VENDORS[program.family], device or 0)
            self._exchange = Exchange(program.signature, vendor)
        self._sized = functools.lru_cache(REMEMBERED_SIZES)(
            functools.partial(_sized, self._signature)
        )
        self._boundary = Boundary(program.signature)
        self._has_edge = bool(program.signature.edge)

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return self._boundary.inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return self._boundary.outputs

    @public('model.run({"name": array})')
    def run(
        self, feeds: Mapping[str, Any], out: Mapping[str, Array] | None = None
    ) -> dict[str, Any]:
        """The outputs by name, in the graph's order. Those in `out` are written to its arrays.

        If an input is in the memory of the model's GPU, the other outputs stay there.
        """
        try:
            if self._has_edge:
                return self._boundary.run(self._run_tensors, feeds, out)
            return self._run_tensors(feeds, out)
        except InputError as error:
            failure = error
        return self._run_refused(feeds, out, failure)

    def _run_refused(
        self, feeds: Mapping[str, Any], out: Mapping[str, Array] | None, failure: InputError
    ) -> dict[str, Any]:
        """A subclass may have another way to run what this code has refused."""
        raise failure

    def _run_tensors(
        self, feeds: Mapping[str, Any], out: Mapping[str, Array] | None
    ) -> dict[str, Array]:
        # A small model is called thousands of times a second, so each line here counts.
        if self._exchange and (has_gpu_tensor(feeds) or has_gpu_tensor(out)):
            return self._run_with_gpu_tensors(self._exchange, feeds, out)
        inputs, shapes = self._signature.arrays(feeds)
        sizes, allocators = self._sized(*shapes)
        if out is not None:
            self._signature.check_out(out, inputs, sizes)
        return self._execute(inputs, sizes, allocators, out)

    def _run_with_gpu_tensors(
        self, exchange: Exchange, feeds: Mapping[str, Any], out: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        inputs = exchange.inputs(self._signature.inputs, feeds)
        sizes, allocators = self._sized(*(each.shape for each in inputs))
        if has_gpu_tensor(feeds):
            allocators = [(x.name, exchange.allocator(x, sizes)) for x in self._signature.outputs]
        targets = None if out is None else exchange.targets(out, sizes)
        return {**self._execute(inputs, sizes, allocators, targets), **(out or {})}

    def _execute(
        self,
        inputs: Sequence[Array],
        sizes: dict[str, int],
        allocators: Sequence[tuple[str, Callable[[], Array]]],
        out: Mapping[str, Array] | None,
    ) -> dict[str, Array]:
        signature = self._signature
        if signature.seed:
            sizes = signature.seeded(sizes)
        results: dict[str, Array] = {}
        for name, allocate in allocators:
            results[name] = out[name] if out and name in out else allocate()
        for name in signature.updated:
            if not (out and name in out):
                results[name].fill(0)
        if made := self._executor.run(inputs, [*results.values()], sizes):
            results |= made
        return results

    @public('model.session(), or with first values as model.session({"past": array})')
    def session(self, first: Mapping[str, Any] | None = None) -> Session:
        """A holder of the state that `stair.compile` was told of. It starts with the values in
        `first`, and otherwise empty along an axis that grows, or as zeros."""
        if not self._compiled().signature.state:
            example = 'stair.compile(source, state={"past": "present"})'
            raise InputError(f"the model has no state; name it as in {example}")
        return Session(self.run, self._carrier, self._exchange, {} if first is None else first)

    @cached_property
    def _carrier(self) -> Carrier:
        return Carrier(self._signature, self._executor.run, self._executor.storage)

    @cached_property
    def _input_names(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.inputs)

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        """The output, or a tuple if there are several."""
        names = self._input_names
        if len(positional) > len(names):
            raise InputError(
                f"{len(positional)} inputs were given; the model takes {list(self.inputs)}"
            )
        for place, value in enumerate(positional):
            if names[place] in named:
                raise InputError(f"the input {names[place]!r} is given twice")
            named[names[place]] = value
        outputs = tuple(self.run(named).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def release_memory(self) -> None:
        """Give back the working memory, which is as large as the largest run has needed. The next
        run allocates what it needs. Runs that are under way, and sessions' states, keep theirs."""
        self._executor.release_memory()
        if self._exchange:
            self._exchange.release_memory()

    @public('model.source("llvm")')
    def source(self, form: str) -> str:
        """The generated code, as "llvm", "asm", "ptx", "opencl", "wgsl" or "glsl", by target."""
        program, forms = self._compiled(), dict[str, Callable[[], str]]()
        if program.llvm:
            forms["llvm"] = lambda: expanded(program.llvm)
            forms["asm"] = lambda: generate(forms["llvm"](), program.processor, "asm").decode()
        if isinstance(program, DeviceProgram):
            forms |= dict.fromkeys(_SOURCES[program.family], program.code.decode)
        if form not in forms:
            raise InputError(f"there is no source {form!r}; this target has {', '.join(forms)}")
        return forms[form]()

    @public('model.save("model.stair")')
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the code and the weights to one file, for `stair.load`."""
        files.write_atomically(Path(path), files.dump(self._compiled()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (b"".join(files.dump(self._compiled())), self._threads, self._device)

    def _compiled(self) -> Program:
        return self._program

    def __repr__(self) -> str:
        return f"<stair.Model {list(self.inputs)} -> {list(self.outputs)}>"


def program_of(model: Model) -> Program:
    return model._compiled()  # pyright: ignore[reportPrivateUsage]


def thread_count(threads: Any) -> int:
    count: Any = default_threads() if threads is None else threads
    if not (isinstance(count, Integral) and 1 <= int(count) <= MAX_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    return int(count)


def device_number(device: Any) -> int | None:
    if device is not None and not (isinstance(device, Integral) and int(device) >= 0):
        raise InputError(f"device must be a whole number from 0, not {device!r}")
    return None if device is None else int(device)


def read_program(path: Path) -> Program:
    if path.suffix.lower() in (".onnx", ".mlir") and path.is_file() and not files.is_saved(path):
        raise InputError(f"{path} is not a saved Stair model: use stair.compile({str(path)!r})")
    program = (
        read_folder(path) if path.is_dir() else files.parse(files.lasting_bytes(path), str(path))
    )
    if not isinstance(program, CpuProgram | DeviceProgram):
        raise Error(f"{path} holds no model")
    return program


@public('stair.load("model.stair", threads=2), with the path of what `save` wrote')
def load(
    path: str | os.PathLike[str], *, threads: int | None = None, device: int | None = None
) -> Model:
    """Load a saved model, or a folder that was exported for a device. `device` is the number that
    `stair devices` gives the one to run on.

    It holds native code, so trust it as you would a shared library.
    """
    program = read_program(Path(path))
    if program.family == "cpu" and (cause := refusal(program.processor)):
        raise Error(f"{path}: {cause}")
    return Model(program, thread_count(threads), device_number(device))


def _unpickle(data: bytes, threads: int, device: int | None = None) -> Model:
    return Model(files.parse(np.frombuffer(data, np.uint8), "the pickled model"), threads, device)
