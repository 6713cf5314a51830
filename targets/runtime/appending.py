"""The buffers in which a session's state grows, for code that `append-in-place` has prepared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.signature import Signature
from ...dialects.core.interface.state import StateTensor
from .cpu import CpuExecutor
from .memory import aligned_arrays, new_output

_LEAST_ROWS = 64


class Appender:
    """It runs a model for one session, and keeps a buffer for each state that grows in place.

    The state that it gives is a view of the buffer's first rows. When it gets such a view back, the
    run writes only the rows after it, so the view itself never changes.
    """

    def __init__(
        self, executor: CpuExecutor, signature: Signature, tensors: Sequence[StateTensor]
    ) -> None:
        self._executor, self._signature = executor, signature
        groups: dict[str, list[StateTensor]] = {}
        for each in tensors:
            if each.append:
                groups.setdefault(each.append.spare, []).append(each)
        self._groups = [_Buffers(members) for members in groups.values()]
        appended = [each for members in groups.values() for each in members]
        self._unread = {each.input.name: np.empty(0, each.input.dtype) for each in appended}
        """The code finds the old rows in the output, so it reads nothing of these inputs."""

    def run(self, feeds: Mapping[str, Any], out: object = None) -> dict[str, Array]:
        signature, unread = self._signature, self._unread
        inputs, shapes = signature.arrays({**feeds, **unread})
        pairs = zip(signature.inputs, shapes, strict=True)
        shapes = [feeds[spec.name].shape if spec.name in unread else n for spec, n in pairs]
        sizes = signature.seeded(signature.sizes_for(*shapes))
        buffers, views = dict[str, Array](), dict[str, Array]()
        for group in self._groups:
            views |= group.prepare(feeds, sizes)
            buffers |= group.buffers
        results = {
            spec.name: buffers[spec.name] if spec.name in buffers else new_output(spec, sizes)
            for spec in signature.outputs
        }
        for name in signature.updated:
            results[name].fill(0)
        data_dependent = self._executor.run(inputs, [*results.values()], sizes)
        return results | views | (data_dependent or {})


class _Buffers:
    """Those of the states that have the same length, and so share their two symbols."""

    def __init__(self, members: Sequence[StateTensor]) -> None:
        self._members = [(x.input.name, x.output, x.append.axis) for x in members if x.append]
        assert members[0].append is not None
        self._append = members[0].append
        self.buffers: dict[str, Array] = {}
        """By the names of the outputs."""
        self._capacity = 0

    def prepare(self, feeds: Mapping[str, Any], sizes: dict[str, int]) -> dict[str, Array]:
        """Make room for a run, and set its two symbols. Gives the outputs that it will have."""
        name, output, axis = self._members[0]
        kept, length = feeds[name].shape[axis], output.shape_at(sizes)[axis]
        if length > self._capacity or not self._holds(feeds):
            self._move(feeds, max(1 << length.bit_length(), _LEAST_ROWS))
        sizes[self._append.kept], sizes[self._append.spare] = kept, self._capacity - length
        return {x.name: first_rows(self.buffers[x.name], d, length) for _, x, d in self._members}

    def _holds(self, feeds: Mapping[str, Any]) -> bool:
        return bool(self.buffers) and all(
            feeds[name].base is self.buffers[output.name].base for name, output, _ in self._members
        )

    def _move(self, feeds: Mapping[str, Any], capacity: int) -> None:
        """Copy the state to new buffers. The old ones stay as they are, in case the run fails."""
        states = [(feeds[name], axis) for name, _, axis in self._members]
        layouts = [((*x.shape[:d], capacity, *x.shape[d + 1 :]), x.dtype) for x, d in states]
        buffers = aligned_arrays(layouts)
        for buffer, (state, axis) in zip(buffers, states, strict=True):
            kept = min(state.shape[axis], capacity)
            np.copyto(first_rows(buffer, axis, kept), first_rows(state, axis, kept))
        names = (output.name for _, output, _ in self._members)
        self.buffers, self._capacity = dict(zip(names, buffers, strict=True)), capacity


def first_rows(array: Array, axis: int, count: int) -> Array:
    return array[(slice(None),) * axis + (slice(count),)]
