"""What a model declares of itself, in ONNX Runtime's terms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import onnx

from ...dialects.core.interface.signature import TensorSpec
from .options import Overrides
from .values import element_name

Dim = int | str | None

_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]

    @staticmethod
    def of(model: onnx.ModelProto) -> ModelMetadata:
        return ModelMetadata(
            model.producer_name,
            model.graph.name,
            model.domain,
            model.doc_string,
            model.graph.doc_string,
            model.model_version if model.HasField("model_version") else _NO_VERSION,
            {each.key: each.value for each in model.metadata_props},
        )


@dataclass(frozen=True, eq=False)
class NodeArg:
    name: str
    type: str
    dims: tuple[Dim, ...] | None
    """None if the rank is not declared, or if this is no tensor."""

    @staticmethod
    def of(value: onnx.ValueInfoProto, overrides: Overrides) -> NodeArg:
        type = value.type
        type = type.optional_type.elem_type if type.HasField("optional_type") else type
        dims = tuple(_dim(each, overrides) for each in type.tensor_type.shape.dim)
        has_rank = type.tensor_type.HasField("shape")
        return NodeArg(value.name, _type_text(value.type), dims if has_rank else None)

    @property
    def shape(self) -> list[Dim]:
        return list(self.dims or ())

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def _dim(dim: onnx.TensorShapeProto.Dimension, overrides: Overrides) -> Dim:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    named = overrides.sizes_by_name.get(dim.dim_param, dim.dim_param or None)
    return overrides.sizes_by_denotation.get(dim.denotation.lower(), named)


def _type_text(type: onnx.TypeProto) -> str:
    match type.WhichOneof("value"):
        case "tensor_type":
            return f"tensor({element_name(type.tensor_type.elem_type)})"
        case "sequence_type":
            return f"seq({_type_text(type.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_text(type.optional_type.elem_type)})"
        case "map_type":
            key, value = type.map_type.key_type, type.map_type.value_type
            return f"map({element_name(key)},{_type_text(value)})"
        case _:
            return ""


def symbol_names(inputs: Sequence[NodeArg], specs: Sequence[TensorSpec]) -> dict[str, Dim]:
    """What the model's file calls each of Stair's symbols."""
    declared = {each.name: each.shape for each in inputs}
    return {
        symbol: dim
        for spec in specs
        for symbol, dim in zip(spec.shape, declared.get(spec.name, ()), strict=False)
        if isinstance(symbol, str)
    }


def refined(output: NodeArg, spec: TensorSpec, names: Mapping[str, Dim]) -> NodeArg:
    """Add what the compiler has inferred. Where the two disagree, neither is reported."""
    if not output.type:
        code = onnx.helper.np_dtype_to_tensor_dtype(spec.dtype)
        output = replace(output, type=f"tensor({element_name(code)})")
    if not output.type.startswith("tensor") or "..." in spec.shape:
        return output
    inferred = [names.get(dim) if isinstance(dim, str) else dim for dim in spec.shape]
    declared = [None] * len(inferred) if output.dims is None else output.dims
    if len(declared) != len(inferred):
        return replace(output, dims=None)
    return replace(output, dims=tuple(map(_merged, declared, inferred)))


def _merged(declared: Dim, inferred: Dim) -> Dim:
    if not isinstance(inferred, int):
        return inferred if declared is None else declared
    return None if isinstance(declared, int) and declared != inferred else inferred
