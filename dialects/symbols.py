"""The rules for symbols that ops bind during a run: each has one meaning wherever it is used.

On tensors a symbol has one definition. `bufferize` turns the sizes that a branch or a loop passes
on into several `stair.bind`s of one symbol: one in each branch, or one before the loop and one in
it. Those two patterns are allowed, as long as no buffer outlives the size that it was made for.
"""

from __future__ import annotations

from collections import Counter

from xdsl.ir import Block, Operation, SSAValue

from .base import Binder, around, describe, indices_of, require, symbols_in
from .errors import Error
from .index import names_in
from .types import Shaped

_BIND, _BRANCH, _REPEAT, _RESIZE = "stair.bind", "loop.if", "stair.repeat", "loop.resize"


def bound_in(root: Operation) -> set[str]:
    return {name for op in root.walk() if isinstance(op, Binder) for name in op.symbol_names}


def check_symbols(main: Operation, on_buffers: bool) -> None:
    binders: dict[str, list[Operation]] = {}
    for op in main.walk():
        for name in op.symbol_names if isinstance(op, Binder) else ():
            binders.setdefault(name, []).append(op)
    block = main.regions[0].block
    _check_order(block, set(binders))
    if rebound := {name: ops for name, ops in binders.items() if len(ops) > 1}:
        for name, ops in rebound.items():
            fault = f"the size {name} is bound twice; give each definition a symbol of its own"
            require(on_buffers and _passes_on_a_size(ops), fault)
        _Lifetimes(set(rebound)).check(block)


def _check_order(block: Block, unbound: set[str]) -> None:
    for op in block.ops if unbound else ():
        # What `stair.bind` reads, it reads before it binds.
        given = op.properties.get("to") if op.name == _BIND else None
        read = names_in(getattr(given, "data", ())) & unbound
        unbound.difference_update(op.symbol_names if isinstance(op, Binder) else ())
        used = names_in(indices_of(op)) if op.regions else symbols_in(op)
        for name in sorted(read | unbound & used):
            raise Error(f"{describe(op)} uses the size {name} before it is bound")
        for region in op.regions:
            _check_order(region.block, unbound)


def _passes_on_a_size(binders: list[Operation]) -> bool:
    if len(binders) != 2 or any(op.name != _BIND for op in binders):
        return False
    first, second = binders
    holder = second.parent_op()
    if holder is not None and holder.name == _BRANCH:
        return first.parent_op() is holder and first.parent is not second.parent
    repeats = (op for op in around(second) if op.name == _REPEAT)
    return any(op.parent is first.parent for op in repeats)


class _Lifetimes:
    """Counts how often each symbol has been bound, to see which buffers are out of date."""

    def __init__(self, symbols: set[str]) -> None:
        self.symbols = symbols
        self.bindings = Counter[str]()
        self.made_at: dict[SSAValue, dict[str, int]] = {}
        self.resized: dict[SSAValue, SSAValue] = {}

    def check(self, block: Block) -> None:
        self._walk(block)
        for output in block.args:
            if output in self.resized:
                self._require_current(self.resized[output], "an output")

    def _walk(self, block: Block) -> None:
        for op in block.ops:
            if op.name == _RESIZE:  # which gives a buffer its new size
                self.resized[op.operands[0]] = op.results[0]
            else:
                for operand in op.operands:
                    self._require_current(operand, describe(op))
            if isinstance(op, Binder) or op.name == _REPEAT:
                self.bindings.update(bound_in(op))
            for region in op.regions:
                self._walk(region.block)
            for value in op.results:
                if isinstance(value.type, Shaped):
                    own = names_in(value.type.shape) & self.symbols
                    self.made_at[value] = {name: self.bindings[name] for name in own}

    def _require_current(self, value: SSAValue, user: str) -> None:
        for name, count in self.made_at.get(value, {}).items():
            fault = f"{user} uses a buffer that was made before its size {name} was bound again"
            require(count == self.bindings[name], fault)
