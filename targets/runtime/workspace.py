"""Following a launch plan on one queue.

A run puts its inputs, all of its launches and its outputs on the queue, and waits once, at the
end. Only a packed call, or a size that depends on data, makes it wait earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from time import monotonic

import numpy as np

from ...dialects.core.errors import InputError
from ...dialects.core.interface.signature import MAX_SIZE
from ...dialects.index import is_satisfied
from .batches import Batch, BatchedPlan
from .device_storage import DeviceArray
from .device_tensors import DeviceTensor, FutureTensor, copy_from_tensor, copy_to_tensor
from .drivers import Buffer, Command, Dispatch, Driver, Move, Pointer
from .heap import grown
from .memory import new_output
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
from .storage import Tensor
from .transfers import Transfers

_QUEUED_SECONDS, _MOST_QUEUED = 0.1, 4096
"""How far a loop may run ahead of the device, in time and in steps."""

_REPLAYED_SECONDS, _MOST_RECORDED = 1, 1 << 15
"""A longer loop is followed piece by piece, so that it can be interrupted, in little memory."""

_KEPT_SIZES, _KEPT_STATES = 8, 2
"""For how many sets of sizes a batch keeps its commands, and for how many sets of a state's
buffers. A state alternates between two, and more would keep those of sessions that have ended."""

_FLAGS, _FLAG_BYTES = "flags", 4
"""The memory in which a batch's checks collect their flags, so that one copy brings all back."""

_Taken = Sequence[tuple[Action, Variables]]


@dataclass
class _Work:
    """What a batch comes to for some sizes and buffers."""

    commands: list[Command] = field(default_factory=list[Command])
    messages: list[str] = field(default_factory=list[str])
    """One for each flag."""
    failure: str | None = None
    """What ends the run after the commands, if the sizes break a requirement."""
    bound: dict[str, int] = field(default_factory=dict[str, int])
    """The symbols that it sets."""
    is_long: bool = False
    """Whether it has a loop that took too long to be given to the device at once."""
    replay: Callable[[], None] | None = None


class Workspace:
    """A queue, an arena, and the commands for the sizes of the last runs."""

    def __init__(self, plan: LaunchPlan, driver: Driver, weights: Sequence[Buffer]) -> None:
        self.plan, self.driver, self._batched = plan, driver, BatchedPlan(plan)
        self.transfers = Transfers(driver.queue(), plan.word_bytes)
        first = 1 + len(plan.signature.inputs) + len(plan.signature.outputs)
        self._memory = dict[int | str, Buffer](enumerate(weights, first))
        self._lent: dict[int, Buffer] = {}
        """The buffers of this run's `DeviceArray`s, which take the places of its own."""
        self._prepared: tuple[Variables, list[int]] | None = None
        """The sizes and the lent places for which it has reserved its memory."""
        self._works: dict[Batch, dict[object, _Work]] = {}
        self._step_count = sum(1 for _ in actions(plan.steps)) + 1
        self._queued = self._may_queue = 0

    def run(self, inputs: Sequence[Tensor], outputs: list[Tensor], symbols: Variables) -> None:
        """Put a run on the queue, and put the outputs that it makes into their list.

        Kernels use a `DeviceArray` itself. An array or a `DeviceTensor` is copied, so the commands
        stay the same wherever it lies. A `FutureTensor` is replaced by a `DeviceTensor`.
        """
        tensors = dict(enumerate((*inputs, *outputs), 1))
        self._lent = {n: x.buffer for n, x in tensors.items() if isinstance(x, DeviceArray)}
        copied = {n: x for n, x in tensors.items() if n not in self._lent}
        signature, sizes = self.plan.signature, dict(symbols)
        self._queued, self._may_queue = 0, self._step_count
        try:
            if (symbols, list(self._lent)) != self._prepared:
                self._prepare(copied, sizes)
            for number, tensor in copied.items():
                place = number - 1 - len(inputs)
                if place < 0 or signature.outputs[place].name in signature.updated:
                    self._copy_in(tensor, self._memory[number])
            for step, variables in self._batched.taken(sizes):
                if isinstance(step, Batch):
                    self._run_batch(step, variables, sizes)
                elif isinstance(step, Bind):
                    sizes.update(zip(step.symbols, self._bound(step, variables), strict=True))
                else:
                    self._invoke(step, variables)
        finally:
            self._lent = {}
        self._collect(outputs, 1 + len(inputs), sizes)

    # Memory, and the inputs and outputs.

    def _prepare(self, copied: Mapping[int, Tensor], symbols: Variables) -> None:
        self._prepared = None
        self._reserve(0, int(self.plan.arena.evaluate(symbols)))
        for number, tensor in copied.items():
            self._reserve(number, self.transfers.room(tensor.shape, tensor.dtype))
        self._prepared = dict(symbols), list(self._lent)

    def _reserve(self, memory: int | str, size: int) -> Buffer | None:
        """Gives the buffer that was too small, if there was one."""
        if (old := self._memory.get(memory)) is not None and old.size >= size:
            return None
        self._memory[memory] = self.driver.allocate(size)
        if old is not None:
            self.transfers.hold(old)
            self._works.clear()
        return old

    def _pointer(self, place: Place, variables: Variables) -> Pointer:
        memory = self._lent if place.memory in self._lent else self._memory
        return memory[place.memory], int(place.offset.evaluate(variables))

    def _copy_in(self, tensor: Tensor, buffer: Buffer) -> None:
        if isinstance(tensor, DeviceTensor):
            copy_from_tensor(tensor, buffer, self.transfers)
        elif isinstance(tensor, FutureTensor):
            self.transfers.write(buffer, 0, np.full(tensor.shape, tensor.first, tensor.dtype))
        else:
            self.transfers.write(buffer, 0, tensor)

    def _collect(self, outputs: list[Tensor], first: int, sizes: Variables) -> None:
        """Fill the outputs, and replace those whose sizes depend on data."""
        signature, transfers = self.plan.signature, self.transfers
        for place, (spec, output) in enumerate(zip(signature.outputs, outputs, strict=True)):
            is_late = place in signature.late_outputs
            if isinstance(output, DeviceArray) and not is_late:
                continue
            memory = heap_block(signature.late_outputs.index(place)) if is_late else first + place
            source = self._memory[memory]
            if isinstance(output, DeviceArray):
                layout = spec.shape_at(sizes), spec.dtype
                outputs[place] = new = DeviceArray.new(self.driver, transfers, *layout)
                transfers.move((source, 0), (new.buffer, 0), transfers.room(*layout))
            elif isinstance(output, FutureTensor):
                outputs[place] = made = output.allocate(spec.shape_at(sizes), output.dtype)
                copy_to_tensor(source, made, transfers)
            elif isinstance(output, DeviceTensor):
                copy_to_tensor(source, output, transfers)
            else:
                outputs[place] = array = new_output(spec, sizes) if is_late else output
                transfers.read(source, 0, array)

    # Batches.

    def _run_batch(self, batch: Batch, variables: Variables, sizes: dict[str, int]) -> None:
        """Most sizes that come twice come often, so only then are the commands recorded."""
        lent = tuple(map(self._lent.get, batch.tensors)) if self._lent else ()
        key = tuple(map(variables.get, batch.variables)), lent
        if work := self._works.get(batch, {}).pop(key, None):
            if not (work.replay or work.is_long):
                work.replay = self.transfers.queue.recorded(work.commands)
            self._put(work)
            sizes.update(work.bound)
        elif not (work := self._run_anew(self._taken(batch, variables, sizes))):
            return
        has_state = any(each is not None for each in lent)
        # The sizes of a state that grows do not come again, and its buffers must go with it.
        if not (has_state and any(variables[name] for name in self.plan.signature.append_symbols)):
            kept = self._works.setdefault(batch, {})
            kept[key] = work
            while len(kept) > (_KEPT_STATES if has_state else _KEPT_SIZES):
                del kept[next(iter(kept))]

    def _taken(
        self, batch: Batch, outer: Variables, sizes: dict[str, int]
    ) -> Iterator[tuple[Action, Variables]]:
        """Its actions, each with the variables as they are then. Only a broken requirement is among
        them, and that is the last."""
        for action, variables in actions_taken(batch.steps, outer):
            if not isinstance(action, Require):
                yield action, dict(variables)
            elif not is_satisfied(action.conditions, variables):
                yield action, variables
                return
            if isinstance(action, Bind):
                sizes.update(zip(action.symbols, self._bound(action, variables), strict=True))

    def _run_anew(self, taken: Iterator[tuple[Action, Variables]]) -> _Work | None:
        """Gives the work, unless a long loop has made it too much for one piece."""
        most = max(_MOST_RECORDED, self._step_count)
        self._put(work := self._work_for(list(islice(taken, most))))
        while more := list(islice(taken, _MOST_QUEUED)):
            self._put(self._work_for(more))
            work = None
        return work

    def _work_for(self, taken: _Taken) -> _Work:
        work = _Work()
        self._reserve_for(taken)
        for action, variables in taken:
            pointer = partial(self._pointer, variables=variables)
            if isinstance(action, Launch):
                action.check_sizes(variables, self.plan.index_bits)
                blocks = (*(int(n.evaluate(variables)) for n in action.blocks), 1, 1, 1)[:3]
                if min(blocks) > 0:
                    numbers = [variables[name] for name in action.given]
                    arguments = list(map(pointer, action.buffers)), numbers
                    threads = (*action.threads, 1, 1, 1)[:3]
                    work.commands.append(Dispatch(action, *arguments, blocks, threads))
            elif isinstance(action, Copy) and (size := int(action.size.evaluate(variables))) > 0:
                work.commands.append(Move(pointer(action.source), pointer(action.target), size))
            elif isinstance(action, Check):
                slot = self._memory[_FLAGS], _FLAG_BYTES * len(work.messages)
                work.commands.append(Move(pointer(action.flag), slot, _FLAG_BYTES))
                work.messages.append(action.message)
            elif isinstance(action, Bind):
                work.bound.update(zip(action.symbols, self._bound(action, variables), strict=True))
            elif isinstance(action, Require):
                work.failure = action.message
        return work

    def _reserve_for(self, taken: _Taken) -> None:
        """Blocks of the heap grow before the first command, which may still need their contents."""
        if checks := sum(isinstance(action, Check) for action, _ in taken):
            self._reserve(_FLAGS, _FLAG_BYTES * checks)
        sizes: dict[int, int] = {}
        for action, variables in taken:
            if isinstance(action, Reserve):
                size, old = int(action.size.evaluate(variables)), self._memory.get(action.memory)
                if action.keeps and old is not None and old.size < size:
                    size = grown(size, old.size)
                sizes[action.memory] = max(size, sizes.get(action.memory, 0))
        for memory, size in sizes.items():
            if (old := self._reserve(memory, size)) is not None:
                self.transfers.move((old, 0), (self._memory[memory], 0), old.size)

    def _put(self, work: _Work) -> None:
        transfers = self.transfers
        if work.replay:
            self._keep_pace()
            transfers.hold(work)
            work.replay()
            self._queued += len(work.commands)
        else:
            start, done = monotonic(), 0
            while done < len(work.commands):
                self._keep_pace()
                transfers.put(some := work.commands[done : done + self._may_queue])
                done, self._queued = done + len(some), self._queued + len(some)
            work.is_long = done > self._step_count and monotonic() - start > _REPLAYED_SECONDS
        if work.messages:
            transfers.check(self._memory[_FLAGS], work.messages)
        if work.failure is not None:
            transfers.fail(work.failure)

    def _keep_pace(self) -> None:
        """Keep a loop from running far ahead of the device: what is on the queue can't be taken
        back, so an interrupted run has to wait for it."""
        if self._queued >= (ahead := self._may_queue):
            start = monotonic()
            self.transfers.wait()
            is_quick = monotonic() - start < _QUEUED_SECONDS
            self._may_queue = min(2 * ahead, _MOST_QUEUED) if is_quick else max(ahead // 2, 1)
            self._queued = 0

    # The steps for which the host waits.

    def _bound(self, step: Bind, variables: Variables) -> list[int]:
        if not isinstance(step.source, Place):
            return [int(size.evaluate(variables)) for size in step.source]
        values = np.empty(len(step.symbols), np.uint64)
        self.transfers.read(*self._pointer(step.source, variables), values)
        self.transfers.wait()
        if (values > MAX_SIZE).any():
            raise InputError(step.message)
        return values.tolist()

    def _invoke(self, step: Invoke, variables: Variables) -> None:
        arrays = [
            np.empty([int(dim.evaluate(variables)) for dim in shape], dtype.numpy)
            for dtype, shape in step.call.arrays
        ]
        pointers = (self._pointer(place, variables) for place in step.buffers)
        pairs = list(zip(pointers, arrays, strict=True))
        for pointer, array in pairs:
            self.transfers.read(*pointer, array)
        self.transfers.wait()
        step.call.run(arrays, [int(index.evaluate(variables)) for index in step.numbers])
        for pointer, array in pairs[len(pairs) - step.call.written :]:
            self.transfers.write(*pointer, array)
