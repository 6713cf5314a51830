from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.attributes import IndexAttr
from ...dialects.core.ops import extents_around, require
from ...dialects.core.rewriting import insert_before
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
from ...dialects.loop import Access, ForOp, LoadOp, PrefetchOp
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..analysis.estimates import size_estimate
from ..base import KernelPass


@dataclass(frozen=True)
class Prefetch(KernelPass):
    """Apply a schedule's `prefetch` directives: fetch the next turn's part of a buffer bit by bit.

    The fetches are spread over all the inner loops, so that memory is busy while the arithmetic
    runs. With `prefetch(n0, 1)`, where a turn of `n0` reads 1024 elements of argument 1,

        loop.for [n0: 8] { loop.for [m0: 4] { loop.for [k: 64] { ... %w[n0, k, lane] ... } } }

    gains, in the innermost loop,

        loop.prefetch %w position n0 * 1024 + m0 * 256 + k * 4 + 1024

    With `anticipate(k)`, the lines that the epilogue touches are fetched before the loop over `k`.
    """

    name = "prefetch"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        if not any(isinstance(op, ForOp) for op in kernel.walk()):
            return
        target = target_of(module)
        axes = {
            directive.axis
            for directive in kernel.take(directives.Anticipate).all(directives.Anticipate)
        }
        for op in [op for op in kernel.walk() if isinstance(op, ForOp) and op.variable in axes]:
            _anticipate(op, target)
        for directive in kernel.take(directives.Prefetch).all(directives.Prefetch):
            require(directive.argument < len(kernel.block.args), f"{directive} names no argument")
            buffer = kernel.block.args[directive.argument]
            first: dict[Operation | None, LoadOp] = {}
            for op in kernel.walk():
                if isinstance(op, LoadOp) and op.source is buffer and not op.bound:
                    first.setdefault(op.parent_op(), op)
            line = max(target.line_bytes // shaped(buffer).dtype.size, 1)
            for parent, load in first.items():
                if isinstance(parent, ForOp) and not any(op.regions for op in parent.block.ops):
                    _prefetch(load, buffer, directive.loop, line)


def _prefetch(load: LoadOp, buffer: SSAValue, loop: str, line: int) -> None:
    extents = extents_around(load)
    names, position = list(extents), load.offset
    stride = position.stride(loop)
    if loop not in names or stride is None or not stride.constant:
        return
    inner = names[names.index(loop) + 1 :]
    turns = [_turns(extents[name], inner, extents) for name in inner]
    if (
        usual := size_estimate((total := product(turns)).substitute(dict.fromkeys(names, ZERO)))
    ) <= 0:
        return
    share = ceildiv(stride, maximum(total, 1))
    start = position - position.part_with([*inner, LANE]) - position.constant_term + stride
    at = start + linearize([variable(name) for name in inner], turns) * share
    for offset in range(0, min(-(-stride.constant // usual), 8 * line), line):
        insert_before(load, PrefetchOp([buffer], position=IndexAttr(at + offset)))


def _turns(extent: Expr, inner: list[str], extents: Extents) -> Expr:
    """A loop's extent, or its limit if that is all that depends on other loops."""
    follows_sizes = any(map(is_symbol, extent.names)) and extent.names.isdisjoint(inner)
    return extent if follows_sizes else ZERO + (largest(extent, extents) or 0)


def _anticipate(loop: ForOp, target: Target) -> None:
    while isinstance(blocks := loop.parent_op(), ForOp) and blocks.results:  # of a long sum
        loop = blocks
    fetched: dict[SSAValue, list[Expr]] = {}
    op = loop.next_op
    while op is not None and not op.regions:
        if isinstance(op, Access) and not op.bound and isinstance(op.memory.owner, Block):
            type, at = shaped(op.memory), op.offset.substitute({LANE: ZERO})
            line, earlier = target.line_bytes // type.dtype.size, fetched.setdefault(op.memory, [])
            stays = (type.size.constant or target.l1_bytes) * type.dtype.size < target.l1_bytes
            gaps = ((at - each).constant for each in earlier)
            if not stays and not any(gap is not None and 0 <= gap < line for gap in gaps):
                earlier.append(at)
                insert_before(loop, PrefetchOp([op.memory], position=IndexAttr(at)))
        op = op.next_op
