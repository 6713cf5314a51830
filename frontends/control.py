"""Building branches and loops by running Python functions that build their bodies."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from xdsl.ir import Block

from ..dialects import graph
from ..dialects.core.attributes import ConditionsAttr, IndicesAttr
from ..dialects.core.errors import Error, NeedsInputsError, UnsupportedError
from ..dialects.core.ops import Binder, require
from ..dialects.core.types import TensorType
from ..dialects.index import ZERO, Conditions, Expr, equal, minimum
from .forms import Form
from .op_builder import OpBuilder
from .predicates import truth
from .tensor import Tensor
from .undecided import UndecidedError
from .values import Part, TensorList, Value

V = TypeVar("V", bound=Value)
Arm = Callable[[], Sequence[V]]


def _bound_in(block: Block) -> set[str]:
    return {name for op in block.walk() if isinstance(op, Binder) for name in op.symbol_names}


def _finish(block: Block, tensors: Sequence[Tensor], sizes: Sequence[Expr]) -> None:
    listed = IndicesAttr(tuple(sizes)) if sizes else None
    block.add_op(graph.YieldOp([each.value for each in tensors], sizes=listed))


def branch(condition: Tensor, then: Arm[V], otherwise: Arm[V]) -> list[V]:
    """The values of `then` if the condition is true, and else those of `otherwise`.

    A dimension in which the two differ becomes a data-dependent size, and tensors of two ranks
    become one of `AnyRank`. If the condition is known now, the other branch is never built.
    """
    return branch_on(condition.builder, truth(condition) - 1, then, otherwise)


def branch_on(builder: OpBuilder, condition: Expr, then: Arm[V], otherwise: Arm[V]) -> list[V]:
    """As `branch`, on whether an expression is 0 or more.

    A branch that doesn't fit the shapes is no fault until a run takes it. So it becomes a
    requirement that the other is taken.
    """
    conditions = condition, -condition - 1
    for own, arm in zip(conditions, (then, otherwise), strict=True):
        if builder.proves(own):
            return list(arm())
    visible, blocks = builder.symbol_names, [Block(), Block()]
    first, second = _attempt(builder, blocks[0], then), _attempt(builder, blocks[1], otherwise)
    if isinstance(first, Error):
        if isinstance(second, Error):
            raise first
        _take_always(builder, blocks[1], conditions[1], first)
        return second
    if isinstance(second, Error):
        _take_always(builder, blocks[0], conditions[0], second)
        return first
    require(len(first) == len(second), f"the branches give {len(first)} and {len(second)} values")

    # What two lists start with stays outside, so a list that one branch appends to is not copied.
    starts = [_shared_start(a, b) for a, b in zip(first, second, strict=True)]
    sides = [list(map(_after, values, starts)) for values in (first, second)]
    forms = [Form.of(a).join(Form.of(b), visible) for a, b in zip(*sides, strict=True)]
    given: list[list[Tensor]] = []
    for block, values in zip(blocks, sides, strict=True):
        with builder.scope(block):
            given.append([x for f, v in zip(forms, values, strict=True) for x in f.flatten(v)])
    tensors = iter(_add_if(builder, condition, blocks, given))
    results = [form.unflatten(tensors) for form in forms]
    return cast(list[V], list(map(_preceded, results, starts)))


def _attempt(builder: OpBuilder, block: Block, arm: Arm[V]) -> list[V] | Error:
    try:
        with builder.scope(block):
            return list(arm())
    except (UnsupportedError, UndecidedError, NeedsInputsError):
        raise  # the branch may well be valid
    except Error as error:
        return error


def _take_always(builder: OpBuilder, block: Block, condition: Expr, failure: Error) -> None:
    builder.require([condition], f"the branch that is taken doesn't fit: {failure}")
    builder.splice(block)


def _shared_start(a: Value, b: Value) -> TensorList | None:
    if not (isinstance(a, TensorList) and isinstance(b, TensorList)):
        return None
    pairs = itertools.takewhile(lambda p: p[0] is p[1], zip(a.parts, b.parts, strict=False))
    parts: list[Part] = [part for part, _ in pairs]
    return a.with_parts(parts)


def _after(value: Value, start: TensorList | None) -> Value:
    if start is None or not isinstance(value, TensorList):
        return value
    return value.with_parts(value.parts[len(start.parts) :])


def _preceded(value: Value, start: TensorList | None) -> Value:
    return start + value if start is not None and isinstance(value, TensorList) else value


def _add_if(
    builder: OpBuilder, condition: Expr, blocks: Sequence[Block], given: Sequence[Sequence[Tensor]]
) -> list[Tensor]:
    symbols: dict[tuple[Expr, Expr], Expr] = {}
    types: list[TensorType] = []
    for a, b in zip(*given, strict=True):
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
        op := graph.IfOp((), types, blocks, kind=ConditionsAttr((condition,)), symbols=listed)
    )
    return [Tensor(builder, result) for result in op.results]


@dataclass(frozen=True)
class Iteration:
    """What one iteration of a loop gives."""

    carried: Sequence[Tensor]
    """The next iteration starts from these."""
    outputs: Sequence[Tensor] = ()
    """Each is stacked with those of the other iterations."""
    keep_going: Tensor | None = None
    """The loop ends when this is false."""


def repeat(
    builder: OpBuilder,
    body: Callable[[Expr, list[Tensor]], Iteration],
    initial: Sequence[Tensor],
    limit: Expr | None = None,
    starts: Tensor | None = None,
) -> list[Tensor]:
    """A loop of at most `limit` iterations, which has none if `starts` is false.

    `body` gets the loop's counter and the carried tensors. The result is the last carried tensors,
    and then the stacked outputs. A dimension that an iteration changes becomes a symbol, and the
    body is built again.
    """
    iteration, started = (
        builder.new_symbol("turn"),
        truth(starts) if starts is not None else ZERO + 1,
    )
    varying: dict[tuple[int, int], Expr] = {}
    while True:
        shapes = [
            [varying.get((i, d), n) for d, n in enumerate(x.shape)] for i, x in enumerate(initial)
        ]
        block = Block(
            arg_types=[TensorType.of(x.element, s) for x, s in zip(initial, shapes, strict=True)]
        )
        with builder.scope(block, iteration):
            given = body(iteration, [Tensor(builder, argument) for argument in block.args])
            keep_going = truth(given.keep_going) if given.keep_going is not None else ZERO + 1
        changed = _changed(initial, shapes, given.carried) - varying.keys()
        if not changed:
            break
        varying |= {place: builder.new_symbol("size") for place in sorted(changed)}

    # The loop carries sizes too: each symbol has a first value, and a next one.
    recurrences = {iteration: (ZERO, iteration + 1)}
    recurrences |= {
        n: (initial[i].shape[d], given.carried[i].shape[d]) for (i, d), n in varying.items()
    }
    when: Conditions = () if limit is None else (limit - iteration - 1,)
    if started != 1 or keep_going != 1:
        flag = builder.new_symbol("goes")
        recurrences[flag], when = (started, keep_going), (*when, flag - 1)
    require(when, "the loop never ends: it needs a limit or a condition")
    # A stacked output's sizes must be known outside the loop, so they are carried out of it.
    inner = _bound_in(block) | set(map(str, recurrences))
    invariant: dict[Expr, Expr] = {}
    for dim in dict.fromkeys(dim for x in given.outputs for dim in x.shape if inner & dim.names):
        invariant[dim] = builder.new_symbol("size")
        recurrences[invariant[dim]] = (ZERO, dim)
        with builder.scope(block):
            same = equal(minimum(iteration, 1) * (invariant[dim] - dim), 0)
            builder.require(same, "what a loop stacks must have the same shape in each iteration")
    first, following = zip(*recurrences.values(), strict=True)
    _finish(block, [*given.carried, *given.outputs], following)
    stacked = [
        TensorType.of(x.element, [iteration, *(invariant.get(n, n) for n in x.shape)])
        for x in given.outputs
    ]
    op = graph.LoopOp(
        [each.value for each in initial],
        [*block.arg_types, *stacked],
        [block],
        symbols=IndicesAttr(tuple(recurrences)),
        first=IndicesAttr(first),
        when=ConditionsAttr(when),
    )
    builder.add(op)
    results = [Tensor(builder, result) for result in op.results]
    count = limit if limit is not None and len(when) == 1 else iteration
    return results[: len(initial)] + [x.respell(0, [count]) for x in results[len(initial) :]]


def _changed(
    initial: Sequence[Tensor], shapes: Sequence[Sequence[Expr]], carried: Sequence[Tensor]
) -> set[tuple[int, int]]:
    """The numbers of the tensor and of the axis, for each dimension that an iteration changes."""
    message = f"the loop carries {len(initial)} tensors, but its body gives {len(carried)}"
    require(len(carried) == len(initial), message)
    for old, new in zip(initial, carried, strict=True):
        same = old.element is new.element and old.rank == new.rank
        require(same, f"the loop carries {old}, but its body gives {new}", UnsupportedError)
    return {
        (i, d)
        for i, x in enumerate(carried)
        for d, dim in enumerate(x.shape)
        if dim != shapes[i][d]
    }
