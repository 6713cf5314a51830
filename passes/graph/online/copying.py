"""Computing a scalar of one op's body again, at a point of another op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from ....dialects.core.rewriting import substitute
from ....dialects.graph import ComputeOp
from ....dialects.index import Conditions, Expr
from ....dialects.loop import LoadOp
from ....dialects.loop.scalar import Body, Value
from ..fusion.inline_producer import axes_at


@dataclass(frozen=True)
class Copier:
    """`point` has the index for each axis of the op that is copied from. Its loads get `mask`."""

    body: Body
    point: Mapping[str, Expr]
    mask: Conditions = ()
    copies: dict[SSAValue, Value] = field(default_factory=dict[SSAValue, Value])
    """It may start with the values that are to stand for some of the original's."""

    def __call__(self, value: SSAValue) -> Value:
        if value not in self.copies:
            op = value.owner
            assert isinstance(op, Operation)
            copy = op.clone({operand: self(operand).ssa for operand in _scalars(op)})
            substitute(copy, self.point)
            if isinstance(copy, LoadOp):
                copy.conditions += self.mask
            self.copies[value] = self.body.emit(copy)
        return self.copies[value]

    def behind(self, load: LoadOp) -> Copier:
        """The one for the plain compute that gives the element which `load` reads."""
        producer = load.source.owner
        assert isinstance(producer, ComputeOp)
        point = {name: x.substitute(self.point) for name, x in axes_at(producer, load).items()}
        return Copier(self.body, point, self.mask)


def inputs_of(value: SSAValue) -> list[Operation]:
    """The ops of its body that a scalar is computed from, with its own. Reductions stay closed."""
    found: dict[Operation, None] = {}
    waiting = [value]
    while waiting:
        if isinstance(op := waiting.pop().owner, Operation) and op not in found:
            found[op] = None
            waiting += _scalars(op)
    return list(found)


def _scalars(op: Operation) -> Sequence[SSAValue]:
    return op.bound if isinstance(op, LoadOp) else op.operands


def local_producer(op: Operation) -> ComputeOp | None:
    """If the op is a load, and of a tensor that is computed in the same kernel: its compute."""
    source = op.source.owner if isinstance(op, LoadOp) else None
    return source if isinstance(source, ComputeOp) and source.place is not None else None
