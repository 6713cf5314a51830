from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.core.attributes import IndexAttr
from ...dialects.core.ops import extents_around, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.types import shaped
from ...dialects.index import (
    LANE,
    ZERO,
    Expr,
    Extents,
    ceildiv,
    is_symbol,
    largest,
    linearize,
    maximum,
    product,
    variable,
)
from ...dialects.loop import Access, ForOp, LoadOp, PrefetchOp, ViewOp
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of
from ...targets.descriptions.record import Target
from ..analysis.estimates import size_estimate
from ..base import KernelPass

_MAX_ROWS = 32
"""No processor has more vector registers, so no register tile has more rows."""


@dataclass(frozen=True)
class Prefetch(KernelPass):
    """Apply a schedule's `prefetch` and `anticipate` directives.

    The first fetches what a loop's next iteration will read. The fetches are distributed over the
    inner loops, so that memory is busy while the arithmetic runs. With `prefetch(n0, 1)`, where an
    iteration of `n0` reads 1024 elements of argument 1,

        loop.for [n0: 8] { loop.for [m0: 4] { loop.for [k: 64] { ... %w[n0, k, lane] ... } } }

    gains, in the innermost loop,

        loop.prefetch %w position n0 * 1024 + m0 * 256 + k * 4 + 1024

    `anticipate(k)` is an epilogue prefetch: the cache lines that the ops after the loop over `k`
    touch are fetched before that loop.
    """

    name = "prefetch"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if not (loops := [op for op in kernel.walk() if isinstance(op, ForOp)]):
            return
        target, schedule = (
            target_of(module),
            kernel.take(directives.Anticipate, directives.Prefetch),
        )
        axes = {directive.axis for directive in schedule.all(directives.Anticipate)}
        patterns: list[RewritePattern] = [PrefetchEpilogue(axes, target)]
        for directive in schedule.all(directives.Prefetch):
            count = len(kernel.block.args)
            require(directive.argument < count, f"{directive} names none of the {count} arguments")
            buffer = kernel.block.args[directive.argument]
            max_lines = costs_of(module).max_prefetched_lines
            patterns.append(PrefetchNextIteration(directive.loop, buffer, target, max_lines))
        rewrite_ops(loops, patterns)


@dataclass(frozen=True)
class PrefetchNextIteration(RewritePattern):
    """for n { for k { load w[n, k] } } -> for n { for k { prefetch w[n + 1, k]; load w[n, k] } }

    It matches an innermost loop, and fetches ahead of the first load of the buffer in it.
    """

    variable: str
    buffer: SSAValue
    target: Target
    max_lines: int
    done: set[ForOp] = field(default_factory=set[ForOp])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        if op in self.done or any(inner.regions for inner in op.block.ops):
            return
        self.done.add(op)
        loads = [each for each in op.block.ops if isinstance(each, LoadOp) and not each.bound]
        if not (loads := [each for each in loads if _viewed(each) is self.buffer]):
            return
        for offset in self._in_next_row(loads) if op.along else self._offsets(loads[0]):
            prefetch = PrefetchOp([self.buffer], position=IndexAttr(offset))
            rewriter.insert(prefetch, InsertPoint.before(loads[0]))

    def _in_next_row(self, loads: list[LoadOp]) -> list[Expr]:
        """A loop of vectors along a row fetches the same part of the next row."""
        line, offsets = _line_elements(self.buffer, self.target), list[Expr]()
        for load in loads:
            if (stride := load.offset.stride(self.variable)) is not None and stride != 0:
                first = load.offset.substitute({LANE: ZERO}) + stride
                offsets += (first + lane for lane in range(0, load.lanes or 0, line))
        return list(dict.fromkeys(each - each.constant_term % line for each in offsets))

    def _offsets(self, load: LoadOp) -> list[Expr]:
        """The next iteration reads `stride` elements, and each iteration of the inner loops
        fetches an equal share of them, a cache line at a time."""
        extents, offset = extents_around(load), load.offset
        names, stride = list(extents), offset.stride(self.variable)
        if self.variable not in names or stride is None or not stride.constant:
            return []
        inner = names[names.index(self.variable) + 1 :]
        counts = [_iteration_count(extents[name], inner, extents) for name in inner]
        total = product(counts)
        if (estimate := size_estimate(total.substitute(dict.fromkeys(names, ZERO)))) <= 0:
            return []
        share = ceildiv(stride, maximum(total, 1))
        start = offset - offset.part_with([*inner, LANE]) - offset.constant_term + stride
        first = start + linearize([variable(name) for name in inner], counts) * share
        line = _line_elements(self.buffer, self.target)
        length = min(-(-stride.constant // estimate), self.max_lines * line)
        return [first + ahead for ahead in range(0, length, line)]


@dataclass(frozen=True)
class PrefetchEpilogue(RewritePattern):
    """for k { ... }; store y[m] -> prefetch y[m]; for k { ... }; store y[m]"""

    axes: set[str]
    target: Target
    done: set[ForOp] = field(default_factory=set[ForOp])

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ForOp, rewriter: PatternRewriter) -> None:
        if op.variable not in self.axes or op in self.done:
            return
        self.done.add(op)
        # The epilogue follows the outermost of the loops that carry the sums.
        while isinstance(outer := op.parent_op(), ForOp) and outer.results:
            op = outer
        fetched: dict[SSAValue, list[Expr]] = {}
        for buffer, offset in _touched_after(op):
            line, earlier = _line_elements(buffer, self.target), fetched.setdefault(buffer, [])
            gaps = ((offset - each).constant for each in earlier)
            is_fetched = any(gap is not None and 0 <= gap < line for gap in gaps)
            if not is_fetched and not self._stays_in_cache(buffer):
                earlier.append(offset)
                prefetch = PrefetchOp([buffer], position=IndexAttr(offset))
                rewriter.insert(prefetch, InsertPoint.before(op))

    def _stays_in_cache(self, buffer: SSAValue) -> bool:
        type, room = shaped(buffer), self.target.l1_bytes
        return (type.size.constant or room) * type.dtype.size < room


def _touched_after(loop: ForOp) -> Iterator[tuple[SSAValue, Expr]]:
    """Where the kernel's arguments are accessed, from the end of this loop to the start of the
    next sum. A loop over the rows of a register tile belongs to the epilogue."""
    op = loop.next_op
    while op is not None and not op.regions:
        yield from _touched_by([op], {})
        op = op.next_op
    is_flat = op is not None and not any(each.regions for each in op.regions[0].block.ops)
    if isinstance(op, ForOp) and is_flat and op.along is None and not op.results:
        rows = largest(op.extent, extents_around(op)) or 0
        for row in range(rows if rows <= _MAX_ROWS else 0):
            yield from _touched_by(op.block.ops, {op.variable: ZERO + row})


def _touched_by(
    ops: Iterable[Operation], at: Mapping[str, Expr]
) -> Iterator[tuple[SSAValue, Expr]]:
    for op in ops:
        if isinstance(op, Access) and not op.bound and isinstance(_viewed(op).owner, Block):
            yield _viewed(op), op.offset.substitute({LANE: ZERO, **at})


def _viewed(op: Access) -> SSAValue:
    """The buffer in which the op's offset counts. That of a window would count from elsewhere."""
    view = op.memory.owner
    return view.source if isinstance(view, ViewOp) else op.memory


def _line_elements(buffer: SSAValue, target: Target) -> int:
    return max(target.line_bytes // shaped(buffer).dtype.size, 1)


def _iteration_count(extent: Expr, inner: list[str], extents: Extents) -> Expr:
    """A loop's extent if it is a symbolic size, and otherwise the most that it can be."""
    is_symbolic = any(map(is_symbol, extent.names)) and extent.names.isdisjoint(inner)
    return extent if is_symbolic else ZERO + (largest(extent, extents) or 0)
