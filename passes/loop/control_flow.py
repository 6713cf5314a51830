"""Bufferizing branches and loops: from ones that yield tensors to ones that fill buffers.

The patterns expect the ops in the bodies to be on buffers already.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph, loop
from ...dialects.core.attributes import IndexAttr, IndicesAttr
from ...dialects.core.rewriting import emit_before, erase, insert_before, replace
from ...dialects.core.types import BufferType, Shaped, shaped
from ...dialects.index import ZERO, Expr, names_in, variable
from ...dialects.loop.effects import origin
from ...dialects.program import BindOp, RepeatOp


@dataclass(frozen=True)
class BufferizeBranch(RewritePattern):
    """%y = graph.if c { yield %a } else { yield %b }
    -> %y = alloc  loop.if c { copy %a, %y } else { copy %b, %y }

    What a branch computes itself, it writes straight into the result.
    """

    outputs: Mapping[SSAValue, SSAValue]
    """The buffers for the results that the function returns."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.IfOp, rewriter: PatternRewriter) -> None:
        results = [_ResultBuffer(op, result, self.outputs.get(result)) for result in op.results]
        blocks = [region.block for region in op.regions]
        for end in map(op.end, blocks):
            for number, result in enumerate(results):
                if not result.replaces(end.operands[number], end):
                    result.fill(end, end.operands[number])
        lowered = loop.IfOp(blocks=[_take_body(op, block) for block in blocks], kind=op.kind)
        _replace(op, lowered, results, rewriter)


class BufferizeLoop(RewritePattern):
    """%y = graph.loop (%a = %x) { yield f(%a) }
    -> %y = alloc  copy %x, %y  stair.repeat { copy f(%y), %y }

    A result that collects a row from each iteration grows, and the row is copied to its end.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.LoopOp, rewriter: PatternRewriter) -> None:
        results = [_ResultBuffer(op, result) for result in op.results]
        block = op.body.block
        end, first = op.end(block), block.first_op
        assert first is not None
        for result, value, argument in zip(results, op.operands, block.args, strict=False):
            result.fill(op, value)
            argument.replace_all_uses_with(result.sized(first, shaped(argument)))
        for argument in reversed(block.args):
            block.erase_arg(argument)
        _bind_sizes(op, op, op.first.data)

        _carry(op, end, results)
        _replace(op, RepeatOp(blocks=[_take_body(op, block)], kind=op.when), results, rewriter)


class _ResultBuffer:
    """The buffer of one result. If its size depends on the op's symbols, each use resizes it."""

    def __init__(self, op: graph.Control, result: SSAValue, given: SSAValue | None = None) -> None:
        type = shaped(result)
        self.varies = not names_in(type.shape).isdisjoint(op.symbol_names)
        shape = [ZERO] if self.varies else type.shape
        self.buffer = given or emit_before(op, loop.AllocOp.of(type.dtype, shape))

    def sized(self, anchor: Operation, type: Shaped) -> SSAValue:
        if not self.varies:
            return self.buffer
        return emit_before(anchor, loop.ResizeOp([self.buffer], [BufferType(type.data)]))

    def replaces(self, source: SSAValue, end: Operation) -> bool:
        """Take the place of a buffer that the body allocates just to yield it."""
        while isinstance(source.owner, loop.ViewOp):
            source = source.owner.operands[0]
        alloc = source.owner
        if self.varies or not isinstance(alloc, loop.AllocOp) or alloc.parent is not end.parent:
            return False
        if alloc.result.type.size != shaped(self.buffer).size:
            return False
        replace(alloc, emit_before(alloc, loop.ViewOp([self.buffer], alloc.result_types)))
        return True

    def fill(self, anchor: Operation, source: SSAValue) -> None:
        _copy(anchor, source, self.sized(anchor, shaped(source)))


def _carry(op: graph.LoopOp, end: graph.YieldOp, results: Sequence[_ResultBuffer]) -> None:
    """Copy what an iteration yields into the buffers, or to their ends, as if all at once."""

    def append(number: int, row: SSAValue) -> None:
        value = op.results[number]
        longer = results[number].sized(end, op.at(value, end.numbers))
        _copy(end, row, longer, shaped(value).size)

    count = len(op.operands)
    for number in range(count, len(results)):
        append(number, end.operands[number])
    changed = {
        number: value
        for number, value in enumerate(end.operands[:count])
        if number in op.appended or origin(value) is not results[number].buffer
    }
    for number, value in changed.items():
        if any(origin(value) is results[other].buffer for other in changed):  # it is overwritten
            changed[number] = emit_before(end, loop.AllocOp(types=[value.type]))
            _copy(end, value, changed[number])
    for number, value in changed.items():
        if number in op.appended:
            append(number, value)
        else:
            results[number].fill(end, value)


def _copy(anchor: Operation, source: SSAValue, target: SSAValue, offset: Expr = ZERO) -> None:
    insert_before(anchor, loop.CopyOp([source, target], position=IndexAttr(offset)))


def _bind_sizes(anchor: Operation, op: graph.Control, sizes: Sequence[Expr]) -> None:
    if sizes:
        symbols = IndicesAttr(tuple(map(variable, op.symbol_names)))
        insert_before(anchor, BindOp(symbols=symbols, to=IndicesAttr(tuple(sizes))))


def _take_body(op: graph.Control, block: Block) -> Block:
    """Detach a body, which now ends by binding the sizes that it yielded."""
    end = op.end(block)
    _bind_sizes(end, op, end.numbers)
    erase(end)
    assert block.parent is not None
    return block.parent.detach_block(block)


def _replace(
    op: graph.Control,
    lowered: Operation,
    results: Sequence[_ResultBuffer],
    rewriter: PatternRewriter,
) -> None:
    insert_before(op, lowered)
    lowered.location = op.location
    for value, result in zip(op.results, results, strict=True):
        value.replace_all_uses_with(result.sized(op, shaped(value)))
    rewriter.erase(op)
