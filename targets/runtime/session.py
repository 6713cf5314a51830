"""A model's state from run to run, such as a key-value cache."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import InputError
from ...dialects.core.interface.calls import public, require_names_to
from ...dialects.core.interface.forks import Lock
from ...dialects.core.interface.forms import Boundary, Form
from ...dialects.core.interface.signature import Signature, require_names, typed_input
from ...dialects.core.interface.state import first_sizes, state_tensors
from .appending import Appender, first_rows
from .cpu import CpuExecutor

Run = Callable[[Mapping[str, Any]], dict[str, Any]]


class Session:
    """It feeds a model's state itself. `inputs` and `outputs` are the model's other ones.

    A run writes new arrays, or rows beyond the end of a state, so one that fails has changed
    nothing.
    """

    def __init__(
        self, run: Run, signature: Signature, first: Mapping[str, Any], cpu: CpuExecutor | None
    ) -> None:
        self._run, self._signature, self._cpu = run, signature, cpu
        self._boundary = boundary = Boundary(signature)
        self._tensors = {each.input.name: each for each in state_tensors(signature)}
        self._hidden = {each.output.name for each in self._tensors.values()}
        self.inputs = tuple(spec for spec in boundary.inputs if spec.name not in self._tensors)
        self.outputs = tuple(spec for spec in boundary.outputs if spec.name not in self._hidden)
        self._first = {name: self._owned(name, first[name]) for name in first}
        self._state, self._lock, self._appender = self._first, Lock(), self._new_appender()

    def _new_appender(self) -> Appender | None:
        if self._cpu is None or not self._signature.appends:
            return None
        return Appender(self._cpu, self._signature, list(self._tensors.values()))

    def _owned(self, name: str, value: Any) -> Array:
        if name not in self._tensors:
            raise InputError(f"there is no state {name!r}; the model has {list(self._tensors)}")
        spec = self._tensors[name].input
        array = typed_input(spec, value).copy()
        spec.require_shape(array.shape)
        return array

    @public('session.run({"name": array})')
    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Run the model, and keep its new state. Runs of one session take turns."""
        require_names_to(feeds, "the inputs", "arrays", 'session.run({"name": array})')
        plain = (spec.name for spec in self.inputs if not isinstance(spec, Form))
        if any(name not in feeds for name in plain) or feeds.keys() & self._tensors.keys():
            require_names(self.inputs, feeds)
        with self._lock.held():
            outputs = self._run_with({**feeds, **self._whole_state(feeds)})
            self._state = {name: outputs[each.output.name] for name, each in self._tensors.items()}
        return {name: value for name, value in outputs.items() if name not in self._hidden}

    def _run_with(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """A run that would change old rows, as the padding of a batch may, is refused in place.
        It is then made on a copy, which also tells of any other fault in the inputs."""
        if self._appender is not None:
            with suppress(InputError):
                return self._boundary.run(self._appender.run, feeds)
        return self._run(feeds)

    def _whole_state(self, feeds: Mapping[str, Any]) -> Mapping[str, Array]:
        """The first run's inputs decide sizes such as the batch, so zeros are made only then."""
        if len(self._state) == len(self._tensors):
            return self._state
        specs = [*self.inputs, *(self._tensors[name].input for name in self._state)]
        values, given = {**feeds, **self._state}, dict[str, int]()
        for spec in (each for each in specs if not isinstance(each, Form)):
            spec.require_shape(shape := typed_input(spec, values[spec.name]).shape)
            given |= {name: shape[axis] for axis, name in spec.symbolic_axes}
        missing = [each for name, each in self._tensors.items() if name not in self._state]
        sizes = first_sizes(self._signature, missing, given)
        zeros = {x.input.name: np.zeros(x.input.shape_at(sizes), x.input.dtype) for x in missing}
        return zeros | self._state

    @property
    def state(self) -> dict[str, Array]:
        """Copies of the state, by its inputs' names. Before a run, it has only the first values."""
        with self._lock.held():
            return {name: array.copy() for name, array in self._state.items()}

    @property
    def length(self) -> int:
        """The size of the state along the axis that grows, or 0 if none does."""
        arrays = self._state.items()
        sizes = (x.shape[axis] for name, x in arrays for axis in self._tensors[name].growing_axes)
        return max(sizes, default=0)

    def reset(self) -> None:
        """Go back to the state before the first run."""
        with self._lock.held():
            self._state, self._appender = self._first, self._new_appender()

    def copy(self) -> Session:
        """A session that goes on from the same state by itself."""
        return copy.copy(self)

    def __copy__(self) -> Session:
        other = Session.__new__(Session)
        with self._lock.held():
            own = {"_state": self.state, "_appender": self._new_appender(), "_lock": Lock()}
            vars(other).update(vars(self), **own)
        return other

    @public("session.truncate(10)")
    def truncate(self, length: int) -> None:
        """Keep the first `length` entries of a state that grows, such as a prompt's tokens."""
        for each in self._tensors.values():
            if len(each.growing_axes) != 1:
                fault = f"the state {each.input} does not grow along one axis"
                raise InputError(f"{fault}, so it can't be cut back; keep a copy of the session")
        with self._lock.held():
            if not 0 <= operator.index(length) <= self.length:
                raise InputError(f"a state of length {self.length} can't be cut back to {length}")
            self._state = {name: self._cut(name, length) for name in self._state}

    def _cut(self, name: str, length: int) -> Array:
        (axis,) = self._tensors[name].growing_axes
        return first_rows(self._state[name], axis, length)

    def __repr__(self) -> str:
        return f"<stair.Session {list(self.inputs)} -> {list(self.outputs)}>"
