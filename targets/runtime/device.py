"""Running a launch plan on a device.

A run puts its inputs, all of its launches and its outputs on one queue, and waits once, at the
end. Only a packed call, or a size that depends on data, makes it wait earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from time import monotonic

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.forks import Lock
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.index import is_satisfied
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

    def run(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array]:
        for call in self._calls:
            call.function()
        driver, weights = self._loaded or self._load()
        with driver.active():
            try:  # each concurrent run has a workspace of its own, and `pop` is atomic
                workspace = self._idle.pop()
            except IndexError:
                workspace = _Workspace(self._program.plan, driver, weights)
            try:
                workspace.run(inputs, results := list(outputs), symbols)
            except Error:  # after any other exception, the workspace may be in any state
                self._idle.append(workspace)
                raise
            self._idle.append(workspace)
        signature = self._program.signature
        return {signature.outputs[place].name: results[place] for place in signature.late_outputs}

    def _load(self) -> tuple[Driver, list[Buffer]]:
        program = self._program
        with self._lock.held():
            if self._loaded is None:
                driver, plan = self._driver or _driver_for(program), program.plan
                with driver.active():
                    transfers = Transfers(driver.queue(), plan.word_bytes)
                    weights = [driver.allocate(transfers.room(array)) for array in plan.weights]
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
        self.symbols: Mapping[str, int] | None = None
        first = 1 + len(plan.signature.inputs) + len(plan.signature.outputs)
        self.memory: dict[int, Buffer] = dict(enumerate(weights, first))
        self.work: list[Callable[[], object]] = []

    def run(self, inputs: Sequence[Array], outputs: list[Array], symbols: Variables) -> None:
        signature, transfers, sizes = self.plan.signature, self.transfers, dict(symbols)
        places = list(range(1 + len(inputs), 1 + len(inputs) + len(outputs)))
        try:
            if symbols != self.symbols:
                self._prepare([transfers.room(array) for array in (*inputs, *outputs)], sizes)
            for number, array in enumerate(inputs, 1):
                transfers.write(self.memory[number], 0, array)
            for spec, array, number in zip(signature.outputs, outputs, places, strict=True):
                if spec.name in signature.updated:
                    transfers.write(self.memory[number], 0, array)
            for step in self._paced(self._steps(sizes)) if self.depends_on_data else self.work:
                step()
            for block, place in enumerate(signature.late_outputs):
                outputs[place] = new_output(signature.outputs[place], sizes)
                places[place] = heap_block(block)
            for array, number in zip(outputs, places, strict=True):
                transfers.read(self.memory[number], 0, array)
            transfers.wait()
        except BaseException:
            transfers.abandon()
            raise

    def _prepare(self, sizes: list[int], symbols: dict[str, int]) -> None:
        """Reserve memory for these sizes, and work out the steps unless they depend on data."""
        self.symbols, self.work = None, []
        for number, size in enumerate([int(self.plan.arena.evaluate(symbols)), *sizes]):
            self._reserve(number, size, keep=False)
        self.work = [] if self.depends_on_data else list(self._steps(symbols))
        self.symbols = dict(symbols)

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
            return self.memory[place.memory], int(place.offset.evaluate(variables))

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
