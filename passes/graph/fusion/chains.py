"""Finding the layers that can run band by band in one kernel, and whether that pays.

A *band* is a few rows of the last op's result, at one point of its outer axes.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ....dialects.core.types import shaped
from ....dialects.graph import ComputeOp
from ....dialects.index import Expr, product
from ....dialects.loop import Computation
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import AxisRole, Role
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.estimates import likely_size, size_estimate
from ...analysis.kernel_limits import can_read_all
from ...analysis.rows import RowNames, band_axis, common_rows, row_names
from ...analysis.strides import axes_of
from ...scheduling.rules.gpu.blocks import local_band_rows
from ..online.attention import Attention
from .rows import works_by_rows


@dataclass(frozen=True)
class Chain:
    ops: list[ComputeOp]
    """In their order. Only the last one's result is used outside."""
    rows: dict[Computation, RowNames]
    band_axis: str
    """Of the last op."""

    @staticmethod
    def ending_in(root: ComputeOp, order: Mapping[ComputeOp, int], costs: Costs) -> Chain | None:
        """`order` has the position of each compute that may be a member."""
        if not (_is_matrix_product(root) or root.has_role(Role.TRANSFORM)):
            return None
        outer = root.axes_with_role(AxisRole.BATCH, AxisRole.ROW)
        members = {root: {name: name for name in outer}}
        while len(members) < costs.max_chain_ops and (found := _next_member(root, members, order)):
            members[found[0]] = found[1]
        ops = sorted(members, key=order.__getitem__)
        rows = common_rows(ops)
        axis = band_axis(root, rows[root])
        if axis is None or set(rows[root]) != set(outer) or all(map(works_by_rows, ops[:-1])):
            return None
        chain = Chain(ops, {**rows}, axis)
        own = (chain.band_axis_of(c.op) in c.own_axes(0) for c in chain.contractions())
        return chain if all(own) else None

    @property
    def root(self) -> ComputeOp:
        return self.ops[-1]

    @property
    def length(self) -> Expr:
        """Of the axis that is cut into bands."""
        return dict(self.root.axes)[self.band_axis]

    def band_axis_of(self, op: Computation) -> str:
        return next(own for own, row in self.rows[op].items() if row == self.band_axis)

    def contractions(self) -> list[Contraction]:
        """The matrix products. A depthwise convolution is none."""
        return [each for op in self.ops if _is_matrix_product(op) and (each := Contraction.of(op))]

    def unpacked(self) -> list[Contraction]:
        """Those whose second operand is data, such as attention's keys, and not weights."""
        return [each for each in self.contractions() if not (each.op.role and each.op.role.packing)]

    def may_have_few_rows(self) -> bool:
        """Whether a run may have few rows and yet much to pack, as in decoding with a cache."""
        lengths = (n for each in self.unpacked() for n in self._panel_extents(each))
        return bool(self.length.names and self.unpacked()) and self.length not in lengths

    def too_few_rows(self, costs: Costs) -> int:
        """Up to this length, bands are too low to pay for packing, or too few to share."""
        extents = dict(self.root.axes)
        outer = product(extents[name] for name in self.rows[self.root] if name != self.band_axis)
        to_share = (costs.min_bands - 1) * costs.band_rows // max(likely_size(outer), 1)
        return max(costs.max_unfused_rows, to_share)

    def why_unprofitable(self, target: Target, costs: Costs) -> str | None:
        """Fusion saves writing the results in between and reading them again. In return, each band
        reads the second operands from end to end."""
        if not target.runs_on_host:
            return self._why_not_on_a_device(target, costs)
        widths = [self._bytes_in_a_row(op) for op in self.ops[:-1]]
        if self.length.names and self.unpacked() and any(each.names for each in widths):
            return None  # the results in between grow with the product of two sizes
        total = sum(size_estimate(op.type.size) * op.type.dtype.size for op in self.ops[:-1])
        if total < costs.min_fused_bytes_per_l2 * target.l2_bytes:
            return "the results in between stay in the cache as it is"
        if (rows := size_estimate(self.length)) <= self.too_few_rows(costs):
            return "it has too few rows"
        saved = 2 * min(rows, costs.band_rows) * sum(map(size_estimate, widths))
        read = sum(
            size_estimate(product(self._panel_extents(each)))
            * shaped(each.operands[1].source).dtype.size
            for each in self.contractions()
        )
        if read > max(saved, costs.unblocked_weight_share_of_l2 * target.l2_bytes):
            return f"each band would read {read:,} bytes to save {saved:,}"
        return None

    def _why_not_on_a_device(self, target: Target, costs: Costs) -> str | None:
        """Only local memory is worth it, and only an online softmax makes rows so short."""
        if not target.is_gpu or Attention.ending_in(self.root, self.ops) is None:
            return "on a device, only an attention is, and only with a GPU's schedules"
        if size_estimate(self.length) <= costs.max_unfused_rows:
            return "it has too few rows"
        if local_band_rows(self.root, len(self.ops), target, costs) is None:
            return "a band's results would not fit in local memory"
        if not can_read_all(self.ops, target, spare=2 * len(self.ops)):
            return "the kernel would take more buffers than the target allows"
        return None

    def _bytes_in_a_row(self, op: ComputeOp) -> Expr:
        own = (extent for name, extent in op.axes if name not in self.rows[op])
        return product(own) * op.type.dtype.size

    def _panel_extents(self, contraction: Contraction) -> list[Expr]:
        """Of the part of the second operand that one band reads."""
        read = axes_of(contraction.operands[1]) - self.rows[contraction.op].keys()
        return [extent for name, extent in contraction.extents.items() if name in read]


def members_of(root: ComputeOp) -> list[ComputeOp]:
    """The `local` computes of its kernel, each after those that it reads, and itself."""
    found: dict[ComputeOp, None] = {}

    def visit(op: ComputeOp) -> None:
        for source in (load.source.owner for load in op.loads()):
            if isinstance(source, ComputeOp) and source.place is not None and source not in found:
                visit(source)
        found[op] = None

    visit(root)
    return list(found)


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


def _can_join(op: ComputeOp) -> bool:
    """A convolution with a window and many filters can't: it needs taller tiles than a band has."""
    is_simple = works_by_rows(op) or op.has_role(Role.TRANSFORM)
    return is_simple or is_window(op) or _is_matrix_product(op)


def is_window(op: ComputeOp) -> bool:
    """A pooling or a depthwise convolution."""
    return bool(op.axes_with_role(AxisRole.SLIDING)) and not op.axes_with_role(AxisRole.COLUMN)


def _next_member(
    root: ComputeOp, members: Mapping[ComputeOp, RowNames], order: Mapping[ComputeOp, int]
) -> tuple[ComputeOp, RowNames] | None:
    """The latest producer that makes whole rows. The chain starts at the first layer that it meets,
    and a layer in Winograd's form starts with the transform of its input."""
    is_winograd = root.has_role(Role.TRANSFORM)
    readers = (
        op
        for op in members
        if op is root or works_by_rows(op) or (is_winograd and op.has_role(Role.CONTRACTION))
    )
    sources = {load.source.owner for op in readers for load in op.loads()}
    candidates = [op for op in sources if isinstance(op, ComputeOp) and op in order]
    for op in sorted(candidates, key=order.__getitem__, reverse=True):
        if op in members or op.parent is not root.parent:
            continue
        names = row_names(op, members) if _can_join(op) else None
        if names is None or len(names) != len(members[root]):
            continue
        if names.keys().isdisjoint(op.axes_with_role(AxisRole.OUTPUT)):  # those share their work
            return op, names
    return None
