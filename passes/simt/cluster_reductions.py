from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import simt
from ...dialects.core.attributes import Axes, WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import around, derive_from, extents_around, indices_of, require
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase, insert_before, substitute
from ...dialects.core.types import BufferType, dtype_of, shaped
from ...dialects.index import ZERO, Expr, ceildiv, expr, minimum, names_in, simplify, variable
from ...dialects.loop import AllocOp, ForOp, IfOp, NestOp, ReduceOp, Reduction, StoreOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.combiners import combine
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Body, Value
from ...dialects.program.schedule import Cluster, Schedule, Vectorize
from ...dialects.simt.kinds import AddressSpace
from ...dialects.simt.subgroups import butterfly, is_power_of_two
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.estimates import points
from ..analysis.names import fresh
from ..analysis.strides import largest_load, vector_lanes
from ..loop.nests import index_names, move_into, nests_of, room_for, set_extent
from .base import DevicePass
from .moving import move_to_start
from .partial_results import Place, combine_from, partial_nest, take_part, tree_levels


@dataclass(frozen=True)
class ClusterReductions(DevicePass):
    """Apply a schedule's `cluster` directives: give each result of a reduction several threads.

    Each reduces every `count`-th vector. Those of one subgroup then combine their results by
    shuffles. What is left is combined in local memory, as a tree, and so is all of it on a target
    without subgroups. The order is the same in every run. With `cluster(r, 32, 1)`,

        phase { point i at tx { y[i] = f(sum(r: 256) x[i, r]) } }

    becomes

        phase {
          point i at tx floordiv 32 { own = sum(r: 2, v: 4) x[i, r * 128 + tx mod 32 * 4 + v] }
          own = simt.subgroup_reduce add own count 32 stride 1
          if tx mod 32 == 0 { point i at tx floordiv 32 { y[i] = f(own) } }
        }
    """

    name = "cluster-reductions"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        for directive in kernel.take(Cluster).all(Cluster):
            are_powers = is_power_of_two(directive.count) and is_power_of_two(directive.stride)
            require(are_powers, f"the count and the stride of {directive} must be powers of two")
            for nest in nests_of(kernel):
                for reduction in [r for r in nest.reductions() if directive.axis in dict(r.axes)]:
                    require(reduction.parent is nest.block, f"{directive} names a nested reduction")
                    if kernel.thread_count % (directive.count * directive.stride):
                        remark(nest, f"{directive} does not divide {kernel.thread_count} threads")
                    elif (shared := _shared_points(nest, kernel)) is None:
                        remark(nest, f"{directive} names an op that the block does not share")
                    else:
                        _Clusters(kernel, directive, nest, reduction, *shared).rewrite(
                            target_of(module), costs_of(module)
                        )


def _shared_points(nest: NestOp, kernel: simt.KernelOp) -> tuple[simt.PhaseOp, Axes] | None:
    """The phase in which the block's threads share the nest, and the axes that they share."""
    *outer, point = around(nest)
    loops = list(itertools.takewhile(lambda op: isinstance(op, ForOp), reversed(outer)))
    phase = outer[-len(loops) - 1] if len(loops) < len(outer) else None
    if not (isinstance(phase, simt.PhaseOp) and isinstance(point, simt.PointOp)):
        return None
    # The loops may do nothing but count through the points, and no thread may have its own data.
    counters = {op.variable for op in loops if isinstance(op, ForOp) and op.extent != 1}
    used = names_in(index for op in nest.walk() for index in indices_of(op))
    used |= names_in(extent for _, extent in point.axes)
    is_shared = (
        all(len(op.regions[0].block.ops) == 1 for op in (phase, *loops, point))
        and counters <= point.at.data.names
        and used.isdisjoint(extents_around(point).keys() - extents_around(phase).keys())
        and used.isdisjoint(dict(kernel.thread_axes))
        and all(extent.constant for _, extent in nest.axes)
    )
    return (phase, point.axes) if is_shared else None


class _Clusters:
    """Rewrites one nest. A thread's number is made of its `group`, its `part` of the reduction, and
    its `column`, the last changing fastest. The group and the column choose the result."""

    def __init__(
        self,
        kernel: simt.KernelOp,
        directive: Cluster,
        nest: NestOp,
        reduction: Reduction,
        phase: simt.PhaseOp,
        shared: Axes,
    ) -> None:
        self.kernel, self.nest, self.reduction = kernel, nest, reduction
        self.old_phase, self.shared = phase, shared
        self.axis, self.count, self.stride = directive.axis, directive.count, directive.stride
        self.taken = index_names(kernel) | set(dict(kernel.binds))
        self.round = fresh("round", self.taken)
        self.phases = [simt.PhaseOp.of()]

        number, known = kernel.thread_number, dict(kernel.binds)
        self.groups = kernel.thread_count // (self.count * self.stride)
        self.group = simplify(number // (self.count * self.stride), known)
        self.part = simplify(number // self.stride % self.count, known)
        self.column = simplify(number % self.stride, known)

    def rewrite(self, target: Target, costs: Costs) -> None:
        if self.stride > 1:
            self._take_vectors_of_results(target)
        together = self._threads_that_shuffle(target)
        left = self.count // together
        place = self._private_place() if together > 1 else self._local_place(left)
        self._reduce_parts(self._at(place, self.part), self.count, target)
        if together > 1:
            own, place = place, place if left == 1 else self._local_place(left)
            self._shuffle(own[0], together, place)
        for count in tree_levels(left, costs)[1:]:
            self._combine(place, left)
            place, left = self._local_place(count), count
            self._reduce_parts(self._at(place, self.part), count)
        self._combine(place, left)
        self._add(self.nest, parts=1)
        self._replace_phase()

    def _take_vectors_of_results(self, target: Target) -> None:
        """Give each thread a vector of neighbouring results, though the last may be partial."""
        if self.nest.axes or not self.shared or not any(self.reduction.loads()):
            return
        (*others, (name, extent)), load = self.shared, largest_load(self.reduction)
        if (lanes := vector_lanes(load, name, target)) > 1:
            lane, start = self._vectorized_axis(lanes), variable(name) * lanes
            substitute(self.nest, {name: start + variable(lane)})
            self.nest.axes = ((lane, minimum(extent - start, lanes)),)
            self.shared = (*others, (name, ceildiv(extent, lanes)))
            point = self.nest.parent_op()
            assert isinstance(point, simt.PointOp)
            point.axes = self.shared

    def _take_vectors_of_terms(self, share: Reduction, target: Target) -> None:
        if self.nest.axes or not any(share.loads()):
            return
        extent, lanes = (
            dict(share.axes)[self.axis],
            vector_lanes(largest_load(share), self.axis, target),
        )
        if lanes > 1 and simplify(extent % lanes, extents_around(share)) == 0:
            lane = self._vectorized_axis(lanes)
            for op in share.block.ops:
                substitute(op, {self.axis: variable(self.axis) * lanes + variable(lane)})
            set_extent(share, self.axis, extent // lanes)
            share.axes = (*share.axes, (lane, expr(lanes)))

    def _vectorized_axis(self, lanes: int) -> str:
        name = fresh("v", self.taken)
        self.kernel.schedule = Schedule.of([Vectorize(name, lanes), *self.kernel.take().data])
        return name

    def _threads_that_shuffle(self, target: Target) -> int:
        """How many threads of a cluster are in one subgroup, and can combine their results there.
        That is done outside the nest, where only constants can follow."""
        size, regions = target.subgroup_size, self.reduction.regions[1:]
        operands = (x for region in regions for op in region.walk() for x in op.operands)
        of_the_nest = (x.owner for x in operands if x in _results_in(self.nest.block))
        is_movable = all(isinstance(op, arith.ConstantOp) for op in of_the_nest)
        has_shuffles = is_power_of_two(size) and not target.lacks_subgroup_ops
        if not (has_shuffles and self.kernel.thread_count % size == 0 and is_movable):
            return 1
        return max(min(self.count, size // self.stride), 1)

    # Where partial results are kept. In local memory, the index of the part is the axis's variable.

    def _buffer_types(self, *leading: int) -> list[BufferType]:
        shape = [*leading, *room_for(self.nest.axes, self.nest)]
        return [BufferType.of(dtype_of(type), shape) for type in self.reduction.result_types]

    def _private_place(self) -> Place:
        """It is cleared, since a thread that has no result takes part in the shuffles too."""
        kind, body = WordAttr(AddressSpace.PRIVATE), Body(self.phases[-1].body.block)
        allocs = [simt.AllocOp(types=[type], kind=kind) for type in self._buffer_types()]
        for alloc, type in zip(allocs, self.reduction.result_types, strict=True):
            insert_before(next(iter(self.kernel.block.ops)), alloc)
            for point in _points_of(alloc.result):
                body.insert(StoreOp.of(body.constant(0, type).ssa, alloc.result, point))
        return [alloc.result for alloc in allocs], [variable(name) for name, _ in self.nest.axes]

    def _local_place(self, count: int) -> Place:
        """In the order of the threads' numbers, so that there are no bank conflicts."""
        allocs = [AllocOp(types=[t]) for t in self._buffer_types(self.groups, count, self.stride)]
        for alloc in allocs:
            insert_before(self.old_phase, alloc)
            move_to_start(self.kernel.block, alloc)
        own = (variable(name) for name, _ in self.nest.axes)
        return [each.result for each in allocs], [
            self.group,
            variable(self.axis),
            self.column,
            *own,
        ]

    def _at(self, place: Place, part: Expr) -> Place:
        return place[0], [index.substitute({self.axis: part}) for index in place[1]]

    # The steps.

    def _reduce_parts(self, place: Place, count: int, target: Target | None = None) -> None:
        """The first `count` threads of each cluster reduce a part each. With a target, they take
        their terms in vectors."""
        partial, share = partial_nest(self.nest, self.reduction, place)
        if target is not None:
            self._take_vectors_of_terms(share, target)
        take_part(share, self.axis, self.part % count, count, extents_around(share))
        self._add(partial, count)

    def _shuffle(self, own: Sequence[SSAValue], together: int, place: Place) -> None:
        """Combine the private results within each subgroup, and leave them in the place."""
        block = self.phases[-1].body.block
        body, stores = Body(block), list[Operation]()
        buffers, indices = self._at(place, self.part // together)
        for point in _points_of(own[0]):
            values = [body.load(buffer, point) for buffer in own]
            totals = _combined(self.reduction, values, together, self.stride)
            at = [*indices[: len(indices) - len(point)], *point]
            stores += (StoreOp.of(x.ssa, y, at) for x, y in zip(totals, buffers, strict=True))
        if place[0] is not own:
            block.add_op(first := IfOp.of((-(self.part % together),)))
            block = first.then.block
        block.add_ops(stores)

    def _combine(self, place: Place, count: int) -> None:
        """What other threads have left in local memory is read in a new phase."""
        if isinstance(place[0][0].owner, AllocOp):
            self.phases.append(simt.PhaseOp.of())
        combine_from(place, self.nest, self.reduction, self.axis, count)

    def _add(self, nest: NestOp, parts: int) -> None:
        """Move the nest to the current phase, for the first threads of each cluster to run."""
        block = self.phases[-1].body.block
        if parts < self.count:
            block.add_op(first := IfOp.of((parts - self.part - 1,)))
            block = first.then.block
        number = (variable(self.round) * self.groups + self.group) * self.stride + self.column
        block.add_op(point := simt.PointOp.of(self.shared, number))
        move_into(point.block, [nest])

    def _replace_phase(self) -> None:
        """If there are more results than clusters, they take several rounds."""
        rounds = ceildiv(points(self.shared), self.groups * self.stride)
        rounds = simplify(rounds, extents_around(self.old_phase))
        new: Sequence[Operation] = self.phases
        if rounds == 1:
            for phase in new:
                substitute(phase, {self.round: ZERO})
        else:
            new = [loop := ForOp.of(self.round, rounds)]
            loop.block.add_ops(self.phases)
        insert_before(self.old_phase, *new)
        for op in new:
            derive_from(op, self.old_phase)
            simplify_indices(op)
        erase(self.old_phase)


def _results_in(block: Block) -> set[SSAValue]:
    return {result for op in block.ops for result in op.results}


def _points_of(buffer: SSAValue) -> list[list[Expr]]:
    ranges = (range(int(extent)) for extent in shaped(buffer).shape)
    return [list(map(expr, point)) for point in itertools.product(*ranges)]


def _combined(reduction: Reduction, values: list[Value], count: int, stride: int) -> list[Value]:
    """The values of `count` threads of a subgroup, combined."""
    body = values[0].body
    if isinstance(reduction, ReduceOp) and values[0].dtype.size == 4:
        kind = reduction.kind.data
        return [body.emit(simt.SubgroupReduceOp.of(kind, values[0].ssa, count, stride))]

    def outside(value: SSAValue) -> Value:
        source = value.owner
        return body.emit(source.clone()) if isinstance(source, arith.ConstantOp) else body(value)

    for xor in butterfly(count, stride):
        values = combine(reduction, values, [_shuffled(x, xor) for x in values], outside)
    return values


def _shuffled(x: Value, xor: int) -> Value:
    """A value of any type, which travels in words."""
    if x.dtype.size == 4:
        return x.body.emit(simt.ShuffleOp.of(x.ssa, xor))
    if x.dtype is DType.f64:
        return _shuffled(x.cast(DType.i64, CastKind.BITS), xor).cast(DType.f64, CastKind.BITS)
    low = _shuffled(x.cast(DType.i32, CastKind.UNSIGNED), xor)
    if x.dtype is not DType.i64:
        return low.differs(0) if x.dtype is DType.bool else low.cast(x.dtype)
    high = _shuffled((x >> 32).cast(DType.i32), xor)
    return (high.cast(DType.i64) << 32) | low.cast(DType.i64, CastKind.UNSIGNED)
