"""Functions: operators that are defined by a body of other operators, in ONNX or in a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ..tensor import Tensor
from ..undecided import UndecidedError
from .graphs import nested


def has_body(schema: onnx.defs.OpSchema) -> bool:
    found: Any = schema  # its stubs lack these
    return found.has_function or found.has_context_dependent_function


def standard_body(
    schema: onnx.defs.OpSchema, opset: int, node: onnx.NodeProto, inputs: Sequence[Tensor | None]
) -> onnx.FunctionProto:
    """ONNX's body for a node, with the defaults of its attributes.

    A body names its own opset, so one that is newer than the model's will do if there is no other.
    """
    found: Any = schema
    versions = found.function_opset_versions or found.context_dependent_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if found.has_function:
        data = found.get_function_with_opset_version(version)
    else:
        types = [type_of(each).SerializeToString() for each in inputs]
        data = found.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    symbolic = [dim for each in inputs if each is not None for dim in each.shape if dim.names]
    if not data and symbolic:
        raise UndecidedError("ONNX defines its body only for known sizes", *symbolic)
    require(data, "ONNX defines no body for these inputs and attributes", UnsupportedError)
    function = onnx.FunctionProto.FromString(data)
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
            function.attribute_proto[-1].name = name
    return function


def type_of(tensor: Tensor | None) -> onnx.TypeProto:
    if tensor is None:
        return onnx.TypeProto()
    shape = [str(dim) if dim.names else int(dim) for dim in tensor.shape]
    return onnx.helper.make_tensor_type_proto(
        onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype), shape
    )


def called_nodes(function: onnx.FunctionProto, call: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The body's nodes, with the call's attributes in place of the references to them."""
    given = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
    return [_resolved(node, given) for node in function.node]


def _resolved(node: onnx.NodeProto, given: Mapping[str, onnx.AttributeProto]) -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    for inner in list(nested(copy)):
        for attribute in [each for each in inner.attribute if each.ref_attr_name]:
            name, source = attribute.name, given.get(attribute.ref_attr_name)
            if source is None:
                inner.attribute.remove(attribute)
            else:
                attribute.CopyFrom(source)
                attribute.name = name
    return copy
