from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.types import shaped
from ...dialects.index import LANE, variable
from ...dialects.loop import BroadcastOp, LoadOp
from ...dialects.loop.scalar import Body
from ...dialects.program import Kernel
from ...targets.descriptions.attribute import has_target, target_of
from ..base import KernelPass

_MIN_FACTOR_BYTES = 4
"""A narrower element is converted before it is multiplied."""


@dataclass(frozen=True)
class VectorizeLoads(KernelPass):
    """Load neighbouring scalars as one vector, if they are only ever broadcast.

    It is for a target that multiplies by a vector's lane, as Arm does. Taking a lane and
    broadcasting it are then part of the multiply-add, and cost nothing.

        %a = loop.load %x[k] : f32
        %b = loop.load %x[k + 1] : f32

    becomes

        %both = loop.load %x[k + lane] : vector<2xf32>
        %a = loop.extract %both lane 0
        %b = loop.extract %both lane 1
    """

    name = "vectorize-loads"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if has_target(module) and (register_bytes := target_of(module).by_lane_bytes):
            loads = [x for x in kernel.walk() if isinstance(x, LoadOp) and _is_only_broadcast(x)]
            rewrite_ops(loads, [LoadFactorsTogether.of(loads, register_bytes)])


def _is_only_broadcast(op: LoadOp) -> bool:
    is_plain = op.indices and not op.bound and shaped(op.source).dtype.size >= _MIN_FACTOR_BYTES
    return bool(is_plain) and {type(use.operation) for use in op.result.uses} == {BroadcastOp}


@dataclass(frozen=True)
class LoadFactorsTogether(RewritePattern):
    """broadcast(a[k]), broadcast(a[k + 1]) -> v = a[k + lane]; broadcast(v[0]), broadcast(v[1])

    The vector holds only elements that were loaded anyway, so it stays within the buffer.
    """

    groups: dict[LoadOp, Sequence[LoadOp]]
    """By the load of each group that comes first in its block."""

    @staticmethod
    def of(loads: Sequence[LoadOp], register_bytes: int) -> LoadFactorsTogether:
        places = {load: number for number, load in enumerate(loads)}
        blocks = dict.fromkeys(load.parent for load in loads)
        rows = (row for block in blocks if block for row in _rows(block, places))
        groups = (group for row in rows for group in _neighbours(row, register_bytes))
        return LoadFactorsTogether({min(each, key=places.__getitem__): each for each in groups})

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LoadOp, rewriter: PatternRewriter) -> None:
        if (group := self.groups.get(op)) is None:
            return
        *outer, start = group[0].indices
        indices = [*outer, start + variable(LANE)]
        load = LoadOp.of(op.source, indices, op.conditions, op.fill, lanes=len(group))
        load.location = op.location
        vector = Body(before=op).emit(load)
        for scalar, lane in [(each, vector.extract(n)) for n, each in enumerate(group)]:
            scalar.result.replace_all_uses_with(lane.ssa)
            rewriter.erase(scalar)


def _rows(block: Block, wanted: dict[LoadOp, int]) -> Iterator[dict[int, LoadOp]]:
    """Loads that differ only by a constant in the last index, with no write between them."""
    rows: dict[object, dict[int, LoadOp]] = {}
    for op in block.ops:
        if op.regions or not op.results:
            yield from rows.values()
            rows = {}
        elif isinstance(op, LoadOp) and op in wanted:
            *outer, last = op.indices
            key = (op.source, *outer, last - last.constant_term, frozenset(op.conditions), op.fill)
            rows.setdefault(key, {}).setdefault(last.constant_term, op)
    yield from rows.values()


def _neighbours(row: dict[int, LoadOp], register_bytes: int) -> Iterator[list[LoadOp]]:
    """Runs of loads without gaps, each as long as a register or as half of one."""
    for start in sorted(row):
        lanes = register_bytes // shaped(row[start].source).dtype.size if start in row else 0
        for count in (lanes, lanes // 2):
            if count > 1 and all(start + n in row for n in range(count)):
                yield [row.pop(start + n) for n in range(count)]
                break
