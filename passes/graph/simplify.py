from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntsAttr, WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.rewriting import emit_before, fingerprint, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph.kinds import ElementwiseKind
from ...dialects.index import ONE, ZERO, is_nonnegative, is_within
from ...dialects.interpreter.folding import known_scalar
from ...dialects.program import ConstantOp, MainOp
from ..analysis.dataflow import graph_ops
from ..base import MainPass


@dataclass(frozen=True)
class Simplify(MainPass):
    """Remove ops that do nothing or repeat another, and rewrite some as cheaper ones.

    Every rewrite holds for NaN, infinity and signed zero: `x * 1` goes, but `x + 0` stays.

        %a = graph.transpose %x order [1, 0] : f32[3, 2]
        %b = graph.transpose %a order [1, 0] : f32[2, 3]
        %y = graph.elementwise pow %b, %two : f32[2, 3]

    becomes

        %y = graph.elementwise mul %x, %x : f32[2, 3]
    """

    name = "simplify"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        seen: dict[Hashable, Operation] = {}
        for op in list(graph_ops(main)):
            while isinstance(op, graph.Named) and (simpler := _simplify(op)) is not None:
                made = simpler.owner is op.prev_op and simpler.first_use is None
                replace(op, simpler)
                op = simpler.owner if made else None
            if isinstance(op, graph.Named | ConstantOp):
                key = (op.parent, fingerprint(op))
                if (twin := seen.setdefault(key, op)) is not op:
                    derive_from(twin, twin, op)
                    replace(op, twin.results[0])


def _simplify(op: graph.Named) -> SSAValue | None:
    if not op.operands:
        return None
    x = op.operands[0]
    source = x.owner
    match op:
        case _ if x.type == op.type and _keeps_everything(op):
            return x
        case graph.ReshapeOp() if isinstance(source, graph.ReshapeOp):
            return emit_before(op, graph.ReshapeOp.of(source.inputs[0], type=op.type), source, op)
        case graph.TransposeOp() if isinstance(source, graph.TransposeOp):
            order = IntsAttr(tuple(source.order.data[d] for d in op.order.data))
            return emit_before(op, graph.TransposeOp.of(source.inputs[0], order=order), source, op)
        case graph.ElementwiseOp() if op.kind.data == ElementwiseKind.POW and x.type == op.type:
            return _small_power(op, x, known_scalar(op.inputs[1]))
        case graph.ElementwiseOp() if op.kind.data == ElementwiseKind.MUL and known_scalar(x) == 1:
            return op.inputs[1] if op.inputs[1].type == op.type else None
        case graph.GatherOp(batch=None, fill=None):
            return _gather_as_slice(op)
        case graph.ConvOp() if isinstance(source, graph.PadOp):
            return _absorb_padding(op, source)
        case _:
            return None


def _keeps_everything(op: graph.Named) -> bool:
    """Whether an op that keeps its first operand's type also keeps its elements."""
    match op:
        case graph.ReshapeOp() | graph.BroadcastOp() | graph.CastOp() | graph.BitcastOp():
            return True
        case graph.TransposeOp():
            return list(op.order.data) == sorted(op.order.data)
        case graph.SliceOp():
            return set(op.starts.data) <= {ZERO} and set(op.steps.data) <= {1}
        case graph.PadOp():
            return set(op.pads.data) <= {ZERO}
        case graph.ConcatOp():
            return len(op.inputs) == 1
        case graph.ElementwiseOp():
            return op.kind.data in ("mul", "div", "pow") and known_scalar(op.inputs[1]) == 1
        case _:
            return False


def _small_power(op: graph.Named, x: SSAValue, exponent: float | None) -> SSAValue | None:
    if exponent not in (2, 3, 4):
        return None

    def times(a: SSAValue, b: SSAValue) -> SSAValue:
        return emit_before(op, graph.ElementwiseOp.of(a, b, kind=WordAttr(ElementwiseKind.MUL)))

    square = times(x, x)
    return square if exponent == 2 else times(square, x if exponent == 3 else square)


def _gather_as_slice(op: graph.GatherOp) -> SSAValue | None:
    """One constant index needs no check at run time."""
    x, axis, index = op.inputs[0], op.axis.data, known_scalar(op.inputs[1])
    if index is None:
        return None
    shape = list(shaped(x).shape)
    starts = [ZERO] * len(shape)
    starts[axis] = (shape[axis] if index < 0 else ZERO) + int(index)
    if not is_within(starts[axis], shape[axis], {}):
        return None
    shape[axis] = ONE
    window = {"starts": IndicesAttr(tuple(starts)), "steps": IntsAttr((1,) * len(shape))}
    row = graph.SliceOp.of(x, type=TensorType.of(op.type.dtype, shape), **window)
    return emit_before(op, graph.ReshapeOp.of(emit_before(op, row), type=op.type))


def _absorb_padding(op: graph.ConvOp, pad: graph.PadOp) -> SSAValue | None:
    rank, pads = len(op.type.shape), pad.pads.data
    only_spatial = set(pads[:2] + pads[rank : rank + 2]) == {ZERO}
    if pad.fill.data != "0.0" or not only_spatial or not all(map(is_nonnegative, pads)):
        return None
    total = tuple(a + b for a, b in zip(op.pads.data, pads[2:rank] + pads[rank + 2 :], strict=True))
    properties = {**op.properties, "pads": IndicesAttr(total)}
    padded = graph.ConvOp((pad.inputs[0], op.inputs[1]), [op.type], (), **properties)
    return emit_before(op, padded, op, pad)
