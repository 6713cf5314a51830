"""Collecting all that Stair refuses in a model, so that one error can list it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

import onnx

from ...dialects.core.errors import Error, UnsupportedError
from ..builder import GraphBuilder
from ..tensor import Tensor
from .files import element_type

_MAX_NAMES = 100
"""Of the nodes that are refused for one cause."""

_ADVICE = "What to do: export it without them, or cut them off with onnx.utils.extract_model."
_OPERATOR_ADVICE = 'To define an operator yourself, see "Adding an operator" in docs/onnx.md.'


class DependsOnRefusedError(UnsupportedError):
    """A node can't be examined, since nothing is known of one of its inputs."""


class Refusals:
    def __init__(self) -> None:
        self._operators: dict[str, dict[str, None]] = defaultdict(dict)
        """For each missing operator, an ordered set of the nodes that use it."""
        self._causes: dict[str, dict[str, None]] = defaultdict(dict)
        """For each other cause, an ordered set of where it arose."""

    def __bool__(self) -> bool:
        return bool(self._operators or self._causes)

    def add_operator(self, kind: str, node: str) -> None:
        self._operators[kind][node] = None

    def add(self, where: str, cause: str) -> None:
        self._causes[cause][where] = None

    def raise_any(self, opset: int) -> None:
        if not self:
            return
        lines: list[str] = []
        if self._operators:
            lines.append(f"the model (opset {opset}) uses operators that Stair does not support:")
        for kind, nodes in sorted(self._operators.items()):
            count = f"{len(nodes)} node{'s' * (len(nodes) > 1)}"
            lines.append(f"  {kind}: {count}, such as {_listed(map(repr, nodes))}")
        if self._causes:
            lines.append("Stair does not support these parts of the model:")
        lines += [f"  {_listed(places)}: {cause}" for cause, places in self._causes.items()]
        raise UnsupportedError(
            "\n".join([*lines, _ADVICE, *[_OPERATOR_ADVICE] * bool(self._operators)])
        )


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    more = len(listed) - _MAX_NAMES
    return ", ".join(listed[:_MAX_NAMES]) + f" and {more} more" * (more > 0)


def inferred_types(
    node: onnx.NodeProto, schema: onnx.defs.OpSchema, inputs: Mapping[str, onnx.TypeProto]
) -> Mapping[str, onnx.TypeProto]:
    """What ONNX itself can tell of a node's outputs."""
    try:
        return onnx.shape_inference.infer_node_outputs(schema, node, dict(inputs))
    except (
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        KeyError,
        ValueError,
    ):
        return {}


def stand_in(builder: GraphBuilder, type: onnx.TypeProto | None) -> Tensor | None:
    """An input in place of a refused node's output, so that the nodes after it can be examined."""
    if type is None or not type.tensor_type.HasField("shape"):
        return None
    dims = type.tensor_type.shape.dim
    shape = [d.dim_value if d.dim_value > 0 else builder.new_symbol("size") for d in dims]
    try:
        name = f"stand-in {len(builder.inputs)}"
        return builder.input(name, shape, element_type(type.tensor_type.elem_type))
    except Error:
        return None
