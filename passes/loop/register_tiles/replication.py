"""Turning one register tile into straight-line scalar and vector ops: unroll and jam.

Each op of the body is copied once for each distinct combination of the axes that it depends on.
In a 6 x 16 tile of a matrix product, `a[m, k]` gives 6 scalar loads, `b[k, n]` 2 vector loads and
their product 12 multiply-adds. A reduction becomes loops that carry all of its accumulators.
"""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ....dialects.core.ops import extents_around
from ....dialects.core.types import as_scalar, lanes_of, shaped, with_lanes
from ....dialects.index import LANE, NEVER, Conditions, expr, names_in, simplify
from ....dialects.loop import Access, IndexOp, LoadOp, PredicateOp, Reduction, SelectOp, StoreOp
from ....dialects.loop.combiners import apply_lanewise
from ....dialects.loop.scalar import Body, Value
from ..nests import index_names
from .accesses import address, simplify_mask, tail_may_stray
from .points import Frame, Point, Vectors, axes_used, indices_at, points_of
from .reductions import lower_reduction
from .remainders import RegisterTile
from .transposes import insert_transposed, is_scatter


def replicate(tile: RegisterTile, vectors: Vectors | None, *, can_shuffle: bool = False) -> None:
    """Emit the tile's code before its nest, which the caller then erases."""
    _Replicator(tile, vectors).emit(can_shuffle)


class _Replicator:
    """It starts from the stores, and copies each value when it is first needed."""

    def __init__(self, tile: RegisterTile, vectors: Vectors | None) -> None:
        self.nest, self.vectors, self.is_remainder = tile.nest, vectors, tile.is_remainder
        extents = extents_around(self.nest)
        self.taken = set(extents) | index_names(self.nest)
        if vectors is not None:
            extents[LANE] = expr(vectors.lanes)
        self.top = Frame(self.nest.block, Body(before=self.nest), extents)
        self.points = points_of(self.nest.axes, vectors, extents)
        self.axes_used = axes_used(self.nest)

    def emit(self, can_shuffle: bool) -> None:
        scatters, may_wait = list[StoreOp](), can_shuffle and len(self.nest.stores()) == 1
        for point in self.points:
            # All of a point's values come before its stores, which may overwrite what they read.
            stores = [self._store(store, point) for store in self.nest.stores()]
            for store in filter(None, stores):
                if may_wait and is_scatter(store):
                    scatters.append(store)
                else:
                    self.top.body.insert(store)
        insert_transposed(scatters, self.top.body, self.top.extents)

    def value_at(self, value: SSAValue, point: Point, frame: Frame) -> Value:
        """The copy of a value at a point, to be used in `frame`.

        It is emitted in the frame of the value's own block, so it stays outside inner loops.
        """
        op, home = value.owner, frame
        if value not in self.axes_used:  # it comes from outside the nest
            return frame.body(value)
        assert isinstance(op, Operation)
        while home.source is not op.parent:
            assert home.outer is not None
            home = home.outer
        key = self._key(value, point)
        if key not in home.copies:
            if isinstance(op, Reduction):
                self._reduce(op, self.points if home is self.top else [point], home)
            else:
                home.copies[key] = self._copy(op, point, home).ssa
        return frame.body(home.copies[key])

    def lanes_at(self, value: SSAValue, point: Point) -> int | None:
        """None if the value is the same in all lanes, so that its copy is a scalar."""
        vectors = self.vectors
        varies = vectors and vectors.axis in point and vectors.axis in self.axes_used.get(value, ())
        return vectors.lanes if vectors and varies else None

    def _key(self, value: SSAValue, point: Point) -> tuple[object, ...]:
        """Equal for the points at which the value is the same."""
        used = self.axes_used[value]
        return value, *[coordinate.index for name, coordinate in point.items() if name in used]

    def _reduce(self, op: Reduction, points: list[Point], frame: Frame) -> None:
        distinct = list({self._key(op.results[0], point): point for point in points}.values())
        for point, totals in zip(distinct, lower_reduction(op, distinct, frame, self), strict=True):
            for result, total in zip(op.results, totals, strict=True):
                frame.copies[self._key(result, point)] = total

    def _copy(self, op: Operation, point: Point, frame: Frame) -> Value:
        body, lanes = frame.body, self.lanes_at(op.results[0], point)
        if isinstance(op, LoadOp):
            return self._load(op, point, frame, lanes)
        if isinstance(op, IndexOp):
            index = op.kind.data.substitute(indices_at(point))
            return body.index(simplify(index, frame.extents), lanes)
        if isinstance(op, PredicateOp):
            return body.predicate(self._conditions(op, point, frame), lanes)
        if isinstance(op, SelectOp) and isinstance(test := op.condition.owner, PredicateOp):
            conditions = self._conditions(test, point, frame)
            if conditions in ((), NEVER):  # the other value is then never computed
                chosen = op.if_false if conditions else op.if_true
                return self.value_at(chosen, point, frame).broadcast(lanes)
        operands = [self.value_at(each, point, frame).broadcast(lanes) for each in op.operands]
        return apply_lanewise(op, operands, body, lanes)

    def _conditions(self, op: PredicateOp, point: Point, frame: Frame) -> Conditions:
        at = indices_at(point)
        return simplify_mask([c.substitute(at) for c in op.kind.data], self.vectors, frame.extents)

    def _bound(self, op: Access, point: Point, frame: Frame) -> list[SSAValue]:
        return [self.value_at(value, point, frame).ssa for value in op.bound]

    def _load(self, op: LoadOp, point: Point, frame: Frame, lanes: int | None) -> Value:
        indices, conditions = address(op, point, frame.extents)
        bound, vectors = self._bound(op, point, frame), self.vectors
        guard = point[vectors.axis].guard if lanes and vectors else ()
        if vectors and guard and tail_may_stray(op, indices, vectors.axis, frame.extents):
            conditions += guard
        mask = simplify_mask(conditions, vectors, frame.extents)
        if mask == NEVER:
            fill = as_scalar(op.fill_value, shaped(op.source).dtype)
            return frame.body.constant(fill, with_lanes(op.result.type, lanes))
        uniform = LANE not in names_in([*indices, *mask]) and not any(map(lanes_of, bound))
        load = LoadOp.of(op.source, indices, mask, op.fill, bound, None if uniform else lanes)
        load.location = op.location
        return frame.body.emit(load).broadcast(lanes)

    def _store(self, op: StoreOp, point: Point) -> StoreOp | None:
        frame, vectors = self.top, self.vectors
        indices, conditions = address(op, point, frame.extents)
        bound = self._bound(op, point, frame)
        guards = [condition for coordinate in point.values() for condition in coordinate.guard]
        mask = simplify_mask(conditions + guards, vectors, frame.extents)
        if mask == NEVER:
            return None
        lanes = vectors.lanes if vectors and vectors.axis in point else None
        value = self.value_at(op.value, point, frame).broadcast(lanes)
        store = StoreOp.of(value.ssa, op.target, indices, mask, bound)
        store.location = op.location
        return store
