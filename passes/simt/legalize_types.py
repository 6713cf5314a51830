from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import loop, simt
from ...dialects.core.attributes import NumberAttr
from ...dialects.core.diagnostics import blamed
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.ops import about
from ...dialects.core.types import shaped
from ...dialects.core.words import widened
from ...dialects.index import expr
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.kinds import CastKind
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import Kernel, MainOp, kernels_of
from ..base import MainPass
from ..loop.derived import DerivedBody
from ..loop.nests import index_names
from .long_integers import Long
from .word_ops import compute_in_words, word_types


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
                raise blamed(error.reworded(about(launch, str(error))), launch) from None


def _is_legal(op: Operation) -> bool:
    """Whether the op's own types are legal, whatever its body holds."""
    arguments = (type for region in op.regions for type in region.block.arg_types)
    types = (*op.operand_types, *op.result_types, *arguments)
    return all(word_types(type) == [type] for type in types)


class _Legalizer:
    """Rebuilds a kernel's body. One value may become two, which no local rewrite can express."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.words: dict[SSAValue, Sequence[SSAValue]] = {}
        self.names = index_names(kernel) | set(dict(kernel.binds))

    def block(self, old: Block) -> Block:
        new = Block(arg_types=[each for type in old.arg_types for each in word_types(type)])
        body = DerivedBody(self.kernel, new)
        self._define(old.args, body.block.args)
        for op in old.ops:
            body.source = op
            structural = isinstance(op, loop.YieldOp | simt.AllocOp) or op.regions
            if structural or _is_legal(op):
                self._copy(op, body)
            elif isinstance(op, loop.Access):
                self._access(op, body)
            else:
                operands = [self._words_of(value, body) for value in op.operands]
                value = compute_in_words(op, operands, body, self.names)
                words = (value.low, value.high) if isinstance(value, Long) else (value,)
                self.words[op.results[0]] = [word.ssa for word in words]
        return body.block

    def _define(self, old: Iterable[SSAValue], new: Iterable[SSAValue]) -> None:
        left = iter(new)
        for value in old:
            self.words[value] = [next(left) for _ in word_types(value.type)]

    def _copy(self, op: Operation, body: Body) -> None:
        operands = [word for value in op.operands for word in self.words[value]]
        if isinstance(op, loop.LetOp) and len(operands) == 2:
            operands = [Long(*map(body, operands)).to_index().ssa]
        copy = op.create(
            operands=operands,
            result_types=[each for type in op.result_types for each in word_types(type)],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
            regions=[Region(self.block(region.block)) for region in op.regions],
        )
        body.insert(copy)
        self._define(op.results, copy.results)

    def _words_of(self, value: SSAValue, body: Body) -> list[Value]:
        return [body(word) for word in self.words[value]]

    def _access(self, op: loop.Access, body: Body) -> None:
        dtype, (memory,) = shaped(op.memory).dtype, self.words[op.memory]
        bound = [Long(*self._words_of(value, body)).to_index().ssa for value in op.bound]
        places = [(*op.indices, expr(n)) for n in (0, 1)] if dtype.size == 8 else [op.indices]
        if isinstance(op, loop.StoreOp):
            for word, at in zip(self.words[op.value], places, strict=True):
                stored = body(word)
                if dtype is DType.bool:
                    stored = stored.cast(DType.i32, CastKind.UNSIGNED)
                body.insert(loop.StoreOp.of(stored.ssa, memory, at, op.conditions, bound))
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
