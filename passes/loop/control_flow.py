"""From branches and loops that pass on tensors to ones that fill buffers."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph, loop
from ...dialects.core.attributes import IndexAttr, IndicesAttr
from ...dialects.core.rewriting import emit_before, erase, insert_before
from ...dialects.core.types import BufferType, Shaped, shaped
from ...dialects.index import ZERO, Expr, names_in, variable
from ...dialects.loop.effects import origin
from ...dialects.program import BindOp, RepeatOp


def lower_control(op: graph.Control) -> None:
    """The op's bodies are already on buffers, but for their arguments and what they yield."""
    homes = [_Home(op, result) for result in op.results]
    lowered = _loop(op, homes) if isinstance(op, graph.LoopOp) else _branch(op, homes)
    insert_before(op, lowered)
    for result, home in zip(op.results, homes, strict=True):
        result.replace_all_uses_with(home.sized(op, shaped(result)))
    erase(op)


class _Home:
    """The buffer of one result. If its size depends on the op's symbols, each use resizes it."""

    def __init__(self, op: graph.Control, result: SSAValue) -> None:
        type = shaped(result)
        self.varies = not names_in(type.shape).isdisjoint(op.symbol_names)
        self.buffer = emit_before(
            op, loop.AllocOp.of(type.dtype, [ZERO] if self.varies else type.shape)
        )

    def sized(self, anchor: Operation, type: Shaped) -> SSAValue:
        if not self.varies:
            return self.buffer
        return emit_before(anchor, loop.ResizeOp([self.buffer], [BufferType(type.data)]))

    def fill(self, anchor: Operation, source: SSAValue) -> None:
        _copy(anchor, source, self.sized(anchor, shaped(source)))


def _copy(anchor: Operation, source: SSAValue, target: SSAValue, position: Expr = ZERO) -> None:
    insert_before(anchor, loop.CopyOp([source, target], position=IndexAttr(position)))


def _bind(anchor: Operation, op: graph.Control, sizes: Sequence[Expr]) -> None:
    if sizes:
        symbols = IndicesAttr(tuple(map(variable, op.symbol_names)))
        insert_before(anchor, BindOp(symbols=symbols, to=IndicesAttr(tuple(sizes))))


def _finish(op: graph.Control, block: Block) -> Block:
    end = op.end(block)
    _bind(end, op, end.numbers)
    erase(end)
    assert block.parent is not None
    return block.parent.detach_block(block)


def _branch(op: graph.Control, homes: list[_Home]) -> Operation:
    blocks = [region.block for region in op.regions]
    for end in map(op.end, blocks):
        for home, value in zip(homes, end.operands, strict=True):
            home.fill(end, value)
    return loop.IfOp(blocks=[_finish(op, block) for block in blocks], kind=op.properties["kind"])


def _loop(op: graph.LoopOp, homes: list[_Home]) -> Operation:
    block, count = op.body.block, len(op.operands)
    end, first = op.end(block), block.first_op
    assert first is not None
    for home, value, argument in zip(homes, op.operands, block.args, strict=False):
        home.fill(op, value)
        argument.replace_all_uses_with(home.sized(first, shaped(argument)))
    for argument in reversed(block.args):
        block.erase_arg(argument)
    _bind(op, op, op.first.data)

    for home, row, result in list(zip(homes, end.operands, op.results, strict=True))[count:]:
        _copy(end, row, home.sized(end, op.at(result, end.numbers)), shaped(result).size)
    changed = {
        h: v for h, v in zip(homes[:count], end.operands, strict=False) if origin(v) is not h.buffer
    }
    for home, value in changed.items():
        if any(origin(value) is other.buffer for other in changed):  # it is about to be overwritten
            changed[home] = emit_before(end, loop.AllocOp(types=[value.type]))
            _copy(end, value, changed[home])
    for home, value in changed.items():
        home.fill(end, value)
    return RepeatOp(blocks=[_finish(op, block)], kind=op.when)
