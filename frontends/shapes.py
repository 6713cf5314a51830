"""Naming and pinning the symbolic dimensions of a model's inputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ..dialects.core.errors import InputError
from ..dialects.core.ops import about, map_indices, require
from ..dialects.core.types import Shaped
from ..dialects.index import NEVER, Expr, expr, simplify_conditions, variable
from ..dialects.program import RequireOp, main_of
from ..dialects.program.estimates import add_estimates

Shapes = Mapping[str, Sequence[int | None] | int]
Values = Mapping[str, ArrayLike]


def identifier(name: str) -> str:
    """The name, changed as far as needed to be an identifier of the IR."""
    return re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)


class Symbols(dict[str, Expr]):
    """The symbol for each of the user's names for a size."""

    def __missing__(self, name: str) -> Expr:
        spelling = identifier(name)
        while variable("?" + spelling) in self.values():
            spelling += "_"
        self[name] = variable("?" + spelling)
        return self[name]


def pinned_sizes(
    declared: Mapping[str, Sequence[int | str]], shapes: Shapes, argument: str = "shapes"
) -> dict[str, int]:
    """The size that `shapes` gives each named dimension of the declared inputs.

    Its keys name inputs or, failing that, dimensions. `None` leaves a dimension as it is.
    """
    sizes: dict[str, int] = {}
    origins: dict[str, str] = {}
    named = [dim for dims in declared.values() for dim in dims if isinstance(dim, str)]
    for name, given in shapes.items():
        shape = (given,) if isinstance(given, int) else given
        if name in declared:
            dims, misfit = declared[name], f"the input {name!r} is {list(declared[name])}"
        else:
            dims = [dim for dim in named if dim in (name, identifier(name))][:1]
            fault = f"{argument} names {name!r}, but the inputs are {list(declared)}"
            listed = f", and their dimensions are {list(dict.fromkeys(named))}" if named else ""
            require(dims, fault + listed, InputError)
            misfit = f"{name!r} is one dimension"
        misfit += f", so it can't be {shape}"
        require(len(shape) == len(dims), misfit, InputError)
        for dim, size in zip(dims, shape, strict=True):
            if size is None:
                continue
            require(size >= 0 and (isinstance(dim, str) or dim == size), misfit, InputError)
            if isinstance(dim, str):
                origin = origins.setdefault(dim, name)
                require(
                    sizes.setdefault(dim, int(size)) == size,
                    f"{dim} is {sizes[dim]} in the shape of {origin!r}, "
                    f"but {size} in that of {name!r}",
                    InputError,
                )
    return sizes


def _declared(module: ModuleOp) -> dict[str, Sequence[int | str]]:
    return {spec.name: spec.shape for spec in main_of(module).signature().inputs}


def note_typical(module: ModuleOp, typical: Shapes, is_pinned: bool) -> None:
    """Make these sizes the estimates of the inputs' symbols.

    Pins take inputs and symbols away, and then a hint about those is no mistake.
    """
    declared = _declared(module)
    if is_pinned:
        declared = {
            name: [dim if isinstance(dim, str) else f"{name} {d}" for d, dim in enumerate(dims)]
            for name, dims in declared.items()
        }
    symbols = {dim for dims in _declared(module).values() for dim in dims}
    left = {n: s for n, s in typical.items() if n in declared or identifier(n) in symbols}
    sizes = pinned_sizes(declared, left if is_pinned else typical, "typical")
    add_estimates(module, {f"?{name}": size for name, size in sizes.items() if name in symbols})


def pin_shapes(module: ModuleOp, shapes: Shapes) -> None:
    """Replace the symbols in the given inputs' shapes by their sizes, throughout the module."""
    values = {f"?{name}": expr(n) for name, n in pinned_sizes(_declared(module), shapes).items()}
    substitute_sizes(module, values)
    for op in main_of(module).block.ops:
        if isinstance(op, RequireOp):
            require(simplify_conditions(op.kind.data) != NEVER, about(op, op.message.data))


def substitute_sizes(module: ModuleOp, values: Mapping[str, Expr]) -> None:
    """Replace symbols, all at once, in every index and type of the module."""

    def change(index: Expr) -> Expr:
        return index.substitute(values)

    for op in module.walk():
        map_indices(op, change)
        for value in (*op.results, *(arg for region in op.regions for arg in region.block.args)):
            if isinstance(value.type, Shaped) and not value.type.is_static:
                Rewriter.replace_value_with_new_type(value, value.type.map_indices(change))
