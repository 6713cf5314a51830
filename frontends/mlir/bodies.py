"""Converting a scalar body: to named ops on whole tensors, or to the body of a `graph.compute`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...dialects import graph
from ...dialects.core.attributes import Axes, AxesAttr, IndicesAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ...dialects.core.types import TensorType, as_scalar, scalar_type
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.elementwise import reducer
from ...dialects.index import ZERO, Expr, variable
from ...dialects.loop import YieldOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.contraction import assign_reduction_role, window_in_indices
from ...dialects.loop.scalar import Body
from ..tensor import Tensor, emit
from .frames import Frame, index_arithmetic
from .generic import Generic
from .nodes import Node, about
from .scalars import ONLY_ON_ELEMENTS, SCALAR_OPS, Element, Number, evaluate

AFFINE_OPS = ("affine.apply", "affine.min", "affine.max")
BODY_OPS = {
    *SCALAR_OPS,
    *AFFINE_OPS,
    "arith.constant",
    "linalg.index",
    "tensor.extract",
    "tensor.dim",
}


def is_elementwise(nodes: Sequence[Node]) -> bool:
    """Whether named ops can do their work."""
    names = {node.name for node in nodes} - {"arith.constant"}
    return names <= SCALAR_OPS and names.isdisjoint(ONLY_ON_ELEMENTS)


def on_tensors(
    frame: Frame, nodes: Sequence[Node], given: Mapping[str, Tensor], name: str
) -> Tensor:
    """A value of the body at all points at once, given tensors that broadcast together."""
    values = dict(given)

    def value(name: str) -> Tensor:
        return values[name] if name in values else frame.tensor(name)

    for node in nodes:
        with about(node):
            if node.name == "arith.constant":
                values[node.results[0]] = frame.as_tensor(frame.constant(node))
            else:
                values[node.results[0]] = evaluate(node, [*map(value, node.operands)])
    return value(name)


def as_compute(
    frame: Frame, op: Generic, name: str, kind: str | None, prepare: Callable[[Number], Number]
) -> Tensor:
    """A value of the body at each parallel point, or its reduction of this kind."""
    point = {loop: ZERO if size == 1 else variable(loop) for loop, size in op.extents.items()}

    def axes(loops: list[str]) -> Axes:
        return tuple((loop, op.extents[loop]) for loop in loops if op.extents[loop] != 1)

    element: Element = prepare(_Point(frame, op, point).value(name))
    value = element.value
    if kind is not None and axes(op.reduced):
        value = Body().reduce(reducer(kind, element.element), axes(op.reduced), value)
    value.body.insert(YieldOp([value.ssa]))
    compute = graph.ComputeOp(
        (),
        [TensorType.of(element.element, op.sizes(op.parallel))],
        [value.body.block],
        over=AxesAttr(axes(op.parallel)),
        at=IndicesAttr(tuple(point[loop] for loop in op.parallel)),
    )
    simplify_indices(compute)
    assign_reduction_role(compute, window_in_indices(compute))
    return emit(frame.builder, compute)


def dimension(x: Tensor, axis: object) -> Expr:
    number = axis.constant if isinstance(axis, Expr) else None
    if number is None:
        raise UnsupportedError("the number of the dimension must be a constant")
    require(0 <= number < x.rank, f"there is no dimension {number} in rank {x.rank}")
    return x.shape[number]


class _Point:
    """The values of a body at one point of its loops."""

    def __init__(self, frame: Frame, op: Generic, point: dict[str, Expr]) -> None:
        self._frame, self._op, self._point, self._body = frame, op, point, Body()
        self._values: dict[str, Element | Tensor | Expr] = {}

    def value(self, name: str) -> Element:
        for node in self._op.body.needed_for([name])[0]:
            with about(node):
                self._values[node.results[0]] = self._evaluate(node)
        return self._element(self._known(name))

    def _known(self, name: str) -> Element | Tensor | Expr:
        if name in self._op.operands and name not in self._values:
            operand = self._op.operands[name]
            indices = [index.substitute(self._point) for index in operand.indices]
            scalar = self._frame.splat_of(operand.tensor)
            self._values[name] = self._load(operand.tensor, indices) if scalar is None else scalar
        return self._values[name] if name in self._values else self._frame[name]

    def _element(self, value: Element | Tensor | Expr) -> Element:
        if isinstance(value, Expr):
            is_number = value.constant is not None
            type = scalar_type(DType.i64)
            index = self._body.constant(int(value), type) if is_number else self._body.index(value)
            return Element(index, DType.i64)
        if isinstance(value, Element):
            return value
        if value.rank or (number := known_scalar(value.value)) is None:
            return self._load(value, [])
        scalar = self._body.constant(as_scalar(number, value.element), scalar_type(value.element))
        return Element(scalar, value.element)

    def _load(self, x: Tensor, indices: Sequence[Element | Tensor | Expr]) -> Element:
        require(len(indices) == x.rank, f"{len(indices)} indices for rank {x.rank}")
        bound = [self._element(each).value.ssa for each in indices if not isinstance(each, Expr)]
        places = (variable(f"%{number}") for number in range(len(bound)))
        at = [each if isinstance(each, Expr) else next(places) for each in indices]
        return Element(self._body.load(x.value, at, bound=bound), x.element)

    def _evaluate(self, node: Node) -> Element | Tensor | Expr:
        operands: list[Any] = [self._known(name) for name in node.operands]
        match node.name:
            case "arith.constant":
                return self._frame.constant(node)
            case "linalg.index":
                return self._point[f"d{node.attributes['dim']}"]
            case "tensor.extract":
                return self._load(operands[0], operands[1:])
            case "tensor.dim":
                return dimension(*operands)
            case _ if (index := index_arithmetic(node, operands, self._frame)) is not None:
                return index
            case _:
                fault = "its operands must follow from loop indices and sizes"
                require(node.name in SCALAR_OPS, fault, UnsupportedError)
                return evaluate(node, [*map(self._element, operands)])
