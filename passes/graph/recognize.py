import math
from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.core.attributes import NumberAttr, WordAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.patterns import rewrite_ops
from ...dialects.graph.kinds import ElementwiseKind, ReduceKind
from ...dialects.program import MainOp
from ..analysis.algebra import (
    Polynomial,
    as_polynomial,
    as_product,
    as_sum_with_number,
    is_close,
    two_factors,
)
from ..analysis.dataflow import arguments, function_of, graph_ops
from ..base import MainPass


@dataclass(frozen=True)
class Recognize(MainPass):
    """Find layer norm and GELU where an exporter spelled them out.

        %centred = x - mean(x)
        %y = %centred / sqrt(mean(%centred * %centred) + epsilon)
        %z = 0.5 * %y * (1 + erf(%y / sqrt(2)))

    becomes

        %y = graph.layer_norm %x
        %z = graph.elementwise gelu %y

    Products match in any order and grouping. Run `simplify` first, which makes powers products.
    """

    name = "recognize"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        rewrite_ops(graph_ops(main), [RecognizeGelu(), RecognizeLayerNorm()])


_TANH_SCALE, _TANH_CUBIC = math.sqrt(2 / math.pi), 0.044715
_GELU_SPELLINGS: dict[str | None, tuple[ElementwiseKind, Polynomial]] = {
    ElementwiseKind.ERF: (ElementwiseKind.GELU, {1: math.sqrt(0.5)}),
    ElementwiseKind.TANH: (
        ElementwiseKind.GELU_TANH,
        {1: _TANH_SCALE, 3: _TANH_SCALE * _TANH_CUBIC},
    ),
}
"""For each curve, the function that it is part of and the polynomial that it is applied to."""


class RecognizeGelu(RewritePattern):
    """x / 2 * (1 + erf(x / sqrt 2)) -> gelu(x). With tanh of a cubic, it gives gelu_tanh(x)."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ElementwiseOp, rewriter: PatternRewriter) -> None:
        if not _is_float_product(op):
            return
        for depth in (2, 1):  # x may itself be a product
            for x, gate in two_factors(op.result, 0.5, depth):
                curve, one = as_sum_with_number(gate) or (gate, 0)
                if one != 1 or function_of(curve) not in _GELU_SPELLINGS:
                    continue
                kind, wanted = _GELU_SPELLINGS[function_of(curve)]
                if x.type == op.type and is_close(as_polynomial(arguments(curve)[0], x), wanted):
                    return _replace(op, graph.ElementwiseOp.of(x, kind=WordAttr(kind)), rewriter)


class RecognizeLayerNorm(RewritePattern):
    """(x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon) -> layer_norm(x)

    A multiplication by the reciprocal matches too.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ElementwiseOp, rewriter: PatternRewriter) -> None:
        if not _is_float_product(op):
            return
        number, powers = as_product(op.result, 2)
        if number != 1 or sorted(powers.values()) != [-1, 1]:
            return
        (centred, _), (deviation, _) = powers.most_common()
        functions = function_of(centred), function_of(deviation)
        if functions != (ElementwiseKind.SUB, ElementwiseKind.SQRT):
            return
        if (shifted := as_sum_with_number(arguments(deviation)[0])) is None:
            return
        x, average = arguments(centred)
        mean, variance, epsilon = _mean(average), _mean(shifted[0]), NumberAttr.of(shifted[1])
        if not (mean and variance and mean.inputs[0] is x and mean.axes == variance.axes):
            return
        if x.type == op.type and as_product(variance.inputs[0], 1) == (1, Counter({centred: 2})):
            _replace(op, graph.LayerNormOp.of(x, axes=mean.axes, epsilon=epsilon), rewriter)


def _is_float_product(op: graph.ElementwiseOp) -> bool:
    return op.type.dtype.is_float and op.kind.data in (ElementwiseKind.MUL, ElementwiseKind.DIV)


def _mean(value: SSAValue) -> graph.ReduceOp | None:
    op = value.owner
    return op if isinstance(op, graph.ReduceOp) and op.kind.data == ReduceKind.MEAN else None


def _replace(op: graph.Named, found: graph.Named, rewriter: PatternRewriter) -> None:
    """The new op stands for all the ops that spelled it out, so it takes their node names."""
    derive_from(found, *_between(found.inputs[0], op.result))
    rewriter.replace(op, found)


def _between(start: SSAValue, end: SSAValue) -> list[Operation]:
    if end is start or not isinstance(end.owner, graph.Named):
        return []
    before = (op for value in arguments(end) for op in _between(start, value))
    return list(dict.fromkeys([*before, end.owner]))
