"""A run's inputs: how ONNX Runtime converts them, and which error it has for each fault."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from .errors import InvalidArgument, WrongUseError, WrongValueError
from .metadata import NodeArg
from .values import OrtValue, element_name

_STRINGS = "tensor(string)"
_DTYPES = {
    f"tensor({element_name(code)})": onnx.helper.tensor_dtype_to_np_dtype(code)
    for code in onnx.helper.get_all_tensor_dtypes()
}


def converted(feeds: Mapping[str, Any], inputs: Mapping[str, NodeArg]) -> dict[str, Any]:
    """The feeds as a compiled model takes them. None stands for an input that is not fed."""
    ready: dict[str, Any] = {}
    for name, value in feeds.items():
        if value.__class__ is np.ndarray and not value.dtype.hasobject:
            ready[name] = value
        elif (value := value.content if isinstance(value, OrtValue) else value) is not None:
            ready[name] = _converted(value, inputs[name]) if name in inputs else value
    return ready


def _converted(value: Any, declared: NodeArg) -> Any:
    given, kind = value, _held_type(declared)
    if not isinstance(given, list | np.ndarray):
        raise WrongUseError(
            f"the input {declared.name!r} must be an array, a list or an OrtValue, "
            f"not {type(value).__name__}"
        )
    if kind not in _DTYPES:
        return value
    try:
        array: Array = np.array(value, _DTYPES[kind]) if isinstance(given, list) else value
    except (ValueError, TypeError, OverflowError) as error:
        raise WrongUseError(f"the list for {declared.name!r} is no {kind}: {error}") from None
    if kind == _STRINGS and array.dtype.hasobject:
        return np.array([str(each) for each in array.flat], object).reshape(array.shape)
    return array


def _held_type(declared: NodeArg) -> str:
    is_optional = declared.type.startswith("optional(")
    return declared.type[len("optional(") : -1] if is_optional else declared.type


def misfit(
    feeds: Mapping[str, Any], inputs: Mapping[str, NodeArg], required: list[NodeArg]
) -> Error | None:
    """The error for feeds that are not what the model declares, if they are not."""
    needed = (each.name for each in required if not each.type.startswith("optional"))
    if missing := [name for name in needed if name not in feeds]:
        return WrongValueError(f"the inputs {missing} are missing; the feeds are {list(feeds)}")
    for name, value in feeds.items():
        if name not in inputs:
            return InvalidArgument.of(f"there is no input {name!r}; the model has {list(inputs)}")
        if _held_type(inputs[name]) in _DTYPES and (fault := _fault(value, inputs[name])):
            return InvalidArgument.of(f"the input {name!r} {fault}")
    return None


def _fault(array: Array, declared: NodeArg) -> str | None:
    kind, dims = _held_type(declared), declared.shape
    if not (array.dtype.kind in "OSUT" if kind == _STRINGS else array.dtype == _DTYPES[kind]):
        return f"has the element type {array.dtype}, but is declared as {kind}"
    pairs = zip(array.shape, dims, strict=False)
    differs = any(isinstance(dim, int) and size != dim for size, dim in pairs)
    if dims and (differs or array.ndim != len(dims)):
        return f"has the shape {list(array.shape)}, but is declared as {dims}"
    return None
