"""What ops assume of symbolic sizes, and a `stair.require` for each assumption that is not proved.

The verifier can only refuse sizes that are sure to be wrong. Whether `?n * 8` equals `?m * 4`
depends on the run, so the run checks it, whichever front end made the op.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from xdsl.ir import Block, Operation

from ...dialects import graph, loop
from ...dialects.core.attributes import ConditionsAttr, TextAttr
from ...dialects.core.diagnostics import blame
from ...dialects.core.limits import MAX_INDEX
from ...dialects.core.ops import (
    Binder,
    Op,
    about,
    around,
    derive_from,
    extents_around,
    indices_of,
    require,
)
from ...dialects.core.rewriting import insert_before
from ...dialects.core.syntax import list_text
from ...dialects.core.types import Shaped, shaped
from ...dialects.index import (
    LANE,
    NEVER,
    ONE,
    Conditions,
    Expr,
    atoms_in,
    equal,
    follows,
    is_nonnegative,
    is_symbol,
    magnitude,
    maximum,
    names_in,
    product,
    simplify_conditions,
    within,
)
from ...dialects.program import BindOp, Call, Kernel, MainOp, RepeatOp, RequireOp
from ...dialects.program.symbols import bound_in
from ..analysis.estimates import points

Assumption = tuple[Iterable[Expr], str]
"""Conditions on the symbols, and the message for a run that breaks them."""

_LARGE_SIZE = 1 << 28
"""An index is checked for overflow only if it could overflow with all symbols at this size."""
_LONGEST_SORT = 2**31 - 1
"""An index moves through a sort in the type of its key, which may have 32 bits."""


def require_assumptions(main: MainOp, kernels: Mapping[str, Kernel]) -> None:
    given = [condition for op in main.preconditions() for condition in op.kind.data]
    _require_in(main.block, dict.fromkeys(given), kernels)


def _require_in(block: Block, facts: dict[Expr, None], kernels: Mapping[str, Kernel]) -> None:
    """`facts` is an ordered set of the conditions that are known to hold."""
    for op in list(block.ops):
        is_control = isinstance(op, graph.Control | loop.IfOp | RepeatOp)
        inner = [op] if is_control else list(op.walk())
        inner += [x for c in inner if isinstance(c, Call) for x in kernels[c.callee_name].walk()]
        for conditions, message in (each for part in inner for each in _assumptions(part)):
            _require(op, conditions, message, facts)
        if isinstance(op, RequireOp):
            facts |= dict.fromkeys(op.kind.data)
        if (is_control or isinstance(op, Binder)) and (changed := bound_in(op)):
            facts = {fact: None for fact in facts if changed.isdisjoint(fact.names)}
        for number, region in enumerate(op.regions if is_control else ()):
            _require_in(region.block, facts | dict.fromkeys(_on_entry(op, number)), kernels)


def _on_entry(op: Operation, region: int) -> Conditions:
    """What holds at the start of a region of a branch or a loop."""
    conditions = op.when if isinstance(op, graph.LoopOp) else op.properties["kind"]
    assert isinstance(conditions, ConditionsAttr)
    if region == 0:
        return conditions.data
    return (-conditions.data[0] - 1,) if len(conditions.data) == 1 else ()


def _require(
    anchor: Operation, conditions: Iterable[Expr], message: str, facts: dict[Expr, None]
) -> None:
    new = [each for each in conditions if each not in facts]
    unproved = simplify_conditions(each for each in new if not _is_proved(each, facts))
    if unproved := tuple(each for each in unproved if each not in facts):
        is_reached = isinstance(anchor.parent_op(), MainOp)
        with blame(anchor):
            require(unproved != NEVER or not is_reached, about(anchor, message))
        op = RequireOp(kind=ConditionsAttr(unproved), message=TextAttr(message))
        derive_from(op, anchor)
        insert_before(anchor, op)
    facts |= dict.fromkeys(each for each in (*new, *unproved) if not is_nonnegative(each))


def _is_proved(goal: Expr, facts: Iterable[Expr]) -> bool:
    return follows(goal, (fact for fact in facts if fact.names <= goal.names), {})


def _assumptions(op: Operation) -> Iterator[Assumption]:
    for type in op.result_types if not isinstance(op, graph.Control) else ():
        if isinstance(type, Shaped) and not type.is_static and _are_sizes(type.shape):
            yield type.shape, f"the shape {list_text(type.shape)} can't be negative"
    match op:
        case graph.ReshapeOp():
            source = shaped(op.inputs[0])
            yield equal(source.size, op.type.size), f"{source.text()} can't become {op.type.text()}"
        case graph.BroadcastOp():
            source = shaped(op.inputs[0])
            pairs = zip(reversed(source.shape), reversed(op.type.shape), strict=False)
            fits = [c for old, new in pairs for c in equal((old - 1) * (old - new), 0)]
            yield fits, f"{source.text()} does not broadcast to {list_text(op.type.shape)}"
        case graph.SliceOp():
            yield _slice_is_inside(op), f"a slice reaches outside {shaped(op.inputs[0]).text()}"
        case graph.GatherElementsOp():
            x, indices = op.types()
            room = [a - b for a, b in zip(x.shape, indices.shape, strict=True)]
            del room[op.axis.data]
            yield room, f"the indices {indices.text()} can't be larger than {x.text()}"
        case graph.TopKOp():
            rows, count = shaped(op.inputs[0]).shape[1], op.type.shape[1]
            yield [rows - count], f"can't take the top {count} of {rows} elements"
            yield [_LONGEST_SORT - rows], f"a row to sort can have at most {_LONGEST_SORT} elements"
        case graph.SuppressOp():
            count = shaped(op.inputs[0]).shape[1]
            yield [_LONGEST_SORT - count], f"there can be at most {_LONGEST_SORT} boxes"
        case graph.ComputeOp() if _are_sizes([count := points(op.axes), op.type.size]):
            fits = [*equal(count, op.type.size), *(extent for _, extent in op.axes)]
            yield fits, f"a compute must have one point for each element of {op.type.text()}"
        case graph.LoopOp():
            yield op.first.data, "a size can't be negative"
        case BindOp() if op.to is not None:
            yield op.to.data, "a size can't be negative"
        case graph.YieldOp():
            yield op.numbers, "a size can't be negative"
            yield _rows_fill_results(op), "what a loop appends must fill its result"
        case loop.ViewOp() if _are_sizes([room := shaped(op.source).size - op.result.type.size]):
            view, source = op.result.type.text(), shaped(op.source).text()
            yield [room], f"the view {view} is larger than its buffer, {source}"
        case loop.CopyOp():
            start, count = op.position.data, shaped(op.source).size
            inside = start, shaped(op.target).size - start - count
            yield _unless(inside, -count), f"a copy reaches outside {shaped(op.target).text()}"
        case _:
            pass
    if isinstance(op, Op) and op.dialect_name() == "loop" and not isinstance(op, loop.AllocOp):
        yield from _index_assumptions(op)


def _are_sizes(expressions: Iterable[Expr]) -> bool:
    return all(map(is_symbol, names_in(expressions)))


def _unless(conditions: Iterable[Expr], *excuses: Expr) -> list[Expr]:
    """The conditions, weakened so that each also holds wherever one of the excuses does."""
    weakened = [each for each in conditions if not is_nonnegative(each)]
    for excuse in (each for each in excuses if not is_nonnegative(-each - 1)):
        weakened = [maximum(each, excuse) for each in weakened]
    return weakened


def _slice_is_inside(op: graph.SliceOp) -> list[Expr]:
    columns = (shaped(op.inputs[0]).shape, op.starts.data, op.steps.data, op.type.shape)
    conditions: list[Expr] = []
    for dim, start, stride, count in zip(*columns, strict=True):
        last = start + (count - 1) * stride
        low, high = (start, last) if stride > 0 else (last, start)
        conditions += (within(low, dim)[0], within(high, dim)[1])
    return _unless(conditions, -product(op.type.shape))


def _rows_fill_results(end: graph.YieldOp) -> list[Expr]:
    op = end.parent_op()
    if not isinstance(op, graph.LoopOp):
        return []
    appended = [(end.operands[number], op.results[number]) for number in op.appended]
    return [
        condition
        for row, result in appended
        for condition in equal(
            shaped(result).size + shaped(row).size, op.at(result, end.numbers).size
        )
    ]


def _index_assumptions(op: Op) -> Iterator[Assumption]:
    """Ranges are proved for divisors that are positive, and for arithmetic that is exact."""
    outside, own = extents_around(op), dict(op.binds)
    extents = outside | own
    extents |= {name: ONE * (getattr(op, "lanes", 1) or 1) for name in (*op.own_indices, LANE)}
    facts = _facts_at(op)
    untrue = [-fact - 1 for fact in facts if _are_sizes([fact])]
    op_unreached, body_unreached = (
        [*(-n for n in scope.values() if _are_sizes([n])), *untrue] for scope in (outside, extents)
    )
    for index in indices_of(op):
        # A loop's extent is computed even if the loop then has no iterations.
        unreached = op_unreached if index in own.values() else body_unreached
        for dividend, divisor in divisions_in([index]):
            # A quotient of two sizes is a size itself, which `?n floordiv 0` leaves as it is.
            matters = isinstance(op, loop.Access) or not _are_sizes([dividend])
            if matters and _are_sizes([divisor]) and not follows(divisor - 1, facts, extents):
                yield _unless([divisor - 1], *unreached), f"the index {index} divides by 0"
        largest = magnitude(index, extents)
        if largest.evaluate(dict.fromkeys(largest.names, _LARGE_SIZE)) > MAX_INDEX:
            yield _unless([MAX_INDEX - largest], *unreached), f"the index {index} overflows"


def _facts_at(op: Operation) -> list[Expr]:
    branches = (each for each in around(op) if isinstance(each, loop.IfOp))
    facts = [c for branch in branches if branch.then.is_ancestor(op) for c in branch.kind.data]
    masks = op.conditions if isinstance(op, loop.Access) else ()
    return [*facts, *(each for each in masks if not divisions_in([each]))]


def divisions_in(indices: Sequence[Expr]) -> list[tuple[Expr, ...]]:
    """The dividend and the divisor of each division by more than a number."""
    atoms = (atom for index in indices for atom in atoms_in(index))
    return [a.args for a in atoms if a.kind in ("floordiv", "mod") and a.args[1].names]
