"""A launch plan: what the host does, in order, to run a model on a device.

Saved models hold the names of these classes and of their fields, so those can't change.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.interface.packed import PackedCall
from ...dialects.core.interface.signature import Signature
from ...dialects.index import Conditions, Expr, is_satisfied

Variables = Mapping[str, int]

_INDEX_SLACK = 1 << 20
"""Indices run past the end of a buffer in the masked part of its last tile."""


@dataclass(frozen=True)
class Place:
    """Where a buffer starts."""

    memory: int
    """0 is the arena. The inputs, the outputs and the weights follow, and the heap counts down."""

    offset: Expr
    """In bytes."""

    element_bytes: int


def heap_block(number: int) -> int:
    """The `Place.memory` of a block of the heap."""
    return -1 - number


@dataclass(frozen=True)
class Launch:
    """The kernel takes the buffers, and then the variables in `given`."""

    kernel: str
    buffers: tuple[Place, ...]
    given: tuple[str, ...]
    blocks: tuple[Expr, ...]
    threads: tuple[int, ...]
    counts: tuple[Expr, ...]
    """What the kernel's indices must be able to count to."""

    def check_sizes(self, variables: Variables, index_bits: int) -> None:
        limit = 2 ** (index_bits - 1) - _INDEX_SLACK
        given = (variables[name] for name in self.given)
        most = max([0, *given, *(int(each.evaluate(variables)) for each in self.counts)])
        if most > limit:
            raise UnsupportedError(
                f"a tensor or a loop has {most:,} elements; this target's limit is {limit:,}"
            )


@dataclass(frozen=True)
class Invoke:
    """Copy the buffers to the host, call a Python function, and copy back what it wrote."""

    call: PackedCall
    buffers: tuple[Place, ...]
    numbers: tuple[Expr, ...]


@dataclass(frozen=True)
class Check:
    """End the run with the message if the 32-bit flag on the device is not 0."""

    flag: Place
    message: str


@dataclass(frozen=True)
class Require:
    """End the run with the message unless the conditions on the symbols hold."""

    conditions: Conditions
    message: str


@dataclass(frozen=True)
class Bind:
    """Set symbols to expressions, or to the 64-bit integers at a place on the device."""

    symbols: tuple[str, ...]
    source: Place | tuple[Expr, ...]
    message: str


@dataclass(frozen=True)
class Reserve:
    """Make a block of the heap hold `size` bytes. With `keeps`, its contents survive."""

    memory: int
    size: Expr
    keeps: bool


@dataclass(frozen=True)
class Copy:
    source: Place
    target: Place
    size: Expr


@dataclass(frozen=True)
class While:
    conditions: Conditions
    body: tuple[Step, ...]


@dataclass(frozen=True)
class Repeat:
    variable: str
    extent: Expr
    body: tuple[Step, ...]


@dataclass(frozen=True)
class Branch:
    conditions: Conditions
    then: tuple[Step, ...]
    otherwise: tuple[Step, ...]


Action = Launch | Invoke | Check | Require | Bind | Reserve | Copy
Step = Action | Repeat | While | Branch


@dataclass(frozen=True)
class LaunchPlan:
    signature: Signature
    weights: Sequence[Array]
    arena: Expr
    steps: tuple[Step, ...]
    index_bits: int
    word_bytes: int = 0
    """If it is not 0, each narrower element takes a word on the device."""


def actions_taken(
    steps: Sequence[Step], variables: Variables
) -> Iterator[tuple[Action, Variables]]:
    """The actions that a run takes, each with the values of the symbols and the loops around it.

    The caller may change a symbol between two actions, and later loops and branches see the change.
    """
    for step in steps:
        if isinstance(step, Repeat):
            for iteration in range(step.extent.evaluate(variables)):
                yield from actions_taken(step.body, {**variables, step.variable: iteration})
        elif isinstance(step, While):
            while is_satisfied(step.conditions, variables):
                yield from actions_taken(step.body, variables)
        elif isinstance(step, Branch):
            taken = step.then if is_satisfied(step.conditions, variables) else step.otherwise
            yield from actions_taken(taken, variables)
        else:
            yield step, variables


def actions(steps: Sequence[Step]) -> Iterator[Action]:
    """Each action that any run might take."""
    for step in steps:
        if isinstance(step, Repeat | While):
            yield from actions(step.body)
        elif isinstance(step, Branch):
            yield from actions(step.then + step.otherwise)
        else:
            yield step
