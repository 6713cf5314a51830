from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.remarks import remark
from ...dialects.core.types import shaped
from ...dialects.index import relocate
from ...dialects.loop import LoadOp, enclosing
from ...dialects.loop.cleanup import erase_unused
from ...dialects.program import MainOp
from ...targets.descriptions.costs import costs_of
from ..analysis.dataflow import constant_values, move_before, ops_of
from ..base import MainPass
from .weights.relocation import Move, can_relocate, load_after, moves_to


@dataclass(frozen=True)
class ShareWeights(MainPass):
    """Let a gather read its table from the packed weights of a product, if those are the same.

    A language model's embeddings are often tied to its last layer, and are its largest tensor.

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
        gathers = (x for op in ops_of(main, graph.ComputeOp) for x in op.loads() if x.bound)
        tables = dict.fromkeys(load.source for load in gathers if load.source in constants)
        for table in (each for each in tables if int(shaped(each).size) >= least):
            loads = _loads(table)
            routes = (_Route.between(table, moves) for moves in copies)
            route = next(filter(None, routes), None)
            if route and all(x.bound and can_relocate(x) and route.reaches(x) for x in loads):
                remark(loads[0], "reads its table from the packed weights of a product")
                for load in loads:
                    route.take(load)
        erase_unused(main.block)


def _loads(x: SSAValue) -> list[LoadOp]:
    return [use.operation for use in x.uses if isinstance(use.operation, LoadOp)]


@dataclass(frozen=True)
class _Route:
    """From a table up to a tensor that it is made of, and from that down to a packed copy."""

    up: Sequence[graph.ReshapeOp | graph.TransposeOp]
    down: Sequence[Move]

    @staticmethod
    def between(table: SSAValue, moves: Sequence[Move]) -> _Route | None:
        sources, up = [op.inputs[0] for op in moves], list[graph.ReshapeOp | graph.TransposeOp]()
        while table not in sources:
            if not isinstance(op := table.owner, graph.ReshapeOp | graph.TransposeOp):
                return None
            up.append(op)
            table = op.inputs[0]
        return _Route(up, moves[sources.index(table) :])

    def reaches(self, load: LoadOp) -> bool:
        """Whether the copy is in a block around the load, so that it can be moved before that."""
        block = self.down[-1].parent
        return block is not None and block.is_ancestor(load)

    def take(self, load: LoadOp) -> None:
        copy, at = self.down[-1], load.indices
        assert copy.parent is not None
        move_before(enclosing(load, copy.parent), copy.result)
        for op in self.up:
            if isinstance(op, graph.ReshapeOp):
                at = relocate(at, op.type.shape, op.types()[0].shape)
            else:
                at = [at[op.order.data.index(d)] for d in range(len(at))]
        load_after(load, at, self.down)
