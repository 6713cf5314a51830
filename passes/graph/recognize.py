import math
from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import NumberAttr, WordAttr
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.graph.kinds import ReduceKind
from ...dialects.interpreter.folding import known_scalar
from ...dialects.program import MainOp
from ..analysis.dataflow import arguments, function_of, ops_of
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
        for op in ops_of(main, graph.ElementwiseOp):
            if op.type.dtype.is_float and op.kind.data in ("mul", "div"):
                found = _gelu(op.result) or _layer_norm(op.result)
                if found is not None and found.inputs[0].type == op.type:
                    replace(op, emit_before(op, found, *_between(found.inputs[0], op.result)))
                elif found is not None:
                    found.drop_all_references()


_DEPTH = 5  # no spelling nests deeper, and a long chain of products must not cost its length
_TANH_SCALE, _TANH_CUBIC = math.sqrt(2 / math.pi), 0.044715

Polynomial = dict[int, float]
"""The coefficient of each power of one tensor."""


def _between(start: SSAValue, end: SSAValue) -> list[Operation]:
    if end is start or not isinstance(end.owner, graph.Named):
        return []
    before = (op for value in arguments(end) for op in _between(start, value))
    return list(dict.fromkeys([*before, end.owner]))


def _product(value: SSAValue, depth: int = _DEPTH) -> tuple[float, Counter[SSAValue]]:
    """A tensor as a number times powers of other tensors."""
    if (number := known_scalar(value)) is not None:
        return float(number), Counter()
    function = function_of(value)
    if depth and function in ("mul", "div"):
        (a, powers), (b, others) = (_product(each, depth - 1) for each in arguments(value))
        if function == "mul":
            powers.update(others)
            return a * b, powers
        if b:
            powers.subtract(others)
            return a / b, powers
    return 1, Counter([value])


def _polynomial(value: SSAValue, x: SSAValue, depth: int = _DEPTH) -> Polynomial | None:
    if value is x:
        return {1: 1}
    if (number := known_scalar(value)) is not None:
        return {0: float(number)}
    function = function_of(value)
    if not depth or function not in ("add", "mul", "div"):
        return None
    a, b = (_polynomial(each, x, depth - 1) for each in arguments(value))
    if a is None or b is None or (function == "div" and not (b.keys() == {0} and b[0])):
        return None
    if function == "add":
        terms = [*a.items(), *b.items()]
    else:
        b = {0: 1 / b[0]} if function == "div" else b
        terms = [(i + j, p * q) for i, p in a.items() for j, q in b.items()]
    return {power: sum(c for i, c in terms if i == power) for power, _ in terms}


def _is_close(found: Polynomial | None, wanted: Polynomial) -> bool:
    same = found is not None and found.keys() == wanted.keys()
    return same and all(math.isclose(c, wanted[i], rel_tol=1e-6) for i, c in (found or {}).items())


def _plus_number(value: SSAValue) -> tuple[SSAValue, float] | None:
    if function_of(value) == "add":
        for term, other in (arguments(value), arguments(value)[::-1]):
            if (number := known_scalar(other)) is not None:
                return term, number
    return None


def _gelu(value: SSAValue) -> graph.Named | None:
    """x / 2 * (1 + erf(x / sqrt 2)), or the same with tanh of a cubic."""
    spellings = {
        "erf": ("gelu", {1: math.sqrt(0.5)}),
        "tanh": ("gelu_tanh", {1: _TANH_SCALE, 3: _TANH_SCALE * _TANH_CUBIC}),
    }
    for depth in (2, 1):  # x may itself be a product
        for x, gate in _factor_pairs(value, 0.5, depth):
            curve, one = _plus_number(gate) or (gate, 0)
            if one == 1 and (function := function_of(curve)) in spellings:
                kind, wanted = spellings[function]
                if _is_close(_polynomial(arguments(curve)[0], x), wanted):
                    return graph.ElementwiseOp.of(x, kind=WordAttr(kind))
    return None


def _factor_pairs(value: SSAValue, scale: float, depth: int) -> list[tuple[SSAValue, SSAValue]]:
    number, powers = _product(value, depth)
    if number != scale or list(powers.values()) != [1, 1]:
        return []
    a, b = powers
    return [(a, b), (b, a)]


def _mean(value: SSAValue) -> graph.ReduceOp | None:
    op = value.owner
    return op if isinstance(op, graph.ReduceOp) and op.kind.data == ReduceKind.MEAN else None


def _layer_norm(value: SSAValue) -> graph.Named | None:
    """(x - mean x) / sqrt(mean (x - mean x)^2 + epsilon), by division or by a reciprocal."""
    number, powers = _product(value, 2)
    if number != 1 or sorted(powers.values()) != [-1, 1]:
        return None
    (centred, _), (deviation, _) = powers.most_common()
    if function_of(centred) != "sub" or function_of(deviation) != "sqrt":
        return None
    x, average = arguments(centred)
    shifted = _plus_number(arguments(deviation)[0])
    mean, variance = _mean(average), shifted and _mean(shifted[0])
    if not (mean and variance and shifted and mean.inputs[0] is x and mean.axes == variance.axes):
        return None
    if _product(variance.inputs[0], 1) != (1, Counter({centred: 2})):
        return None
    return graph.LayerNormOp.of(x, axes=mean.axes, epsilon=NumberAttr.of(shifted[1]))
