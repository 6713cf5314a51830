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
from ..dialects.program import MainOp, RequireOp, main_of

Shapes = Mapping[str, Sequence[int]]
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


def pinned_sizes(declared: Mapping[str, Sequence[int | str]], shapes: Shapes) -> dict[str, int]:
    """The size that `shapes` gives each named dimension of the declared inputs."""
    sizes: dict[str, int] = {}
    origins: dict[str, str] = {}
    for name, shape in shapes.items():
        require(
            name in declared,
            f"shapes names {name!r}, but the inputs are {list(declared)}",
            InputError,
        )
        misfit = f"the input {name!r} is {list(declared[name])}, so it can't be {shape}"
        require(
            min(shape, default=0) >= 0 and len(shape) == len(declared[name]), misfit, InputError
        )
        for dim, size in zip(declared[name], shape, strict=True):
            if isinstance(dim, int):
                require(dim == size, misfit, InputError)
                continue
            origin = origins.setdefault(dim, name)
            require(
                sizes.setdefault(dim, int(size)) == size,
                f"{dim} is {sizes[dim]} in the shape of {origin!r}, but {size} in that of {name!r}",
                InputError,
            )
    return sizes


def pin_shapes(module: ModuleOp, shapes: Shapes) -> None:
    """Replace the symbols in the given inputs' shapes by their sizes, throughout the module."""
    declared = {spec.name: spec.shape for spec in main_of(module).signature().inputs}
    values = {f"?{name}": expr(size) for name, size in pinned_sizes(declared, shapes).items()}

    def change(index: Expr) -> Expr:
        return index.substitute(values)

    for op in module.walk():
        map_indices(op, change)
        for value in (*op.results, *(arg for region in op.regions for arg in region.block.args)):
            if isinstance(value.type, Shaped) and not value.type.is_static:
                Rewriter.replace_value_with_new_type(value, value.type.map_indices(change))
        if isinstance(op, RequireOp) and isinstance(op.parent_op(), MainOp):
            require(simplify_conditions(op.kind.data) != NEVER, about(op, op.message.data))
