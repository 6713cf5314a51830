"""What a GPU's loads and stores ask of its memory, read off a lowered kernel.

A *request* is one load or store by the threads of one warp. Global memory serves it in sectors, and
local memory serves one word from each bank at a time. So its cost follows from its addresses alone,
and those are index expressions. They are evaluated for a few warps, blocks and iterations.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block

from ...dialects import simt
from ...dialects.core.attributes import Axes
from ...dialects.core.ops import symbols_in
from ...dialects.core.types import shaped
from ...dialects.index import LANE, Conditions, Expr, names_in, product
from ...dialects.loop import Access, IfOp, LetOp, Scope
from ...dialects.simt.kinds import AddressSpace
from .estimates import symbol_estimate

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
WIDEST_BYTES = 16
"""The most that one thread moves at once."""

_SAMPLES = 12
_IDLE = -1

Grid = NDArray[np.int64]
"""One number for each sample, and for each thread of its warp."""


@dataclass(frozen=True)
class Request:
    op: Access
    offsets: Grid
    """Of each thread's first element. It is negative for a thread that takes no part."""
    width: int
    """How many elements each thread moves."""
    repeats: float
    """About how often a warp makes it."""

    @property
    def space(self) -> AddressSpace:
        return simt.address_space(self.op.memory)

    @property
    def element_bytes(self) -> int:
        return shaped(self.op.memory).dtype.size

    @property
    def thread_bytes(self) -> int:
        return self.width * self.element_bytes

    def transactions(self) -> float:
        """How many sectors of global memory it touches, on average."""
        return float(_distinct(self.offsets * self.element_bytes // SECTOR_BYTES).mean())

    def is_coalesced(self) -> bool:
        """Whether it touches no more sectors than its bytes fill, and one more for each long run of
        neighbours, since a row need not start where a sector does."""
        allowed = 0
        for row in self.offsets:
            starts = np.unique(row[row != _IDLE])
            breaks = np.flatnonzero(np.diff(starts) > self.width) + 1
            runs = [len(run) * self.thread_bytes for run in np.split(starts, breaks)]
            long_runs = sum(run >= SECTOR_BYTES for run in runs)
            allowed += -(-sum(runs) // SECTOR_BYTES) + max(long_runs, 1)
        return self.transactions() <= allowed / len(self.offsets)

    def conflicts(self) -> float:
        """How many more cycles than needed local memory takes to serve it, on average.

        As many threads as would fill all banks are served together. Those that want the same word
        share it, and those that want different words of one bank are served one after another.
        """
        words = max(self.thread_bytes // BANK_BYTES, 1)
        together = min(BANKS // words, self.offsets.shape[1])
        spare = -self.offsets.shape[1] % together
        offsets = np.pad(self.offsets, ((0, 0), (0, spare)), constant_values=_IDLE)
        # A vector is aligned, so its words can be taken as one word of a wider bank.
        wanted = np.sort(offsets.reshape(-1, together) * self.element_bytes // (words * BANK_BYTES))
        is_new = np.diff(wanted, prepend=_IDLE).astype(bool) & (wanted >= 0)
        in_bank = (wanted % (BANKS // words))[..., None] == np.arange(BANKS // words)
        cycles = (in_bank & is_new[..., None]).sum(1).max(1)
        return float(np.maximum(cycles - 1, 0).sum() / len(self.offsets))

    def moved_to(self, offsets: Grid) -> Request:
        """The same request, if the elements were at these offsets."""
        return replace(self, offsets=np.where(self.offsets == _IDLE, _IDLE, offsets))


def _distinct(values: Grid) -> NDArray[np.int64]:
    ordered = np.sort(values)
    return (np.diff(ordered, prepend=_IDLE).astype(bool) & (ordered >= 0)).sum(1)


def requests_of(kernel: simt.KernelOp, warp: int) -> list[Request]:
    """Those to global and local memory. An access whose address depends on data is left out."""
    warp, fractions = min(warp, kernel.thread_count), _fractions()
    sizes: dict[str, Any] = {name: symbol_estimate(name) for name in symbols_in(kernel)}
    place = _Place(sizes, np.ones((_SAMPLES, warp), bool), 1.0)
    place = place.in_loops(kernel.given_axes + kernel.block_axes, fractions)

    number = (next(fractions) * -(-kernel.thread_count // warp)).astype(int) * warp + range(warp)
    place = replace(place, is_active=place.is_active & (number < kernel.thread_count), repeats=1.0)
    for name, count in kernel.thread_axes:
        number, place.values[name] = divmod(number, int(count))
    found = _requests_in(kernel.block, place, fractions)
    return [each for each in found if each.space != AddressSpace.PRIVATE]


Fractions = Iterator[NDArray[np.float64]]


def _fractions() -> Fractions:
    """For each loop, how far through it each sample is. The first sample is at every start."""
    for seed in itertools.count():
        steps = np.arange(_SAMPLES)[:, None] * np.sqrt(2 + seed + 0.5)
        yield steps % 1


@dataclass(frozen=True)
class _Place:
    """The values of the index variables at a place in a kernel, and the threads that reach it."""

    values: dict[str, Any]
    is_active: NDArray[np.bool_]
    repeats: float

    def grid(self, index: Expr) -> Grid:
        return np.broadcast_to(index.evaluate(self.values), self.is_active.shape)

    def holds(self, conditions: Conditions) -> NDArray[np.bool_]:
        return np.all([self.is_active, *(self.grid(each) >= 0 for each in conditions)], 0)

    def where(self, is_active: NDArray[np.bool_]) -> _Place:
        return replace(self, is_active=self.is_active & is_active)

    def given(self, values: dict[str, Any]) -> _Place:
        return replace(self, values=self.values | values)

    def in_loops(self, axes: Axes, fractions: Fractions) -> _Place:
        place = self
        for name, extent in axes:
            extents = np.where(place.is_active, place.grid(extent), 0)
            longest = extents.max(1, keepdims=True)
            at = (next(fractions) * longest).astype(int)
            place = place.given({name: at}).where(at < extents)
            place = replace(place, repeats=place.repeats * float(longest.max()))
        return place

    def at_point(self, op: simt.PointOp) -> _Place:
        at, size = self.grid(op.at.data), self.grid(product(extent for _, extent in op.axes))
        own = {name: self.grid(index) for name, index in op.coordinates(op.at.data).items()}
        return self.given(own).where((at >= 0) & (at < size))


def _requests_in(block: Block, place: _Place, fractions: Fractions) -> Iterator[Request]:
    if not place.is_active.any():
        return
    for op in block.ops:
        match op:
            case Access() if not op.bound:
                yield from _requests_by(op, place)
            case IfOp():
                is_taken = place.holds(op.kind.data)
                yield from _requests_in(op.then.block, place.where(is_taken), fractions)
                yield from _requests_in(op.otherwise.block, place.where(~is_taken), fractions)
            case simt.PointOp():
                yield from _requests_in(op.block, place.at_point(op), fractions)
            case LetOp():  # data decides, so the largest value is assumed
                largest = {name: place.grid(extent - 1) for name, extent in op.axes}
                yield from _requests_in(op.block, place.given(largest), fractions)
            case Scope():
                yield from _requests_in(op.block, place.in_loops(op.axes, fractions), fractions)
            case _:
                for region in op.regions:
                    yield from _requests_in(region.block, place, fractions)


def _requests_by(op: Access, place: _Place) -> Iterator[Request]:
    width = whole_width(op)
    for lane in range(0, op.lanes or 1, width):
        inside = place.given({LANE: lane})
        is_active = inside.holds(op.conditions)
        if (is_made := is_active.any(1)).any():
            offsets = np.where(is_active, inside.grid(op.offset), _IDLE)[is_made]
            yield Request(op, offsets, width, place.repeats * float(is_made.mean()))


def whole_width(op: Access) -> int:
    """How many of its elements a thread moves at once. That takes an aligned vector."""
    lanes, is_contiguous = op.lanes or 1, op.offset.stride(LANE) == 1
    width = min(lanes, WIDEST_BYTES // shaped(op.memory).dtype.size)
    is_whole = is_contiguous and lanes.bit_count() == 1 and LANE not in names_in(op.conditions)
    return width if is_whole and op.starts_at_multiple_of(width) else 1
