from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass

from xdsl.dialects.arith import AddiOp
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ...dialects.core.ops import extents_around
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import substitute
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.index import ONE, ZERO, Expr, expr, maximum, minimum, simplify, variable
from ...dialects.loop import CompareOp, IndexOp, LoadOp, SelectOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.contraction import assign_reduction_role
from ...dialects.loop.kinds import Comparison
from ...dialects.loop.roles import AxisRole, Role
from ...dialects.loop.scalar import number_of
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.dataflow import loads_of, ops_of
from ..analysis.estimates import size_estimate
from ..base import MainPass
from ..loop.nests import narrow


@dataclass(frozen=True)
class ShrinkProducers(MainPass):
    """Compute only the part of a tensor that is read, as Halide's bounds inference does.

    A classifier reads one token of its last layer, and a sampler one row of the logits. Going
    backwards, each op that makes such a tensor shrinks, until one is reached whose rows are mixed.

        t[m: 197, n] = sum(k) x[m, k] * w[k, n];  y[n] = t[0, n]

    becomes

        t[0, n] = sum(k) x[0, k] * w[k, n];  y[n] = t[0, n]
    """

    name = "shrink-producers"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        pattern = ShrinkToWhatIsRead(costs_of(module), main.signature().input_symbols)
        rewrite_ops(ops_of(main, ComputeOp)[::-1], [pattern])


@dataclass
class ShrinkToWhatIsRead(RewritePattern):
    """t[i: 100] = f(i); y[j: 3] = t[j + 7]  ->  t[i: 3] = f(i + 7); y[j: 3] = t[j]"""

    costs: Costs
    given: frozenset[str]
    """The symbols that are known from the start. A loop's counter, say, differs at each read."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        loads = loads_of(op.result)
        if not loads or not op.is_plain or op.place or (op.role and op.role.packing):
            return
        for dim, whole in enumerate(op.type.shape):
            ranges = {_range_read(load, dim, self.given | whole.names) for load in loads}
            if len(ranges) > 1 or not (read := ranges.pop()) or not _can_shrink(op, dim):
                continue
            if size_estimate(read[1]) <= self.costs.max_share_to_shrink * size_estimate(whole):
                remark(op, f"computes {read[1]} of the {whole} elements of its dimension {dim}")
                _shrink(op, dim, *_inside(*read, whole), loads)


def _can_shrink(op: ComputeOp, dim: int) -> bool:
    """Weights are packed only if all of them are read, and a transform's outputs share work."""
    axis = op.at.data[dim].variable
    kept = op.axes_with_role(AxisRole.COLUMN, AxisRole.BATCH) if op.operand_loads() else ()
    return bool(axis) and axis not in kept and not op.has_role(Role.TRANSFORM)


def _range_read(load: LoadOp, dim: int, symbols: Set[str]) -> tuple[Expr, Expr] | None:
    """Its start and its length, if the load reads one element or a run of neighbours."""
    start, length, known = load.indices[dim].substitute(_fixed(load)), ONE, extents_around(load)
    for axis in sorted(start.names & known.keys())[:1]:
        start, length = start - variable(axis), known[axis]
    return (start, length) if start.names | length.names <= symbols else None


def _fixed(load: LoadOp) -> dict[str, Expr]:
    """A gather from a symbolic dimension stays a gather, to be checked, though its index is 0."""
    indices = {f"%{number}": _as_index(value) for number, value in enumerate(load.bound)}
    return {name: index for name, index in indices.items() if index is not None}


def _as_index(value: SSAValue) -> Expr | None:
    """For a constant index, which is counted from the end if it is negative."""
    op = value.owner
    if isinstance(op, SelectOp) and isinstance(test := op.condition.owner, CompareOp):
        index, zero = map(number_of, test.operands)
        if test.kind.data == Comparison.SLT and index is not None and zero == 0:
            return _as_index(op.if_true if index < 0 else op.if_false)
    if isinstance(op, AddiOp) and isinstance(count := op.rhs.owner, IndexOp):
        index = number_of(op.lhs)
        return None if index is None else count.kind.data + int(index)
    return None if (index := number_of(value)) is None else expr(int(index))


def _inside(start: Expr, length: Expr, whole: Expr) -> tuple[Expr, Expr]:
    """A load that is masked, or that never runs, may name elements that don't exist."""
    # min(end, whole) - max(start, 0) is spelled out, so that a constant length stays a bound.
    count = minimum(minimum(length, whole - start), minimum(start + length, whole))
    return simplify(minimum(maximum(start, 0), whole)), simplify(maximum(count, 0))


def _shrink(op: ComputeOp, dim: int, start: Expr, length: Expr, loads: list[LoadOp]) -> None:
    axis, window = str(op.at.data[dim]), op.axes_with_role(AxisRole.SLIDING, AxisRole.TAP)
    narrow(op, axis, start, length)
    if length == 1:
        substitute(op, {axis: ZERO})
        op.axes = tuple(each for each in op.axes if each[0] != axis)
    simplify_indices(op)
    assign_reduction_role(op, window)
    shape = [length if d == dim else extent for d, extent in enumerate(op.type.shape)]
    Rewriter.replace_value_with_new_type(op.result, TensorType.of(op.type.dtype, shape))
    for load in loads:
        load.indices = tuple(x - start if d == dim else x for d, x in enumerate(load.indices))
        simplify_indices(load)
