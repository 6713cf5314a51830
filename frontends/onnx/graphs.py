"""What the importer reads off ONNX's graphs before it converts any node."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import onnx

from ...dialects.core.errors import Error
from ...dialects.core.limits import MAX_NESTING, MAX_NODES, require_at_most


def node_name(node: onnx.NodeProto) -> str:
    return node.name or next(iter(node.output), node.op_type)


def nested(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The node, and all those in its branches and bodies."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from nested(inner)


def all_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Those of every graph and function, and of the functions' default attributes."""

    def in_attributes(attributes: Iterable[onnx.AttributeProto]) -> Iterator[onnx.TensorProto]:
        for attribute in attributes:
            yield from (attribute.t, *attribute.tensors)
            for graph in (attribute.g, *attribute.graphs):
                yield from in_graph(graph)

    def in_graph(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
        yield from graph.initializer
        yield from in_attributes(each for node in graph.node for each in node.attribute)

    yield from in_graph(model.graph)
    for function in model.functions:
        yield from in_attributes(function.attribute_proto)
        yield from in_attributes(each for node in function.node for each in node.attribute)


def declared_dims(type: onnx.TypeProto, owner: str) -> list[int | str]:
    """A tensor's sizes and their names. An unnamed or negative dimension gets a name of its own."""
    dims: list[int | str] = []
    for d, dim in enumerate(type.tensor_type.shape.dim):
        fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        named = dim.dim_param not in ("", "?", "*", "None", "-1")
        dims.append(dim.dim_value if fixed else dim.dim_param if named else f"{owner}_{d}")
    return dims


def _needed(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and what its branches and bodies use from outside."""
    names = set(node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        used = {each.name for each in graph.output}.union(*map(_needed, graph.node))
        own = {each.name for each in (*graph.input, *graph.initializer)}
        names |= used - own.union(*(inner.output for inner in graph.node))
    return names


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Producers before consumers, and otherwise as in the file."""
    producers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    waiting = [{producers[name] for name in _needed(node) if name in producers} for node in nodes]
    consumers: dict[int, list[int]] = defaultdict(list)
    for i, needed in enumerate(waiting):
        for producer in needed:
            consumers[producer].append(i)
    ready = [i for i, needed in enumerate(waiting) if not needed]
    ordered: list[onnx.NodeProto] = []
    while ready:
        ordered.append(nodes[done := heapq.heappop(ready)])
        for consumer in consumers[done]:
            waiting[consumer].remove(done)
            if not waiting[consumer]:
                heapq.heappush(ready, consumer)
    if stuck := [node for node, needed in zip(nodes, waiting, strict=True) if needed]:
        raise Error(f"the graph has a cycle, on which the node {node_name(stuck[0])!r} depends")
    return ordered


def require_bounded(model: onnx.ModelProto) -> None:
    """Refuse a model that is too large or too deeply nested, once its functions are expanded.

    Functions that call one another can stand for very many nodes, so each is measured only once.
    """
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    known: dict[tuple[str, str, str], tuple[int, int]] = {}

    def measure(nodes: Sequence[onnx.NodeProto], depth: int) -> tuple[int, int]:
        """The count of the nodes, and of the levels below them."""
        require_at_most(depth, MAX_NESTING, "branches, loops and functions nest {} deep or more")
        count, height = len(nodes), 0
        for node in nodes:
            require_at_most(count, MAX_NODES, "the model has {} nodes or more")
            inner = [measure(a.g.node, depth + 1) for a in node.attribute if a.HasField("g")]
            if (key := (node.domain, node.op_type, node.overload)) in functions:
                known[key] = known.get(key) or measure(functions[key].node, depth + 1)
                inner.append(known[key])
            count += sum(size for size, _ in inner)
            height = max([height, *(below + 1 for _, below in inner)])
        return count, height

    count, height = measure(model.graph.node, 0)
    require_at_most(count, MAX_NODES, "the model has {} nodes")
    require_at_most(height, MAX_NESTING, "branches, loops and functions nest {} deep")
