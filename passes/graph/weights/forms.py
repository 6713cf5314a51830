"""A constant as a formula over smaller tensors, such as (integers - zero point) * scale.

A movement of the constant becomes a movement of each of those, so the formula comes last and can
run in a kernel. A scale is stored once for all the elements that share it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Attribute, SSAValue

from ....dialects import graph
from ....dialects.core.attributes import IndicesAttr, IntAttr, IntsAttr
from ....dialects.core.rewriting import emit_before
from ....dialects.core.types import TensorType, shaped
from ....dialects.graph.kinds import ElementwiseKind as Fn
from ....dialects.index import ZERO, Expr, expr

Formula = graph.CastOp | graph.DequantizeOp | graph.ElementwiseOp

_CHEAP_FUNCTIONS = (Fn.ADD, Fn.SUB, Fn.MUL, Fn.AND, Fn.OR)


@dataclass(frozen=True)
class Stored:
    """The element at `i` is `tensor[i // repeats]`. A tensor of one element may have any rank."""

    tensor: SSAValue
    repeats: tuple[int, ...]


@dataclass(frozen=True)
class Decoded:
    """The op, applied element by element."""

    op: Formula
    operands: tuple[Form, ...]


Form = Stored | Decoded


class _NoFormError(Exception):
    """The movement would tear apart the elements that share a stored one."""


def parts_of(form: Form) -> Iterator[Stored]:
    if isinstance(form, Stored):
        yield form
    else:
        for operand in form.operands:
            yield from parts_of(operand)


class Forms:
    """It finds the form of a constant that takes the least memory. The movements that a form needs
    are inserted on the way, and those of forms that are not used are left for the pass to erase."""

    def __init__(self, least_elements: int) -> None:
        self._least, self._known = least_elements, dict[SSAValue, Form]()

    def of(self, x: SSAValue) -> Form:
        if x not in self._known:
            whole = Stored(x, (1,) * len(shaped(x).shape))
            try:
                found = self._through(x.owner) if _size(x) >= self._least else None
            except _NoFormError:
                found = None
            self._known[x] = found if found and _bits(found) < _bits(whole) else whole
        return self._known[x]

    def block_sizes(self, x: SSAValue, axis: int) -> set[int]:
        """How many neighbours along the axis share an element of each part, unless all do."""
        parts = (part for part in parts_of(self.of(x)) if _size(part.tensor) > 1)
        return {part.repeats[axis] for part in parts if _shape(part.tensor)[axis] > 1}

    def _through(self, op: object) -> Form | None:
        if isinstance(op, graph.ElementwiseOp) and op.kind.data not in _CHEAP_FUNCTIONS:
            return None
        if isinstance(op, Formula):
            return Decoded(op, tuple(self._broadcast(op, x) for x in op.inputs))
        if not isinstance(op, graph.Named) or type(op) not in (*_MOVES, graph.ConcatOp):
            return None
        forms = [self.of(x) for x in op.inputs]
        if isinstance(op, graph.ConcatOp):
            return _joined(op, forms) if all(isinstance(x, Decoded) for x in forms) else None
        if isinstance(forms[0], Stored):
            return None
        return _each(forms[0], _shape(op.result), lambda part: _MOVES[type(op)](op, part))

    def _broadcast(self, op: graph.Named, x: SSAValue) -> Form:
        shape = _shape(op.result)
        old = (1,) * (len(shape) - len(_shape(x))) + _shape(x)

        def stretched(part: Stored) -> Stored:
            added = (1,) * (len(shape) - len(part.repeats))
            dims = zip(added + part.repeats, old, shape, strict=True)
            tensor = _reshaped(op, part.tensor, added + _shape(part.tensor))
            return Stored(tensor, tuple(repeat if a == b else b for repeat, a, b in dims))

        return _each(self.of(x), shape, stretched)


def _each(form: Form, shape: tuple[int, ...], move: Callable[[Stored], Stored]) -> Form:
    if isinstance(form, Decoded):
        return Decoded(form.op, tuple(_each(x, shape, move) for x in form.operands))
    return Stored(form.tensor, shape) if _size(form.tensor) == 1 else move(form)


def _transpose(op: graph.TransposeOp, part: Stored) -> Stored:
    tensor = emit_before(op, graph.TransposeOp.of(part.tensor, order=op.order))
    return Stored(tensor, tuple(part.repeats[d] for d in op.order.data))


def _reshape(op: graph.ReshapeOp, part: Stored) -> Stored:
    """In memory order, the old dimensions are factors that are either stored or repeated. Each new
    dimension takes a stored factor and then a repeated one."""
    factors: list[tuple[int, bool]] = []
    dims = zip(_shape(op.inputs[0]), _shape(part.tensor), part.repeats, strict=True)
    for extent, count, repeat in dims:
        _require(count * repeat == extent)
        for size, is_stored in ((count, True), (repeat, False)):
            if factors and factors[-1][1] == is_stored:
                factors[-1] = factors[-1][0] * size, is_stored
            elif size > 1:
                factors.append((size, is_stored))

    def take(most: int, is_stored: bool) -> int:
        if not factors or factors[0][1] != is_stored:
            return 1
        taken = math.gcd(size := factors[0][0], most)
        _require(taken in (size, most))
        factors[:1] = [(size // taken, is_stored)] if size > taken else []
        return taken

    counts, repeats = list[int](), list[int]()
    for extent in _shape(op.result):
        counts.append(take(extent, is_stored=True))
        repeats.append(take(extent // counts[-1], is_stored=False))
        _require(counts[-1] * repeats[-1] == extent)
    return Stored(_reshaped(op, part.tensor, counts), tuple(repeats))


def _slice(op: graph.SliceOp, part: Stored) -> Stored:
    starts, steps, counts, repeats = list[Expr](), list[int](), list[int](), list[int]()
    dims = zip(op.starts.data, op.steps.data, _shape(op.result), strict=True)
    for axis, (start, step, extent) in enumerate(dims):
        if _shape(part.tensor)[axis] == 1:
            start, step, repeat = 0, 1, extent
        else:
            repeat = math.gcd(part.repeats[axis], int(start)) if step == 1 else 1
            part = _refined(op, part, axis, repeat)
        starts.append(expr(int(start) // repeat))
        steps.append(step)
        counts.append(-(-extent // repeat))
        repeats.append(repeat)
    how = {"starts": IndicesAttr(tuple(starts)), "steps": IntsAttr(tuple(steps))}
    return Stored(_moved(op, graph.SliceOp, part.tensor, counts, **how), tuple(repeats))


def _pack(op: graph.PackOp, part: Stored) -> Stored:
    """The padding is no longer 0, but only lanes that are never stored read it."""
    axis, block = op.axis.data, op.block.data
    repeats, repeat = list(part.repeats), part.repeats[axis]
    if _shape(part.tensor)[axis] == 1:
        repeat = -(-repeat // block) * block
    in_panel = math.gcd(repeat, block)
    if in_panel not in (repeat, block):
        part, repeat = _refined(op, part, axis, in_panel), in_panel
    repeats[axis] = repeat // in_panel
    how = {"axis": op.axis, "order": op.order, "block": IntAttr(block // in_panel)}
    tensor = emit_before(op, graph.PackOp.of(part.tensor, type=None, **how))
    return Stored(tensor, (*(repeats[d] for d in op.order.data), in_panel))


def _refined(op: graph.Named, part: Stored, axis: int, repeat: int) -> Stored:
    """Store copies of each element, so that only `repeat` neighbours along the axis share one."""
    if (copies := part.repeats[axis] // repeat) == 1:
        return part
    shape = _shape(part.tensor)
    before, count, after = shape[:axis], shape[axis], shape[axis + 1 :]
    tensor = _reshaped(op, part.tensor, (*before, count, 1, *after))
    tensor = _moved(op, graph.BroadcastOp, tensor, (*before, count, copies, *after))
    tensor = _reshaped(op, tensor, (*before, count * copies, *after))
    # The last block may have been only partly used.
    if (needed := -(-_shape(op.inputs[0])[axis] // repeat)) < count * copies:
        how = {"starts": IndicesAttr((ZERO,) * len(shape)), "steps": IntsAttr((1,) * len(shape))}
        tensor = _moved(op, graph.SliceOp, tensor, (*before, needed, *after), **how)
    return Stored(tensor, (*part.repeats[:axis], repeat, *part.repeats[axis + 1 :]))


_MOVES: dict[type[graph.Named], Callable[..., Stored]] = {
    graph.TransposeOp: _transpose,
    graph.ReshapeOp: _reshape,
    graph.SliceOp: _slice,
    graph.PackOp: _pack,
}


def _joined(op: graph.ConcatOp, forms: Sequence[Form]) -> Form:
    """The operands must all have the same formula."""
    decoded = [form for form in forms if isinstance(form, Decoded)]
    if decoded:
        kinds = {(x.op.name, x.op.properties.get("kind"), *_dtypes(x.op)) for x in decoded}
        _require(len(decoded) == len(forms) and len(kinds) == 1)
        operands = zip(*(form.operands for form in decoded), strict=True)
        return Decoded(decoded[0].op, tuple(_joined(op, each) for each in operands))
    parts, axis = [form for form in forms if isinstance(form, Stored)], op.axis.data
    if len({part.tensor for part in parts}) == 1 and _size(parts[0].tensor) == 1:
        return Stored(parts[0].tensor, _shape(op.result))
    repeats = {(*x.repeats[:axis], 1, *x.repeats[axis + 1 :]) for x in parts}
    _require(len(repeats) == 1)
    (common,), tensors = repeats, list[SSAValue]()
    for part, x in zip(parts, op.inputs, strict=True):
        _require(part.repeats[axis] in (1, _shape(x)[axis]))
        counts = [-(-extent // repeat) for extent, repeat in zip(_shape(x), common, strict=True)]
        tensors.append(_moved(op, graph.BroadcastOp, part.tensor, counts))
    return Stored(emit_before(op, graph.ConcatOp.of(*tensors, axis=op.axis)), common)


def _dtypes(op: graph.Named) -> list[object]:
    return [shaped(x).dtype for x in (*op.inputs, op.result)]


def _reshaped(anchor: graph.Named, x: SSAValue, shape: Sequence[int]) -> SSAValue:
    return _moved(anchor, graph.ReshapeOp, x, shape)


def _moved(
    anchor: graph.Named,
    kind: type[graph.Named],
    x: SSAValue,
    shape: Sequence[int],
    **properties: Attribute,
) -> SSAValue:
    type = TensorType.of(shaped(x).dtype, shape)
    if type == x.type and not properties:
        return x
    return emit_before(anchor, kind.of(x, type=type, **properties))


def _require(condition: bool) -> None:
    if not condition:
        raise _NoFormError


def _shape(x: SSAValue) -> tuple[int, ...]:
    return tuple(map(int, shaped(x).shape))


def _size(x: SSAValue) -> int:
    return int(shaped(x).size)


def _bits(form: Form) -> int:
    return sum(_size(x) * shaped(x).dtype.bits for x in {part.tensor for part in parts_of(form)})
