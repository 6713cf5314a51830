"""Turning one register tile of a nest into straight-line scalar and vector ops.

Each op of the body is repeated once for each distinct combination of the axes that it depends on.
In a 6 x 16 tile of a matrix product, `a[m, k]` gives 6 scalar loads, `b[k, n]` 2 vector loads and
their product 12 multiply-adds. A reduction becomes loops that carry all of its sums.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.attributes import Axes, WordAttr
from ...dialects.core.ops import extents_around, indices_of
from ...dialects.core.rewriting import erase
from ...dialects.core.types import as_scalar, dtype_of, lanes_of, shaped, with_lanes
from ...dialects.index import (
    LANE,
    NEVER,
    ONE,
    ZERO,
    Conditions,
    Expr,
    ceildiv,
    is_within,
    largest,
    linearize,
    minimum,
    names_in,
    simplify,
    simplify_conditions,
    variable,
)
from ...dialects.loop import (
    Access,
    DotQuadsOp,
    ForOp,
    IndexOp,
    LoadOp,
    NestOp,
    PredicateOp,
    ReduceLanesOp,
    ReduceOp,
    SelectOp,
    StoreOp,
    YieldOp,
)
from ...dialects.loop.roles import Role
from ...dialects.loop.scalar import Body, Value, identity
from ...dialects.loop.summation import LONG_PRODUCT, LONG_SUM, most_terms, sum_in_blocks
from ..analysis.names import fresh
from .nests import index_names


@dataclass(frozen=True)
class Vectors:
    """The axis that the lanes run along, and, for a reduction's axis, how many sums to keep."""

    axis: str
    lanes: int
    count: int = 1


@dataclass(frozen=True)
class _Place:
    """Where one copy of the body is along one axis. `guard` fails where that is past the end."""

    index: Expr
    guard: Conditions = ()


Point = dict[str, _Place]


@dataclass
class _Frame:
    """Where the ops of one block of the nest are being emitted."""

    source: Block
    body: Body
    extents: dict[str, Expr]
    outer: _Frame | None = None
    done: dict[tuple[object, ...], SSAValue] = field(
        default_factory=dict[tuple[object, ...], SSAValue]
    )


def replicate(nest: NestOp, vectors: Vectors | None) -> None:
    """Replace a nest, none of whose extents is unbounded or below 1, by its copies."""
    _Replicator(nest, vectors).run()
    erase(nest)


class _Replicator:
    def __init__(self, nest: NestOp, vectors: Vectors | None) -> None:
        self.nest, self.vectors = nest, vectors
        extents = extents_around(nest)
        self.taken = set(extents) | index_names(nest)
        if vectors is not None:
            extents[LANE] = ONE * vectors.lanes
        self.top = _Frame(nest.block, Body(before=nest), extents)
        # With the vectors changing fastest, each broadcast is used up before the next is loaded.
        axes = sorted(nest.axes, key=lambda axis: vectors is not None and axis[0] == vectors.axis)
        places = [self._places(name, extent) for name, extent in axes]
        names = [name for name, _ in axes]
        self.points = [dict(zip(names, row, strict=True)) for row in itertools.product(*places)]
        self.long_sum = LONG_PRODUCT if nest.has_role(Role.CONTRACTION) else LONG_SUM
        self.in_blocks: set[ReduceOp] = set()
        self.depends: dict[SSAValue, frozenset[str]] = {}
        for op in nest.body.walk(region_first=True):
            if op.results:
                self.depends[op.results[0]] = self._axes_used(op)

    def run(self) -> None:
        for point in self.points:
            # All of a point's values come before its stores, which may overwrite what they read.
            stores = [self._store(store, point) for store in self.nest.stores()]
            for store in filter(None, stores):
                self.top.body.insert(store)

    def _places(self, name: str, extent: Expr) -> list[_Place]:
        known = self.top.extents
        most = largest(extent, known)
        assert most is not None
        if self.vectors is not None and name == self.vectors.axis:
            starts = range(0, most, self.vectors.lanes)
            indices = [variable(LANE) + start for start in starts]
            return [_Place(i, simplify_conditions([extent - i - 1], known)) for i in indices]
        # A row past the end repeats the last one, so only its stores need the guard.
        return [
            _Place(minimum(row, extent - 1) if row else ZERO, (extent - row - 1,) if row else ())
            for row in range(most)
        ]

    def _axes_used(self, op: Operation) -> frozenset[str]:
        inputs = [*op.operands, *(op.yielded if isinstance(op, ReduceOp) else ())]
        names = names_in(indices_of(op)).union(*(self.depends.get(value, ()) for value in inputs))
        return names.difference(dict(op.axes)) if isinstance(op, ReduceOp) else names

    def _key(self, value: SSAValue, point: Point) -> tuple[object, ...]:
        used = self.depends[value]
        return value, *[place.index for name, place in point.items() if name in used]

    def _lanes(self, value: SSAValue, point: Point) -> int | None:
        vectors = self.vectors
        along = vectors and vectors.axis in point and vectors.axis in self.depends.get(value, ())
        return vectors.lanes if vectors and along else None

    def _value(self, value: SSAValue, point: Point, frame: _Frame) -> Value:
        """The copy of a value at a point, emitted on first demand, to be used in `frame`."""
        op, home = value.owner, frame
        if value not in self.depends:
            return frame.body(value)
        assert isinstance(op, Operation)
        while home.source is not op.parent:
            assert home.outer is not None
            home = home.outer
        key = self._key(value, point)
        if key not in home.done:
            if isinstance(op, ReduceOp):
                self._reduce(op, self.points if home is self.top else [point], home)
            else:
                home.done[key] = self._copy(op, point, home).ssa
        return frame.body(home.done[key])

    def _copy(self, op: Operation, point: Point, frame: _Frame) -> Value:
        result, body = op.results[0], frame.body
        lanes = self._lanes(result, point)
        at = {name: place.index for name, place in point.items()}
        if isinstance(op, LoadOp):
            return self._load(op, point, frame, lanes)
        if isinstance(op, IndexOp):
            return body.index(simplify(op.kind.data.substitute(at), frame.extents), lanes)
        if isinstance(op, PredicateOp):
            return body.predicate(
                self._mask([c.substitute(at) for c in op.kind.data], frame), lanes
            )
        if isinstance(op, SelectOp) and isinstance(test := op.condition.owner, PredicateOp):
            mask = self._mask([c.substitute(at) for c in test.kind.data], frame)
            if mask in ((), NEVER):
                return self._value(op.if_false if mask else op.if_true, point, frame).broadcast(
                    lanes
                )
        operands = [self._value(each, point, frame).broadcast(lanes).ssa for each in op.operands]
        type = with_lanes(result.type, lanes)
        return body.emit(
            op.create(operands=operands, result_types=[type], properties=op.properties)
        )

    def _mask(self, conditions: Sequence[Expr], frame: _Frame) -> Conditions:
        """Simplified, and free of `lane` where all lanes agree: x >= 0 is x floordiv n >= 0."""
        simple = simplify_conditions(conditions, frame.extents)
        if self.vectors is None or LANE not in names_in(simple):
            return simple
        coarse = [simplify(each // self.vectors.lanes, frame.extents) for each in simple]
        pairs = zip(simple, coarse, strict=True)
        return tuple(a if LANE in b.names or LANE not in a.names else b for a, b in pairs)

    def _address(
        self, op: Access, point: Point, frame: _Frame
    ) -> tuple[list[Expr], list[Expr], list[SSAValue]]:
        at = {name: place.index for name, place in point.items()}
        given, shape = [index.substitute(at) for index in op.indices], shaped(op.memory).shape
        indices = [simplify(index, frame.extents) for index in given]
        # Simplified one by one, the digits of a fused axis may no longer join into it.
        if linearize(indices, shape).stride(LANE) is None and linearize(given, shape).stride(LANE):
            indices = given
        bound = [self._value(value, point, frame).ssa for value in op.bound]
        return indices, [condition.substitute(at) for condition in op.conditions], bound

    def _load(self, op: LoadOp, point: Point, frame: _Frame, lanes: int | None) -> Value:
        indices, conditions, bound = self._address(op, point, frame)
        type = shaped(op.source)
        if lanes and self.vectors and (guard := point[self.vectors.axis].guard):
            # Lanes past the end may read anything that is there, such as a packed weight's padding.
            # An index may have lost its `lane`, and still be past the end for a whole vector.
            triples = zip(op.indices, indices, type.shape, strict=True)
            varying = [
                (i, n) for old, i, n in triples if self.vectors.axis in old.names or "%" in str(i)
            ]
            if not all(is_within(index, dim, frame.extents) for index, dim in varying):
                conditions += guard
        mask = self._mask(conditions, frame)
        if mask == NEVER:
            fill = as_scalar(op.fill_value, type.dtype)
            return frame.body.constant(fill, with_lanes(op.result.type, lanes))
        uniform = LANE not in names_in([*indices, *mask]) and not any(map(lanes_of, bound))
        load = LoadOp.of(op.source, indices, mask, op.fill, bound, None if uniform else lanes)
        return frame.body.emit(load).broadcast(lanes)

    def _store(self, op: StoreOp, point: Point) -> StoreOp | None:
        indices, conditions, bound = self._address(op, point, self.top)
        guards = [condition for place in point.values() for condition in place.guard]
        mask = self._mask(conditions + guards, self.top)
        if mask == NEVER:
            return None
        lanes = self.vectors.lanes if self.vectors and self.vectors.axis in point else None
        value = self._value(op.value, point, self.top).broadcast(lanes)
        return StoreOp.of(value.ssa, op.target, indices, mask, bound)

    def _reduce(self, op: ReduceOp, points: list[Point], frame: _Frame) -> None:
        distinct = {self._key(op.result, point): point for point in points}
        vectors, kind = self.vectors, op.kind.data
        own = vectors is not None and vectors.axis in dict(op.axes)
        width = min(vectors.count, self._vectors_in(op, vectors, frame)) if vectors and own else 1

        sums: list[SSAValue] = []
        for point in distinct.values():
            lanes = vectors.lanes if vectors and own else self._lanes(op.result, point)
            start = identity(kind, dtype_of(op.result.type))
            if op.initial is None or own:
                sums += [frame.body.constant(start, with_lanes(op.result.type, lanes)).ssa] * width
            else:
                sums.append(self._value(op.initial, point, frame).broadcast(lanes).ssa)

        rows = list(distinct.values())
        scalar_axes = tuple(axis for axis in op.axes if not (vectors and axis[0] == vectors.axis))

        # Each lane of each sum takes only its share of the vectors' own axis.
        shares = [
            ceildiv(n, width * vectors.lanes) for a, n in op.axes if vectors and a == vectors.axis
        ]
        terms = most_terms([*dict(scalar_axes).values(), *shares], frame.extents)
        if kind == "add" and dtype_of(op.result.type).is_float and terms > self.long_sum:
            self.in_blocks.add(op)

        def inside(inner: _Frame, carried: list[SSAValue]) -> list[SSAValue]:
            if vectors and own:
                return self._across_vectors(op, rows, vectors, width, inner, carried)
            return self._accumulate(op, rows, inner, carried)

        entry = _Frame(op.block, frame.body, frame.extents, frame)
        sums = self._loops(op, scalar_axes, entry, sums, inside, shares)

        for position, (key, point) in enumerate(distinct.items()):
            total = frame.body(sums[position * width])
            if own:
                for other in sums[position * width + 1 : (position + 1) * width]:
                    total = total.combine(kind, frame.body(other))
                across = ReduceLanesOp([total.ssa], [op.result.type], kind=WordAttr(kind))
                total = frame.body.emit(across)
                if op.initial is not None:
                    total = total.combine(kind, self._value(op.initial, point, frame))
            frame.done[key] = total.ssa

    def _vectors_in(self, op: ReduceOp, vectors: Vectors, frame: _Frame) -> int:
        most = largest(dict(op.axes)[vectors.axis], frame.extents)
        return vectors.count if most is None else max(most // vectors.lanes, 1)

    def _loops(
        self,
        op: ReduceOp,
        axes: Axes,
        frame: _Frame,
        sums: list[SSAValue],
        inside: Callable[[_Frame, list[SSAValue]], list[SSAValue]],
        inner_extents: Sequence[Expr] = (),
    ) -> list[SSAValue]:
        """`inner_extents` are those of the loops that `inside` makes."""
        if not axes:
            return inside(frame, sums)
        name, extent = axes[0]
        if extent == 0:
            return sums
        loop = ForOp.of(name, extent, "reduction", sums)
        inner = _Frame(op.block, Body(loop.block), frame.extents | {name: extent}, frame.outer)
        updated = self._loops(op, axes[1:], inner, [*loop.block.args], inside, inner_extents)
        loop.block.add_op(YieldOp(updated))
        frame.body.insert(loop)  # only now, after the values from outside that its body asked for
        if op not in self.in_blocks:
            return [*loop.results]
        terms = most_terms([*dict(axes[1:]).values(), *inner_extents], inner.extents)
        return [*sum_in_blocks(loop, terms, frame.extents, self.taken)]

    def _across_vectors(
        self,
        op: ReduceOp,
        rows: list[Point],
        vectors: Vectors,
        width: int,
        frame: _Frame,
        sums: list[SSAValue],
    ) -> list[SSAValue]:
        """Take the reduction's own axis `width` vectors at a time, and then one at a time."""
        axis, lanes, extent = vectors.axis, vectors.lanes, dict(op.axes)[vectors.axis]
        groups = simplify(extent // (width * lanes), frame.extents)
        rest = simplify(extent - groups * width * lanes, frame.extents)

        def run(turns: Expr, count: int, start: Expr, limit: Expr | None) -> None:
            name = fresh(f"{axis}_step", self.taken)
            chosen = [row * width + i for row in range(len(rows)) for i in range(count)]

            def inside(inner: _Frame, carried: list[SSAValue]) -> list[SSAValue]:
                offsets = [
                    (variable(name) * count + i) * lanes + variable(LANE) for i in range(count)
                ]
                guards = [() if limit is None else (limit - offset - 1,) for offset in offsets]
                places = [
                    _Place(start + offset, simplify_conditions(guard, inner.extents))
                    for offset, guard in zip(offsets, guards, strict=True)
                ]
                points = [row | {axis: place} for row in rows for place in places]
                return self._accumulate(op, points, inner, carried, masked=True)

            results = self._loops(op, ((name, turns),), frame, [sums[i] for i in chosen], inside)
            for position, result in zip(chosen, results, strict=True):
                sums[position] = result

        sums = list(sums)
        run(groups, width, ZERO, None)
        run(rest // lanes if width > 1 else ZERO, 1, extent - rest, None)
        run(ceildiv(extent % lanes, lanes), 1, extent - extent % lanes, extent % lanes)
        return sums

    def _accumulate(
        self,
        op: ReduceOp,
        points: list[Point],
        frame: _Frame,
        sums: list[SSAValue],
        masked: bool = False,
    ) -> list[SSAValue]:
        kind, (term,) = op.kind.data, op.yielded
        results: list[SSAValue] = []
        for point, carried in zip(points, sums, strict=True):
            total, lanes = frame.body(carried), lanes_of(carried)
            if kind == "add" and isinstance(term.owner, arith.MulfOp):
                a, b = (self._value(x, point, frame).broadcast(lanes) for x in term.owner.operands)
                updated = a.fma(b, total)
            elif kind == "add" and isinstance(term.owner, DotQuadsOp):
                a, b, c = (
                    self._value(x, point, frame).broadcast(lanes) for x in term.owner.operands
                )
                updated = a.apply(DotQuadsOp, b, total + c)
            else:
                updated = total.combine(kind, self._value(term, point, frame).broadcast(lanes))
            if masked and self.vectors and (guard := point[self.vectors.axis].guard):
                updated = total.where(frame.body.predicate(guard, lanes), updated)
            results.append(updated.ssa)
        return results
