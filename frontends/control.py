"""Building branches and loops by running Python functions that build their bodies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block

from ..dialects import graph
from ..dialects.core.attributes import ConditionsAttr, IndicesAttr
from ..dialects.core.dtypes import DType
from ..dialects.core.errors import Error, UnsupportedError
from ..dialects.core.ops import Binder, require
from ..dialects.core.types import TensorType
from ..dialects.index import ZERO, Conditions, Expr, equal, minimum
from ..dialects.interpreter.folding import known_scalar
from .builder import GraphBuilder
from .tensor import Tensor


class RanksDifferError(Error):
    """No one type can hold what two branches give."""


def _truth(condition: Tensor) -> Expr:
    return condition.builder.bind(condition.reshape([]).cast(DType.i64))[0]


def _bound_in(block: Block) -> set[str]:
    return {name for op in block.walk() if isinstance(op, Binder) for name in op.symbol_names}


def _finish(block: Block, tensors: Sequence[Tensor], sizes: Sequence[Expr]) -> None:
    listed = IndicesAttr(tuple(sizes)) if sizes else None
    block.add_op(graph.YieldOp([each.value for each in tensors], sizes=listed))


def branch(
    condition: Tensor, then: Callable[[], list[Tensor]], otherwise: Callable[[], list[Tensor]]
) -> list[Tensor]:
    """If the condition is known now, the other branch is never built."""
    builder = condition.builder
    if (known := known_scalar(condition.value)) is not None:
        return then() if known else otherwise()
    taken, blocks, given = _truth(condition), [Block(), Block()], list[list[Tensor]]()
    for block, body in zip(blocks, (then, otherwise), strict=True):
        with builder.inside(block):
            given.append(body())
    require(len(given[0]) == len(given[1]), "its branches give different numbers of tensors")
    symbols: dict[tuple[Expr, Expr], Expr] = {}
    types: list[TensorType] = []
    for a, b in zip(*given, strict=True):
        require(a.element is b.element, f"one branch gives {a}, and the other {b}")
        if a.rank != b.rank:
            raise RanksDifferError(f"its branches give ranks {a.rank} and {b.rank}")
        pairs = list(zip(a.shape, b.shape, strict=True))
        symbols |= {
            p: builder.new_symbol("size") for p in pairs if p[0] != p[1] and p not in symbols
        }
        types.append(
            TensorType.of(a.element, [symbols[p] if p[0] != p[1] else p[0] for p in pairs])
        )
    for side, block in enumerate(blocks):
        _finish(block, given[side], [pair[side] for pair in symbols])
    listed = IndicesAttr(tuple(symbols.values())) if symbols else None
    builder.add(
        op := graph.IfOp((), types, blocks, kind=ConditionsAttr((taken - 1,)), symbols=listed)
    )
    return [Tensor(builder, result) for result in op.results]


@dataclass(frozen=True)
class Turn:
    """What one turn of a loop gives."""

    carried: Sequence[Tensor]
    rows: Sequence[Tensor] = ()
    """Each is stacked with those of the other turns."""
    goes_on: Tensor | None = None


def repeat(
    builder: GraphBuilder,
    body: Callable[[Expr, list[Tensor]], Turn],
    initial: Sequence[Tensor],
    limit: Expr | None = None,
    starts: Tensor | None = None,
) -> list[Tensor]:
    """Gives the last carried tensors, and then the stacked rows. `body` gets the turn's number.

    A dimension that a turn changes becomes a symbol, and the body is built again.
    """
    turn, started = builder.new_symbol("turn"), _truth(starts) if starts is not None else ZERO + 1
    varying: dict[tuple[int, int], Expr] = {}
    while True:
        shapes = [
            [varying.get((i, d), n) for d, n in enumerate(x.shape)] for i, x in enumerate(initial)
        ]
        block = Block(
            arg_types=[TensorType.of(x.element, s) for x, s in zip(initial, shapes, strict=True)]
        )
        with builder.inside(block, turn):
            given = body(turn, [Tensor(builder, argument) for argument in block.args])
            goes_on = _truth(given.goes_on) if given.goes_on is not None else ZERO + 1
        changed = _changed(initial, shapes, given.carried) - varying.keys()
        if not changed:
            break
        varying |= {place: builder.new_symbol("size") for place in sorted(changed)}

    steps = {turn: (ZERO, turn + 1)}  # each symbol's first value, and its next
    steps |= {n: (initial[i].shape[d], given.carried[i].shape[d]) for (i, d), n in varying.items()}
    when: Conditions = () if limit is None else (limit - turn - 1,)
    if started != 1 or goes_on != 1:
        flag = builder.new_symbol("goes")
        steps[flag], when = (started, goes_on), (*when, flag - 1)
    require(when, "the loop never ends")
    inner = _bound_in(block) | set(map(str, steps))
    steady: dict[Expr, Expr] = {}
    for dim in dict.fromkeys(dim for row in given.rows for dim in row.shape if inner & dim.names):
        steady[dim] = builder.new_symbol("size")
        steps[steady[dim]] = (ZERO, dim)
        with builder.inside(block):
            same = equal(minimum(turn, 1) * (steady[dim] - dim), 0)
            builder.require(same, "what a loop stacks must have the same shape in each turn")
    first, following = zip(*steps.values(), strict=True)
    _finish(block, [*given.carried, *given.rows], following)
    stacked = [
        TensorType.of(x.element, [turn, *(steady.get(n, n) for n in x.shape)]) for x in given.rows
    ]
    op = graph.LoopOp(
        [each.value for each in initial],
        [*block.arg_types, *stacked],
        [block],
        symbols=IndicesAttr(tuple(steps)),
        first=IndicesAttr(first),
        when=ConditionsAttr(when),
    )
    builder.add(op)
    results = [Tensor(builder, result) for result in op.results]
    count = limit if limit is not None and len(when) == 1 else turn
    return results[: len(initial)] + [x.respell(0, [count]) for x in results[len(initial) :]]


def _changed(
    initial: Sequence[Tensor], shapes: Sequence[Sequence[Expr]], carried: Sequence[Tensor]
) -> set[tuple[int, int]]:
    require(len(carried) == len(initial), "its body must give as many tensors as it carries")
    for old, new in zip(initial, carried, strict=True):
        same = old.element is new.element and old.rank == new.rank
        require(same, f"it carries {old}, which its body turns into {new}", UnsupportedError)
    return {
        (i, d)
        for i, x in enumerate(carried)
        for d, dim in enumerate(x.shape)
        if dim != shapes[i][d]
    }
