"""Tidying loops and their bodies after a rewrite."""

from __future__ import annotations

from xdsl.ir import Block, Operation
from xdsl.traits import Pure

from .. import loop
from ..core.attributes import ConditionsAttr
from ..core.ops import Op, extents_around, map_indices
from ..core.rewriting import erase
from ..core.types import shaped
from ..index import Extents, complexity, linearize, simplify, simplify_conditions

_REMOVABLE = (loop.LoadOp, loop.Reduction, loop.AllocOp)


def erase_unused(block: Block) -> None:
    """Erase the ops, at any depth, that change nothing and whose results nothing uses.

    This is `dce` in one backward walk, which is cheap enough to run after every rewrite.
    """
    for op in reversed(block.ops):
        unused = op.results and all(result.first_use is None for result in op.results)
        if unused and (isinstance(op, _REMOVABLE) or op.has_trait(Pure)):
            if isinstance(op, loop.Reduction):
                op.forget_role()
            erase(op)
            continue
        for region in op.regions:
            erase_unused(region.block)


def simplify_indices(op: Operation, extents: Extents | None = None) -> None:
    """Simplify the indices and masks in an op and in all that it holds, by the loops' ranges."""
    known = extents_around(op) if extents is None else extents
    inner = {**known, **dict(op.binds)} if isinstance(op, Op) else known
    for name, attribute in op.properties.items():
        if isinstance(attribute, ConditionsAttr):
            op.properties[name] = ConditionsAttr(simplify_conditions(attribute.data, inner))
    own_axes = op.axes if isinstance(op, loop.Scope) else None
    given = op.indices if isinstance(op, loop.Access) else ()
    map_indices(op, lambda index: simplify(index, inner))
    # Simplified one by one, delinearised indices may no longer add up to a plain offset.
    if isinstance(op, loop.Access) and any(map(complexity, given)) and not op.bound:
        shape = shaped(op.memory).shape
        if complexity(simplify(linearize(given, shape), inner)) < complexity(
            simplify(op.offset, inner)
        ):
            op.indices = given
    if isinstance(op, loop.Scope) and own_axes is not None:
        op.axes = tuple((name, simplify(extent, known)) for name, extent in own_axes)
    if isinstance(op, loop.Access) and not op.conditions:
        op.mask = None
        op.properties.pop("fill", None)
    for region in op.regions:
        for child in region.block.ops:
            simplify_indices(child, inner)
