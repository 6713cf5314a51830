"""Packed calls: Python functions that compiled code and the interpreter call. No xDSL here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from ...index import Shape
from ..dtypes import Array, DType
from ..errors import Error, InputError
from .calls import described, public, wrong_call

F = TypeVar("F", bound=Callable[..., object])

_functions: dict[str, Callable[..., Any]] = {}


@public()
def register_function(name: str) -> Callable[[F], F]:
    """A decorator that lets models call a function by `name`, in place of any earlier one.

    The function gets NumPy views of the call's buffers, inputs first, and writes its outputs in
    place. The views are valid only until it returns.
    """
    if not isinstance(cast(object, name), str):
        raise InputError('register_function takes a name, as in @stair.register_function("name")')

    def register(function: F) -> F:
        if not callable(function):
            raise wrong_call(
                f"{described(function)} is no function", '@stair.register_function("name")'
            )
        _functions[name] = function
        return function

    return register


@dataclass(frozen=True)
class PackedCall:
    """A call site of a Python function. It may write the last `written` of its arrays."""

    name: str
    arrays: tuple[tuple[DType, Shape], ...]
    written: int
    numbers: int

    def function(self) -> Callable[..., Any]:
        if self.name not in _functions:
            raise Error(
                f"the model calls the function {self.name!r}, which is not registered: "
                f"use stair.register_function({self.name!r})"
            )
        return _functions[self.name]

    def run(self, arrays: Sequence[Array], numbers: Sequence[int]) -> None:
        views = [array.view() for array in arrays]
        inputs, outputs = views[: len(views) - self.written], views[len(views) - self.written :]
        for view in inputs:
            view.flags.writeable = False
        result = self.function()(*views, *numbers)
        parts = cast(tuple[Any, ...], result if type(result) is tuple else (result,))
        for part in parts if outputs else ():
            lost = type(part) is np.ndarray and not any(part is output for output in outputs)
            if lost:
                raise Error(
                    f"the function {self.name!r} returned an array, "
                    "but it must write its outputs in place, as in `output[...] = result`"
                )
