"""ONNX's branches and loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import onnx

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.ops import require
from ....dialects.index import Expr, maximum, simplify
from ....dialects.interpreter.folding import known_elements
from ...carrying import Step, carry
from ...control import Iteration, branch_on, repeat
from ...predicates import truth
from ...ranks import with_rank
from ...sizes import bind, size
from ...tensor import Tensor
from ...undecided import as_in_example, prefer_to_specialize
from ...values import AnyRank, Value
from ..node import Node, of_any_rank, operator, scalar


@operator("If", takes_values=True)
def _if(node: Node) -> list[Value]:
    then, otherwise = (
        functools.partial(node.scope.subgraph, node.attribute(f"{name}_branch"), [])
        for name in ("then", "else")
    )
    taken = as_in_example(node.builder, truth(node.scalar(0)))
    results = branch_on(node.builder, taken - 1, then, otherwise)
    for x in (each for each in results if isinstance(each, AnyRank)):
        ranks = " and ".join(map(str, x.ranks))
        prefer_to_specialize(node.builder, f"the branches give ranks {ranks}", taken)
    return results


def _stackable(values: Sequence[Value], declared: Sequence[onnx.ValueInfoProto]) -> list[Tensor]:
    """What a loop stacks has one rank. If that is open, it is the declared one, or the highest."""
    tensors: list[Tensor] = []
    for x, output in zip(map(of_any_rank, values), declared, strict=True):
        ranks, type = [x.rank] if isinstance(x, Tensor) else x.ranks, output.type.tensor_type
        is_declared = type.HasField("shape") and len(type.shape.dim) in ranks
        rank = len(type.shape.dim) if is_declared else max(ranks)
        tensors.append(with_rank(x, rank, f"what the loop stacks must have rank {rank}"))
    return tensors


@operator("Loop", takes_values=True)
def _loop(node: Node) -> list[Value]:
    builder, limit, starts = node.builder, None, node.scalar(1) if node.has(1) else None
    initial = [node.value(i) for i in range(2, len(node.inputs))]
    if node.has(0):
        (known,) = known_elements((count := node.scalar(0)).value)
        (limit,) = [simplify(maximum(known, 0))] if known else bind(count.clip(0, MAX_SIZE))
    graph = node.attribute("body")
    require(len(graph.input) >= 2, "its body must take a counter and a condition")
    counter_shape, condition_shape = (
        [1] * len(x.type.tensor_type.shape.dim) for x in graph.input[:2]
    )

    def body(iteration: Expr, carried: list[Value]) -> Step:
        counter, keep_going = size(builder, iteration), builder.constant(True)
        inputs = [
            counter.with_shape(counter_shape),
            keep_going.with_shape(condition_shape),
            *carried,
        ]
        given, end = node.scope.subgraph(graph, inputs), 1 + len(carried)
        require(given, "its body must give a condition")
        # ONNX's table ignores that condition if the loop is given none. But exporters write
        # `for ... break` in just that way, and ONNX Runtime breaks.
        return Step(given[1:end], _stackable(given[end:], graph.output[end:]), scalar(given[0]))

    if limit is not None and (limit.constant or 0) >= MAX_SIZE:  # exporters' way to say "while"
        limit = None
    carried, stacked = carry(builder, body, initial, limit, starts)
    return [*carried, *stacked]


def _listed(node: Node, name: str, count: int) -> list[int]:
    values = node.attribute(name, [0] * count)
    require(len(values) == count, f"it needs {count} {name}, not {len(values)}")
    return values


def _scan(node: Node, inputs: Sequence[Tensor], directions: str) -> list[Value]:
    count = node.attribute("num_scan_inputs")
    require(0 < count <= len(inputs), f"it can't scan {count} of its {len(inputs)} inputs")
    states, axes = inputs[:-count], _listed(node, "scan_input_axes", count)
    scanned = [x.moved(axis, 0) for x, axis in zip(inputs[-count:], axes, strict=True)]
    length, backwards = scanned[0].dim(0), _listed(node, directions, count)
    scanned = [x.assume([length, *x.shape[1:]]) for x in scanned]

    def body(iteration: Expr, carried: list[Value]) -> Step:
        slices = [
            x.pick(0, length - 1 - iteration if backward else iteration)
            for x, backward in zip(scanned, backwards, strict=True)
        ]
        graph, end = node.attribute("body"), len(states)
        given = node.scope.subgraph(graph, [*carried, *slices])
        return Step(given[:end], _stackable(given[end:], graph.output[end:]))

    last, stacked = carry(node.builder, body, states, length)
    layouts = (
        _listed(node, f"scan_output_{name}", len(stacked)) for name in ("axes", "directions")
    )
    return last + [
        (x.part(0, length - 1, length, -1) if backward else x).moved(0, axis)
        for x, axis, backward in zip(stacked, *layouts, strict=True)
    ]


@operator("Scan", since=9, moves=True)
def _plain_scan(node: Node) -> list[Value]:
    return _scan(node, node.tensors, "scan_input_directions")


@operator("Scan", moves=True)
def _batched_scan(node: Node) -> list[Tensor]:
    """In opset 8, every input has a first axis for the batch."""
    require(node.optional(0) is None, "its sequence_lens are not supported", UnsupportedError)
    batch = node[1].dim(0)
    inputs = [node[i].assume([batch, *node[i].shape[1:]]) for i in range(1, len(node.inputs))]

    def body(iteration: Expr, _: list[Tensor]) -> Iteration:
        results = _scan(node, [x.pick(0, iteration) for x in inputs], "directions")
        return Iteration([], _stackable(results, [onnx.ValueInfoProto()] * len(results)))

    return repeat(node.builder, body, [], batch)
