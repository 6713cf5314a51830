from __future__ import annotations

import math
from dataclasses import dataclass

from xdsl.dialects import math as functions
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.core.attributes import WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import replace
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.graph.kinds import Place
from ...dialects.index import ZERO, Expr, ceildiv, expr, variable
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.kinds import Combiner
from ...dialects.loop.roles import AxisRole, Role, RoleAttr
from ...dialects.loop.scalar import Body, Value, number_of
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs, costs_of
from ..analysis.dataflow import ops_of
from ..analysis.names import fresh
from ..analysis.strides import axes_of
from ..base import MainPass
from ..scheduling.builder import even_piece, pieces
from .computes import Element, Point, compute, emit_compute, rename_apart
from .decompositions.reductions import to_ordered
from .fusion.chains import members_of
from .online.attention import Attention
from .online.copying import Copier
from .online.hidden_keys import blocks_seen
from .online.merges import softmax_merge, softmax_shift


@dataclass(frozen=True)
class OnlineSoftmax(MainPass):
    """Let an attention that `fuse-tiles` has joined take its keys block by block.

    Each block gets a softmax of its own, left undivided, and a tuple reduction merges the blocks.
    A tile of queries then needs the scores of only one block at a time, as in FlashAttention.
    Blocks after the last key that a mask lets a query see are left out, so a NaN or an infinity
    in those has no effect.

        p = softmax(s);  y[m, d] = sum(n) p[m, n] * v[n, d]

    becomes, with n = b * 256 + j,

        local top[m, b] = max(j) s[m, n];  local e[m, n] = exp(s[m, n] - top[m, b])
        local t[m, b] = sum(j) e[m, n];  local u[m, b, d] = sum(j) e[m, n] * v[n, d]
        y[m, d] = U / T, where (_, T, U) = merge(b < seen[m]) (top[m, b], t[m, b], u[m, b, d])
    """

    name = "online-softmax"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        for root in ops_of(main, ComputeOp):
            found = None if root.place else Attention.ending_in(root, members_of(root))
            if found and (block := _block_size(root, found, costs_of(module))):
                remark(root, f"takes its keys {block} at a time, with an online softmax")
                _Blocks(found, block).build()


def _block_size(root: ComputeOp, attention: Attention, costs: Costs) -> int | None:
    """Blocks are as equal as they can be, and hold whole panels of the packed keys."""
    members, length = members_of(root)[:-1], attention.length.constant
    panel = math.lcm(*(op.role.packing.block for op in members if op.role and op.role.packing))
    most = max(round(costs.key_block / panel), 1)
    if length is None:
        return most * panel
    if length <= costs.min_key_blocks * costs.key_block:
        return None
    return even_piece(pieces(length, panel), most) * panel if panel > 1 else most


class _Blocks:
    """Builds the new ops. Their first dimensions are the rows: the axes that the weights have."""

    def __init__(self, attention: Attention, size: int) -> None:
        root = attention.product.op
        assert isinstance(root, ComputeOp)
        self.attention, self.root, self.size = attention, root, size
        weights = attention.product.operands[0]
        self.rows = [(name, extent) for name, extent in root.axes if name in axes_of(weights)]
        self.columns = [axis for axis in root.axes if axis not in self.rows]
        self.row = tuple(variable(name) for name, _ in self.rows)
        self.block = fresh("b", set(attention.product.extents))
        self.count = ceildiv(attention.length, size)

    def build(self) -> None:
        members = members_of(self.root)
        tops = self._local(self.count, self._top)

        def power(body: Body, at: Point) -> Value:
            score = self._score_at(body, at[:-1], at[-1])(self.attention.score)
            return (score - body.load(tops, [*at[:-1], at[-1] // self.size])).apply(functions.ExpOp)

        def total(body: Body, at: Point) -> Value:
            key = at[-1] * self.size + variable("r")
            term = Body().load(powers, [*at[:-1], key], self._exists(key))
            return body.reduce(Combiner.ADD, (("r", expr(self.size)),), term)

        powers = self._local(self.attention.length, power)
        merged = self._merged(tops, self._local(self.count, total), self._products(powers))
        assert isinstance(merged.owner, ComputeOp) and merged.owner.parent is not None
        derive_from(merged.owner, *members)
        replace(self.root, merged)
        erase_unused(merged.owner.parent)
        rename_apart(members_of(merged.owner))

    def _local(self, last: Expr, element: Element) -> SSAValue:
        shape = (*(extent for _, extent in self.rows), last)
        return _as_local(compute(self.root, DType.f32, shape, element))

    def _exists(self, key: Expr) -> tuple[Expr, ...]:
        """The last block may reach past the end. `tile` trims the reductions to this condition."""
        return (self.attention.length - key - 1,)

    def _weight_at(self, body: Body, row: Point, key: Expr) -> Copier:
        point = {**dict(zip(dict(self.rows), row, strict=True)), self.attention.key: key}
        return Copier(body, point, self._exists(key)).behind(self.attention.product.operands[0])

    def _score_at(self, body: Body, row: Point, key: Expr) -> Copier:
        return self._weight_at(body, row, key).behind(self.attention.power)

    def _top(self, body: Body, at: Point) -> Value:
        inner, key = Body(), at[-1] * self.size + variable("r")
        score = to_ordered(self._score_at(inner, at[:-1], key)(self.attention.score))
        term = score.like(DType.i32.lowest).where(inner.predicate(self._exists(key)), score)
        return softmax_shift(body.reduce(Combiner.MAX, (("r", expr(self.size)),), term), DType.f32)

    def _products(self, powers: SSAValue) -> SSAValue:
        """The contraction as it was, with the blocks as one more axis of its batch."""
        name, inner, role = self.attention.key, Body(), self.root.role
        key = variable(self.block) * self.size + variable(name)
        product = self.attention.product
        weights = inner.load(powers, [*self.row, key], self._exists(key))
        copy = Copier(inner, {name: key}, self._exists(key), {product.operands[0].result: weights})
        sums = Body().reduce(
            Combiner.ADD, ((name, expr(self.size)),), copy(product.reduction.yielded[0])
        )
        axes = (*self.rows, (self.block, self.count), *self.columns)
        assert role is not None
        role = RoleAttr.of(role.role, role.axes | {self.block: AxisRole.BATCH}, role.packing)
        type, at = TensorType.of(DType.f32, [n for _, n in axes]), [variable(n) for n, _ in axes]
        return _as_local(emit_compute(self.root, type, axes, tuple(at), sums, role=role))

    def _merged(self, tops: SSAValue, totals: SSAValue, products: SSAValue) -> SSAValue:
        attention, root, body, inner = self.attention, self.root, Body(), Body()
        merge, at = softmax_merge(DType.f32, sums=2), (*self.row, variable(self.block))
        seen = blocks_seen(attention, self.rows, self.size, self._score_at)
        bound = [body.load(*seen).ssa] if seen else []
        mask = (variable("%0") - variable(self.block) - 1,) if seen else ()
        columns = tuple(variable(name) for name, _ in self.columns)
        parts = zip((tops, totals, products), (at, at, at + columns), merge.empty, strict=True)
        terms = [inner.load(source, indices, mask, fill, bound) for source, indices, fill in parts]
        _, total, weighted = merge.reduce(body, ((self.block, self.count),), terms)

        result = self._guarded(weighted / total, total)
        if attention.length.names:  # a sum over no keys is 0
            result = result.where(body.predicate((-attention.length,)), 0)
        value = Copier(body, {}, (), {attention.product.reduction.result: result})(root.yielded[0])
        assert root.role is not None
        role = RoleAttr.of(Role.MERGE, root.role.renamed({attention.key: self.block}).axes)
        axes = (*self.rows, *self.columns)
        return emit_compute(root, root.type, axes, root.at.data, value, role=role)

    def _guarded(self, result: Value, total: Value) -> Value:
        """What would put zeros in a row of weights puts them in the row of the result. A row's
        weights are NaN all together, and just where its total over itself is."""
        attention = self.attention
        copy = self._weight_at(result.body, self.row, ZERO)
        copy.copies[attention.quotient] = total / total
        for guard in attention.guards:
            zero, test = result.like(0), copy(guard.condition)
            is_zero_if_true = number_of(guard.if_true) == 0
            result = result.where(test, zero) if is_zero_if_true else zero.where(test, result)
        return result


def _as_local(tensor: SSAValue) -> SSAValue:
    assert isinstance(tensor.owner, ComputeOp)
    tensor.owner.place = WordAttr(Place.LOCAL)
    return tensor
