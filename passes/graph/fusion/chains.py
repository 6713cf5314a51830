"""Finding the contractions that can run band by band in one kernel, and whether that pays.

A *band* is a few rows of the last contraction's result, at one point of its outer axes.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, product
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import AxisRole, Role
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.estimates import size_estimate
from ...analysis.rows import RowNames, common_rows, row_names
from ...analysis.strides import axes_of, by_stride
from .rows import works_by_rows


@dataclass(frozen=True)
class Chain:
    ops: list[ComputeOp]
    """In their order. Only the last one's result is used outside."""
    rows: dict[ComputeOp, RowNames]
    band_axis: str
    """Of the last op."""

    @staticmethod
    def ending_in(root: ComputeOp, order: Mapping[ComputeOp, int], costs: Costs) -> Chain | None:
        """`order` has the position of each compute that may be a member."""
        if not _is_matrix_product(root):
            return None
        outer = root.axes_with_role(AxisRole.BATCH, AxisRole.ROW)
        members = {root: {name: name for name in outer}}
        while len(members) < costs.max_chain_ops and (found := _next_member(root, members, order)):
            members[found[0]] = found[1]
        ops = sorted(members, key=order.__getitem__)
        if not any(op.has_role(Role.CONTRACTION) for op in ops[:-1]):
            return None
        rows = common_rows(ops)
        axis = by_stride(root.offset, root.axes_with_role(AxisRole.ROW))[-1]
        chain = Chain(ops, rows, axis)
        own = (chain.band_axis_of(c.op) in c.own_axes(0) for c in chain.contractions())
        return chain if set(rows[root]) == set(outer) and all(own) else None

    @property
    def root(self) -> ComputeOp:
        return self.ops[-1]

    @property
    def length(self) -> Expr:
        """Of the axis that is cut into bands."""
        return dict(self.root.axes)[self.band_axis]

    def band_axis_of(self, op: ComputeOp) -> str:
        return next(own for own, row in self.rows[op].items() if row == self.band_axis)

    def contractions(self) -> list[Contraction]:
        return [each for op in self.ops if (each := Contraction.of(op))]

    def unpacked(self) -> list[Contraction]:
        """Those whose second operand is data, such as attention's keys, and not weights."""
        return [each for each in self.contractions() if not (each.op.role and each.op.role.packing)]

    def may_have_few_rows(self) -> bool:
        """Whether a run may have few rows and yet much to pack, as in decoding with a cache."""
        lengths = (n for each in self.unpacked() for n in _panel_extents(each))
        return bool(self.length.names and self.unpacked()) and self.length not in lengths

    def why_unprofitable(self, target: Target, costs: Costs) -> str | None:
        """Fusion saves writing the results in between and reading them again. In return, each band
        reads the second operands from end to end."""
        widths = [self._bytes_in_a_row(op) for op in self.ops[:-1]]
        if self.length.names and self.unpacked() and any(each.names for each in widths):
            return None  # the results in between grow with the product of two sizes
        total = sum(size_estimate(op.type.size) * op.type.dtype.size for op in self.ops[:-1])
        if total < costs.min_fused_bytes_per_l2 * target.l2_bytes:
            return "the results in between stay in the cache as it is"
        if size_estimate(self.length) < costs.band_rows:
            return "it has too few rows for a band"
        saved = 2 * costs.band_rows * sum(map(size_estimate, widths))
        read = sum(
            size_estimate(product(_panel_extents(each)))
            * shaped(each.operands[1].source).dtype.size
            for each in self.contractions()
        )
        if read > max(saved, costs.unblocked_weight_share_of_l2 * target.l2_bytes):
            return f"each band would read {read:,} bytes to save {saved:,}"
        return None

    def _bytes_in_a_row(self, op: ComputeOp) -> Expr:
        own = (extent for name, extent in op.axes if name not in self.rows[op])
        return product(own) * op.type.dtype.size


def _panel_extents(contraction: Contraction) -> list[Expr]:
    """Of the columns and the sum: what one band reads of the second operand."""
    columns = (contraction.extents[name] for name in contraction.own_axes(1))
    return [*columns, *(extent for _, extent in contraction.reduction.axes)]


def _is_matrix_product(op: ComputeOp) -> bool:
    """With rows, one axis of columns, and a second operand that is packed along those or can be."""
    contraction = Contraction.of(op)
    if contraction is None or op.axes_with_role(AxisRole.SLIDING, AxisRole.TAP):
        return False
    packing, second = op.role and op.role.packing, contraction.operands[1]
    is_plain = len(contraction.own_axes(1)) == 1 and bool(contraction.own_axes(0))
    sums = dict(contraction.reduction.axes).keys()
    can_pack = bool(sums) and axes_of(second) >= sums
    return is_plain and (packing.operand == 1 if packing else can_pack)


def _next_member(
    root: ComputeOp, members: Mapping[ComputeOp, RowNames], order: Mapping[ComputeOp, int]
) -> tuple[ComputeOp, RowNames] | None:
    """The latest producer that makes whole rows. The chain starts at any contraction."""
    readers = (op for op in members if op is root or not op.has_role(Role.CONTRACTION))
    sources = {load.source.owner for op in readers for load in op.loads()}
    candidates = [op for op in sources if isinstance(op, ComputeOp) and op in order]
    for op in sorted(candidates, key=order.__getitem__, reverse=True):
        if op in members or op.parent is not root.parent:
            continue
        names = row_names(op, members) if works_by_rows(op) or _is_matrix_product(op) else None
        if names is not None and len(names) == len(members[root]):
            return op, names
    return None
