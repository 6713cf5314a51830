"""Declaring an operator that the `onnx` package has no schema for.

    @contrib("QuickGelu", "X -> Y", alpha=1.702)
    def _quick_gelu(node): ...

The signature names the inputs and outputs that Stair reads, in order. One that ends in `?` is
optional, and one that ends in `*` repeats. Each has the type variable `T`, or the one after its
colon. That decides which results are rounded to a half type.

An attribute is given by its default, by a tuple of the allowed values with the default first, or by
its type. A node with any other input, attribute or value is refused: ONNX Runtime adds to its
operators without raising their version, so what is unknown here may change the result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import onnx
from onnx.defs import OpSchema

from .....dialects.core.errors import UnsupportedError
from .....dialects.core.ops import require
from ....tensor import Tensor
from ....values import Value
from ...node import CONTRIB_SCHEMAS, OPERATORS, Definition, Node, operator

FLAG = (0, 1)

_WINDOW: dict[str, Any] = {
    "auto_pad": "NOTSET",
    **dict.fromkeys(("kernel_shape", "pads", "strides"), list[int] | None),
}
POOL: dict[str, Any] = {**_WINDOW, "kernel_shape": list[int], "ceil_mode": FLAG}
CONVOLUTION: dict[str, Any] = {**_WINDOW, "dilations": list[int] | None, "group": 1}

_KINDS: dict[Any, OpSchema.AttrType] = {
    int: OpSchema.AttrType.INT,
    float: OpSchema.AttrType.FLOAT,
    str: OpSchema.AttrType.STRING,
    list[int]: OpSchema.AttrType.INTS,
    list[float]: OpSchema.AttrType.FLOATS,
    list[str]: OpSchema.AttrType.STRINGS,
}
_OPTIONAL_KINDS: dict[Any, OpSchema.AttrType] = {key | None: kind for key, kind in _KINDS.items()}
_OPTIONS = {
    "?": OpSchema.FormalParameterOption.Optional,
    "*": OpSchema.FormalParameterOption.Variadic,
}


def contrib(
    name: str,
    signature: str,
    /,
    *,
    domain: str = "com.microsoft",
    moves: bool = False,
    **attributes: Any,
) -> Callable[[Definition], Definition]:
    """Register a definition, as `operator` does, with the schema that these arguments describe."""
    inputs, outputs = ([*map(_parameter, side.split())] for side in signature.split("->"))
    variables = sorted({each.type_str for each in (*inputs, *outputs)})
    full_name = f"{domain}.{name}".lstrip(".")
    CONTRIB_SCHEMAS[full_name] = schema = OpSchema(
        name,
        domain,
        1,
        inputs=inputs,
        outputs=outputs,
        type_constraints=[(variable, [], "") for variable in variables],
        attributes=[_attribute(*each) for each in attributes.items()],
    )

    def register(definition: Definition) -> Definition:
        @operator(full_name, moves=moves)
        def checked(node: Node) -> Value | Sequence[Value]:  # pyright: ignore[reportUnusedFunction]
            _refuse_the_unknown(node, schema, attributes)
            return definition(node)

        return definition

    return register


def _parameter(text: str) -> OpSchema.FormalParameter:
    name, _, variable = text.rstrip("?*").partition(":")
    option = _OPTIONS.get(text[-1], OpSchema.FormalParameterOption.Single)
    return OpSchema.FormalParameter(name, variable or "T", param_option=option)


def _attribute(name: str, declared: Any) -> OpSchema.Attribute:
    if kind := _KINDS.get(declared) or _OPTIONAL_KINDS.get(declared):
        return OpSchema.Attribute(name, kind, required=declared in _KINDS)
    default: Any = cast(Any, declared[0]) if type(declared) is tuple else declared
    return OpSchema.Attribute(name, onnx.helper.make_attribute(name, default))


def _refuse_the_unknown(node: Node, schema: OpSchema, attributes: Mapping[str, Any]) -> None:
    for name in (each.name for each in node.proto.attribute):
        require(name in attributes, f"its attribute {name} is not supported", UnsupportedError)
        if type(allowed := attributes[name]) is tuple:
            value, choices = node.attribute(name), " or ".join(map(repr, allowed))  # pyright: ignore
            message = f"its {name} is {value!r}, and Stair supports only {choices}"
            require(value in allowed, message, UnsupportedError)
    sides = (
        ("input", node.proto.input, schema.max_input),
        ("output", node.proto.output, schema.max_output),
    )
    for side, names, count in sides:
        for number, name in enumerate(names[count:], count):
            require(not name, f"its {side} {number}, {name!r}, is not supported", UnsupportedError)


def as_standard(
    node: Node, name: str, inputs: Sequence[Value | None], opset: int = 19
) -> Sequence[Tensor]:
    """The results of ONNX's operator `name` on these inputs, with the node's attributes."""
    proto = onnx.NodeProto(op_type=name, attribute=node.proto.attribute, output=node.proto.output)
    versions = OPERATORS[name]
    definition = versions[max(since for since in versions if since <= opset)]
    made = definition(
        replace(node, proto=proto, schema=onnx.defs.get_schema(name, opset), inputs=inputs)
    )
    return [made] if isinstance(made, Tensor) else cast(Sequence[Tensor], made)


def plus(x: Tensor, bias: Tensor | None) -> Tensor:
    """Add an optional input."""
    return x if bias is None else x + bias
