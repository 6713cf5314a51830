"""Strings and maps in an ONNX graph. Strings can be moved, compared and looked up, and no more."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import onnx

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import require
from ..edge import Encoded, Maps, Strings
from ..tensor import Tensor
from ..values import Value

_MOVE_STRINGS = {
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Slice"),
    *("Concat", "Split", "Gather", "GatherElements", "GatherND", "Compress", "Where"),
    *("Equal", "Shape", "Size", "ArrayFeatureExtractor"),
}
"""These are as right for the numbers of strings as for any others."""

_READ_STRINGS = {"Identity", "Cast", "LabelEncoder", "CategoryMapper", "OneHotEncoder"}
"""Their definitions look at whether an input holds strings."""


def decoded(texts: Iterable[bytes]) -> Array:
    """A vector of `str` objects."""
    try:
        return np.array([text.decode() for text in texts], object)
    except UnicodeDecodeError as error:
        raise Error(f"the string {error.object!r} is not UTF-8") from None


def stored_strings(tensor: onnx.TensorProto) -> Array:
    strings = decoded(tensor.string_data)
    fits = min(tensor.dims, default=0) >= 0 and strings.size == np.prod(tensor.dims)
    require(fits, f"the tensor {tensor.name!r} has {strings.size} strings for {tensor.dims}")
    return strings.reshape(tuple(tensor.dims))


def holds_strings(value: onnx.ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type == onnx.TensorProto.STRING


def string_types(
    node: onnx.NodeProto, schema: onnx.defs.OpSchema | None, inputs: Sequence[object]
) -> set[str]:
    """The operator's type variables that stand for strings here, so that the outputs of those
    types hold strings too. It refuses an operator that would compute with their numbers."""
    kind = node.op_type
    if not any(isinstance(each, Encoded) for each in inputs) or kind == "Identity":
        return set()
    has_maps = any(isinstance(each, Maps) for each in inputs)
    require(not has_maps, "maps can only be outputs of the model", UnsupportedError)
    if schema is None or kind not in _MOVE_STRINGS | _READ_STRINGS:
        raise UnsupportedError("strings can only be moved, compared for equality and encoded")
    formals = [schema.inputs[min(i, len(schema.inputs) - 1)] for i in range(len(inputs))]
    given = [
        (f, isinstance(x, Strings)) for f, x in zip(formals, inputs, strict=True) if x is not None
    ]
    types = {formal.type_str for formal, is_strings in given if is_strings}
    for formal, is_strings in given:
        is_allowed = "tensor(string)" in formal.types or kind == "Equal"  # of any opset
        fits = is_allowed if is_strings else formal.type_str not in types
        require(fits, f"its input {formal.name} {'must not' if is_strings else 'must'} be strings")
    return types if kind in _MOVE_STRINGS else set()


def with_strings(
    schema: onnx.defs.OpSchema, types: set[str], results: Sequence[Value | None]
) -> list[Value | None]:
    """The results, of which those of the given type variables stand for strings."""
    formals = [schema.outputs[min(i, len(schema.outputs) - 1)] for i in range(len(results))]
    return [
        _as_strings(x) if x is not None and formal.type_str in types else x
        for formal, x in zip(formals, results, strict=True)
    ]


def _as_strings(numbers: Value) -> Strings:
    if not isinstance(numbers, Tensor):
        raise UnsupportedError("the rank of a tensor of strings can't depend on data")
    return Strings(numbers)
