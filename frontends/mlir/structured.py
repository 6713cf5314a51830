"""Converting index maps and a scalar body to `graph`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import require
from ...dialects.graph.constants import known_scalar
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import Expr
from ...dialects.loop.scalar import identity
from ..tensor import Tensor
from .bodies import BODY_OPS, as_compute, is_elementwise, on_tensors
from .frames import Frame
from .generic import COMBINERS, Generic, Operand, combiner_of
from .nodes import Map, Node, Region, about
from .patterns import contraction, convolution, plain, pooling, spread
from .scalars import Number, call, evaluate, unsigned, widened


def convert_structured(
    frame: Frame,
    tensors: Sequence[Tensor],
    maps: Sequence[Map],
    body: Region,
    unused: Sequence[int] = (),
) -> list[Tensor]:
    """The last tensors are the initial values of the results. A loop that a result's map lacks is
    reduced. The results numbered in `unused` are not computed, since front ends leave an argmax
    beside each maximum."""
    yielded = body.yielded
    fault = "it needs one map and one argument of its body for each operand"
    require(len(tensors) == len(maps) == len(body.arguments) >= len(yielded) > 0, fault)
    for node in body.nodes[:-1]:
        with about(node):
            require(node.name in BODY_OPS, "it is not supported in a body", UnsupportedError)
    extents, operands = _extents(tensors, maps), dict[str, Operand]()
    for name, type, x, own in zip(body.arguments, body.types, tensors, maps, strict=True):
        require(type.dtype is x.element, f"{name} is {type.element}, unlike its operand")
        shape = [extents.get(index.variable or "") for index in own.indices]
        operands[name] = Operand(frame.fitted(x, shape), own.indices)
    outputs = body.arguments[-len(yielded) :]
    return [
        _result(frame, Generic(extents, operands, body, output, value), outputs)
        if number not in unused
        else operands[output].tensor
        for number, (output, value) in enumerate(zip(outputs, yielded, strict=True))
    ]


def _extents(tensors: Sequence[Tensor], maps: Sequence[Map]) -> dict[str, Expr]:
    sizes: dict[str, list[Expr]] = {f"d{number}": [] for number in range(maps[0].loops)}
    for x, own in zip(tensors, maps, strict=True):
        fits = own.loops == len(sizes) and len(own.indices) == x.rank
        require(fits, f"a map does not lead from {len(sizes)} loops to rank {x.rank}")
        for index, dim in zip(own.indices, x.shape, strict=True):
            sizes.get(index.variable or "", []).append(dim)
    for name, dims in sizes.items():
        require(dims, f"no operand gives the extent of the loop {name}")
    return {name: min(dims, key=lambda dim: bool(dim.names)) for name, dims in sizes.items()}


def _result(frame: Frame, op: Generic, outputs: list[str]) -> Tensor:
    output = op.operands[op.output]
    pairs = zip(output.indices, output.tensor.shape, strict=True)
    is_whole = all(index.variable or (index, dim) == (0, 1) for index, dim in pairs)
    fault = "each index of a result must be a loop of its own"
    require(is_whole and len(set(op.parallel)) == len(op.parallel), fault, UnsupportedError)
    if all(size == 1 for size in op.sizes(op.reduced)) and not _is_reduction(op, outputs):
        result = _map(frame, op)
    else:
        result = _reduction(frame, op, *combiner_of(op, outputs))
    require(result.element is output.tensor.element, "its body yields another type than the result")
    shape = output.tensor.shape
    if result.rank == 0:
        return frame.splat(result, shape)
    return result.broadcast(op.sizes(op.parallel)).with_shape(shape)


def _is_reduction(op: Generic, outputs: list[str]) -> bool:
    try:
        return bool(op.reduced and combiner_of(op, outputs))
    except UnsupportedError:
        return False


def _unchanged(x: Number) -> Number:
    return x


def _map(frame: Frame, op: Generic) -> Tensor:
    nodes, used = op.body.needed_for([op.yielded])
    if is_elementwise(nodes) and not op.reduced:
        given = {name: _spread(frame, op, x) for name, x in op.operands.items() if name in used}
        if len(tensors := {n: x for n, x in given.items() if x is not None}) == len(given):
            return on_tensors(frame, nodes, tensors, op.yielded)
    return as_compute(frame, op, op.yielded, None, _unchanged)


def _spread(frame: Frame, op: Generic, operand: Operand) -> Tensor | None:
    if (scalar := frame.splat_of(operand.tensor)) is not None:
        return scalar
    sliced = plain(op, operand)
    return sliced and spread(op, sliced, op.parallel)


def _reduction(frame: Frame, op: Generic, combiner: Node, term: str) -> Tensor:
    name, initial = combiner.name.removeprefix("arith."), op.operands[op.output].tensor
    kind, dtype = COMBINERS[name], initial.element
    if name.endswith("numf"):
        total = _reduce_numbers(frame, op, term, kind)
    else:
        total = _reduce(frame, op, term, kind, unsigned if name.endswith("ui") else widened)
    scalar = frame.splat_of(initial)
    number = None if scalar is None else known_scalar(scalar.value)
    is_plain = not name.endswith(("numf", "ui")) and not name.startswith("sub")
    if is_plain and number == identity(_signless(name, kind), dtype):
        return total.cast(dtype)
    start = initial.with_shape(op.sizes(op.parallel)) if scalar is None else scalar
    return evaluate(combiner, [start, total if dtype.is_half else total.cast(dtype)])


def _signless(name: str, kind: str) -> str:
    """On i1, `or` and `and` are the unsigned maximum and minimum."""
    return f"u{kind}" if name in ("ori", "andi") else kind


def _reduce_numbers(frame: Frame, op: Generic, term: str, kind: str) -> Tensor:
    """The maximum or minimum of the terms that are not NaN, or NaN if all are."""

    def is_nan(x: Number) -> Number:
        return call(Fn.IS_NAN, widened(x))

    def number(x: Number) -> Number:
        return call(Fn.WHERE, is_nan(x), -math.inf if kind == "max" else math.inf, widened(x))

    is_empty = as_compute(frame, op, term, "min", is_nan)
    return call(Fn.WHERE, is_empty, math.nan, as_compute(frame, op, term, kind, number))


def _reduce(
    frame: Frame, op: Generic, term: str, kind: str, prepare: Callable[[Number], Number]
) -> Tensor:
    total, node = None, op.body.maker(term)
    if kind == "add" and node and node.name in ("arith.mulf", "arith.muli"):
        a, b = (_factor(frame, op, name, prepare) for name in node.operands)
        if a and b:
            tries = ((contraction, a, b), (convolution, a, b), (convolution, b, a))
            found = (pattern(op, *pair) for pattern, *pair in tries)
            total = next((each for each in found if each is not None), None)
    elif x := _factor(frame, op, term, prepare):
        if (sliced := plain(op, x)) and set(sliced.loops) == set(op.extents):
            reduced = sliced.tensor.reduce(kind, [*map(sliced.loops.index, op.reduced)])
            kept = tuple(each for each in sliced.indices if each.variable in op.parallel)
            total = spread(op, Operand(reduced, kept), op.parallel)
        else:
            total = pooling(op, x, kind)
    return as_compute(frame, op, term, kind, prepare) if total is None else total


def _factor(
    frame: Frame, op: Generic, name: str, prepare: Callable[[Number], Number]
) -> Operand | None:
    """A value that is an elementwise function of one operand, such as a cast, as a tensor."""
    nodes, used = op.body.needed_for([name])
    given = {own: x for own, x in op.operands.items() if own in used}
    if len(given) != 1 or not is_elementwise(nodes):
        return None
    ((own, x),) = given.items()
    whole: Tensor = prepare(on_tensors(frame, nodes, {own: x.tensor}, name))
    return Operand(whole.broadcast(x.tensor.shape), x.indices)
