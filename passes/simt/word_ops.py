"""The meaning of one scalar or vector op on narrow or long integers, in ops on 32-bit words."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ...dialects import loop
from ...dialects.core.attributes import IndexAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import describe, require
from ...dialects.core.types import BufferType, Shaped, dtype_of, lanes_of, split_type, with_lanes
from ...dialects.core.words import in_words
from ...dialects.index import Expr, expr, needs_64_bits
from ...dialects.loop.kinds import CastKind, Combiner, Comparison
from ...dialects.loop.scalar import Body, Value
from ..analysis.names import fresh
from .long_integers import Long

Words = Value | Long
"""A value of any type. An integer of under 32 bits is held sign-extended."""

_LONG_OPS: dict[type[Operation], Callable[[Long, Long], Long]] = {
    arith.AddiOp: lambda a, b: a + b,
    arith.SubiOp: lambda a, b: a - b,
    arith.MuliOp: lambda a, b: a * b,
    arith.AndIOp: lambda a, b: a.each(Value.__and__, b),
    arith.OrIOp: lambda a, b: a.each(Value.__or__, b),
    arith.XOrIOp: lambda a, b: a.each(Value.__xor__, b),
    arith.MaxSIOp: lambda a, b: a.where(a.compare(Comparison.SLT, b), b),
    arith.MaxUIOp: lambda a, b: a.where(a.compare(Comparison.ULT, b), b),
    arith.MinSIOp: lambda a, b: b.where(a.compare(Comparison.SLT, b), a),
    arith.MinUIOp: lambda a, b: b.where(a.compare(Comparison.ULT, b), a),
    arith.ShLIOp: lambda a, b: a.shifted_left(b.low),
    arith.ShRSIOp: lambda a, b: a.shifted_right(b.low, signed=True),
    arith.ShRUIOp: lambda a, b: a.shifted_right(b.low, signed=False),
}


def word_types(type: Attribute) -> list[Attribute]:
    """The types of the one or two values that stand for a value of this type."""
    dtype = type.dtype if isinstance(type, Shaped) else dtype_of(type)
    require(dtype is not DType.f64, "it needs f64, which this target lacks", UnsupportedError)
    if isinstance(type, Shaped):
        return [BufferType.of(*in_words(dtype, type.shape))]
    if dtype.size == 4 or dtype is DType.bool:
        return [type]
    return [with_lanes(i32, split_type(type)[1])] * (2 if dtype.size == 8 else 1)


def compute_in_words(
    op: Operation, operands: Sequence[Sequence[Value]], body: Body, names: set[str]
) -> Words:
    """The op's result, from the words of each operand. `names` are the index variables in use."""
    result = op.results[0]
    types = word_types(result.type)
    if isinstance(op, arith.ConstantOp) and isa(op.value, IntegerAttr):
        zero = body.constant(0, i32)
        return (Long(zero, zero) if len(types) == 2 else zero).like(op.value.value.data)
    if isinstance(op, loop.IndexOp):
        return _index(op.kind.data, lanes_of(result), body)
    if isinstance(op, loop.CastOp):
        return _cast(op, operands[0])
    if (dtype := dtype_of(op.operands[-1].type)).size == 8:
        return _long_op(op, operands, names)
    words = [word for (word,) in operands]
    if isinstance(op, arith.DivUIOp | arith.ShRUIOp):
        words = [_zero_extended(word, dtype) for word in words]
    values = [word.ssa for word in words]
    made = body.emit(op.create(operands=values, result_types=types, properties=op.properties))
    cannot_overflow = isinstance(op, loop.CompareOp | loop.SelectOp | loop.BroadcastOp)
    return made if cannot_overflow else _sign_extended(made, dtype)


def _sign_extended(word: Value, dtype: DType) -> Value:
    spare = 32 - 8 * dtype.size
    return (word << spare) >> spare if spare and dtype is not DType.bool else word


def _zero_extended(word: Value, dtype: DType) -> Value:
    return word & (256**dtype.size - 1) if dtype.size < 4 and dtype is not DType.bool else word


def _long_op(op: Operation, operands: Sequence[Sequence[Value]], names: set[str]) -> Words:
    if isinstance(op, loop.SelectOp):
        (condition,), if_true, if_false = operands
        return Long(*if_false).where(condition, Long(*if_true))
    if isinstance(op, loop.BroadcastOp):
        return Long(*(word.broadcast(lanes_of(op.result)) for word in operands[0]))
    if isinstance(op, loop.ExtractOp):
        return Long(*(word.extract(op.lane.data) for word in operands[0]))
    longs = [Long(*words) for words in operands]
    if isinstance(op, loop.CompareOp):
        return longs[0].compare(op.kind.data, longs[1])
    if isinstance(op, arith.DivSIOp | arith.DivUIOp):
        return longs[0].divided(longs[1], isinstance(op, arith.DivSIOp), fresh("bit", names))
    if type(op) not in _LONG_OPS:
        raise UnsupportedError(f"this target has no {describe(op)} of 64-bit integers")
    return _LONG_OPS[type(op)](*longs)


def _cast(op: loop.CastOp, words: Sequence[Value]) -> Words:
    source, target = dtype_of(op.value.type), dtype_of(op.result.type)
    word, signed = words[0], op.kind.data == CastKind.SIGNED
    if source.size == 8:
        return Long(*words).to_float(signed) if target.is_float else _sign_extended(word, target)
    if source.is_float and target.size == 8:
        return Long.of_float(word, signed)
    if source.is_float:  # it saturates
        low = target.lowest if signed else 0
        word = word.cast(DType.i32).combine(Combiner.MAX, low)
        return _sign_extended(word.combine(Combiner.MIN, low + 256**target.size - 1), target)
    word = (word if signed else _zero_extended(word, source)).cast(DType.i32, op.kind.data)
    if target.size == 8:
        return Long.of_word(word, signed)
    return word.cast(target) if target.is_float else _sign_extended(word, target)


def _index(index: Expr, lanes: int | None, body: Body) -> Long:
    """Each variable fits in a word, but with large factors their sum may not."""

    def word(part: Expr) -> Long:
        return Long.of_word(
            body.emit(loop.IndexOp(types=[with_lanes(i32, lanes)], kind=IndexAttr(part)))
        )

    if not needs_64_bits(index) and all(len(atoms) < 2 for atoms, _ in index.terms):
        return word(index)
    total = word(expr(0))
    for atoms, coefficient in index.terms:
        term = total.like(coefficient)
        for atom in atoms:
            term = term * word(Expr([((atom,), 1)]))
        total = total + term
    return total
