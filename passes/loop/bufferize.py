from abc import ABC
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from ...dialects import graph
from ...dialects.core.attributes import IntAttr
from ...dialects.core.diagnostics import blame, blamed
from ...dialects.core.errors import Error
from ...dialects.core.ops import describe, require
from ...dialects.core.patterns import rewrite_ops
from ...dialects.core.rewriting import emit_before, erase, insert_before
from ...dialects.core.types import BufferType, TensorType, shaped
from ...dialects.index import names_in
from ...dialects.loop import AllocOp, NestOp, ResizeOp, StoreOp, ViewOp
from ...dialects.program import CallOp, ConstantOp, Function, InvokeOp, MainOp, is_buffer
from .control_flow import BufferizeBranch, BufferizeLoop


@dataclass(frozen=True)
class Bufferize(ModulePass):
    """Give each tensor a buffer. Results become trailing arguments, and reshapes become views.

    Loops pass their tensors on by copies. Branches and loops pass on sizes by `stair.bind`.

        stair.kernel @k(%x: f32[8]) {
          %y = graph.compute over [i: 8] at [i] : f32[8] { ... loop.yield %v }
          stair.return %y
        }

    becomes

        stair.kernel @k(%x: buffer f32[8], %y: buffer f32[8]) {
          loop.nest over [i: 8] { ... loop.store %v, %y[i] }
          stair.return
        }
    """

    name = "bufferize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = {each: _ops_on_tensors(each) for each in op.ops if isinstance(each, Function)}
        for function, ops in functions.items():
            with blame(function):
                _check(function, ops)
        for function, ops in functions.items():
            outputs = _pass_results_as_arguments(function)
            patterns = [ComputeToNest(outputs), PassDestinations(outputs)]
            rewrite_ops(ops, [*patterns, ReshapeToView(), ConstantToBuffer()])
            # A loop must see which of the values that it yields are views of what it carries.
            rewrite_ops(ops, [BufferizeBranch(outputs), BufferizeLoop()])


def _ops_on_tensors(function: Function) -> list[Operation]:
    return [
        op
        for op in function.walk()
        if isinstance(op, graph.Control) or any(isinstance(t, TensorType) for t in op.result_types)
    ]


def _check(function: Function, ops: list[Operation]) -> None:
    for op in ops:
        if isinstance(op, graph.Named) and not isinstance(op, graph.ReshapeOp):
            fault = f"{describe(op)} is left: run decompose and evaluate-weights before bufferize"
            raise blamed(Error(fault), op)
    results = function.terminator.operands
    written = all(_can_write_to_an_output(value.owner) for value in results)
    require(
        written and len(set(results)) == len(results),
        "each result must be computed on its own: run outline-kernels before bufferize",
    )


def _can_write_to_an_output(op: object) -> bool:
    is_plain_branch = isinstance(op, graph.IfOp) and not op.symbol_names
    return is_plain_branch or isinstance(op, graph.ComputeOp | CallOp | InvokeOp)


def _buffer_type(value: SSAValue) -> BufferType:
    return BufferType(shaped(value).data)


def _pass_results_as_arguments(function: Function) -> dict[SSAValue, SSAValue]:
    """Change the signature. Gives the buffer into which each returned tensor is to be written."""
    block, end = function.block, function.terminator
    for argument in block.args:
        if not is_buffer(argument):
            Rewriter.replace_value_with_new_type(argument, _buffer_type(argument))
    outputs: dict[SSAValue, SSAValue] = {
        value: block.insert_arg(_buffer_type(value), len(block.args)) for value in end.operands
    }
    end.operands = []
    # An output of a data-dependent size gets its memory only once that size is known.
    unknown = set(function.data_dependent_symbols() if isinstance(function, MainOp) else ())
    for value, output in outputs.items():
        if unknown & names_in(shaped(value).shape):
            assert isinstance(value.owner, Operation)
            outputs[value] = emit_before(value.owner, ResizeOp([output], [output.type]))
    return outputs


@dataclass(frozen=True)
class _WritesDestinations(RewritePattern, ABC):
    outputs: dict[SSAValue, SSAValue]

    def destinations(self, op: Operation) -> list[SSAValue]:
        """A buffer for each result, which takes over its uses: an output, or else a new one."""
        buffers: list[SSAValue] = []
        for result in op.results:
            if (buffer := self.outputs.get(result)) is None:
                insert_before(op, alloc := AllocOp(types=[_buffer_type(result)]))
                buffer, alloc.location = alloc.result, op.location
            result.replace_all_uses_with(buffer)
            buffers.append(buffer)
        return buffers


class ComputeToNest(_WritesDestinations):
    """%y = compute at [i] { yield %v } -> %y = alloc  nest { store %v, %y[i] }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ComputeOp, rewriter: PatternRewriter) -> None:
        (buffer,), end = self.destinations(op), op.block.last_op
        assert end is not None
        insert_before(end, store := StoreOp.of(op.yielded[0], buffer, op.at.data))
        store.location = end.location
        erase(end)
        rewriter.insert(NestOp(blocks=[op.body.detach_block(0)], over=op.over, role=op.role))
        rewriter.erase(op)


class PassDestinations(_WritesDestinations):
    """%y = call @k(%x) -> %y = alloc  call @k(%x, %y), and likewise for `stair.invoke`"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CallOp | InvokeOp, rewriter: PatternRewriter) -> None:
        if not op.results:
            return
        buffers, properties = self.destinations(op), dict(op.properties)
        if isinstance(op, InvokeOp):
            properties["writes"] = IntAttr(len(buffers))
        rewriter.insert(op.create(operands=[*op.operands, *buffers], properties=properties))
        rewriter.erase(op)


class ReshapeToView(RewritePattern):
    """reshape %x : f32[6] -> view %x : buffer f32[6]"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReshapeOp, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, ViewOp(op.inputs, [_buffer_type(op.result)]))


class ConstantToBuffer(RewritePattern):
    """constant : f32[6] -> constant : buffer f32[6]"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ConstantOp, rewriter: PatternRewriter) -> None:
        if not is_buffer(op.result):
            rewriter.replace_value_with_new_type(op.result, _buffer_type(op.result))
