"""Running a launch plan on a device: its code and weights there, and a workspace for each run."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import Lock
from .device_storage import DeviceStorage
from .drivers import Buffer, Driver, Timeline
from .opencl import OpenClDriver
from .plan import Invoke, actions
from .programs import DeviceProgram
from .storage import Tensor
from .streams import StreamDriver
from .transfers import Transfers
from .vendors import VENDORS
from .webgpu import WgpuDriver
from .workspace import Workspace


class DeviceExecutor:
    """It needs no device until its first run."""

    def __init__(
        self, program: DeviceProgram, device: int | None = None, timeline: Timeline | None = None
    ) -> None:
        self._device, self._timeline = device, timeline
        self._program, self._lock = program, Lock()
        self._calls = [
            step.call for step in actions(program.plan.steps) if isinstance(step, Invoke)
        ]
        self._loaded: tuple[Driver, list[Buffer]] | None = None
        self._idle: list[Workspace] = []

    @property
    def storage(self) -> DeviceStorage:
        return DeviceStorage(self._queued)

    def run(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], symbols: Mapping[str, int]
    ) -> dict[str, Tensor]:
        """A tensor is any that `Workspace.run` takes. Gives the outputs that the run has made."""
        for call in self._calls:
            call.function()
        with self._workspace() as workspace:
            workspace.run(inputs, results := list(outputs), symbols)
        each = zip(self._program.signature.outputs, outputs, results, strict=True)
        return {spec.name: result for spec, given, result in each if result is not given}

    def release_memory(self) -> None:
        self._idle.clear()

    @contextmanager
    def _workspace(self) -> Generator[Workspace]:
        driver, weights = self._loaded or self._load()
        with driver.active():
            try:  # each concurrent run has a workspace of its own, and `pop` is atomic
                workspace = self._idle.pop()
            except IndexError:
                workspace = Workspace(self._program.plan, driver, weights)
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
                driver, plan = _driver_for(program, self._device, self._timeline), program.plan
                with driver.active():
                    transfers = Transfers(driver.queue(), plan.word_bytes)
                    weights = [
                        driver.allocate(transfers.room(x.shape, x.dtype)) for x in plan.weights
                    ]
                    for buffer, array in zip(weights, plan.weights, strict=True):
                        transfers.write(buffer, 0, np.ascontiguousarray(array))
                        transfers.wait()  # so that only one weight at a time is staged
                self._loaded = driver, weights
            return self._loaded


def _driver_for(program: DeviceProgram, device: int | None, timeline: Timeline | None) -> Driver:
    if program.family == "webgl":
        raise Error("code for webgl runs only in a browser: use `stair export`")
    if program.family in VENDORS:
        return StreamDriver(VENDORS[program.family](device or 0), program, timeline)
    return (WgpuDriver if program.family == "webgpu" else OpenClDriver)(program, device, timeline)
