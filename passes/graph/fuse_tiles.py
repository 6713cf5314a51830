from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import graph
from ...dialects.core.attributes import ConditionsAttr, WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.graph.kinds import Place
from ...dialects.index import Expr, minimum, variable
from ...dialects.loop.roles import Role
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import Costs, costs_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import ops_of, users
from ..analysis.strides import axes_of
from ..base import MainPass
from ..loop.nests import set_extent
from .computes import rename_apart
from .fusion.chains import Chain
from .fusion.inline_producer import inline, why_not_inlinable
from .fusion.windows import layer_before_window, why_halo_is_unprofitable
from .layouts.packing import pack_in_the_run

Order = dict[ComputeOp, int]
"""The position of each compute that is in no chain yet."""


@dataclass(frozen=True)
class FuseTiles(MainPass):
    """Give a chain of layers one kernel, so that the results between them stay in the cache.

    A chain is a matrix product with the layer before it and all between the two, or the three steps
    of Winograd's algorithm. A pooling or a depthwise convolution also takes in the layer before it,
    if the traffic that this saves outweighs the halo that is computed twice. A chain's
    schedule computes the earlier ops at a loop over bands of the last one's rows. Attention is a
    chain, whatever its scales and masks are, and its memory becomes linear in its lengths. On a
    CPU, an operand that each band would pack anew is packed once. A GPU fuses only attention.

        s[m, n] = sum(k) q[m, k] * keys[n, k];  p = softmax(s);  y[m, d] = sum(n) p[m, n] * v[n, d]

    becomes

        a = pack(keys);  b = pack(v)
        local s[m, n] = sum(k) q[m, k] * a[...];  local p = softmax(s);  y[m, d] = ... b[...]
    """

    name = "fuse-tiles"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, costs = target_of(module), costs_of(module)
        computes = ops_of(main, ComputeOp)
        order = {op: position for position, op in enumerate(computes)}
        for root in reversed(computes):
            if root.place is not None:
                continue
            chain = Chain.ending_in(root, order, costs)
            if target.runs_on_host and (ops := _with_a_halo(root, chain, order, target, costs)):
                _join(ops, order)
                continue
            if chain is None:
                continue
            if reason := chain.why_unprofitable(target, costs):
                remark(root, f"is not fused by tiles with its producers: {reason}")
                continue
            _detach_other_producers(chain.ops)
            _inline_masks(chain, target, costs)
            if chain.may_have_few_rows() and not target.is_gpu:
                _keep_a_version_for_few_rows(chain, costs)
            for contraction in () if target.is_gpu else chain.unpacked():
                pack_in_the_run(contraction, target, costs)
            _join(chain.ops, order)


def _with_a_halo(
    root: ComputeOp, chain: Chain | None, order: Order, target: Target, costs: Costs
) -> list[ComputeOp] | None:
    """The chain, or the window that is the root, and the layer before it, if that pays."""
    ops = layer_before_window(chain.ops if chain else [root], order, costs)
    if ops is None:
        return None
    if reason := why_halo_is_unprofitable(ops, target, costs):
        return remark(ops[0], f"is not computed at the tiles of its window: {reason}")
    _detach_other_producers(ops)
    return ops


def _join(ops: Sequence[ComputeOp], order: Order) -> None:
    rename_apart(ops)
    for op in ops:
        op.place = None if op is ops[-1] else WordAttr(Place.LOCAL)
        del order[op]
    remark(ops[-1], f"computes {len(ops) - 1} of its producers band by band")


def _detach_other_producers(ops: Sequence[ComputeOp]) -> None:
    """One that shared its rows with a member, but is no member, gets a kernel of its own."""
    for source in (load.source.owner for op in ops for load in op.loads()):
        if isinstance(source, ComputeOp) and source not in ops:
            source.place = None


def _inline_masks(chain: Chain, target: Target, costs: Costs) -> None:
    """A causal mask is as large as one head's scores, though it is made of two ranges. A search for
    the rows that it hides whole need not read it from memory either."""
    waiting = list(chain.ops)
    while waiting:
        op = waiting.pop()
        role, operands = op.role, op.operand_loads() or ()
        for load in [each for each in op.loads() if each not in operands]:
            mask = load.source.owner
            if not isinstance(mask, ComputeOp) or mask in chain.ops or not _expands(mask, costs):
                continue
            if not why_not_inlinable(mask, op, load, target):
                inline(mask, op, load)
                others = (each for each in users(mask) if isinstance(each, ComputeOp))
                waiting += [op, *(x for x in others if x.has_role(Role.ROW_REDUCTION))]
                break  # inlining may have replaced the other loads, so they are listed again
        op.role = role  # with its packing


def _expands(op: ComputeOp, costs: Costs) -> bool:
    """Whether a few plain operations make it of tensors that each lack one of its axes."""
    ops, axes = list(op.block.ops), dict(op.axes).keys()
    is_cheap = len(ops) <= costs.max_mask_ops and all(x.dialect_name() != "math" for x in ops)
    return is_cheap and all(not x.bound and axes - axes_of(x) for x in op.loads())


def _keep_a_version_for_few_rows(chain: Chain, costs: Costs) -> None:
    """Packing the keys would take several times as long as one token's attention does."""
    root, most, copies = chain.root, chain.too_few_rows(costs), dict[SSAValue, SSAValue]()
    unfused = [op.clone(copies) for op in chain.ops]
    blocks = [Block([*unfused, graph.YieldOp(unfused[-1].results)]), Block()]
    for op, copy in zip(chain.ops[:-1], unfused, strict=False):
        _shorten(copy, chain.band_axis_of(op), minimum(chain.length, most))
    set_extent(unfused[-1], chain.band_axis, minimum(chain.length, most))

    when = ConditionsAttr((most - chain.length,))
    derive_from(branch := graph.IfOp((), [root.type], blocks, kind=when), root)
    insert_before(root, branch)
    root.result.replace_all_uses_with(branch.results[0])
    for op in chain.ops:
        op.detach()
    blocks[1].add_ops([*chain.ops, graph.YieldOp(root.results)])


def _shorten(op: ComputeOp, axis: str, extent: Expr) -> None:
    """Memory is reserved for a branch whether or not it is taken, so its types say how little."""
    set_extent(op, axis, extent)
    dims = zip(op.at.data, op.type.shape, strict=True)
    shape = [extent if index == variable(axis) else old for index, old in dims]
    Rewriter.replace_value_with_new_type(op.result, TensorType.of(op.type.dtype, shape))
