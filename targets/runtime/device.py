"""Running a launch plan on a device.

A run puts its inputs, all of its launches and its outputs on one queue, and waits once, at the
end. Only a packed call, or a size that depends on data, makes it wait earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from time import monotonic

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.forks import Lock
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.index import is_satisfied
from .device_storage import DeviceArray, DeviceStorage
from .drivers import Buffer, Driver, Pointer
from .heap import grown
from .memory import new_output
from .opencl import OpenClDriver
from .plan import (
    Action,
    Bind,
    Check,
    Copy,
    Invoke,
    Launch,
    LaunchPlan,
    Place,
    Require,
    Reserve,
    Variables,
    actions,
    actions_taken,
    heap_block,
)
from .programs import DeviceProgram
from .storage import Tensor
from .streams import StreamDriver
from .transfers import Transfers
from .vendors import VENDORS
from .webgpu import WgpuDriver

_QUEUED_SECONDS, _MOST_QUEUED = 0.1, 4096
"""How far a loop may run ahead of the device, in time and in steps."""


class DeviceExecutor:
    """It needs no device until its first run."""

    def __init__(self, program: DeviceProgram, driver: Driver | None = None) -> None:
        self._driver = driver
        self._program, self._lock = program, Lock()
        self._calls = [
            step.call for step in actions(program.plan.steps) if isinstance(step, Invoke)
        ]
        self._loaded: tuple[Driver, list[Buffer]] | None = None
        self._idle: list[_Workspace] = []

    @property
    def storage(self) -> DeviceStorage:
        return DeviceStorage(self._queued)

    def run(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], symbols: Mapping[str, int]
    ) -> dict[str, Tensor]:
        """A tensor is an array, or a `DeviceArray`, which is not copied to or from the host."""
        for call in self._calls:
            call.function()
        with self._workspace() as workspace:
            workspace.run(inputs, results := list(outputs), symbols)
        signature = self._program.signature
        return {signature.outputs[place].name: results[place] for place in signature.late_outputs}

    @contextmanager
    def _workspace(self) -> Generator[_Workspace]:
        driver, weights = self._loaded or self._load()
        with driver.active():
            try:  # each concurrent run has a workspace of its own, and `pop` is atomic
                workspace = self._idle.pop()
            except IndexError:
                workspace = _Workspace(self._program.plan, driver, weights)
            try:
                yield workspace
                workspace.transfers.wait()
            except BaseException as error:
                workspace.transfers.abandon()
                if isinstance(error, Error):  # after any other, it may be in any state
                    self._idle.append(workspace)
                raise
            self._idle.append(workspace)

    @contextmanager
    def _queued(self) -> Generator[tuple[Driver, Transfers]]:
        with self._workspace() as workspace:
            yield workspace.driver, workspace.transfers

    def _load(self) -> tuple[Driver, list[Buffer]]:
        program = self._program
        with self._lock.held():
            if self._loaded is None:
                driver, plan = self._driver or _driver_for(program), program.plan
                with driver.active():
                    transfers = Transfers(driver.queue(), plan.word_bytes)
                    weights = [
                        driver.allocate(transfers.room(x.shape, x.dtype)) for x in plan.weights
                    ]
                    for buffer, array in zip(weights, plan.weights, strict=True):
                        transfers.write(buffer, 0, np.ascontiguousarray(array))
                    transfers.wait()
                self._loaded = driver, weights
            return self._loaded


def _driver_for(program: DeviceProgram) -> Driver:
    if program.family == "webgl":
        raise Error("code for webgl runs only in a browser: use `stair export`")
    if program.family in VENDORS:
        return StreamDriver(VENDORS[program.family](), program)
    return WgpuDriver(program) if program.family == "webgpu" else OpenClDriver(program)


class _Workspace:
    """A queue, an arena, and the launches with their arguments for the sizes of the last run."""

    def __init__(self, plan: LaunchPlan, driver: Driver, weights: Sequence[Buffer]) -> None:
        self.plan, self.driver = plan, driver
        self.transfers = Transfers(driver.queue(), plan.word_bytes)
        self.depends_on_data = any(isinstance(s, Bind | Reserve) for s in actions(plan.steps))
        self._step_count = sum(1 for _ in actions(plan.steps)) + 1
        first = 1 + len(plan.signature.inputs) + len(plan.signature.outputs)
        self.memory: dict[int, Buffer] = dict(enumerate(weights, first))
        self._lent: dict[int, Buffer] = {}
        """The buffers of this run's `DeviceArray`s, which take the places of its own."""
        self._prepared: tuple[Variables, list[int]] | None = None
        """The sizes and the lent places for which it has reserved its memory."""
        self._works: list[tuple[dict[int, Buffer], list[Callable[[], object]]]] = []
        """The steps for the last two sets of lent buffers, since a state alternates between two."""

    def run(self, inputs: Sequence[Tensor], outputs: list[Tensor], symbols: Variables) -> None:
        """Put a run on the queue."""
        tensors = dict(enumerate((*inputs, *outputs), 1))
        self._lent = {n: x.buffer for n, x in tensors.items() if isinstance(x, DeviceArray)}
        arrays = {n: x for n, x in tensors.items() if n not in self._lent}
        signature, transfers, sizes = self.plan.signature, self.transfers, dict(symbols)
        try:
            if (symbols, list(self._lent)) != self._prepared:
                self._prepare(arrays, sizes)
            for number, array in arrays.items():
                place = number - 1 - len(inputs)
                if place < 0 or signature.outputs[place].name in signature.updated:
                    transfers.write(self.memory[number], 0, array)
            work = self._paced(self._steps(sizes)) if self.depends_on_data else self._work(sizes)
            for step in work:
                step()
        finally:
            self._lent = {}
        self._collect(outputs, 1 + len(inputs), sizes)

    def _prepare(self, arrays: Mapping[int, Array], symbols: Variables) -> None:
        self._prepared, self._works = None, []
        self._reserve(0, int(self.plan.arena.evaluate(symbols)), keep=False)
        for number, array in arrays.items():
            self._reserve(number, self.transfers.room(array.shape, array.dtype), keep=False)
        self._prepared = dict(symbols), list(self._lent)

    def _work(self, symbols: dict[str, int]) -> list[Callable[[], object]]:
        for lent, work in self._works:
            if lent == self._lent:
                return work
        work = list(self._steps(symbols))
        # The sizes of a state that grows do not come again, and its buffers must go with it.
        if not any(symbols[name] for name in self.plan.signature.append_symbols):
            self._works = [*self._works[-1:], (self._lent, work)]
        return work

    def _collect(self, outputs: list[Tensor], first: int, sizes: Variables) -> None:
        """Fill the outputs, and replace those whose sizes depend on data."""
        signature, transfers = self.plan.signature, self.transfers
        places = list(range(first, first + len(outputs)))
        for block, place in enumerate(signature.late_outputs):
            spec, places[place] = signature.outputs[place], heap_block(block)
            if isinstance(outputs[place], DeviceArray):
                layout = spec.shape_at(sizes), spec.dtype
                outputs[place] = new = DeviceArray.new(self.driver, transfers, *layout)
                source = self.memory[places[place]]
                transfers.move((source, 0), (new.buffer, 0), transfers.room(*layout))
            else:
                outputs[place] = new_output(spec, sizes)
        for array, number in zip(outputs, places, strict=True):
            if not isinstance(array, DeviceArray):
                transfers.read(self.memory[number], 0, array)

    def _paced(self, steps: Iterator[Callable[[], object]]) -> Iterator[Callable[[], object]]:
        """Keep a loop from running far ahead of the device: what is on the queue can't be taken
        back, so an interrupted run has to wait for it."""
        ahead = left = self._step_count
        for step in steps:
            yield step
            if not (left := left - 1):
                start = monotonic()
                self.transfers.wait()
                is_quick = monotonic() - start < _QUEUED_SECONDS
                ahead = left = min(2 * ahead, _MOST_QUEUED) if is_quick else max(ahead // 2, 1)

    def _steps(self, symbols: dict[str, int]) -> Iterator[Callable[[], object]]:
        for action, variables in actions_taken(self.plan.steps, symbols):
            if (step := self._step(action, variables, symbols)) is not None:
                yield step

    def _step(
        self, action: Action, variables: Variables, symbols: dict[str, int]
    ) -> Callable[[], object] | None:
        """A function that carries out the action, or None if there is nothing to do."""

        def pointer(place: Place) -> Pointer:
            memory = self._lent if place.memory in self._lent else self.memory
            return memory[place.memory], int(place.offset.evaluate(variables))

        transfers = self.transfers
        match action:
            case Launch():
                return self._launch(action, list(map(pointer, action.buffers)), variables)
            case Invoke():
                pointers = list(map(pointer, action.buffers))
                return partial(_invoke, transfers, action, pointers, variables)
            case Check():
                return partial(transfers.check, *pointer(action.flag), action.message)
            case Copy():
                size = int(action.size.evaluate(variables))
                return partial(transfers.move, pointer(action.source), pointer(action.target), size)
            case Reserve():
                size = int(action.size.evaluate(variables))
                return partial(self._reserve, action.memory, size, action.keeps)
            case Require():
                is_met = is_satisfied(action.conditions, variables)
                return None if is_met else partial(transfers.fail, action.message)
            case Bind() if isinstance(action.source, Place):
                return partial(_bind, transfers, action, pointer(action.source), symbols)
            case Bind():
                assert not isinstance(action.source, Place)
                values = [int(size.evaluate(variables)) for size in action.source]
                return partial(symbols.update, zip(action.symbols, values, strict=True))

    def _reserve(self, number: int, size: int, keep: bool) -> None:
        old = self.memory.get(number)
        if old is None or old.size < size:
            self.memory[number] = self.driver.allocate(
                grown(size, old.size) if old and keep else size
            )
            if old and keep:
                self.transfers.move((old, 0), (self.memory[number], 0), old.size)
            if old:  # work on the queue may still use it
                self.transfers.wait()

    def _launch(
        self, launch: Launch, pointers: list[Pointer], variables: Variables
    ) -> Callable[[], object] | None:
        launch.check_sizes(variables, self.plan.index_bits)
        blocks = [*(int(count.evaluate(variables)) for count in launch.blocks), 1, 1, 1][:3]
        if min(blocks) <= 0:
            return None
        threads = (*launch.threads, 1, 1, 1)[:3]
        numbers = [variables[name] for name in launch.given]
        return self.transfers.queue.launcher(launch, pointers, numbers, blocks, threads)


def _bind(transfers: Transfers, step: Bind, pointer: Pointer, symbols: dict[str, int]) -> None:
    transfers.read(*pointer, values := np.empty(len(step.symbols), np.uint64))
    transfers.wait()
    if (values > MAX_SIZE).any():
        raise InputError(step.message)
    symbols.update(zip(step.symbols, values.tolist(), strict=True))


def _invoke(
    transfers: Transfers, step: Invoke, pointers: list[Pointer], variables: Variables
) -> None:
    arrays = [
        np.empty([int(dim.evaluate(variables)) for dim in shape], dtype.numpy)
        for dtype, shape in step.call.arrays
    ]
    pairs = list(zip(pointers, arrays, strict=True))
    for pointer, array in pairs:
        transfers.read(*pointer, array)
    transfers.wait()
    step.call.run(arrays, [int(index.evaluate(variables)) for index in step.numbers])
    for pointer, array in pairs[len(pairs) - step.call.written :]:
        transfers.write(*pointer, array)
