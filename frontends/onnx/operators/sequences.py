"""ONNX's operators on sequences and optional values."""

from __future__ import annotations

import onnx

from ....dialects.core.dtypes import DType
from ....dialects.core.errors import Error
from ....dialects.core.ops import require
from ....dialects.graph.constants import known_scalar
from ....dialects.index import Expr, within
from ....dialects.interpreter.folding import known_elements
from ...operators import sequences
from ...operators.sequences import present
from ...sizes import bind, size
from ...tensor import Tensor, where
from ...values import AnyRank, Maybe, TensorList, Value
from ..node import Node, define, of_any_rank, operator

define(
    {
        "Identity": lambda n: n.value(0),
        "SequenceConstruct": lambda n: TensorList.of(*map(n.of_any_rank, range(len(n.inputs)))),
        "SequenceEmpty": lambda n: TensorList(n.builder, n.element_type("dtype", DType.f32)),
        "SequenceLength": lambda n: size(n.builder, n.sequence(0).count),
        "OptionalGetElement": lambda n: present(n.value(0)),
    },
    takes_values=True,
)


def _position(node: Node, number: int, count: Expr, end: Expr) -> Expr:
    """An input that may count back from `count`. It must come to less than `end`."""
    given, message = node.scalar(number).cast(DType.i64), "its position is out of range"
    (known,) = known_elements(given.value)
    if known is not None and node.builder.proves(known):
        position = known
    elif known is not None and node.builder.proves(-known - 1):
        position = known + count
    else:
        (position,) = bind(where(given < 0, given + size(node.builder, count), given), message)
    node.builder.require(within(position, end), message)
    return position


@operator("SequenceAt", takes_values=True)
def _sequence_at(node: Node) -> Value:
    items = node.sequence(0)
    return sequences.item(items, _position(node, 1, items.count, items.count))


@operator("SequenceInsert", takes_values=True)
def _sequence_insert(node: Node) -> Value:
    items = node.sequence(0)
    position = _position(node, 2, items.count, items.count + 1) if node.has(2) else items.count
    return sequences.insert(items, node.of_any_rank(1), position)


@operator("SequenceErase", takes_values=True)
def _sequence_erase(node: Node) -> Value:
    items = node.sequence(0)
    node.builder.require([items.count - 1], "its sequence is empty")
    position = _position(node, 1, items.count, items.count) if node.has(1) else items.count - 1
    return sequences.erase(items, position)


@operator("SplitToSequence", moves=True)
def _split_to_sequence(node: Node) -> Value:
    x, split, axis = node[0], node.optional(1), node.attribute("axis")
    if split is None:
        return sequences.unbind(x, axis, node.flag("keepdims"))
    require(split.rank <= 1, f"its split must be a number or a vector, not {split}")
    if split.rank == 1:
        return sequences.split(x, split.cast(DType.i64), axis)
    # The specification ignores keepdims if there is a split. But PyTorch writes `unbind` as a
    # split of 1 without keepdims, and ONNX Runtime drops the axis then.
    if known_scalar(split.value) == 1:
        return sequences.unbind(x, axis, node.flag("keepdims"))
    return sequences.chunks(x, node.size("split"), axis)


@operator("ConcatFromSequence", takes_values=True)
def _concat_from_sequence(node: Node) -> Value:
    return sequences.join(node.sequence(0), node.attribute("axis"), node.flag("new_axis"))


@operator("SequenceMap", takes_values=True)
def _sequence_map(node: Node) -> list[TensorList]:
    body, count = node.attribute("body"), node.sequence(0).count
    inputs = [present(node.value(i)) for i in range(len(node.inputs))]
    for items in (each for each in inputs if isinstance(each, TensorList)):
        same = items.count - count, count - items.count
        node.builder.require(same, "its sequences must have the same length")

    def mapped(index: Expr) -> list[Tensor | AnyRank]:
        operands = [sequences.item(x, index) if isinstance(x, TensorList) else x for x in inputs]
        return [of_any_rank(each) for each in node.scope.subgraph(body, operands)]

    empty = [TensorList(node.builder, DType.f32) for _ in body.output]
    return sequences.collect(node.builder, count, empty, mapped)


@operator("Optional", takes_values=True)
def _optional(node: Node) -> Value:
    if node.has(0):
        return node.value(0)
    type: onnx.TypeProto | None = node.attribute("type")
    if type is None:
        raise Error("it needs an input or a type")
    # An empty list takes the element type of whatever it meets.
    nothing = TensorList(node.builder, DType.f32)
    return Maybe(node.builder.constant(False), nothing, type.HasField("sequence_type"))


@operator("OptionalHasElement", takes_values=True)
def _optional_has_element(node: Node) -> Tensor:
    if node.has(0) and isinstance(value := node.value(0), Maybe):
        return value.is_present
    return node.builder.constant(node.has(0))
