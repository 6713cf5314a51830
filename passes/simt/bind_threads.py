from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from ...dialects import simt
from ...dialects.core.attributes import AxesAttr
from ...dialects.core.diagnostics import blame, blamed
from ...dialects.core.errors import Error
from ...dialects.core.ops import derive_from, extents_around, require
from ...dialects.core.rewriting import erase, insert_before
from ...dialects.index import (
    ONE,
    Expr,
    ceildiv,
    expr,
    is_symbol,
    largest,
    product,
    variable,
)
from ...dialects.loop import ForOp, IfOp, ParallelOp, Scope
from ...dialects.loop.effects import writes
from ...dialects.program.schedule import IDS, Bind, Pack, Threads
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.estimates import points
from ..analysis.names import fresh
from ..loop.nests import index_names, require_independent
from .base import DevicePass
from .phases import make_phases

_BLOCK_IDS, _THREAD_IDS = IDS[:3], IDS[3:]
_VARIABLES = dict(zip(IDS, ("bx", "by", "bz", "tx", "ty", "tz"), strict=True))
"""The index variable for each id, unless the kernel already uses that name."""


@dataclass(frozen=True)
class BindThreads(DevicePass):
    """Apply a schedule's `bind` and `threads` directives, and give parallel loops to the grid.

    A loop becomes a `simt.point`, which guards its tail. What a block does outside its loops of
    threads is shared out if it is a nest, and otherwise left to the first thread. With
    `bind(i0, block.x), bind(i1, thread.x)`,

        loop.for [i0: 2] { loop.for [i1: min(100 - i0 * 64, 64)] { ... } }

    becomes, in a kernel with `blocks [bx: 2] threads [tx: 64]`,

        simt.point over [i0: 2] at bx {
          simt.phase { simt.point over [i1: min(100 - i0 * 64, 64)] at tx { ... } }
        }
    """

    name = "bind-threads"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        if kernel.blocks or kernel.threads:
            return
        schedule, target, costs = kernel.take(Bind, Threads), target_of(module), costs_of(module)
        ids = {directive.loop: directive.id for directive in schedule.all(Bind)}
        require_independent(kernel, list(ids), schedule.bound(threads=True).keys())
        grid = _Grid(kernel, ids, target, costs)
        if counts := [directive.count for directive in schedule.all(Threads)]:
            grid.counts[_THREAD_IDS[0]] = expr(max(counts))
        grid.bind_blocks()
        grid.bind_threads(kernel.block, [])
        kernel.blocks, kernel.threads = grid.axes(_BLOCK_IDS), grid.axes(_THREAD_IDS)
        try:
            kernel.check_limits()
        except Error as error:
            loops = ", ".join(grid.bound)
            raise error.reworded(
                f"with the loops {loops} bound, {error}" if loops else str(error)
            ) from None
        make_phases(kernel, {directive.loop for directive in schedule.all(Pack)}, target, costs)


class _Grid:
    """The grid of one kernel, as its loops are bound. `ids` has the id for each loop's name."""

    def __init__(
        self, kernel: simt.KernelOp, ids: dict[str, str], target: Target, costs: Costs
    ) -> None:
        self.kernel, self.ids, self.target, self.costs = kernel, ids, target, costs
        taken = index_names(kernel) | set(dict(kernel.given_axes))
        self.names = {id: fresh(name, taken) for id, name in _VARIABLES.items()}
        self.counts: dict[str, Expr] = {}
        """How many blocks or threads each id needs."""
        self.bound: dict[str, None] = {}
        """The loops that are bound so far, for an error to list."""

    def axes(self, level: Sequence[str]) -> AxesAttr | None:
        """The axes for these three ids, up to the last that is in use."""
        ids = list(level)
        while ids and ids[-1] not in self.counts:
            ids.pop()
        axes = tuple((self.names[id], self.counts.get(id, ONE)) for id in ids)
        return AxesAttr(axes) if axes else None

    def _id(self, op: Operation | None) -> str:
        return self.ids.get(op.variable, "") if isinstance(op, ForOp) else ""

    def bind_blocks(self) -> None:
        """Bind the outer loops to blocks, for as long as each is the only statement in its body."""
        block, wanted = self.kernel.block, {self._id(op) for op in self.kernel.walk()}
        is_open = self.target.is_gpu and not self.counts
        while (op := _sole_statement(block)) is not None:
            free = [id for id in _BLOCK_IDS if id not in {*wanted, *self.counts}]
            if isinstance(op, IfOp) and not op.otherwise.block.ops:
                block = op.then.block
            elif isinstance(op, ParallelOp) and wanted == {""} and is_open:
                return self._bind_both(op)
            elif isinstance(op, ParallelOp) and free:
                block = self._bind(op, free[0]).block
            elif (
                isinstance(op, ForOp)
                and (id := self._id(op)) in _BLOCK_IDS
                and id not in self.counts
            ):
                block = self._bind(op, id).block
            else:
                return

    def _bind_both(self, op: ParallelOp) -> None:
        """Give each iteration of a loop without a schedule a thread of its own."""
        total, warps = points(op.axes), self.costs.unscheduled_block_warps
        if total.constant:  # smaller blocks reach more compute units
            for_each_unit = total.constant // (self.target.warp * max(self.target.compute_units, 1))
            warps = min(warps, max(for_each_unit, 1))
        count = min(warps * self.target.warp, self.target.max_threads)
        block, thread = _BLOCK_IDS[0], _THREAD_IDS[0]
        self.counts |= {block: ceildiv(total, count), thread: expr(count)}
        at = variable(self.names[block]) * count + variable(self.names[thread])
        _to_point(op, at)

    def bind_threads(self, block: Block, outer: list[str]) -> None:
        for op in list(block.ops):
            id = self._id(op)
            if isinstance(op, ForOp) and id:
                with blame(op):
                    _require_bindable(op, id, outer)
                op = self._bind(op, id)
            for region in op.regions:
                self.bind_threads(region.block, [*outer, id])

    def _bind(self, op: ForOp | ParallelOp, id: str) -> simt.PointOp:
        """Loops that nest directly may share an id. Gives the innermost one's point."""
        chain: list[Scope] = [op]
        while (
            self._id(inner := chain[-1].block.first_op) == id and inner is chain[-1].block.last_op
        ):
            assert isinstance(inner, ForOp)
            chain.append(inner)
        counts = [self._count(loop, id) for loop in chain]
        total, earlier = product(counts), self.counts.get(id)
        self.counts[id] = total if earlier is None else expr(max(int(total), int(earlier)))
        point = None
        for number, loop in enumerate(chain):
            at = variable(self.names[id]) // product(counts[number + 1 :])
            point = _to_point(loop, at % counts[number] if number else at)
        assert point is not None
        return point

    def _count(self, loop: Scope, id: str) -> Expr:
        """The most iterations that the loop takes."""
        count, given = ONE, dict(self.kernel.given_axes)
        for name, extent in loop.axes:
            most = largest(extent, extents_around(loop))
            if id in _BLOCK_IDS and all(is_symbol(each) or each in given for each in extent.names):
                count *= extent
            elif most is not None:
                count *= max(most, 1)
            else:
                message = (
                    f"the loop {name} can't be bound to {id}: its extent, {extent}, has no fixed "
                    "limit; split it first"
                )
                raise blamed(Error(message), loop)
            self.bound[name] = None
        return count


def _require_bindable(loop: ForOp, id: str, outer: list[str]) -> None:
    """`outer` are the ids of the loops around it. Those of blocks are all bound by now."""
    refusal = f"the loop {loop.variable} can't be bound to {id}"
    require(id not in outer, f"{refusal}: a loop around it already is")
    require(
        id in _THREAD_IDS,
        f"{refusal}: loops of blocks must be outside all loops of threads, "
        "hold nothing but one another, and differ in their ids",
    )


def _to_point(loop: Scope, at: Expr) -> simt.PointOp:
    insert_before(loop, point := simt.PointOp.of(loop.axes, at, loop.body.detach_block(0)))
    derive_from(point, loop)
    erase(loop)
    return point


def _sole_statement(block: Block) -> Operation | None:
    statements = [op for op in block.ops if writes(op)]
    return statements[0] if len(statements) == 1 else None
