"""A model's state from run to run, such as a key-value cache."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.calls import public, require_names_to
from ...dialects.core.interface.forks import Lock
from ...dialects.core.interface.forms import Boundary, Form
from ...dialects.core.interface.signature import require_names, typed_input
from ...dialects.core.interface.state import COPYING_RUNS, cut_refusal, first_sizes
from .carrying import Carrier, Sizes, State
from .exchange import Exchange, has_gpu_tensor
from .storage import Tensor, first_rows

Run = Callable[[Mapping[str, Any]], dict[str, Any]]


class Session:
    """It feeds a model's state itself. `inputs` and `outputs` are the model's other ones.

    A run that fails has changed nothing.
    """

    def __init__(
        self, run: Run, carrier: Carrier, exchange: Exchange | None, first: Mapping[str, Any]
    ) -> None:
        self._run, self._carrier, self._exchange = run, carrier, exchange
        self._boundary = Boundary(carrier.own)
        self._tensors = {each.input.name: each for each in carrier.tensors}
        self.inputs, self.outputs = self._boundary.inputs, self._boundary.outputs
        self._input_names = dict.fromkeys(spec.name for spec in self.inputs).keys()
        self._first = {name: self._owned(name, first[name]) for name in first}
        self._state: State | dict[str, Array] = self._first
        """Arrays that never change, until a run has put them in the model's storage."""
        self._copying_runs, self._lock = 0, Lock()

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
        if feeds.__class__ is not dict or feeds.keys() != self._input_names:
            self._check_names(feeds)
        carrier = self._carrier
        with self._lock.held():
            state = self._state
            state = state if isinstance(state, tuple) else self._completed(state, feeds)
            try:
                tensors, table = self._boundary.encode(feeds)
                inputs, sizes = self._checked(tensors, state)
            except InputError:
                pass
            else:
                state = state if isinstance(state, tuple) else carrier.store(state)
                outputs, state = self._advance(inputs, state, sizes)
                outputs, self._state = self._boundary.decode(outputs, table), state
                return outputs
            return self._run_refused(feeds, state)

    def _checked(
        self, tensors: Mapping[str, Any], state: State | dict[str, Array]
    ) -> tuple[Sequence[Tensor], Sizes]:
        carrier, exchange = self._carrier, self._exchange
        if not (exchange and has_gpu_tensor(tensors)):
            arrays, shapes = carrier.own.arrays(tensors)
            return arrays, carrier.sizes(shapes, state)
        inputs = exchange.inputs(carrier.own.inputs, tensors)
        sizes = carrier.sizes([each.shape for each in inputs], state)
        allocators = [exchange.allocator(spec, sizes.symbols) for spec in carrier.own.outputs]
        return inputs, sizes._replace(allocators=allocators)

    def _check_names(self, feeds: Mapping[str, Any]) -> None:
        require_names_to(feeds, "the inputs", "arrays", 'session.run({"name": array})')
        plain = (spec.name for spec in self.inputs if not isinstance(spec, Form))
        if any(name not in feeds for name in plain) or feeds.keys() & self._tensors.keys():
            require_names(self.inputs, feeds)

    def _advance(
        self, inputs: Sequence[Array], state: State, sizes: Sizes
    ) -> tuple[dict[str, Array], State]:
        """A run that would change old rows, as the padding of a batch may, is refused in place.
        It is then made on a copy, which also tells of any other fault in the inputs."""
        if tries := self._carrier.appends and not self._copying_runs:
            with suppress(Error):
                return self._carrier.run(inputs, state, sizes, in_place=True)
        result = self._carrier.run(inputs, state, sizes, in_place=False)
        self._copying_runs = COPYING_RUNS if tries else max(self._copying_runs - 1, 0)
        return result

    def _run_refused(
        self, feeds: Mapping[str, Any], state: State | dict[str, Array]
    ) -> dict[str, Any]:
        """The model says what is wrong with these inputs, unless it has other code for them."""
        outputs = self._run({**feeds, **self._arrays(state)})
        self._state = {
            name: np.asarray(outputs[x.output.name]) for name, x in self._tensors.items()
        }
        return {spec.name: outputs[spec.name] for spec in self.outputs}

    def _completed(self, state: dict[str, Array], feeds: Mapping[str, Any]) -> dict[str, Array]:
        """The first run's inputs decide sizes such as the batch, so zeros are made only then."""
        if not (missing := [each for name, each in self._tensors.items() if name not in state]):
            return state
        specs = [*self.inputs, *(self._tensors[name].input for name in state)]
        values, sizes = {**feeds, **state}, dict[str, int]()
        typed = self._exchange.input if self._exchange else typed_input
        for spec in (each for each in specs if not isinstance(each, Form)):
            spec.require_shape(shape := typed(spec, values[spec.name]).shape)
            sizes |= {name: shape[axis] for axis, name in spec.symbolic_axes}
        for first in first_sizes(self._carrier.signature, missing, set(sizes)):
            sizes[first.symbol] = int(first.size.evaluate(sizes))
            if first.refusal and not sizes[first.symbol]:
                raise InputError(first.refusal)
        sizes |= {str(x.input.dims[axis]): 0 for x in missing for axis in x.growing_axes}
        zeros = {x.input.name: np.zeros(x.input.shape_at(sizes), x.input.dtype) for x in missing}
        return zeros | state

    def _arrays(self, state: State | dict[str, Array]) -> dict[str, Array]:
        return self._carrier.fetch(state) if isinstance(state, tuple) else state

    @property
    def state(self) -> dict[str, Array]:
        """Copies of the state, by its inputs' names. Before a run, it has only the first values."""
        with self._lock.held():
            return {name: array.copy() for name, array in self._arrays(self._state).items()}

    @property
    def length(self) -> int:
        """The size of the state along the axis that grows, or 0 if none does."""
        if isinstance(state := self._state, tuple):
            return self._carrier.length(state)
        pairs = ((self._tensors[name], array) for name, array in state.items())
        return max((array.shape[x.axis] for x, array in pairs if x.growing_axes), default=0)

    def reset(self) -> None:
        """Go back to the state before the first run."""
        with self._lock.held():
            self._state, self._copying_runs = self._first, 0

    def copy(self) -> Session:
        """A session that goes on from the same state by itself."""
        return copy.copy(self)

    def __copy__(self) -> Session:
        other = Session.__new__(Session)
        with self._lock.held():
            state = self._state
            state = self._carrier.copy(state) if isinstance(state, tuple) else state
            vars(other).update(vars(self), _state=state, _lock=Lock())
        return other

    @public("session.truncate(10)")
    def truncate(self, length: int) -> None:
        """Keep the first `length` entries of a state that grows, such as a prompt's tokens."""
        if refusal := cut_refusal(self._carrier.tensors):
            raise InputError(refusal)
        with self._lock.held():
            if not 0 <= (length := operator.index(length)) <= self.length:
                raise InputError(f"a state of length {self.length} can't be cut back to {length}")
            if isinstance(state := self._state, tuple):
                self._state = self._carrier.cut(state, length)
            else:
                axes = {name: each.axis for name, each in self._tensors.items()}
                self._state = {name: first_rows(x, axes[name], length) for name, x in state.items()}

    def __repr__(self) -> str:
        return f"<stair.Session {list(self.inputs)} -> {list(self.outputs)}>"
