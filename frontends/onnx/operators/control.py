"""ONNX's branches and loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.ops import require
from ....dialects.index import Expr, maximum, simplify
from ....dialects.interpreter.folding import known_elements
from ...control import Iteration, branch, repeat
from ...sizes import bind, size
from ...tensor import Tensor
from ..node import Node, operator


@operator("If", moves=True)
def _if(node: Node) -> list[Tensor]:
    then, otherwise = (
        functools.partial(node.scope.subgraph, node.attribute(f"{name}_branch"), [])
        for name in ("then", "else")
    )
    return branch(node[0], then, otherwise)


@operator("Loop", moves=True)
def _loop(node: Node) -> list[Tensor]:
    builder, count, starts, limit = node.builder, node.optional(0), node.optional(1), None
    initial = [node[i] for i in range(2, len(node.inputs))]
    if count is not None:
        (known,) = known_elements(count.reshape([]).value)
        (limit,) = [simplify(maximum(known, 0))] if known else bind(count.clip(0, MAX_SIZE))
    graph = node.attribute("body")
    require(len(graph.input) >= 2, "its body must take a counter and a condition")
    counter_shape, condition_shape = (
        [1] * len(x.type.tensor_type.shape.dim) for x in graph.input[:2]
    )

    def body(iteration: Expr, carried: list[Tensor]) -> Iteration:
        counter, keep_going = size(builder, iteration), builder.constant(True)
        inputs = [
            counter.with_shape(counter_shape),
            keep_going.with_shape(condition_shape),
            *carried,
        ]
        given = node.scope.subgraph(graph, inputs)
        require(given, "its body must give a condition")
        # ONNX's table ignores that condition if the loop is given none. But exporters write
        # `for ... break` in just that way, and ONNX Runtime breaks.
        return Iteration(given[1 : 1 + len(carried)], given[1 + len(carried) :], given[0])

    if limit is not None and (limit.constant or 0) >= MAX_SIZE:  # exporters' way to say "while"
        limit = None
    return repeat(builder, body, initial, limit, starts)


def _listed(node: Node, name: str, count: int) -> list[int]:
    values = node.attribute(name, [0] * count)
    require(len(values) == count, f"it needs {count} {name}, not {len(values)}")
    return values


def _scan(node: Node, inputs: Sequence[Tensor], directions: str) -> list[Tensor]:
    count = node.attribute("num_scan_inputs")
    require(0 < count <= len(inputs), f"it can't scan {count} of its {len(inputs)} inputs")
    states, axes = inputs[:-count], _listed(node, "scan_input_axes", count)
    scanned = [x.moved(axis, 0) for x, axis in zip(inputs[-count:], axes, strict=True)]
    length, backwards = scanned[0].dim(0), _listed(node, directions, count)
    scanned = [x.assume([length, *x.shape[1:]]) for x in scanned]

    def body(iteration: Expr, carried: list[Tensor]) -> Iteration:
        slices = [
            x.pick(0, length - 1 - iteration if backward else iteration)
            for x, backward in zip(scanned, backwards, strict=True)
        ]
        given = node.scope.subgraph(node.attribute("body"), [*carried, *slices])
        return Iteration(given[: len(states)], given[len(states) :])

    results = repeat(node.builder, body, states, length)
    stacked = results[len(states) :]
    layouts = (
        _listed(node, f"scan_output_{name}", len(stacked)) for name in ("axes", "directions")
    )
    return results[: len(states)] + [
        (x.part(0, length - 1, length, -1) if backward else x).moved(0, axis)
        for x, axis, backward in zip(stacked, *layouts, strict=True)
    ]


@operator("Scan", since=9, moves=True)
def _plain_scan(node: Node) -> list[Tensor]:
    return _scan(node, node.tensors, "scan_input_directions")


@operator("Scan", moves=True)
def _batched_scan(node: Node) -> list[Tensor]:
    """In opset 8, every input has a first axis for the batch."""
    require(node.optional(0) is None, "its sequence_lens are not supported", UnsupportedError)
    batch = node[1].dim(0)
    inputs = [node[i].assume([batch, *node[i].shape[1:]]) for i in range(1, len(node.inputs))]

    def body(iteration: Expr, _: list[Tensor]) -> Iteration:
        return Iteration([], _scan(node, [x.pick(0, iteration) for x in inputs], "directions"))

    return repeat(node.builder, body, [], batch)
