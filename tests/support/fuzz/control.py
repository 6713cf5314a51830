"""Steps of a generated graph that put other steps into the body of an If, a Loop or a Scan."""

from dataclasses import dataclass

import numpy as np
from onnx import helper

from .draft import Value, declared, need


@dataclass
class _Body:
    nodes: list
    argument: Value
    result: Value


def _body(maker, x):
    """A few steps on a stand-in for `x`, taken out of the draft again."""
    draft = maker.draft
    nodes, values = len(draft.nodes), len(draft.values)
    y = argument = maker.add("Identity", x)
    for _ in range(maker.rng.randint(1, 3)):
        y = maker.step(y)
    body = _Body(draft.nodes[nodes:], argument, y)
    del draft.nodes[nodes:], draft.values[values:]
    return body


def _open(value, name=None):
    return declared(name or value.name, value.dtype, [None] * value.rank)


def _mirrored(maker, x):
    """Other data of the same magnitude, for which the bounds on errors still hold."""
    need(x.rank)
    return [maker.integers([each]) for each in (-1, -(10**6), maker.axis(x), -1)]


def branch(maker, x):
    bodies = [_body(maker, x), _body(maker, x)]
    a, b = (each.result for each in bodies)
    need(a.rank == b.rank and a.dtype == b.dtype)
    graphs = [helper.make_graph(each.nodes, "branch", [], [_open(each.result)]) for each in bodies]
    condition = (
        maker.operand([], np.dtype(bool))
        if maker.rng.random() < 0.2
        else maker.draft.input([], bool)
    )
    error = max(a.error, b.error)
    return maker.add("If", condition, error=error, then_branch=graphs[0], else_branch=graphs[1])


def loop(maker, x):
    """It mirrors what it carries, or makes it grow, stacks its results, and may break early."""
    rng, draft, body = maker.rng, maker.draft, _body(maker, x)
    counter, given, goes, following, longer, grown, count = (draft.name() for _ in range(7))
    shape = rng.choice([[], [], [1]])
    stop, mirror = maker.integers(rng.choice([0, 1, 2, 9])), _mirrored(maker, x)
    nodes = [
        *body.nodes[1:],
        helper.make_node("Less", [counter, stop.name], [goes]),
        helper.make_node("Slice", [body.argument.name, *(v.name for v in mirror)], [following]),
        helper.make_node("Concat", [longer, following], [grown], axis=maker.axis(x)),
        helper.make_node("Identity", [counter], [count]),
    ]
    flags = [declared(name, np.dtype(bool), shape) for name in (given, goes)]
    numbers = [declared(name, np.dtype("i8"), shape) for name in (counter, count)]
    graph = helper.make_graph(
        nodes,
        "body",
        [numbers[0], flags[0], _open(body.argument), _open(x, longer)],
        [flags[1], _open(x, following), _open(x, grown), _open(body.result), numbers[1]],
    )
    trips = maker.integers(rng.randint(1, 4))
    if rng.random() < 0.5:
        trips = maker.add("Add", maker.add("Abs", draft.input([], np.int64)), trips)
    starts = rng.choice([None, draft.constant(np.full(shape, True))])
    error = x.error + body.result.error
    maker.add("Loop", trips, starts, x, x, outputs=4, error=error, body=graph)
    return rng.choice(draft.values[-4:-1])


def scan(maker, x):
    """Over `x` and its mirror image, in either direction. Its state is the row before."""
    rng, draft, body = maker.rng, maker.draft, _body(maker, x)
    need(all(array.size for value in (x, body.result) for array in value.arrays))
    axis, state, following = rng.randint(0, x.rank), draft.name(), draft.name()
    rows = [x, maker.add("Slice", x, *_mirrored(maker, x))]
    rows = [maker.add("Unsqueeze", row, maker.integers([axis])) for row in rows]
    stacked = maker.add("Concat", *rng.choices(rows, k=3), axis=axis, error=x.error)
    graph = helper.make_graph(
        [*body.nodes[1:], helper.make_node("Identity", [body.argument.name], [following])],
        "body",
        [_open(x, state), _open(body.argument)],
        [_open(x, following), _open(body.result)],
    )
    options = {"scan_input_axes": [axis], "scan_input_directions": [rng.randint(0, 1)]}
    options["scan_output_axes"] = [rng.randint(0, body.result.rank)]
    error = x.error + body.result.error
    maker.add("Scan", x, stacked, outputs=2, error=error, body=graph, num_scan_inputs=1, **options)
    return draft.values[-1]
