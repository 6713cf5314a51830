"""Checked copies of the arguments `shapes`, `typical`, `values` and `state`. No xDSL here."""

from __future__ import annotations

import operator
from numbers import Integral
from typing import Any

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.interface.calls import described, require_names_to, wrong_call


def own_shapes(shapes: Any, argument: str = "shapes") -> dict[str, tuple[int | None, ...]]:
    """The size of a named dimension becomes a shape with that one size."""
    example = f'stair.compile(source, {argument}={{"input_ids": (1, 128)}})'
    require_names_to({} if shapes is None else shapes, f"`{argument}`", "shapes", example)
    owned: dict[str, tuple[int | None, ...]] = {}
    for name, shape in dict[str, Any](shapes or {}).items():
        try:
            sizes = [shape] if isinstance(shape, Integral) else shape
            owned[name] = tuple(None if size is None else operator.index(size) for size in sizes)
        except TypeError:
            fault = f"the shape of {name!r} can't be {shape!r}, which is no list of whole numbers"
            raise wrong_call(fault, example) from None
    return owned


def own_state(state: Any) -> dict[str, str]:
    example = 'stair.compile(source, state={"past": "present"})'
    require_names_to({} if state is None else state, "`state`", "outputs' names", example)
    owned = dict[str, Any](state or {})
    for name, output in owned.items():
        if not isinstance(output, str):
            raise wrong_call(f"the output for {name!r} can't be {described(output)}", example)
    return owned


def own_values(values: Any) -> dict[str, Array]:
    example = 'stair.compile(source, values={"axes": [0, 2]})'
    require_names_to({} if values is None else values, "`values`", "arrays", example)
    owned: dict[str, Array] = {}
    for name, value in dict[str, Any](values or {}).items():
        try:
            owned[name] = np.asarray(value).copy("C")
        except (TypeError, ValueError):
            raise wrong_call(
                f"the value of {name!r}, {described(value)}, is no array", example
            ) from None
    return owned
