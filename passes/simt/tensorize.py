from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import simt
from ...dialects.core.errors import Error
from ...dialects.core.fragments import Table
from ...dialects.core.ops import around, derive_from, extents_around, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.types import shaped
from ...dialects.index import (
    LANE,
    NEVER,
    ZERO,
    Conditions,
    Expr,
    expr,
    largest,
    linearize,
    names_in,
    simplify,
    simplify_conditions,
    variable,
)
from ...dialects.loop import AllocOp, LoadOp, NestOp, StoreOp
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.scalar import Body, number_of
from ...dialects.program.schedule import Tensorize as TensorizeDirective
from ...dialects.simt.subgroups import factors_in, is_power_of_two
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.instructions import MatrixInstruction
from ...targets.descriptions.record import Target
from ..loop.nests import nests_of
from .base import DevicePass

MAX_INSTRUCTIONS = 256
"""The most that one thread's tile may take for the terms that are packed at a time."""


@dataclass(frozen=True)
class Tensorize(DevicePass):
    """Apply a schedule's `tensorize` directives: multiply packed tiles by matrix instructions.

    Each thread keeps the sums that it had, and so the epilogue stays as it is. The rows and
    columns of an instruction are taken to be those of the threads that hold its sums, and each
    thread loads its fragments from where those threads would have. With `tensorize(k)`,

        phase { point m1 at ty, n1 at tx { sums[m, n] += sum(k) dot(a[k, m1, m], b[k, n1, n]) } }

    becomes

        phase { sums = simt.mma f16 a[tx * 2, ty, 0], ..., b[tx * 2, ty floordiv 2, ...], sums }

    Where the tiles or the threads do not suit an instruction, each thread multiplies by itself.
    """

    name = "tensorize"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        for directive in kernel.take(TensorizeDirective).all(TensorizeDirective):
            rewrite_ops(nests_of(kernel), [UseInstruction(directive, kernel, target_of(module))])


@dataclass(frozen=True)
class UseInstruction(RewritePattern):
    """phase { points { sums += sum(k) dot(a, b) } } -> phase { sums = mma(a, b, sums) }"""

    directive: TensorizeDirective
    kernel: simt.KernelOp
    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NestOp, rewriter: PatternRewriter) -> None:
        contraction = Contraction.of(op)
        if contraction is None or self.directive.axis not in dict(contraction.reduction.axes):
            return
        try:
            update = _Update(op, contraction, self.kernel, self.target)
            phase = update.as_instructions()
        except Error as reason:
            return remark(op, f"{self.directive} is not applied: {reason}")
        for each in phase.walk():
            derive_from(each, op)
        rewriter.replace(update.phase, phase)


@dataclass(frozen=True)
class _Sharing:
    """How a subgroup's threads share one dimension of a matrix, such as the rows of the sums."""

    places: Table
    """The row, or the like, of each element of each thread."""

    @property
    def size(self) -> int:
        """How many rows one thread has."""
        return len(set(self.places[0]))

    @functools.cached_property
    def owners(self) -> Table:
        """For each row, the first thread that has it."""
        return np.unique(self.places, return_index=True)[1] // self.places.shape[1]

    @functools.cached_property
    def ranks(self) -> Table:
        """For each row, how many lower ones its threads have."""
        own = [np.unique(self.places[thread]) for thread in self.owners]
        return np.array([np.searchsorted(rows, row) for row, rows in enumerate(own)])


@dataclass(frozen=True)
class _Word:
    """Where a thread finds one word of a fragment."""

    indices: tuple[Expr, ...]
    mask: Conditions


class _Update:
    """A nest that adds the product of two packed tiles to the sums of each thread. It raises
    `Error` where an instruction would compute something else, and changes nothing by itself."""

    def __init__(
        self, nest: NestOp, contraction: Contraction, kernel: simt.KernelOp, target: Target
    ) -> None:
        self.kernel, self.nest, self.reduction = kernel, nest, contraction.reduction
        self.most_lanes = target.vector_bytes // 4
        self.instruction, self.loads = self._product(target)
        self.layout = self.instruction.fragments
        self.phase, points = self._phase()
        self.store = self._store()
        self.known = extents_around(self.phase)

        count = kernel.thread_count
        is_whole = count % target.subgroup_size == 0 and is_power_of_two(count)
        require(is_whole, f"{count} threads make no power of two of subgroups")
        self.threads = np.arange(count)
        self.lanes = self.threads % self.layout.threads
        self.values: dict[str, Any] = {}
        """What each index variable inside the phase is in each thread."""
        number = self.threads
        for name, extent in kernel.thread_axes:
            number, self.values[name] = divmod(number, int(extent))
        for point in points:
            self.values[point.axes[0][0]] = self._evaluate(point.at.data, self.values)

        inside = extents_around(self.loads[0])
        self.sizes = {name: largest(inside[name], inside) or 0 for name in inside}
        self.values |= {name: 0 * self.threads for name, _ in nest.axes}

    # What the nest must be.

    def _product(self, target: Target) -> tuple[MatrixInstruction, list[LoadOp]]:
        term = self.reduction.yielded[0]
        factors = factors_in(term)
        instruction = target.matrix_instruction(factors) if factors else None
        if not (instruction and isinstance(term.owner, Operation)):
            raise Error("the target has no matrix instruction for its terms")
        operands, addends = term.owner.operands[:2], term.owner.operands[2:]
        loads = [x.owner for x in operands if isinstance(x.owner, LoadOp)]
        loads = [op for op in loads if isinstance(op.source.owner, AllocOp) and not op.conditions]
        require(len(loads) == 2 and not any(op.bound for op in loads), "both must be packed")
        is_plain = all(number_of(x) == 0 for x in addends) and len(self.reduction.axes) == 1
        require(is_plain, "it must be a plain sum over one axis")
        return instruction, loads

    def _phase(self) -> tuple[simt.PhaseOp, list[simt.PointOp]]:
        """Only the guards of idle threads may stand between the phase and the nest."""
        points: list[simt.PointOp] = []
        for op in reversed(around(self.nest)):
            if len(op.regions[0].block.ops) == 1 and isinstance(op, simt.PhaseOp):
                return op, points[::-1]
            if not (isinstance(op, simt.PointOp) and len(op.axes) == len(op.block.ops) == 1):
                break
            points.append(op)
        raise Error("it must be all that its loops of threads do between two packings")

    def _store(self) -> StoreOp:
        """Each thread has sums of its own, so it does no harm if an idle one updates them."""
        ids = [variable(name) for name, count in reversed(self.kernel.thread_axes) if count != 1]
        own = (*ids, *(variable(name) for name, _ in self.nest.axes))
        loads, stores = [x.owner for x in self.reduction.operands], self.nest.stores()
        accesses = [op for op in (*loads, *stores) if isinstance(op, LoadOp | StoreOp)]
        single = {name: ZERO for name, extent in self.nest.axes if extent == 1}

        def is_own(indices: Sequence[Expr]) -> bool:
            return [x.substitute(single) for x in indices] == [x.substitute(single) for x in own]

        require(
            len(loads) == len(stores) == len(accesses) - 1 == 1
            and stores[0].value is self.reduction.result
            and isinstance(stores[0].target.owner, AllocOp)
            and all(op.memory is stores[0].target and is_own(op.indices) for op in accesses),
            "its sums must be in a buffer, with a part for each thread",
        )
        return stores[0]

    # Which thread needs what.

    def as_instructions(self) -> simt.PhaseOp:
        layout, body = self.layout, Body()
        rows, columns = _Sharing(layout.sums.rows), _Sharing(layout.sums.columns)
        (lhs, m), (rhs, n) = self._sides(rows, columns)
        down, across = self.sizes[m] // rows.size, self.sizes[n] // columns.size
        steps = -(-self.sizes[self.reduction.axes[0][0]] // layout.depth)
        count = down * across * steps
        require(0 < count <= MAX_INSTRUCTIONS, f"it would take {count} instructions")

        a = self._fragments(lhs, m, rows, layout.lhs.rows, layout.lhs.columns, steps)
        b = self._fragments(rhs, n, columns, layout.rhs.columns, layout.rhs.rows, steps)
        a, b = self._load(body, lhs, a), self._load(body, rhs, b)
        buffer, origin = self.store.target, dict.fromkeys(dict(self.nest.axes), ZERO)
        places: dict[tuple[int, int], list[list[Expr]]] = {}
        for i, j in itertools.product(range(down), range(across)):
            own = zip(rows.ranks[rows.places[0]], columns.ranks[columns.places[0]], strict=True)
            points = ({m: expr(int(r) * down + i), n: expr(int(c) * across + j)} for r, c in own)
            places[i, j] = [
                [x.substitute(origin | at) for x in self.store.indices] for at in points
            ]
        sums = {key: [body.load(buffer, at).ssa for at in own] for key, own in places.items()}
        for step, (i, j) in itertools.product(range(steps), places):
            operands = [*a[step, i], *b[step, j], *sums[i, j]]
            body.insert(op := simt.MmaOp.of(*self.instruction.form, operands))
            sums[i, j] = list(op.results)
        for key, own in places.items():
            body.block.add_ops(
                StoreOp.of(x, buffer, at) for x, at in zip(sums[key], own, strict=True)
            )
        return simt.PhaseOp(blocks=[body.block])

    def _sides(self, rows: _Sharing, columns: _Sharing) -> list[tuple[LoadOp, str]]:
        """The operand that is to be `lhs` and the other, each with its own axis of the nest."""
        long = {name for name, _ in self.nest.axes if self.sizes[name] != 1}
        for loads in itertools.permutations(self.loads):
            for m, n in itertools.permutations(dict(self.nest.axes), 2):
                sides, used = [(loads[0], m), (loads[1], n)], [names_in(x.indices) for x in loads]
                is_product = long <= {m, n} and n not in used[0] & long and m not in used[1] & long
                if is_product and all(map(self._is_shared, sides, (rows, columns))):
                    return sides
        raise Error("its threads do not share rows and columns as those of the instruction do")

    def _is_shared(self, side: tuple[LoadOp, str], sharing: _Sharing) -> bool:
        """Whether the threads that have the same rows of an instruction read the same elements."""
        (load, axis), (term, _) = side, self.reduction.axes[0]
        owners = self.threads - self.lanes + sharing.owners[sharing.places[self.lanes, 0]]
        own, terms, _ = np.indices((self.sizes[axis], self.sizes[term], 1), sparse=True)
        offsets = self._evaluate(load.offset, self.values | {axis: own, term: terms})
        is_same = np.array_equal(offsets, offsets[..., owners])
        return is_same and self.sizes[axis] % sharing.size == 0

    def _fragments(
        self, load: LoadOp, axis: str, sharing: _Sharing, places: Table, terms: Table, steps: int
    ) -> dict[tuple[int, int], list[_Word]]:
        """For each step along the sum and each instruction along the axis. `places` and `terms`
        give the row, or column, and the term of each element.

        The order of the terms is free, so each thread takes a run of neighbours. That is how the
        threads have stored them, and so the same padding keeps both from bank conflicts.
        """
        (term, extent), per_word = self.reduction.axes[0], self.layout.per_word
        require(extent.names.isdisjoint(self.values), "the length of its sum differs by thread")
        depth = _Sharing(self.layout.lhs.columns[:, ::per_word] // per_word)
        run = np.unique(depth.owners, return_inverse=True)[1] * depth.size * steps + depth.ranks
        repeats, found = self.sizes[axis] // sharing.size, dict[tuple[int, int], list[_Word]]()
        for step, repeat in itertools.product(range(steps), range(repeats)):
            for element in range(0, places.shape[1], per_word):
                place = places[self.lanes, element]
                owners = self.threads - self.lanes + sharing.owners[place]
                values = {name: each[owners] for name, each in self.values.items()}
                values[axis] = sharing.ranks[place] * repeats + repeat
                values[term] = run[terms[self.lanes, element] // per_word] + step * depth.size
                mask = simplify_conditions([extent - self._index(values[term]) - 1], self.known)
                indices = (self._index(self._evaluate(x, values)) for x in load.indices)
                found.setdefault((step, repeat), []).append(_Word(tuple(indices), mask))
                self._require_inside(load, values | {term: 0})
        return found

    def _require_inside(self, load: LoadOp, values: dict[str, Any]) -> None:
        for index, size in zip(load.indices, shaped(load.source).shape, strict=True):
            at = self._evaluate(index, values)
            require(at.min() >= 0 and at.max() < (size.constant or 0), "a tile is too small")

    def _evaluate(self, index: Expr, values: dict[str, Any]) -> Table:
        require(index.names <= values.keys(), f"the index {index} depends on an outer loop")
        return np.asarray(index.evaluate(values)) + 0 * self.threads

    def _index(self, table: Table) -> Expr:
        """The expression that has these values in the block's threads."""
        index, number = expr(int(table[0])), self.kernel.thread_number
        for first, count, stride in _bit_fields(table):
            index += number // first % count * stride
        index = simplify(index, self.known)
        is_right = np.array_equal(self._evaluate(index, self.values), table)
        require(is_right, "a fragment's place follows from no bits of the thread's number")
        return index

    def _load(
        self, body: Body, load: LoadOp, fragments: dict[tuple[int, int], list[_Word]]
    ) -> dict[tuple[int, int], list[SSAValue]]:
        """Words that lie side by side are loaded as one vector."""
        wanted = {word for words in fragments.values() for word in words}

        def value(word: _Word) -> SSAValue:
            *outer, last = word.indices
            offset = linearize(word.indices, shaped(load.source).shape)
            for lanes in (n for n in (4, 2) if n <= self.most_lanes):
                lane = simplify(offset % lanes, self.known).constant
                vector = (_Word((*outer, last - (lane or 0) + i), word.mask) for i in range(lanes))
                if lane is not None and wanted.issuperset(vector):
                    at = [*outer, last - lane + variable(LANE)]
                    return (
                        body.emit(LoadOp.of(load.source, at, word.mask, lanes=lanes))
                        .extract(lane)
                        .ssa
                    )
            return body.load(load.source, word.indices, word.mask).ssa

        zero = functools.partial(body.constant, 0, load.result.type)
        return {
            key: [zero().ssa if word.mask == NEVER else value(word) for word in words]
            for key, words in fragments.items()
        }


def _bit_fields(table: Table) -> Iterator[tuple[int, int, int]]:
    """Take the table for a sum of fields of bits of its index. Gives, for each field, the value of
    its lowest bit, how many values it has, and what it is multiplied by."""
    first = 1
    while first < len(table):
        stride, count = int(table[first] - table[0]), 2
        while first * count < len(table) and table[first * count] - table[0] == stride * count:
            count *= 2
        yield first, count, stride
        first *= count
