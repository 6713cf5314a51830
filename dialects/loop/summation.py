"""Adding many floats in blocks.

One running sum loses digits as it grows: after 2^24 ones, adding 1 to a float32 changes nothing.
So a long sum starts afresh for each block of terms, and the blocks' sums are added up in the same
way. The error then grows with the size of a block and the number of levels, and not with the number
of terms.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from xdsl.ir import SSAValue

from ..core.rewriting import insert_before, substitute
from ..index import Expr, Extents, ceildiv, expr, largest, minimum, variable
from .control import ForOp
from .kinds import LoopKind
from .scalar import Body
from .scopes import YieldOp

BLOCK = 256
"""The terms of one block. If they are equal, their sum is off by at most a few millionths."""
LONG_SUM = 2 * BLOCK
"""A sum of more terms is taken in blocks."""
LONG_PRODUCT = 8192
"""The same for a contraction, whose sums fill the registers, so that a block costs it more."""
_UNKNOWN_COUNT = BLOCK**3
"""The bound that a symbolic extent is taken to have. A larger one only lengthens the last level."""


def most_terms(extents: Iterable[Expr], known: Extents) -> int:
    """The most terms that a sum over axes of these extents has."""
    counts = (largest(extent, known) for extent in extents)
    return math.prod(_UNKNOWN_COUNT if count is None else max(count, 0) for count in counts)


def sum_in_blocks(
    loop: ForOp, inner_terms: int, known: Extents, taken: set[str]
) -> Sequence[SSAValue]:
    """Put levels of blocks around a loop that does nothing but add to the values that it carries,
    and whose results have no use yet. Gives the new results.

    Each of its iterations adds `inner_terms` to each value. `taken` holds the names in use.

        %s = loop.for [k: 1024] carry (%start) { ... %x[k] ... }
    becomes
        %s = loop.for [k_block: 4] carry (%total = %start) {
          %part = loop.for [k: 256] carry (%zero) { ... %x[k_block * 256 + k] ... }
          loop.yield %total + %part
        }
    """
    count, size = most_terms([loop.extent], known), max(BLOCK // max(inner_terms, 1), 1)
    while count > size:
        loop = _with_blocks(loop, size, taken)
        count, size = -(-count // size), BLOCK
    return loop.results


def _with_blocks(loop: ForOp, size: int, taken: set[str]) -> ForOp:
    name, extent = f"{loop.variable}_block", loop.extent
    while name in taken:
        name += "_"
    taken.add(name)
    insert_before(
        loop, outer := ForOp.of(name, ceildiv(extent, size), LoopKind.REDUCTION, loop.initial)
    )
    start, body = variable(name) * size, Body(outer.block)
    for op in loop.block.ops:
        substitute(op, {loop.variable: variable(loop.variable) + start})
    is_even = extent % size == 0
    loop.axes = ((loop.variable, expr(size) if is_even else minimum(size, extent - start)),)
    loop.operands = [body.constant(0, value.type).ssa for value in loop.initial]
    loop.detach()
    body.insert(loop)
    pairs = zip(outer.block.args, loop.results, strict=True)
    body.insert(YieldOp([(body(total) + body(part)).ssa for total, part in pairs]))
    return outer
