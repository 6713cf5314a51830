"""Running a model on a state that stays in its storage, and grows there in place if it can."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import InputError
from ...dialects.core.interface.signature import Signature, TensorSpec
from ...dialects.core.interface.state import LEAST_ROWS, StateTensor, state_tensors, without_state
from .memory import REMEMBERED_SIZES, allocator
from .storage import Storage, Tensor, first_rows, rows_of, with_rows

Shape = tuple[int, ...]
Execute = Callable[[Sequence[Tensor], Sequence[Tensor], Mapping[str, int]], dict[str, Any] | None]


class Held(NamedTuple):
    """The values of a bundle. They are the first rows of the tensors, which may have more."""

    shape: Shape
    tensors: Sequence[Tensor]
    unused: Sequence[Tensor] = ()
    """Earlier values, which the next run may overwrite."""


State = tuple[Held, ...]
"""One for each bundle. A run writes other tensors, or rows that are not in use, and gives a new
state. So one that fails has changed nothing."""


class Sizes(NamedTuple):
    """What follows from the shapes of a run's inputs and state."""

    symbols: dict[str, int]
    shapes: list[Shape]
    """The next one of each bundle."""
    allocators: list[Callable[[], Array]]
    """For the other outputs."""


class _Bundle:
    """Tensors of the state that are alike, as the caches of all layers are. A run treats them as
    one, so its cost in Python hardly depends on their number."""

    def __init__(self, members: Sequence[StateTensor], signature: Signature) -> None:
        self.first = first = members[0]
        self.axis, self.append, self.dtype = first.axis, first.append, first.input.dtype
        self.names = [each.input.name for each in members]
        self.outputs = [each.output.name for each in members]
        self.places = [signature.outputs.index(each.output) for each in members]
        self.is_late = self.places[0] in signature.late_outputs
        self.is_updated = first.output.name in signature.updated
        self.unread = [np.empty(0, self.dtype)] * len(members)
        """In place, the code finds the old rows in the outputs, and reads nothing of the inputs."""


def _bundles(tensors: Sequence[StateTensor], signature: Signature) -> list[_Bundle]:
    alike: dict[object, list[StateTensor]] = {}
    for each in tensors:
        old, new, append = each.input, each.output, each.append and replace(each.append, output="")
        key = old.element, old.dims, new.dims, append, new.name in signature.updated
        alike.setdefault(key, []).append(each)
    return [_Bundle(members, signature) for members in alike.values()]


def _sizes(
    brief: Signature, own: Sequence[TensorSpec], carried: Sequence[TensorSpec], *shapes: Shape
) -> Sizes:
    symbols = brief.sizes_for(*shapes)
    following = [spec.shape_at(symbols) for spec in carried]
    return Sizes(symbols, following, [allocator(spec, symbols) for spec in own])


class Carrier:
    """All sessions of a model share one. It has no state of its own."""

    def __init__(self, signature: Signature, execute: Execute, storage: Storage) -> None:
        self.signature, self._execute, self._storage = signature, execute, storage
        self.tensors, self.own = state_tensors(signature), without_state(signature)
        self.appends = storage.grows_in_place and bool(signature.appends)
        self._bundles = bundles = _bundles(self.tensors, signature)
        firsts = [each.first for each in bundles]
        brief = replace(signature, inputs=(*self.own.inputs, *(each.input for each in firsts)))
        self._sizes = functools.lru_cache(REMEMBERED_SIZES)(
            functools.partial(_sizes, brief, self.own.outputs, [each.output for each in firsts])
        )
        # A run lists the session's own tensors first, and then each bundle's.
        self._output_names = [spec.name for spec in self.own.outputs]
        inputs = [*(spec.name for spec in self.own.inputs), *(x for b in bundles for x in b.names)]
        outputs = [*self._output_names, *(name for each in bundles for name in each.outputs)]
        self._input_order = [inputs.index(spec.name) for spec in signature.inputs]
        self._output_order = [outputs.index(spec.name) for spec in signature.outputs]
        self._updated = [name for name in self._output_names if name in signature.updated]

    def sizes(self, shapes: Sequence[Shape], state: State | Mapping[str, Array]) -> Sizes:
        """Check the shapes of the session's inputs, and of the state."""
        if isinstance(state, tuple):
            return self._sizes(*shapes, *[held.shape for held in state])
        if any(len({state[name].shape for name in x.names}) > 1 for x in self._bundles):
            raise InputError("the tensors of the state do not fit each other")
        return self._sizes(*shapes, *[state[each.names[0]].shape for each in self._bundles])

    def run(
        self, inputs: Sequence[Array], state: State, sizes: Sizes, in_place: bool
    ) -> tuple[dict[str, Array], State]:
        """The session's outputs, and the next state."""
        symbols, given = self.signature.seeded(sizes.symbols), list[Tensor](inputs)
        if in_place:
            symbols = symbols.copy()
        written: list[Tensor] = [allocate() for allocate in sizes.allocators]
        results = dict(zip(self._output_names, written, strict=True))
        for name in self._updated:
            results[name].fill(0)
        capacities, read = dict[str, int](), list[Sequence[Tensor]]()
        for bundle, held, shape in zip(self._bundles, state, sizes.shapes, strict=True):
            if in_place and (append := bundle.append):
                kept, length = held.shape[bundle.axis], shape[bundle.axis]
                room, most = held.tensors[0].shape[bundle.axis], max(kept, length)
                room = room if room >= most else max(1 << most.bit_length(), LEAST_ROWS)
                room = capacities.setdefault(append.spare, room)  # bundles may share the symbol
                symbols[append.kept], symbols[append.spare] = kept, room - length
                given += bundle.unread
                written += self._with_room(bundle, held, room)
                read.append(())
            else:
                read.append(self._with_room(bundle, held, rows_of(held.shape, bundle.axis)))
                given += read[-1]
                written += self._targets(bundle, held, shape)
        outputs = [written[place] for place in self._output_order]
        late = self._execute([given[place] for place in self._input_order], outputs, symbols) or {}
        following: list[Held] = []
        for bundle, shape, old in zip(self._bundles, sizes.shapes, read, strict=True):
            if bundle.is_late:
                tensors = [late[name] for name in bundle.outputs]
                following.append(Held(tensors[0].shape, tensors))
            else:
                following.append(Held(shape, [outputs[place] for place in bundle.places], old))
        if late:
            results = {name: late.get(name, array) for name, array in results.items()}
        return results, tuple(following)

    def _targets(self, bundle: _Bundle, held: Held, shape: Shape) -> Sequence[Tensor]:
        count = len(bundle.names)
        if bundle.is_updated:
            return self._storage.store([np.zeros(shape, bundle.dtype)] * count)
        if held.unused and held.unused[0].shape == shape:
            return held.unused
        return self._storage.allocate(shape, bundle.dtype, count)

    def _with_room(self, bundle: _Bundle, held: Held, rows: int) -> Sequence[Tensor]:
        fits = rows_of(held.tensors[0].shape, bundle.axis) == rows
        return held.tensors if fits else self._moved(bundle, held, rows)

    def _moved(self, bundle: _Bundle, held: Held, rows: int) -> Sequence[Tensor]:
        axis, storage = bundle.axis, self._storage
        moved = storage.allocate(with_rows(held.shape, axis, rows), bundle.dtype, len(bundle.names))
        storage.copy_rows(held.tensors, moved, axis, rows_of(held.shape, axis))
        return moved

    def store(self, arrays: Mapping[str, Array]) -> State:
        each = ([arrays[name] for name in bundle.names] for bundle in self._bundles)
        return tuple(Held(alike[0].shape, self._storage.store(alike)) for alike in each)

    def fetch(self, state: State) -> dict[str, Array]:
        """Views, which a later run may change."""
        arrays = {
            name: first_rows(array, bundle.axis, rows_of(held.shape, bundle.axis))
            for bundle, held in zip(self._bundles, state, strict=True)
            for name, array in zip(bundle.names, self._storage.fetch(held.tensors), strict=True)
        }
        return {each.input.name: arrays[each.input.name] for each in self.tensors}

    def copy(self, state: State) -> State:
        return tuple(
            Held(held.shape, self._moved(each, held, rows_of(held.tensors[0].shape, each.axis)))
            for each, held in zip(self._bundles, state, strict=True)
        )

    def length(self, state: State) -> int:
        pairs = zip(self._bundles, state, strict=True)
        return max((held.shape[x.axis] for x, held in pairs if x.first.growing_axes), default=0)

    def cut(self, state: State, length: int) -> State:
        """The tensors keep their room, so no row moves."""
        return tuple(
            Held(with_rows(held.shape, x.axis, min(held.shape[x.axis], length)), held.tensors)
            for x, held in zip(self._bundles, state, strict=True)
        )
