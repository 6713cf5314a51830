"""The traits that tell xDSL's `cse` and `dce` what its own traits can't say of `loop` ops."""

from __future__ import annotations

from collections.abc import Set

from xdsl.ir import Operation
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from ..core.ops import around, symbols_in
from ..program import MainOp


class ReadsSymbols(MemoryEffect):
    """In `stair.main`, using a symbol counts as reading memory.

    `stair.bind` may give a symbol a new value there, so two equal ops on either side of it can give
    different results. In a kernel the symbols never change.
    """

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        may_change = any(isinstance(each, MainOp) for each in around(op)) and symbols_in(op)
        return {EffectInstance(MemoryEffectKind.READ)} if may_change else set()


class AllocatesResult(MemoryEffect):
    """The op allocates its result, so it is dead if nothing uses that."""

    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}
