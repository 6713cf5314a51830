"""Running a launch plan on a device.

A run puts its inputs, all of its launches and its outputs on one queue, and waits once, at the
end. Only a packed call, or a size that depends on data, makes it wait earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.forks import Lock
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.core.words import narrow_into, widened
from ...dialects.index import is_satisfied
from .drivers import Buffer, Driver, Queue, Spot, raw_bytes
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
    heap_block,
    unfolded,
)
from .programs import DeviceProgram
from .streams import StreamDriver
from .vendors import VENDORS
from .webgpu import WgpuDriver

_QUEUED_SECONDS, _MOST_QUEUED = 0.1, 4096


class DeviceExecutor:
    """It needs no device until its first run."""

    def __init__(self, program: DeviceProgram, driver: Driver | None = None) -> None:
        self._driver = driver
        self._program, self._lock = program, Lock()
        self._calls = [
            step.call for step in actions(program.plan.steps) if isinstance(step, Invoke)
        ]
        self._loaded: tuple[Driver, list[Buffer]] | None = None
        self._idle: list[_Session] = []

    def __call__(
        self, inputs: Sequence[Array], outputs: Sequence[Array], symbols: Mapping[str, int]
    ) -> dict[str, Array]:
        for call in self._calls:
            call.function()
        driver, weights = self._loaded or self._load()
        with driver.active():
            try:  # each concurrent run has a session of its own, and `pop` is atomic
                session = self._idle.pop()
            except IndexError:
                session = _Session(self._program.plan, driver, weights)
            try:
                session.run(inputs, results := list(outputs), symbols)
            except Error:  # after any other exception, the session may be in any state
                self._idle.append(session)
                raise
            self._idle.append(session)
        signature = self._program.signature
        return {signature.outputs[place].name: results[place] for place in signature.late_outputs}

    def _load(self) -> tuple[Driver, list[Buffer]]:
        program = self._program
        with self._lock.held():
            if self._loaded is None:
                driver, plan = self._driver or _driver_for(program), program.plan
                with driver.active():
                    transfers = _Transfers(driver.queue(), plan.word_bytes)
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


class _Session:
    """A queue, an arena, and the launches with their arguments for the sizes of the last run."""

    def __init__(self, plan: LaunchPlan, driver: Driver, weights: Sequence[Buffer]) -> None:
        self.plan, self.driver = plan, driver
        self.transfers = _Transfers(driver.queue(), plan.word_bytes)
        self.is_steered = any(isinstance(s, Bind | Reserve) for s in actions(plan.steps))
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
            for step in self._paced(self._steps(sizes)) if self.is_steered else self.work:
                step()
            for block, place in enumerate(signature.late_outputs):
                outputs[place], places[place] = (
                    new_output(signature.outputs[place], sizes),
                    heap_block(block),
                )
            for array, number in zip(outputs, places, strict=True):
                transfers.read(self.memory[number], 0, array)
            transfers.wait()
        except BaseException:
            transfers.abandon()
            raise

    def _prepare(self, sizes: list[int], symbols: dict[str, int]) -> None:
        """A plan that binds symbols can't be followed ahead of its run."""
        self.symbols, self.work = None, []
        for number, size in enumerate([int(self.plan.arena.evaluate(symbols)), *sizes]):
            self._reserve(number, size, keep=False)
        self.work = [] if self.is_steered else list(self._steps(symbols))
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
        for action, variables in unfolded(self.plan.steps, symbols):
            if (step := self._step(action, variables, symbols)) is not None:
                yield step

    def _step(
        self, action: Action, variables: Variables, symbols: dict[str, int]
    ) -> Callable[[], object] | None:
        def spot(place: Place) -> Spot:
            return self.memory[place.memory], int(place.offset.evaluate(variables))

        transfers = self.transfers
        match action:
            case Launch():
                return self._launch(action, list(map(spot, action.buffers)), variables)
            case Invoke():
                return partial(
                    _invoke, transfers, action, list(map(spot, action.buffers)), variables
                )
            case Check():
                return partial(transfers.check, *spot(action.flag), action.message)
            case Copy():
                size = int(action.size.evaluate(variables))
                return partial(transfers.move, spot(action.source), spot(action.target), size)
            case Reserve():
                return partial(
                    self._reserve, action.memory, int(action.size.evaluate(variables)), action.keeps
                )
            case Require():
                return (
                    None
                    if is_satisfied(action.conditions, variables)
                    else partial(transfers.fail, action.message)
                )
            case Bind() if isinstance(action.source, Place):
                return partial(_bind, transfers, action, spot(action.source), symbols)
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
        self, launch: Launch, spots: list[Spot], variables: Variables
    ) -> Callable[[], object] | None:
        launch.check_sizes(variables, self.plan.index_bits)
        blocks = [*(int(count.evaluate(variables)) for count in launch.blocks), 1, 1, 1][:3]
        if min(blocks) <= 0:
            return None
        threads = (*launch.threads, 1, 1, 1)[:3]
        numbers = [variables[name] for name in launch.given]
        return self.transfers.queue.launcher(launch, spots, numbers, blocks, threads)


def _bind(transfers: _Transfers, step: Bind, spot: Spot, symbols: dict[str, int]) -> None:
    transfers.read(*spot, values := np.empty(len(step.symbols), np.uint64))
    transfers.wait()
    if (values > MAX_SIZE).any():
        raise InputError(step.message)
    symbols.update(zip(step.symbols, values.tolist(), strict=True))


def _invoke(transfers: _Transfers, step: Invoke, spots: list[Spot], variables: Variables) -> None:
    arrays = [
        np.empty([int(dim.evaluate(variables)) for dim in shape], dtype.numpy)
        for dtype, shape in step.call.arrays
    ]
    pairs = list(zip(spots, arrays, strict=True))
    for spot, array in pairs:
        transfers.read(*spot, array)
    transfers.wait()
    step.call.run(arrays, [int(index.evaluate(variables)) for index in step.numbers])
    for spot, array in pairs[len(pairs) - step.call.written :]:
        transfers.write(*spot, array)


class _Transfers:
    """Copies and checks that take their turn on the queue."""

    def __init__(self, queue: Queue, word_bytes: int) -> None:
        self.queue, self._word_bytes = queue, word_bytes
        self._flags: list[tuple[Array, str]] = []
        self._narrow: list[tuple[Array, Array]] = []

    def room(self, array: Array) -> int:
        return array.size * max(array.itemsize, self._word_bytes)

    def write(self, buffer: Buffer, offset: int, array: Array) -> None:
        if array.size:
            self.queue.write(
                (buffer, offset), raw_bytes(widened(array) if self._word_bytes else array)
            )

    def read(self, buffer: Buffer, offset: int, array: Array) -> None:
        if array.itemsize < self._word_bytes:
            self._narrow.append((array, words := np.empty(array.shape, np.int32)))
            array = words
        if array.size:
            self.queue.read((buffer, offset), raw_bytes(array))

    def move(self, source: Spot, target: Spot, size: int) -> None:
        if size > 0:
            self.queue.move(source, target, size)

    def fail(self, message: str) -> None:
        """Unless an earlier check has."""
        self.wait()
        raise InputError(message)

    def check(self, buffer: Buffer, offset: int, message: str) -> None:
        """The flag is looked at after the next wait. Kernels stay in bounds even if it is set."""
        self._flags.append((flag := np.zeros(1, np.int32), message))
        self.read(buffer, offset, flag)

    def wait(self) -> None:
        self.queue.finish()
        while self._narrow:
            narrow_into(*self._narrow.pop())
        flags, self._flags = self._flags, []
        for flag, message in flags:
            if flag[0]:
                raise InputError(message)

    def abandon(self) -> None:
        """The device must be done with the host's arrays before they go."""
        with suppress(Error):
            self.wait()
        self._flags.clear()
