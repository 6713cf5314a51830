"""From loops whose iterations went to threads, to a body that all of a block's threads run.

A loop ends when all of its iterations have, so each loop of threads becomes a `simt.phase`.
No thread may skip a phase, and so the guards of the loops around one are moved inside it:

    point y { A  for k { point x { B } } }
        becomes
    phase { point y { if first x { A } } }  for k { phase { point y { point x { B } } } }
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from xdsl.ir import Block, Operation

from ...dialects import simt
from ...dialects.core.diagnostics import blame
from ...dialects.core.errors import Error
from ...dialects.core.ops import around, derive_from, extents_around, indices_of, require
from ...dialects.core.rewriting import erase, insert_before
from ...dialects.core.types import shaped
from ...dialects.index import (
    ONE,
    Expr,
    expr,
    is_within,
    largest,
    names_in,
    plain_conditions,
    variable,
)
from ...dialects.loop import Access, AllocOp, ForOp, IfOp, NestOp, Scope, StoreOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.effects import reads, writes
from ...dialects.loop.scalar import Body
from ...targets.descriptions.costs import Costs
from ...targets.descriptions.record import Target
from ..loop.nests import move_into, nests_of
from .moving import move_to_start, recompute_values, replicate_buffer
from .sharing import share_out

Guards = Sequence[tuple[Operation, int]]
"""Points and branches, outermost first, each with the number of the region that is meant."""


def make_phases(
    kernel: simt.KernelOp, packing_loops: set[str], target: Target, costs: Costs
) -> None:
    """`packing_loops` are those in which `stage-locally` will add a phase to pack an operand."""
    if kernel.thread_count > 1:
        _Phases(kernel, packing_loops, target, costs).run()


class _Phases:
    def __init__(
        self, kernel: simt.KernelOp, packing_loops: set[str], target: Target, costs: Costs
    ) -> None:
        self.kernel, self.packing_loops, self.target = kernel, packing_loops, target
        self.costs = costs
        self.ids = {name: count for name, count in kernel.thread_axes if count != 1}
        self.made: list[tuple[simt.PhaseOp, Block]] = []

    def run(self) -> None:
        for nest in nests_of(self.kernel):
            touched = reads(nest) | writes(nest)
            has_own = any(isinstance(buffer.owner, AllocOp) for buffer in touched)
            if has_own and self._ids_of(around(nest)):
                _mask_tails(nest, self.costs.max_masked_tile_extent)
        for op in [op for op in self.kernel.walk() if isinstance(op, AllocOp)]:
            own = self._ids_of(around(op))
            replicate_buffer(op.result, tuple((n, self.ids[n]) for n in self.ids if n in own)[::-1])
            move_to_start(self.kernel.block, op)
        self._make_uniform(self.kernel.block)
        erase_unused(self.kernel.block)

    def _ids_of(self, ops: Sequence[Operation]) -> frozenset[str]:
        """The ids of threads that the points among these ops depend on."""
        return names_in(op.at.data for op in ops if isinstance(op, simt.PointOp)) & set(self.ids)

    def _holds_phases(self, op: Operation) -> bool:
        inner = list(op.walk())
        packs = any(isinstance(i, ForOp) and i.variable in self.packing_loops for i in inner)
        return packs or bool(self._ids_of(inner[1:]))

    def _make_uniform(self, block: Block) -> None:
        """Make phases in a block that all threads run. All may repeat what only gives a value."""
        for op in [op for op in block.ops if writes(op)]:
            if self._ids_of([op]):
                self._split_point(op)
            elif isinstance(op, NestOp):
                share_out(op, self.kernel, self.target)
            elif op.regions:
                for region in op.regions:
                    self._make_uniform(region.block)
            else:
                insert_before(op, anchor := simt.PhaseOp.of())
                self._phase([op], [], Body(before=anchor))
                erase(anchor)

    def _split_point(self, point: Operation) -> None:
        assert isinstance(point, simt.PointOp)
        changing, self.made = writes(point), []
        self._split(point.block, [(point, 0)], Body(before=point))
        refusal = (
            f"the loop {point.axes[0][0]} can't be bound: a value that depends on memory which it "
            "writes is used across an inner loop of threads; keep it in a buffer"
        )
        for _, block in self.made:
            with blame(point):
                recompute_values(block, changing, refusal)
        for phase, _ in reversed(self.made):
            if not writes(phase):
                erase(phase)
        erase(point)

    def _split(self, block: Block, guards: Guards, out: Body) -> None:
        def stands_alone(op: Operation) -> bool:
            return bool(self._ids_of([op])) or self._holds_phases(op)

        for alone, group in itertools.groupby(list(block.ops), stands_alone):
            if not alone:
                self._phase(list(group), guards, out)
                continue
            for op in group:
                if isinstance(op, simt.PointOp | IfOp):
                    for number, region in enumerate(op.regions):
                        self._split(region.block, [*guards, (op, number)], out)
                else:
                    assert isinstance(op, Scope)
                    with blame(op):
                        self._split_loop(op, guards, out)

    def _split_loop(self, loop: Scope, guards: Guards, out: Body) -> None:
        """All threads must run the loop equally often, so it gets its largest extent."""
        inside = {name for op, _ in guards if isinstance(op, Scope) for name, _ in op.axes}
        refusal = (
            f"the loop {loop.axes[0][0]} is inside a loop of threads, and holds another or packs "
            "an operand"
        )
        require(not loop.results, f"{refusal}, so it can't carry values")
        axes: list[tuple[str, Expr]] = []
        for name, extent in loop.axes:
            if not inside.isdisjoint(extent.names):
                if (most := largest(extent, extents_around(loop))) is None:
                    raise Error(f"{refusal}, so its extent, {extent}, needs a fixed limit")
                guards = [*guards, (IfOp.of((extent - variable(name) - 1,)), 0)]
                extent = expr(most)
            axes.append((name, extent))
        out.insert(uniform := _empty_copy(loop))
        assert isinstance(uniform, Scope)
        uniform.axes = tuple(axes)
        self._split(loop.block, guards, Body(uniform.block))

    def _phase(self, ops: Sequence[Operation], guards: Guards, out: Body) -> None:
        """Move the ops into a new phase, under copies of the guards. Where no guard uses an id,
        only the first thread along it runs them."""
        out.insert(phase := simt.PhaseOp.of())
        derive_from(phase, *ops)
        idle = [name for name in self.ids if name not in self._ids_of([op for op, _ in guards])]
        if idle:
            guards = [(IfOp.of(tuple(-variable(name) for name in idle)), 0), *guards]
        block = phase.body.block
        for op, number in guards:
            block.add_op(copy := _empty_copy(op))
            block = copy.regions[number].block
        move_into(block, ops)
        self.made.append((phase, block))


def _empty_copy(op: Operation) -> Operation:
    derive_from(copy := op.clone_without_regions(), op)
    for region in copy.regions:
        region.add_block(Block())
    return copy


def _mask_tails(nest: NestOp, max_extent: int) -> None:
    """Pad a thread's partial tile to a whole one, with masks. Its indices into a private buffer
    are then constants, which lets that buffer live in registers."""
    known = extents_around(nest)
    guards: dict[str, Expr] = {}
    axes = dict(nest.axes)
    for name, extent in nest.axes:
        most = largest(extent, known)
        if extent.names and most is not None and most <= max_extent:
            guards[name], axes[name] = extent - variable(name) - 1, ONE * most
    nest.axes = tuple(axes.items())
    for op in nest.walk() if guards else ():
        if not isinstance(op, Access):
            continue
        extents, needed = extents_around(op), list(guards.values())
        if not isinstance(op, StoreOp):
            pairs = zip(op.indices, shaped(op.memory).shape, strict=True)
            if all(is_within(index, dim, extents) for index, dim in pairs):
                continue
            if not op.bound:
                needed = [guards[name] for name in guards if name in names_in(indices_of(op))]
        op.conditions = plain_conditions([*op.conditions, *needed], extents)
