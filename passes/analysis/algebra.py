"""Reading elementwise ops as algebra, so that a pattern matches in any order and grouping."""

import math
from collections import Counter

from xdsl.ir import SSAValue

from ...dialects.graph.constants import known_scalar
from ...dialects.graph.kinds import ElementwiseKind
from .dataflow import arguments, function_of

_DEPTH = 5
"""No spelling of a function nests deeper, and a long chain of products must not cost its length."""

Polynomial = dict[int, float]
"""The coefficient of each power of one tensor."""


def as_product(value: SSAValue, depth: int = _DEPTH) -> tuple[float, Counter[SSAValue]]:
    """A tensor as a number times powers of other tensors."""
    if (number := known_scalar(value)) is not None:
        return float(number), Counter()
    function = function_of(value)
    if depth and function in (ElementwiseKind.MUL, ElementwiseKind.DIV):
        (a, powers), (b, others) = (as_product(each, depth - 1) for each in arguments(value))
        if function == ElementwiseKind.MUL:
            powers.update(others)
            return a * b, powers
        if b:
            powers.subtract(others)
            return a / b, powers
    return 1, Counter([value])


def as_polynomial(value: SSAValue, x: SSAValue, depth: int = _DEPTH) -> Polynomial | None:
    """A tensor as a polynomial in `x`, if it is one."""
    if value is x:
        return {1: 1}
    if (number := known_scalar(value)) is not None:
        return {0: float(number)}
    function = function_of(value)
    if not depth or function not in (ElementwiseKind.ADD, ElementwiseKind.MUL, ElementwiseKind.DIV):
        return None
    a, b = (as_polynomial(each, x, depth - 1) for each in arguments(value))
    if (
        a is None
        or b is None
        or (function == ElementwiseKind.DIV and not (b.keys() == {0} and b[0]))
    ):
        return None
    if function == ElementwiseKind.ADD:
        terms = [*a.items(), *b.items()]
    else:
        b = {0: 1 / b[0]} if function == ElementwiseKind.DIV else b
        terms = [(i + j, p * q) for i, p in a.items() for j, q in b.items()]
    return {power: sum(c for i, c in terms if i == power) for power, _ in terms}


def is_close(found: Polynomial | None, wanted: Polynomial) -> bool:
    same = found is not None and found.keys() == wanted.keys()
    return same and all(math.isclose(c, wanted[i], rel_tol=1e-6) for i, c in (found or {}).items())


def as_sum_with_number(value: SSAValue) -> tuple[SSAValue, float] | None:
    """The other term and the number, if the tensor is such a sum."""
    if function_of(value) == ElementwiseKind.ADD:
        for term, other in (arguments(value), arguments(value)[::-1]):
            if (number := known_scalar(other)) is not None:
                return term, number
    return None


def two_factors(value: SSAValue, scale: float, depth: int) -> list[tuple[SSAValue, SSAValue]]:
    """Both orders of a and b, if the tensor is `scale * a * b`."""
    number, powers = as_product(value, depth)
    if number != scale or list(powers.values()) != [1, 1]:
        return []
    a, b = powers
    return [(a, b), (b, a)]
