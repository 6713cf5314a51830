"""Loops that carry any values: lists that grow, optional values, and tensors that change rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..dialects.core.errors import Error
from ..dialects.core.limits import require_at_most
from ..dialects.core.ops import require
from ..dialects.index import Expr
from .control import Iteration, repeat
from .forms import Form
from .op_builder import OpBuilder
from .predicates import truth
from .tensor import Tensor
from .values import Value

_MAX_RANKS = 8
"""The body has code for each rank of a tensor, and some loops would add one for ever."""


@dataclass(frozen=True)
class Step:
    """As `Iteration`, but what it carries may be any values."""

    carried: Sequence[Value]
    outputs: Sequence[Tensor] = ()
    keep_going: Tensor | None = None


class _WidenedError(Exception):
    """The body gives what the loop does not carry yet, so it must be built again."""


def carry(
    builder: OpBuilder,
    body: Callable[[Expr, list[Value]], Step],
    initial: Sequence[Value],
    limit: Expr | None = None,
    starts: Tensor | None = None,
) -> tuple[list[Value], list[Tensor]]:
    """As `repeat`. Gives the last carried values, and the stacked outputs.

    The loop starts out carrying the forms of the initial values. It joins them with those that the
    body gives, until they no longer change.
    """
    visible, forms, last = builder.symbol_names, [Form.of(each) for each in initial], list[Form]()

    def flattened(values: Sequence[Value]) -> list[Tensor]:
        return [x for form, value in zip(forms, values, strict=True) for x in form.flatten(value)]

    def on_tensors(iteration: Expr, tensors: list[Tensor]) -> Iteration:
        pieces = iter(tensors)
        step = body(iteration, [form.unflatten(pieces) for form in forms])
        message = f"the loop carries {len(forms)} values, but its body gives {len(step.carried)}"
        require(len(step.carried) == len(forms), message)
        last[:] = map(Form.of, step.carried)
        try:
            wider = [old.join(new, visible) for old, new in zip(forms, last, strict=True)]
        except Error as error:
            raise Error(f"the loop's body changes what it carries: {error}") from None
        for form in wider:
            require_at_most(len(form.outline), _MAX_RANKS, "what the loop carries has {} ranks")
        is_stable = all(map(Form.covers, forms, wider))
        forms[:] = wider
        if not is_stable:
            raise _WidenedError
        return Iteration(flattened(step.carried), step.outputs, step.keep_going)

    while True:
        try:
            results = iter(repeat(builder, on_tensors, flattened(initial), limit, starts))
            break
        except _WidenedError:
            continue
    values = [form.unflatten(results) for form in forms]
    if (limit is None or builder.proves(limit - 1)) and (starts is None or truth(starts) == 1):
        values = list(map(Form.narrowed, forms, values, last))  # the body has run
    return values, list(results)
