"""Mistakes of the kinds that passes really have, to show that fuzzing finds them."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from checks import parse
from xdsl.dialects import math

import stair
from stair.dialects import graph, loop
from stair.dialects.index import ZERO, ceildiv
from stair.dialects.loop.scalar import Body
from stair.passes.graph import merge_products, shrink_producers
from stair.passes.graph.assign_layouts import AssignLayouts
from stair.passes.graph.fuse_tiles import FuseTiles
from stair.passes.graph.fusion import inline_producer
from stair.passes.graph.online_softmax import OnlineSoftmax
from stair.passes.graph.split_long_rows import SplitLongRows
from stair.passes.loop import plan_memory
from stair.passes.loop.tile import Tile
from stair.passes.loop.vectorize import Vectorize

from .guards import Guards


def _after(kind, spoil):
    apply = kind.apply

    def spoiled(self, ctx, module):
        apply(self, ctx, module)
        for op in list(module.walk()):
            spoil(op)

    kind.apply = spoiled


def _forget_the_padding_value():
    inline = inline_producer.inline

    def spoiled(producer, consumer, load):
        for inner in producer.loads():
            inner.properties.pop("fill", None)
        inline(producer, consumer, load)

    inline_producer.inline = spoiled


def _read_packed_weights_backwards(op):
    if isinstance(op, loop.LoadOp) and isinstance(op.source.owner, graph.PackOp):
        op.indices = (op.source.type.shape[0] - 1 - op.indices[0], *op.indices[1:])


def _shift_the_panels(op):
    if isinstance(op, graph.ComputeOp) and op.role and op.role.packing:
        load = op.factors()[1]
        load.indices = (*load.indices[:-1], (load.indices[-1] + 1) % op.role.packing.block)


def _forget_to_rescale(op, values):
    """In the merges that carry so many values."""
    merge = op.parent_op()
    is_merge = isinstance(merge, loop.ReduceTupleOp) and len(merge.results) == values
    if is_merge and isinstance(op, math.ExpOp):
        op.operands = [Body(before=op).constant(0, op.result.type).ssa]


def _join_the_weights_backwards():
    of = graph.ConcatOp.of
    merge_products.graph = SimpleNamespace(**vars(graph))
    merge_products.graph.ConcatOp = SimpleNamespace(of=lambda *xs, axis: of(*xs[::-1], axis=axis))


def _forget_where_the_part_starts():
    narrow = shrink_producers.narrow
    shrink_producers.narrow = lambda op, axis, start, length: narrow(op, axis, ZERO, length)


def _drop_the_last_iteration(op):
    if isinstance(op, loop.ForOp) and op.extent.names:
        op.axes = ((op.variable, ceildiv(op.extent * 7, 8)),)


def _forget_the_masks_of_loads(op):
    if isinstance(op, loop.LoadOp) and op.lanes:
        op.mask = None
        op.properties.pop("fill", None)


def _end_lives_early():
    lifetimes = plan_memory.lifetimes
    plan_memory.lifetimes = lambda main: [
        plan_memory.replace(each, last=max(each.first, each.last - 1)) for each in lifetimes(main)
    ]


FAULTS = {
    "fuse": _forget_the_padding_value,
    "assign-layouts": lambda: _after(AssignLayouts, _read_packed_weights_backwards),
    "tile": lambda: _after(Tile, _drop_the_last_iteration),
    "vectorize": lambda: _after(Vectorize, _forget_the_masks_of_loads),
    "plan-memory": _end_lives_early,
}

CHAIN_FAULTS = {
    "fuse-tiles": lambda: _after(FuseTiles, _shift_the_panels),
    "online-softmax": lambda: _after(OnlineSoftmax, partial(_forget_to_rescale, values=3)),
    "split-long-rows": lambda: _after(SplitLongRows, partial(_forget_to_rescale, values=2)),
    "merge-products": _join_the_weights_backwards,
    "shrink-producers": _forget_where_the_part_starts,
}
"""The kind `chains` finds these."""


def plant(name):
    (FAULTS | CHAIN_FAULTS)[name]()


def read_past_the_end():
    module = parse("""stair.main(%x: buffer f32[3], %y: buffer f32[]) inputs ["x"] outputs ["y"] {
      %v = loop.load %x[3] : f32  loop.store %v, %y[]  stair.return }""")
    model = stair.compile(module, pipeline=stair.pipeline().without("check-accesses"))
    return model(Guards(at_end=True).copy(np.zeros(3, np.float32)))
