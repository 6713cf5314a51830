"""Splitting an axis that a compute would have to divide again."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects.core.rewriting import substitute
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, atoms_in, variable
from ....dialects.loop.cleanup import simplify_indices
from ....targets.descriptions.record import Target
from ...analysis.names import fresh


@dataclass
class SplitDividedAxis(RewritePattern):
    """y[i] = x[i mod n]  ->  y[i * n + j] = x[j]

    Reshapes leave such divisions behind. One by a symbol is slow, and makes a gather of each load.
    """

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ComputeOp, rewriter: PatternRewriter) -> None:
        sources = (load.source.owner for load in op.loads())
        shares_rows = any(isinstance(x, ComputeOp) and x.place for x in (op, *sources))
        if op.role is not None or shares_rows or not self.target.can_scatter:
            return
        while found := self._divided_axis(op):
            name, divisor = found
            inner = fresh(name, set(dict(op.axes)))
            substitute(op, {name: variable(name) * divisor + variable(inner)})
            parts = ((name, dict(op.axes)[name] // divisor), (inner, divisor))
            op.axes = tuple(new for old in op.axes for new in (parts if old[0] == name else [old]))
            simplify_indices(op)
            rewriter.notify_op_modified(op)

    def _divided_axis(self, op: ComputeOp) -> tuple[str, Expr] | None:
        """An axis and its divisor. A part shorter than a vector would leave lanes idle, and
        one of whole vectors is divided only once for each."""
        extents, lanes = dict(op.axes), self.target.lanes(op.type.dtype)
        needed = [index for load in op.loads() for index in (load.offset, *load.conditions)]
        for atom in (atom for index in needed for atom in atoms_in(index)):
            if atom.kind not in ("floordiv", "mod"):
                continue
            name, divisor = atom.args[0].variable or "", atom.args[1]
            known = divisor.constant
            is_long = known is None or (known > lanes and known % lanes != 0)
            extent = extents.get(name, divisor) if divisor.names.isdisjoint(extents) else divisor
            if is_long and extent != divisor and extent % divisor == 0:
                return name, divisor
        return None
