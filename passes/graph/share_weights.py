from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.remarks import remark
from ...dialects.core.types import shaped
from ...dialects.index import Expr, relocate
from ...dialects.loop import LoadOp, enclosing
from ...dialects.loop.cleanup import erase_unused
from ...dialects.program import ConstantOp, MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, graph_ops, move_before, ops_of
from ..base import MainPass
from .weights.relocation import Move, can_relocate, load_after, moves_to

_COMPARED_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class ShareWeights(MainPass):
    """Let a gather read its table from the packed weights of a product, if those are the same.

    A language model's embeddings are often tied to its last layer, and are its largest tensor. An
    exporter may have written them twice, once transposed.

        %p = graph.pack %w axis 0 block 16 order [0, 1] : f32[2048, 64, 16]
        ... loop.load %w[%id, k]

    becomes

        ... loop.load %p[%id floordiv 16, k, %id mod 16]
    """

    name = "share-weights"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants, least = constant_values(main), costs_of(module).min_shared_elements
        packs = [op for op in ops_of(main, graph.PackOp) if op.result in constants]
        copies = [moves_to(op.result) for op in packs if _loads(op.result)]
        for op in list(graph_ops(main)) if copies else ():
            table = op.results[0] if len(op.results) == 1 else None
            if table not in constants or table is None or int(shaped(table).size) < least:
                continue
            loads = _loads(table)
            if not loads or not all(load.bound and can_relocate(load) for load in loads):
                continue
            if route := next(filter(None, (_route(table, moves) for moves in copies)), None):
                if not route.reaches(loads):
                    continue
                remark(op, "is read from the packed weights of a product, and so stored once")
                for load in loads:
                    move_before(
                        enclosing(load, route.down[-1].parent_block()), route.down[-1].result
                    )
                    load_after(load, route.indices(load), route.down)
        erase_unused(main.block)


def _loads(x: SSAValue) -> list[LoadOp]:
    return [use.operation for use in x.uses if isinstance(use.operation, LoadOp)]


@dataclass(frozen=True)
class _Route:
    """From a table up to a tensor that it is made of, and from that down to a packed copy."""

    up: Sequence[graph.ReshapeOp | graph.TransposeOp]
    down: Sequence[Move]
    is_transposed: bool = False
    """Whether the two ways meet in different constants, one the transpose of the other."""

    def indices(self, load: LoadOp) -> Sequence[Expr]:
        at = load.indices
        for op in self.up:
            if isinstance(op, graph.ReshapeOp):
                at = relocate(at, op.type.shape, op.types()[0].shape)
            else:
                at = [at[op.order.data.index(d)] for d in range(len(at))]
        return at[::-1] if self.is_transposed else at

    def reaches(self, loads: Sequence[LoadOp]) -> bool:
        """Whether the copy is in a block around each load, so that it can be moved before them."""
        block = self.down[-1].parent
        return block is not None and all(block.is_ancestor(load) for load in loads)


def _route(table: SSAValue, moves: Sequence[Move]) -> _Route | None:
    sources, up = [op.inputs[0] for op in moves], list[graph.ReshapeOp | graph.TransposeOp]()
    while table not in sources and isinstance(
        op := table.owner, graph.ReshapeOp | graph.TransposeOp
    ):
        up.append(op)
        table = op.inputs[0]
    if table in sources:
        return _Route(up, moves[sources.index(table) :])
    own, other = table.owner, sources[0].owner
    if isinstance(own, ConstantOp) and isinstance(other, ConstantOp):
        for is_transposed in (False, True):
            if _are_equal(own, other, is_transposed):
                return _Route(up, moves, is_transposed)
    return None


def _are_equal(a: ConstantOp, b: ConstantOp, is_transposed: bool) -> bool:
    """Bit by bit, and a few rows at a time, which stay in the cache as they are transposed."""
    (dtype, shape), other = a.result.type.data, b.result.type
    if (dtype, shape[::-1] if is_transposed else shape) != (other.dtype, other.shape):
        return False
    x, y = (op.array().view(f"u{dtype.size}") for op in (a, b))
    y = y.T if is_transposed else y
    rows = max(_COMPARED_ELEMENTS * len(x) // x.size, 1)
    return all(np.array_equal(x[i : i + rows], y[i : i + rows]) for i in range(0, len(x), rows))
