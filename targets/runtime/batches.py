"""The parts of a launch plan that a device can be given in one piece.

Between two steps for which the host must look at data, the commands follow from a few sizes and
buffers. So a queue can record them, and replay them whenever those are the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import groupby
from typing import Any, cast

from ...dialects.core.interface.signature import Signature
from ...dialects.core.interface.state import state_tensors
from ...dialects.index import Expr
from .plan import (
    Bind,
    Branch,
    Invoke,
    Launch,
    LaunchPlan,
    Place,
    Repeat,
    Step,
    Variables,
    While,
    actions_taken,
)


@dataclass(frozen=True, eq=False)
class Batch:
    steps: tuple[Step, ...]
    variables: tuple[str, ...]
    """All that its steps depend on."""
    tensors: tuple[int, ...]
    """The `Place.memory` of each input and output that it uses."""


class BatchedPlan:
    def __init__(self, plan: LaunchPlan) -> None:
        signature = plan.signature
        self._tensors = range(1, 1 + len(signature.inputs) + len(signature.outputs))
        self._fleeting = _fleeting_symbols(signature)
        self._steps = self._batched(plan.steps)

    def taken(self, symbols: Variables) -> Iterator[tuple[Batch | Bind | Invoke, Variables]]:
        """As `actions_taken`, which passes on whatever is no loop and no branch."""
        return cast(Any, actions_taken(self._steps, symbols))

    def _batched(self, steps: Sequence[Step]) -> tuple[Any, ...]:
        """A step whose sizes never come again is kept apart, so that the others can be replayed."""

        def kind(step: Step) -> tuple[bool, bool]:
            needs_host = any(map(_looks_at_data, _parts(step)))
            return needs_host, not self._fleeting.isdisjoint(_variables(step))

        batched: list[Step | Batch] = []
        for (needs_host, _), group in groupby(steps, kind):
            alike = tuple(group)
            batched += map(self._entered, alike) if needs_host else [self._batch(alike)]
        return tuple(batched)

    def _entered(self, step: Step) -> Step:
        if isinstance(step, Repeat | While):
            return replace(step, body=self._batched(step.body))
        if isinstance(step, Branch):
            return Branch(step.conditions, self._batched(step.then), self._batched(step.otherwise))
        return step

    def _batch(self, steps: tuple[Step, ...]) -> Batch:
        memories = {part.memory for part in _parts(steps) if isinstance(part, Place)}
        return Batch(steps, tuple(_variables(steps)), tuple(memories.intersection(self._tensors)))


def _looks_at_data(part: object) -> bool:
    return isinstance(part, Invoke) or (isinstance(part, Bind) and isinstance(part.source, Place))


def _fleeting_symbols(signature: Signature) -> set[str]:
    """Those that change in each run: the seed, and the sizes of a state that grows."""
    lengths = (each.input.dims[x] for each in state_tensors(signature) for x in each.growing_axes)
    names = {name for length in lengths for name in length.names}
    return {*names, *signature.append_symbols, *filter(None, [signature.seed])}


def _parts(whole: object) -> Iterator[object]:
    """Some steps, and all the steps, places and expressions in them."""
    yield whole
    if isinstance(whole, tuple):
        for part in cast(tuple[object, ...], whole):
            yield from _parts(part)
    elif is_dataclass(whole) and not isinstance(whole, Expr | Invoke):
        for field in fields(whole):
            yield from _parts(getattr(whole, field.name))


def _variables(whole: object) -> set[str]:
    names: set[str] = set()
    for part in _parts(whole):
        if isinstance(part, Expr):
            names |= part.names
        elif isinstance(part, Launch):
            names.update(part.given)
    return names
