"""Making and using tensors whose rank is known only during the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..dialects.core.limits import require_at_most
from ..dialects.core.ops import require
from ..dialects.index import ONE, Expr, equal
from .control import branch_on
from .op_builder import OpBuilder
from .predicates import is_nonzero
from .tensor import Tensor
from .undecided import as_in_example, prefer_to_specialize
from .values import AnyRank, Value

_MAX_CASES = 64
"""The combinations of ranks for which one layer is built, and likewise those of squeezed axes."""


def for_each_rank(
    builder: OpBuilder,
    values: Sequence[Value | None],
    layer: Callable[[Sequence[Value | None]], Sequence[Value]],
    cases: int = 1,
) -> list[Value]:
    """Build a layer for each rank that its operands may have, and choose in the run.

    The layer gets no `AnyRank`. A rank that it refuses fails the runs that have it. If all ranks
    give results of one rank, those are plain tensors again.
    """
    x = next((each for each in values if isinstance(each, AnyRank)), None)
    if x is None:
        return list(layer(values))
    cases *= len(x.ranks)
    require_at_most(cases, _MAX_CASES, "the ranks of its inputs depend on data in {} ways")

    def of_rank(rank: int) -> list[Value]:
        tensor = x.of_rank(rank)
        return for_each_rank(builder, [tensor if v is x else v for v in values], layer, cases)

    return switch(builder, x.rank(), x.ranks, of_rank)


def switch(
    builder: OpBuilder, actual: Expr, ranks: Sequence[int], case: Callable[[int], Sequence[Value]]
) -> list[Value]:
    """The values of the case for a rank. It is known to be one of `ranks`, which are in order."""
    lowest, *others = ranks
    if not others:
        return list(case(lowest))
    return branch_on(
        builder,
        lowest - actual,
        lambda: case(lowest),
        lambda: switch(builder, actual, others, case),
    )


def with_rank(x: Tensor | AnyRank, rank: int, message: str) -> Tensor:
    """A plain tensor. Refuse now, or fail the run, if its rank is another."""
    if isinstance(x, Tensor):
        require(x.rank == rank, message)
        return x
    require(rank in x.ranks, message)
    x.packed.elements.builder.require(equal(x.rank(), rank), message)
    return x.of_rank(rank)


def squeeze_all(x: Tensor) -> Value:
    """Without the dimensions that are 1, which for a symbolic one only the run can tell."""
    builder, is_kept = x.builder, dict[Expr, Expr]()
    for dim in dict.fromkeys(x.shape):
        known = ONE if builder.proves(dim - 2) else builder.simplified(is_nonzero(dim - 1))
        is_kept[dim] = as_in_example(builder, known)
        if is_kept[dim].names:
            message = f"without axes, its rank depends on whether {dim} is 1"
            prefer_to_specialize(builder, message, dim)
    undecided = [dim for dim, kept in is_kept.items() if kept.names]
    require_at_most(2 ** len(undecided), _MAX_CASES, "its shape depends on data in {} ways")

    def without(ones: Sequence[Expr], rest: Sequence[Expr]) -> list[Value]:
        if not rest:
            return [x.with_shape([dim for dim in x.shape if dim not in ones])]
        keep, drop = (
            (lambda: without(ones, rest[1:])),
            (lambda: without([*ones, rest[0]], rest[1:])),
        )
        return branch_on(builder, is_kept[rest[0]] - 1, keep, drop)

    return without([dim for dim, kept in is_kept.items() if kept == 0], undecided)[0]
