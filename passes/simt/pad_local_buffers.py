from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ...dialects import simt
from ...dialects.core.ops import extents_around
from ...dialects.core.remarks import remark
from ...dialects.core.types import BufferType
from ...dialects.index import LANE, Expr, expr, in_lane, product, simplify, variable
from ...dialects.loop import Access
from ...dialects.simt.kinds import AddressSpace
from ...targets.descriptions.attribute import target_of
from ..analysis.requests import BANK_BYTES, BANKS, Grid, Request, requests_of
from .base import DevicePass
from .moving import accesses_of

Offset = TypeVar("Offset", Expr, Grid)

_GAP_WORDS = (4, 8, 16, 1, 2)
"""Whole vectors come first, since a later compiler can then still join neighbouring loads."""


@dataclass(frozen=True)
class PadLocalBuffers(DevicePass):
    """Leave gaps in a local buffer, so that the threads of a warp find their words in other banks.

    A tile that is stored by columns and read by rows needs that. The pass tries a gap of a few
    words after every few rows, and keeps the one with the fewest conflicts. If some are left, it
    adds a second gap.

        %tile = simt.alloc local : buffer f32[32, 32]      ... %tile[tx, i] ...

    becomes

        %tile = simt.alloc local : buffer f32[1055]        ... %tile[tx * 33 + i] ...
    """

    name = "pad-local-buffers"

    def rewrite_device(self, kernel: simt.KernelOp, module: ModuleOp) -> None:
        target = target_of(module)
        allocs = [op for op in kernel.block.ops if isinstance(op, simt.AllocOp)]
        allocs = [op for op in allocs if op.kind.data == AddressSpace.LOCAL]
        requests = requests_of(kernel, target.warp) if allocs and target.is_gpu else []
        for alloc in allocs:
            own = [each for each in requests if each.op.memory is alloc.result]
            room = target.local_bytes - kernel.local_bytes() + simt.bytes_of(alloc.result.type)
            if not (padding := _best_padding(alloc.result.type, own, room)).gaps:
                continue
            for size, period in padding.gaps:
                remark(alloc, f"leaves {size} elements free after every {period}")
            for access in accesses_of(alloc.result):
                access.indices = [_padded_offset(access, padding)]
            Rewriter.replace_value_with_new_type(alloc.result, padding.type)


@dataclass(frozen=True)
class _Padding:
    dense: BufferType
    gaps: tuple[tuple[int, int], ...] = ()
    """Each has a number of unused elements, and after how many used ones they come."""

    def move(self, offset: Offset) -> Offset:
        moved = offset
        for size, period in self.gaps:
            moved = moved + offset // period * size
        return moved

    @property
    def type(self) -> BufferType:
        return BufferType.of(self.dense.dtype, [self.move(self.dense.size - 1) + 1])

    def conflicts(self, request: Request) -> float:
        return request.repeats * request.moved_to(self.move(request.offsets)).conflicts()


def _best_padding(type: BufferType, requests: Sequence[Request], room: int) -> _Padding:
    """The best single gap need not be in the best pair, so each gap after a row is tried too."""

    def conflicts(padding: _Padding) -> float:
        return sum(map(padding.conflicts, requests))

    single = _improved(_Padding(type), requests, room)
    if not (single.gaps and conflicts(single)):
        return single
    after_rows = [gap for gap in _gaps(type, requests) if gap[1] == type.shape[-1]]
    starts = [single, *(_Padding(type, (gap,)) for gap in after_rows)]
    pairs = (_improved(start, requests, room) for start in starts)
    return min((each for each in pairs if simt.bytes_of(each.type) <= room), key=conflicts)


def _improved(padding: _Padding, requests: Sequence[Request], room: int) -> _Padding:
    """With the one more gap that leaves the fewest conflicts, if any helps."""
    # The worst requests come first, since they rule out most gaps at once.
    costs = sorted(((padding.conflicts(each), each) for each in requests), key=lambda x: -x[0])
    best, least = padding, sum(cost for cost, _ in costs)
    for gap in _gaps(padding.dense, requests):
        if not least:
            break
        candidate, total = _Padding(padding.dense, (*padding.gaps, gap)), 0.0
        for _, request in costs:
            if (total := total + candidate.conflicts(request)) >= least:
                break
        if total < least and simt.bytes_of(candidate.type) <= room:
            best, least = candidate, total
    return best


def _gaps(type: BufferType, requests: Sequence[Request]) -> Iterator[tuple[int, int]]:
    """Those that cut none of the requests' vectors. Long periods waste least, and come first."""
    width = max((each.width for each in requests), default=1)
    rows = {int(product(type.shape[dim:])) for dim in range(1, len(type.shape))}
    rows.add(BANKS * BANK_BYTES // type.dtype.size)
    periods = sorted({row << bits for row in rows for bits in range(4)}, reverse=True)
    for size in (words * BANK_BYTES // type.dtype.size for words in _GAP_WORDS):
        for period in periods:
            if size and 2 * size <= period < int(type.size) and size % width == period % width == 0:
                yield size, period


def _padded_offset(access: Access, padding: _Padding) -> Expr:
    """The lanes of an aligned vector stay together, which the simplifier may not see by itself."""
    known, lanes = extents_around(access), access.lanes or 1
    if access.is_aligned_vector and all(period % lanes == 0 for _, period in padding.gaps):
        return simplify(padding.move(in_lane(access.offset, 0)), known) + variable(LANE)
    return simplify(padding.move(access.offset), {**known, LANE: expr(lanes)})
