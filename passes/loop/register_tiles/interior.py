"""A version of a register tile for the interior of a padded tensor, where it needs no masks."""

from __future__ import annotations

from ....dialects.core.attributes import ConditionsAttr
from ....dialects.core.ops import extents_around
from ....dialects.core.rewriting import insert_before
from ....dialects.core.types import shaped
from ....dialects.index import NEVER, ZERO, Conditions, Expr, Extents, follows, simplify_conditions
from ....dialects.loop import IfOp, LoadOp, PredicateOp
from ....dialects.loop.roles import Role
from ...analysis.estimates import size_estimate
from ..nests import move_into
from .points import Vectors
from .remainders import RegisterTile


def with_interior(tile: RegisterTile, vectors: Vectors | None) -> list[RegisterTile]:
    """nest [i: 8] { x[i0 * 8 + i - 1] if 1 <= i0 * 8 + i }
    -> if 1 <= i0 * 8 { nest [i: 8] { x[i0 * 8 + i - 1] } } else { the same as before }

    A mask that differs from lane to lane costs more than the load that it guards. The tile is
    tested against those of the largest tensor that it reads.
    """
    nest = tile.nest
    if vectors is None or tile.is_remainder or nest.has_role(Role.CONTRACTION, Role.TRANSFORM):
        return [tile]
    masked = [load for load in nest.loads() if _lane_masks(load, vectors)]
    if not masked or dict(nest.axes).get(vectors.axis, ZERO).constant in (None, 0):
        return [tile]
    # The facts may name a reduction's axes, so they would say nothing of another's.
    if len(nest.reductions()) > 1:
        return [tile]
    largest = max(masked, key=lambda load: size_estimate(shaped(load.source).size))
    outer, facts = extents_around(nest), _lane_masks(largest, vectors)
    inner = {name: n for name, n in extents_around(largest).items() if name not in outer}
    least = [_at_its_least(fact, inner) for fact in facts]
    test = simplify_conditions([each for each in least if each is not None], outer)
    if None in least or test in ((), NEVER):
        return [tile]

    insert_before(nest, branch := IfOp.of(test))
    branch.location = nest.location
    branch.then.block.add_op(interior := nest.clone())
    move_into(branch.otherwise.block, [nest])
    scope = interior if largest.parent is nest.block else interior.reductions()[0]
    for op in scope.block.ops:
        if isinstance(op, LoadOp) and op.conditions:
            op.conditions = _given(op.conditions, facts, extents_around(op))
        elif isinstance(op, PredicateOp):
            op.kind = ConditionsAttr(_given(op.kind.data, facts, extents_around(op)))
    return [RegisterTile(interior), RegisterTile(nest, is_remainder=True)]


def _lane_masks(load: LoadOp, vectors: Vectors) -> Conditions:
    """Those of its conditions that may change within one vector."""

    def splits_a_vector(condition: Expr) -> bool:
        stride = condition.stride(vectors.axis)
        if stride is None or stride.constant not in (1, -1):
            return vectors.axis in condition.names
        rest = condition.substitute({vectors.axis: ZERO}) + int(stride == -1)
        return rest % vectors.lanes != 0

    return () if load.bound else tuple(filter(splits_a_vector, load.conditions))


def _at_its_least(condition: Expr, extents: Extents) -> Expr | None:
    """Its value at the corner of the tile where it is smallest, if it is affine."""
    for name, extent in extents.items():
        stride = condition.stride(name)
        if stride is None or stride.constant is None or not extent.names.isdisjoint(extents):
            return None
        condition = condition.substitute({name: extent - 1 if stride.constant < 0 else ZERO})
    return condition


def _given(conditions: Conditions, facts: Conditions, extents: Extents) -> Conditions:
    """What is left of the conditions where the facts hold."""
    if any(follows(-each - 1, facts, extents) for each in conditions):
        return NEVER
    return tuple(each for each in conditions if not follows(each, facts, extents))
