"""The rules for data-dependent sizes, which are the symbols that ops bind during a run.

On tensors a symbol has one definition. `bufferize` turns the sizes that a branch or a loop passes
on into several `stair.bind`s of one symbol: one in each branch, or one before the loop and one in
it. Those two patterns are allowed, as long as no buffer outlives the size that it was made for.
An output of such a size has no memory until `loop.resize` gives it some.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from xdsl.ir import Block, Operation, SSAValue

from ..core.diagnostics import blamed
from ..core.errors import Error
from ..core.ops import Binder, around, describe, indices_of, require, symbols_in
from ..core.types import Shaped
from ..index import names_in

_BIND, _BRANCH, _REPEAT = "stair.bind", "loop.if", "stair.repeat"
_RESIZE, _VIEWS = "loop.resize", ("loop.view", "loop.window")


def bound_in(root: Operation) -> set[str]:
    return {name for op in root.walk() if isinstance(op, Binder) for name in op.symbol_names}


def check_symbols(main: Operation, on_buffers: bool) -> None:
    binders: dict[str, list[Operation]] = {}
    for op in main.walk():
        for name in op.symbol_names if isinstance(op, Binder) else ():
            binders.setdefault(name, []).append(op)
    block = main.regions[0].block
    _check_order(block, set(binders))
    for name, ops in binders.items():
        fault = f"the size {name} is bound twice; give each definition a symbol of its own"
        require(len(ops) == 1 or (on_buffers and _passes_on_a_size(ops)), fault)
    if on_buffers:
        _Lifetimes(set(binders)).check(block)


def _check_order(block: Block, unbound: set[str]) -> None:
    """No op may use a size before the op that binds it."""
    for op in block.ops if unbound else ():
        # What `stair.bind` reads, it reads before it binds.
        given = op.properties.get("to") if op.name == _BIND else None
        read = names_in(getattr(given, "data", ())) & unbound
        unbound.difference_update(op.symbol_names if isinstance(op, Binder) else ())
        used = names_in(indices_of(op)) if op.regions else symbols_in(op)
        for name in sorted(read | unbound & used):
            raise blamed(Error(f"{describe(op)} uses the size {name} before it is bound"), op)
        for region in op.regions:
            _check_order(region.block, unbound)


def _passes_on_a_size(binders: list[Operation]) -> bool:
    """Whether they are one `stair.bind` in each branch, or one before a loop and one in it."""
    if len(binders) != 2 or any(op.name != _BIND for op in binders):
        return False
    first, second = binders
    holder = second.parent_op()
    if holder is not None and holder.name == _BRANCH:
        return first.parent_op() is holder and first.parent is not second.parent
    repeats = (op for op in around(second) if op.name == _REPEAT)
    return any(op.parent is first.parent for op in repeats)


class _Lifetimes:
    """Counts how often each symbol has been bound and each buffer resized, which may move it. A
    value is out of date once one of the counts that it was made with has changed."""

    def __init__(self, symbols: set[str]) -> None:
        self.symbols = symbols
        self.changes = Counter[str | SSAValue]()
        self.made_with: dict[SSAValue, dict[str | SSAValue, int]] = {}
        self.latest: dict[SSAValue, SSAValue] = {}

    def check(self, block: Block) -> None:
        data_dependent = [value for value in block.args if self._symbols_of(value)]
        for value in block.args:
            self._define(value)
            kept = value in data_dependent or all(
                use.operation.name != _RESIZE for use in value.uses
            )
            require(kept, "only an output whose size is bound in the run can be resized")
        self._walk(block)
        for output in data_dependent:
            last = self.latest.get(output, output)
            is_sized = last.type == output.type and any(last.owner is op for op in block.ops)
            require(is_sized, "an output must end up resized to its own type")
            self._require_current(last, "an output")

    def _symbols_of(self, value: SSAValue) -> frozenset[str]:
        return names_in(value.type.shape if isinstance(value.type, Shaped) else ()) & self.symbols

    def _define(self, value: SSAValue, memory: Iterable[str | SSAValue] = ()) -> None:
        self.made_with[value] = {
            x: self.changes[x] for x in (*self._symbols_of(value), value, *memory)
        }

    def _walk(self, block: Block) -> None:
        for op in block.ops:
            if op.name == _RESIZE:
                self.changes[op.operands[0]] += 1
                self.latest[op.operands[0]] = op.results[0]
                self._define(op.results[0], op.operands)
                continue
            for operand in op.operands:
                self._require_current(operand, op)
            if isinstance(op, Binder) or op.name == _REPEAT:
                self.changes.update(bound_in(op))
                self.changes.update(each.operands[0] for each in op.walk() if each.name == _RESIZE)
            for region in op.regions:
                self._walk(region.block)
            for value in (value for value in op.results if isinstance(value.type, Shaped)):
                self._define(
                    value, self.made_with.get(op.operands[0], ()) if op.name in _VIEWS else ()
                )

    def _require_current(self, value: SSAValue, user: Operation | str) -> None:
        for source, count in self.made_with.get(value, {}).items():
            if count != self.changes[source]:
                change = (
                    f"its size {source} was bound" if isinstance(source, str) else "it was resized"
                )
                who = user if isinstance(user, str) else describe(user)
                error = Error(f"{who} uses a buffer that was made before {change}; resize it again")
                raise error if isinstance(user, str) else blamed(error, user)
