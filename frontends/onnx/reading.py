"""Other ways to read a model's inputs than the one that its file suggests. No xDSL here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Axis = tuple[str, int]
"""The name of an input, and the number of one of its dimensions."""


@dataclass(frozen=True)
class Reading:
    """Its text is part of the cache's key."""

    fed: tuple[str, ...] = ()
    """The inputs that have an initializer, but are given all the same."""
    groups: tuple[tuple[Axis, ...], ...] = ()
    """Each is of dimensions that are equal to one another, but not to others of their name."""
    example: tuple[tuple[str, tuple[int, ...]], ...] | None = None
    """Shapes of the inputs. They stay symbolic, but decide the ranks and the branches on sizes."""


def groups_apart(
    declared: Mapping[str, Sequence[int | str]], shapes: Mapping[str, Sequence[int | None]]
) -> tuple[tuple[Axis, ...], ...]:
    """The dimensions that these shapes give another size than they give the first of that name."""
    by_name: dict[str, dict[int, list[Axis]]] = {}
    for name, dims in declared.items():
        shape = shapes.get(name, ())
        for axis, (dim, size) in enumerate(zip(dims, shape, strict=False)):
            if isinstance(dim, str) and size is not None and len(shape) == len(dims):
                by_name.setdefault(dim, {}).setdefault(size, []).append((name, axis))
    return tuple(tuple(group) for sizes in by_name.values() for group in [*sizes.values()][1:])


def rename(declared: Mapping[str, list[int | str]], groups: Sequence[Sequence[Axis]]) -> None:
    """Give each group of dimensions a name of its own."""
    for group in groups:
        taken, new = {dim for dims in declared.values() for dim in dims}, "{}_{}".format(*group[0])
        while new in taken:
            new += "_"
        for name, axis in group:
            if axis < len(declared.get(name, ())):
                declared[name][axis] = new
