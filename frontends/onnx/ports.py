"""A model's inputs and outputs, as the file declares them and as the tensors that hold them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import onnx

from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.interface.edge import ANY_RANK, Port
from ...dialects.core.interface.forms import specs_at_edge
from ...dialects.core.interface.signature import TensorSpec
from ...dialects.core.ops import require
from ...dialects.index import expr, exprs, variable
from ..builder import GraphBuilder
from ..edge import Strings
from ..forms import Form
from ..shapes import Symbols
from ..tensor import Tensor
from ..values import Outline, Value, row_length
from .files import element_type
from .graphs import declared_dims
from .strings import holds_strings

MAX_OPEN_RANK = 6
"""The highest rank of the tensors in a sequence or an optional input that declares none."""

_FORMS = {
    (False, False): "any_rank",
    (True, False): "sequence",
    (False, True): "optional",
    (True, True): "optional_sequence",
}
"""By whether a value is a list, and whether it is optional."""


def is_tensor(value: onnx.ValueInfoProto) -> bool:
    return value.type.HasField("tensor_type")


def input_type(value: onnx.ValueInfoProto) -> DType:
    """The element type of its tensors. For strings, it is that of their numbers."""
    if holds_strings(value):
        return DType.i64
    try:
        return _declared_form(value).element
    except Error as error:
        raise error.reworded(f"the input {value.name!r}: {error}") from None


def _declared_form(value: onnx.ValueInfoProto) -> Form:
    type = value.type
    if is_optional := type.HasField("optional_type"):
        type = type.optional_type.elem_type
    if is_list := type.HasField("sequence_type"):
        type = type.sequence_type.elem_type
    message = "it is no tensor, sequence of tensors, or optional one of those"
    require(type.HasField("tensor_type"), message, UnsupportedError)
    # Each tensor of a sequence may give a named dimension another size.
    dims = tuple(expr(d) if isinstance(d, int) else None for d in declared_dims(type, value.name))
    outline: Outline = {len(dims): dims}
    if not type.tensor_type.HasField("shape"):
        outline = {rank: (None,) * rank for rank in range(MAX_OPEN_RANK + 1)}
    return Form(element_type(type.tensor_type.elem_type), outline, is_list, is_optional)


def _port(name: str, form: Form) -> Port:
    pieces = ["elements", "shapes", *["is_present"] * form.is_optional]
    shape: tuple[int | str, ...] = ANY_RANK
    if len(form.outline) == 1:
        (dims,) = form.outline.values()
        shape = tuple("?" if dim is None or dim.names else int(dim) for dim in dims)
    kind = _FORMS[form.is_list, form.is_optional]
    return Port(kind, name, tuple(f"{name}/{piece}" for piece in pieces), shape=shape)


def _pieces(port: Port, form: Form) -> list[tuple[str, Sequence[int | str], DType]]:
    """The name, shape and type of each tensor that holds an input."""
    shapes = [[f"{port.name}_elements"], [f"{port.name}_length", row_length(form.outline)], []]
    return list(zip(port.tensors, shapes, (form.element, DType.i64, DType.bool), strict=False))


def add_input(
    builder: GraphBuilder, value: onnx.ValueInfoProto, shape: Sequence[int | str]
) -> Value:
    """`shape` matters only if the input is a tensor."""
    if not is_tensor(value):
        form = _declared_form(value)
        builder.input_ports.append(port := _port(value.name, form))
        return form.unflatten(builder.input(*piece) for piece in _pieces(port, form))
    tensor = builder.input(value.name, shape, input_type(value))
    if holds_strings(value):
        tensor = Strings(tensor)
        builder.input_ports.append(tensor.port(value.name))
    return tensor


def output_tensors(builder: GraphBuilder, outputs: Mapping[str, Value]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, value in outputs.items():
        if isinstance(value, Tensor):
            tensors[name] = value
            continue
        form = Form.of(value)
        builder.output_ports.append(port := _port(name, form))
        for piece, tensor in zip(port.tensors, form.flatten(value), strict=True):
            require(piece not in outputs, f"the output {name!r} needs the name {piece!r}")
            tensors[piece] = tensor
    return tensors


def declared_spec(value: onnx.ValueInfoProto) -> TensorSpec:
    """As the model declares it. Without a rank, it has the one dimension `...`."""
    symbols = Symbols()

    def spec(name: str, shape: Sequence[int | str], element: DType) -> TensorSpec:
        return TensorSpec(
            name, element, exprs(symbols[d] if isinstance(d, str) else d for d in shape)
        )

    if not is_tensor(value):
        port = _port(value.name, form := _declared_form(value))
        return specs_at_edge([spec(*piece) for piece in _pieces(port, form)], [port])[0]
    found = spec(value.name, declared_dims(value.type, value.name), input_type(value))
    if not value.type.tensor_type.HasField("shape"):
        found = TensorSpec(value.name, found.element, (variable("?..."),))
    ports = [Port("strings", value.name, (value.name,))] if holds_strings(value) else []
    return specs_at_edge([found], ports)[0]
