"""Arithmetic on sizes that come from a caller or from data, and that may be absurd.

Python's integers never overflow, but compiled code's wrap around, and a wrapped size would pass
its checks. So a size that could overflow is also estimated in floating point, which can't wrap.
"""

from __future__ import annotations

from collections.abc import Iterable

from ....dialects.core.dtypes import DType
from ....dialects.core.interface.signature import MAX_SIZE
from ....dialects.core.limits import MAX_INDEX
from ....dialects.index import Conditions, Expr, atoms_in, magnitude
from .spelling import literal
from .writer import Writer


def _real(writer: Writer, index: Expr) -> str:
    return writer.pure(f"sitofp i64 {writer.index(index)} to double")


def is_exact(writer: Writer, sizes: Iterable[Expr]) -> str:
    """Whether no sum in the expressions overflows."""
    result = "true"
    for size in sizes:
        for part in (size, *(argument for atom in atoms_in(size) for argument in atom.args)):
            if magnitude(part).evaluate(dict.fromkeys(part.names, MAX_SIZE)) <= MAX_INDEX:
                continue
            total = literal(0, DType.f64)
            for monomial, coefficient in part.terms:
                term = literal(abs(coefficient), DType.f64)
                for atom in monomial:
                    factor = _real(writer, Expr([((atom,), 1)]))
                    factor = writer.pure(f"call double @llvm.fabs(double {factor})")
                    term = writer.pure(f"fmul double {term}, {factor}")
                total = writer.pure(f"fadd double {total}, {term}")
            # Halfway to the overflow, so that a constant of `MAX_INDEX` itself leaves room.
            fits = writer.pure(f"fcmp olt double {total}, {literal(1.5 * MAX_INDEX, DType.f64)}")
            result = writer.pure(f"and i1 {result}, {fits}")
    return result


def holds_exactly(writer: Writer, conditions: Conditions) -> str:
    """Whether the conditions hold, and nothing overflows on the way."""
    return writer.pure(f"and i1 {is_exact(writer, conditions)}, {writer.predicate(conditions)}")


def saturating_product(writer: Writer, factors: list[Expr]) -> str:
    """The product is exact for any size that memory can have, and far too large for any other."""
    size, huge = literal(1, DType.f64), literal(MAX_INDEX, DType.f64)
    for factor in factors:
        exact, real = is_exact(writer, [factor]), _real(writer, factor)
        real = writer.let(f"select i1 {exact}, double {real}, double {huge}")
        size = writer.let(f"fmul double {size}, {real}")
    return writer.let(f"call i64 @llvm.fptosi.sat(double {size})")
