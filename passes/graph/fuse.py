from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.ops import extents_around, indices_of
from ...dialects.core.rewriting import erase
from ...dialects.graph import ComputeOp
from ...dialects.index import ZERO, Expr, complexity, product
from ...dialects.loop import LoadOp, enclosing
from ...dialects.loop.contraction import assign_reduction_role
from ...dialects.loop.roles import AxisRole, Role
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import has_target, target_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import fit_one_kernel, loads_of, ops_of, users
from ..analysis.strides import is_affine
from ..base import MainPass
from .inlining import absorb, axes_at, can_inline, inline, inverse, merge_repeats, position_through
from .rows import group_rows

MAX_BODY = 96
"""Bodies stop growing at this many ops, which bounds the time to compile one kernel."""


MAX_EPILOGUE = 96
"""A contraction's is repeated for each vector of its register tile, and of its remainders."""
MAX_DIVISIONS = 12
"""In one index. Each reshape after a transposition would double their number."""


@dataclass(frozen=True)
class Fuse(MainPass):
    """Join computes, so that fewer tensors go through memory.

    1. Elementwise and movement ops are inlined into one another.
    2. A reduction absorbs the op that reads each of its results once: bias, activation, residual
       and a change of shape become its epilogue.
    3. What is left of the movement ops is inlined into the reductions that read it.
    4. A row's reductions and their users are marked to share a kernel, as in softmax.

    In short, with `y[i] = ...` for a compute,

        s[i] = sum(k) a[i, k] * b[k];  t[i] = s[i] + bias[i];  y[i] = max(t[i], 0)

    becomes

        y[i] = max((sum(k) a[i, k] * b[k]) + bias[i], 0)
    """

    name = "fuse"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target = target_of(module) if has_target(module) else Target("", "")
        # Consumers go first, so that the arms of a diamond have met when its top is considered.
        for op in reversed(ops_of(main, ComputeOp)):
            _inline_where_profitable(op, target, into_reductions=False)
        for op in ops_of(main, ComputeOp):
            if _is_anchor(op):
                _absorb_epilogue(op, target)
        for op in reversed(ops_of(main, ComputeOp)):
            _inline_where_profitable(op, target, into_reductions=True)
        if not target.texel_lanes:
            group_rows(main, target)


def _is_anchor(op: ComputeOp) -> bool:
    """Whether it has loops or shared work of its own, to which other ops attach."""
    return bool(op.reductions()) or op.has_role(Role.TRANSFORM)


def _size(op: ComputeOp) -> int:
    return sum(1 for _ in op.body.walk())


def _weight(op: Operation) -> int:
    """Roughly how many instructions it becomes. Dividing by a symbol is done lane by lane."""
    atoms = (atom for index in indices_of(op) for monomial, _ in index.terms for atom in monomial)
    if any(atom.kind in ("floordiv", "mod") and atom.args[1].names for atom in atoms):
        return MAX_EPILOGUE
    return 0 if isinstance(op, ConstantOp) else 12 if op.dialect_name() == "math" else 1


def _inline_where_profitable(producer: ComputeOp, target: Target, into_reductions: bool) -> None:
    assert producer.parent is not None
    if producer.has_role(Role.TRANSFORM):
        return
    once = _is_read_once(producer)
    for use in list(producer.result.uses):
        load = use.operation
        if not isinstance(load, LoadOp) or load.parent is None or not can_inline(producer, load):
            continue
        consumer = enclosing(load, producer.parent)
        if not isinstance(consumer, ComputeOp):  # it is in a branch or a loop
            continue
        if not fit_one_kernel(
            [producer, consumer], target, spare=not producer.result.has_one_use()
        ):
            continue
        if (into_reductions or not _is_anchor(consumer)) and _pays(producer, consumer, load, once):
            inline(producer, load)
            merge_repeats(consumer.block)
            if consumer.reductions():  # a product may have come into a sum, or a broadcast
                assign_reduction_role(
                    consumer, consumer.axes_with_role(AxisRole.SLIDING, AxisRole.TAP)
                )
    if producer.result.first_use is None:
        erase(producer)


def _is_read_once(producer: ComputeOp) -> bool:
    """Whether one user reads, in all, as many elements as there are."""
    loads = loads_of(producer.result) or []
    if len(loads) > 2 or len(users(producer)) != 1:
        return False
    reads = (product(extents_around(load).values()) for load in loads)
    return sum(reads, ZERO) == producer.type.size


def _grows_too_much(indices: Iterable[Expr], point: Mapping[str, Expr]) -> bool:
    if not any(map(complexity, point.values())):
        return False
    return any(complexity(index.substitute(point)) > MAX_DIVISIONS for index in indices)


def _pays(producer: ComputeOp, consumer: ComputeOp, load: LoadOp, once: bool) -> bool:
    inner = (index for op in producer.body.walk() for index in indices_of(op))
    if _grows_too_much(inner, axes_at(producer, load)):
        return False
    if (position := position_through(producer, load)) is not None:
        # A reduction reads often, so its addresses must not need a division.
        return load.parent is consumer.block or is_affine(position, extents_around(load))
    if next(producer.loads(), None) is None and _size(producer) <= 2:
        return not consumer.has_role(Role.CONTRACTION)  # a constant or an index
    fits = _size(producer) + _size(consumer) <= MAX_BODY
    feeds_products = load.parent is not consumer.block and consumer.has_role(Role.CONTRACTION)
    return once and fits and not load.conditions and not feeds_products


def _absorb_epilogue(producer: ComputeOp, target: Target) -> None:
    loads = loads_of(producer.result)
    if not loads or len(loads) > 1:
        return
    (consumer,) = users(producer)
    if not isinstance(consumer, ComputeOp):
        return
    if _is_anchor(consumer) or _size(consumer) > MAX_BODY:
        return
    repeats = producer.has_role(Role.CONTRACTION, Role.TRANSFORM)
    if repeats and sum(map(_weight, consumer.block.ops)) > MAX_EPILOGUE:
        return
    point = inverse(loads[0], consumer.axes, producer.at.data)
    if point is None or not fit_one_kernel([producer, consumer], target):
        return
    if _grows_too_much((index for op in consumer.walk() for index in indices_of(op)), point):
        return
    # A texel has to work out which point it is, and can't if the indices are divided.
    written = (index.substitute(point) for index in consumer.at.data)
    if not target.texel_lanes or all(is_affine(index, dict(producer.axes)) for index in written):
        absorb(producer, consumer, loads[0], point)
