from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.hints import isa

from ...dialects import loop, simt
from ...dialects.core.attributes import IndexAttr, NumberAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import about, require
from ...dialects.core.types import (
    BufferType,
    Shaped,
    dtype_of,
    lanes_of,
    shaped,
    split_type,
    with_lanes,
)
from ...dialects.core.words import in_words, widened
from ...dialects.index import Expr, expr, needs_64_bits
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import Kernel, MainOp, kernels_of
from ..analysis.names import fresh
from ..base import MainPass
from ..loop.nests import index_names
from .long_integers import Long


@dataclass(frozen=True)
class LegalizeTypes(MainPass):
    """Leave in each `simt.kernel` only i32, f32, and booleans that are not stored.

    A 64-bit integer becomes two words, and its arithmetic stays exact. A narrower one, or a stored
    boolean, takes a whole word, and wraps as before. Launches keep their types. f64 is refused.

        %v = loop.load %x[i] : i8    %w = arith.addi %v, %v : i8

    becomes

        %v = loop.load %x[i] : i32   %w = ((%v + %v) << 24) >> 24
    """

    name = "legalize-types"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        kernels = kernels_of(module)
        for launch in [op for op in main.walk() if isinstance(op, simt.LaunchOp)]:
            kernel = kernels.pop(launch.callee_name, None)
            try:
                if kernel is not None and not all(map(_is_legal, kernel.walk())):
                    block = _Legalizer(kernel).block(kernel.block)
                    kernel.body.erase_block(0)
                    kernel.body.add_block(block)
                    erase_unused(block)
            except Error as error:
                raise error.reworded(about(launch, str(error))) from None


def _dtype(type: Attribute) -> DType:
    dtype = type.dtype if isinstance(type, Shaped) else dtype_of(type)
    require(dtype is not DType.f64, "it needs f64, which this target lacks", UnsupportedError)
    return dtype


def _is_legal(op: Operation) -> bool:
    """Apart from what it holds."""
    arguments = (type for region in op.regions for type in region.block.arg_types)
    types = (*op.operand_types, *op.result_types, *arguments)
    return all(_word_types(type) == [type] for type in types)


def _word_types(type: Attribute) -> list[Attribute]:
    dtype = _dtype(type)
    if isinstance(type, Shaped):
        return [BufferType.of(*in_words(dtype, type.shape))]
    if dtype.size == 4 or dtype is DType.bool:
        return [type]
    return [with_lanes(i32, split_type(type)[1])] * (2 if dtype.size == 8 else 1)


def _wrapped(word: Value, dtype: DType) -> Value:
    spare = 32 - 8 * dtype.size
    return (word << spare) >> spare if spare and dtype is not DType.bool else word


def _unsigned(word: Value, dtype: DType) -> Value:
    return word & (256**dtype.size - 1) if dtype.size < 4 and dtype is not DType.bool else word


class _Legalizer:
    def __init__(self, kernel: Kernel) -> None:
        self.words: dict[SSAValue, Sequence[SSAValue]] = {}
        self.names = index_names(kernel) | set(dict(kernel.binds))

    def block(self, old: Block) -> Block:
        body = Body(Block(arg_types=[t for type in old.arg_types for t in _word_types(type)]))
        self._define(old.args, body.block.args)
        for op in old.ops:
            structural = isinstance(op, loop.YieldOp | simt.AllocOp) or op.regions
            if structural or _is_legal(op):
                self._copy(op, body)
            elif isinstance(op, loop.Access):
                self._access(op, body)
            else:
                value = self._value(op, body)
                words = (value.low, value.high) if isinstance(value, Long) else (value,)
                self.words[op.results[0]] = [word.ssa for word in words]
        return body.block

    def _define(self, old: Iterable[SSAValue], new: Iterable[SSAValue]) -> None:
        left = iter(new)
        for value in old:
            self.words[value] = [next(left) for _ in _word_types(value.type)]

    def _copy(self, op: Operation, body: Body) -> None:
        copy = op.create(
            operands=[word for value in op.operands for word in self.words[value]],
            result_types=[each for type in op.result_types for each in _word_types(type)],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
            regions=[Region(self.block(region.block)) for region in op.regions],
        )
        body.insert(copy)
        self._define(op.results, copy.results)

    def _word(self, value: SSAValue, body: Body) -> Value:
        return body(self.words[value][0])

    def _long(self, value: SSAValue, body: Body) -> Long:
        return Long(*map(body, self.words[value]))

    def _access(self, op: loop.Access, body: Body) -> None:
        dtype, (memory,) = shaped(op.memory).dtype, self.words[op.memory]
        bound = [self._long(value, body).to_index().ssa for value in op.bound]
        places = [(*op.indices, expr(n)) for n in (0, 1)] if dtype.size == 8 else [op.indices]
        if isinstance(op, loop.StoreOp):
            for word, at in zip(self.words[op.value], places, strict=True):
                word = (
                    body(word).cast(DType.i32, CastKind.UNSIGNED).ssa
                    if dtype is DType.bool
                    else word
                )
                body.insert(loop.StoreOp.of(word, memory, at, op.conditions, bound))
            return
        assert isinstance(op, loop.LoadOp)
        fills = [op.fill_value]
        if dtype.size != 4:
            fills = widened(np.array([op.fill_value], dtype.numpy)).view(np.int32).tolist()
        loads = [
            loop.LoadOp.of(memory, at, op.conditions, NumberAttr.of(fill), bound, op.lanes)
            for at, fill in zip(places, fills, strict=True)
        ]
        for load in loads:
            body.insert(load)
        words = [body(load.result) for load in loads]
        self.words[op.result] = [(x.differs(0) if dtype is DType.bool else x).ssa for x in words]

    def _value(self, op: Operation, body: Body) -> Value | Long:
        result = op.results[0]
        if isinstance(op, arith.ConstantOp) and isa(op.value, IntegerAttr):
            number, word = op.value.value.data, body.constant(0, i32)
            return (
                Long(word, word).like(number)
                if _dtype(result.type).size == 8
                else word.like(number)
            )
        if isinstance(op, loop.IndexOp):
            return _index(op.kind.data, lanes_of(result), body)
        if isinstance(op, loop.CastOp):
            return self._cast(op, body)
        if (dtype := _dtype(op.operands[-1].type)).size == 8:
            return self._long_value(op, body)
        operands = [self._word(value, body) for value in op.operands]
        if isinstance(op, arith.DivUIOp | arith.ShRUIOp):
            operands = [_unsigned(word, dtype) for word in operands]
        values, types = [word.ssa for word in operands], _word_types(result.type)
        made = body.emit(op.create(operands=values, result_types=types, properties=op.properties))
        keeps = isinstance(op, loop.CompareOp | loop.SelectOp | loop.BroadcastOp)
        return made if keeps else _wrapped(made, dtype)

    def _long_value(self, op: Operation, body: Body) -> Value | Long:
        a, b = (
            self._long(op.operands[-min(len(op.operands), 2)], body),
            self._long(op.operands[-1], body),
        )
        name = op.name.partition(".")[2]
        match op:
            case loop.SelectOp():
                return b.where(self._word(op.condition, body), a)
            case loop.BroadcastOp():
                return Long(*(word.broadcast(lanes_of(op.result)) for word in (a.low, a.high)))
            case loop.CompareOp():
                return a.compare(op.kind.data, b)
            case arith.AddiOp() | arith.SubiOp() | arith.MuliOp():
                return a + b if name == "addi" else a - b if name == "subi" else a * b
            case arith.AndIOp() | arith.OrIOp() | arith.XOrIOp():
                return a.each(lambda x, y: x.apply(type(op), y), b)
            case arith.MaxSIOp() | arith.MaxUIOp():
                return a.where(a.compare(name[3] + "lt", b), b)
            case arith.MinSIOp() | arith.MinUIOp():
                return b.where(a.compare(name[3] + "lt", b), a)
            case arith.ShLIOp():
                return a.shifted_left(b.low)
            case arith.ShRSIOp() | arith.ShRUIOp():
                return a.shifted_right(b.low, signed=name == "shrsi")
            case arith.DivSIOp() | arith.DivUIOp():
                return a.divided(b, name == "divsi", fresh("bit", self.names))
            case _:
                raise UnsupportedError(f"this target has no {op.name} of 64-bit integers")

    def _cast(self, op: loop.CastOp, body: Body) -> Value | Long:
        source, target, kind = _dtype(op.value.type), _dtype(op.result.type), op.kind.data
        word, signed = self._word(op.value, body), kind == "signed"
        if source.size == 8:
            as_float = target.is_float
            return (
                self._long(op.value, body).to_float(signed) if as_float else _wrapped(word, target)
            )
        if source.is_float and target.size == 8:
            return Long.of_float(word, signed)
        if source.is_float:
            low = target.lowest if signed else 0
            word = (
                word.cast(DType.i32).combine("max", low).combine("min", low + 256**target.size - 1)
            )
            return _wrapped(word, target)
        word = (word if signed else _unsigned(word, source)).cast(DType.i32, kind)
        if target.size == 8:
            return Long.of_word(word, signed)
        return word.cast(target) if target.is_float else _wrapped(word, target)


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
