"""Telling the constants that are worth storing from those that a kernel had better compute."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.dtypes import DType
from ...dialects.core.types import shaped
from ...dialects.graph.kinds import ElementwiseKind
from ...dialects.program import MainOp
from ...targets.descriptions.costs import Costs
from ...targets.descriptions.record import Target
from .dataflow import ops_of, users

_MOVEMENT = (
    *(graph.IotaOp, graph.BroadcastOp, graph.ReshapeOp, graph.TransposeOp, graph.SliceOp),
    *(graph.PadOp, graph.ConcatOp, graph.GatherOp, graph.CastOp),
)
_CHEAP_FUNCTIONS = {
    ElementwiseKind.ADD,
    ElementwiseKind.SUB,
    ElementwiseKind.MUL,
    ElementwiseKind.DIV,
    ElementwiseKind.NEG,
    ElementwiseKind.ABS,
    ElementwiseKind.MAX,
    ElementwiseKind.MIN,
    ElementwiseKind.FLOOR,
    ElementwiseKind.CEIL,
    ElementwiseKind.ROUND,
    ElementwiseKind.EQUAL,
    ElementwiseKind.LESS,
    ElementwiseKind.LESS_EQUAL,
    ElementwiseKind.IS_NAN,
    ElementwiseKind.WHERE,
}


def computed_in_the_run(
    main: MainOp, constants: set[SSAValue], target: Target, costs: Costs
) -> set[SSAValue]:
    """The values among `constants` that kernels should compute: ranges, masks, tables of indices
    and repeats. The operands of a contraction are stored all the same, since they get packed."""
    named = [op for op in ops_of(main, graph.Named) if op.result in constants]
    source_size: dict[SSAValue, int] = {}
    for op in named:
        sizes = (source_size.get(x, int(shaped(x).size)) for x in op.operands)
        is_cheap = _is_cheap(op) and (target.has_doubles or not _uses_doubles(op))
        source_size[op.result] = max(sizes, default=0) if is_cheap else int(op.type.size)

    computed: set[SSAValue] = set()
    for op in reversed(named):
        size = int(op.type.size)
        is_table = size * op.type.dtype.size > costs.stored_table_bytes
        is_table = is_table and source_size[op.result] * costs.computed_table_growth <= size
        readers = users(op)
        is_read = any(reads_in_the_run(user, constants, computed) for user in readers)
        is_only_read = all(reads_in_the_run(user, constants, computed) for user in readers)
        if (is_table and is_read) or (isinstance(op, graph.BroadcastOp) and is_only_read):
            computed.add(op.result)
    return computed


def reads_in_the_run(user: Operation, constants: set[SSAValue], computed: set[SSAValue]) -> bool:
    """Whether the op's operands need not be stored."""
    is_folded = any(value in constants and value not in computed for value in user.results)
    return not is_folded and not isinstance(user, graph.ConvOp | graph.ContractOp)


def _is_cheap(op: graph.Named) -> bool:
    """Whether each element takes only a few instructions."""
    if isinstance(op, graph.ElementwiseOp):
        return op.kind.data in _CHEAP_FUNCTIONS or not op.types()[-1].dtype.is_float
    if isinstance(op, graph.BitcastOp):  # unpacked bits are weights, and no table
        return op.type.size == op.types()[0].size
    return isinstance(op, (*_MOVEMENT, graph.PoolOp))


def _uses_doubles(op: graph.Named) -> bool:
    return any(shaped(value).dtype is DType.f64 for value in (*op.operands, op.result))
