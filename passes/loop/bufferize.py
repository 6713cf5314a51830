from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects import graph
from ...dialects.core.attributes import IntAttr
from ...dialects.core.diagnostics import blame, blamed
from ...dialects.core.errors import Error
from ...dialects.core.ops import derive_from, describe, require
from ...dialects.core.rewriting import emit_before, erase, insert_before, replace
from ...dialects.core.types import BufferType, TensorType, shaped
from ...dialects.index import names_in
from ...dialects.loop import AllocOp, NestOp, ResizeOp, StoreOp, ViewOp
from ...dialects.program import CallOp, ConstantOp, Function, InvokeOp, MainOp, is_buffer
from .control_flow import lower_control


@dataclass(frozen=True)
class Bufferize(ModulePass):
    """Give each tensor a buffer. Results become trailing arguments, and reshapes become views.

    Branches and loops pass their tensors on by copies, and their sizes by `stair.bind`.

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
        functions = [each for each in op.ops if isinstance(each, Function)]
        for function in functions:
            with blame(function):
                _check(function)
        for function in functions:
            _bufferize(function)


def _check(function: Function) -> None:
    for op in function.walk():
        if isinstance(op, graph.Named) and not isinstance(op, graph.ReshapeOp):
            fault = f"{describe(op)} is left: run decompose and evaluate-weights before bufferize"
            raise blamed(Error(fault), op)
    results = function.terminator.operands
    written = all(isinstance(value.owner, graph.ComputeOp | CallOp | InvokeOp) for value in results)
    require(
        written and len(set(results)) == len(results),
        "each result must be computed on its own: run outline-kernels before bufferize",
    )


def _buffer_type(value: SSAValue) -> BufferType:
    return BufferType(shaped(value).data)


def _bufferize(function: Function) -> None:
    block, end = function.block, function.terminator
    for argument in block.args:
        if not is_buffer(argument):
            Rewriter.replace_value_with_new_type(argument, _buffer_type(argument))
    late = set(function.data_dependent_symbols() if isinstance(function, MainOp) else ())
    outputs: dict[SSAValue, SSAValue] = {
        value: block.insert_arg(_buffer_type(value), len(block.args)) for value in end.operands
    }
    end.operands = []
    for value, output in outputs.items():
        if late & names_in(shaped(value).shape):
            assert isinstance(value.owner, Operation)
            outputs[value] = emit_before(value.owner, ResizeOp([output], [output.type]))
    _bufferize_block(block, outputs)


def _bufferize_block(block: Block, outputs: dict[SSAValue, SSAValue]) -> None:
    for op in list(block.ops):
        if isinstance(op, graph.Control):
            for region in op.regions:
                _bufferize_block(region.block, outputs)
            lower_control(op)
            continue
        if not any(isinstance(type, TensorType) for type in op.result_types):
            continue
        if isinstance(op, ConstantOp):
            Rewriter.replace_value_with_new_type(op.result, _buffer_type(op.result))
            continue
        if isinstance(op, graph.ReshapeOp):
            replace(op, emit_before(op, ViewOp(op.inputs, [_buffer_type(op.result)])))
            continue
        for result in op.results:
            if result not in outputs:
                insert_before(op, alloc := AllocOp(types=[_buffer_type(result)]))
                outputs[result] = alloc.result
            result.replace_all_uses_with(outputs[result])
        buffers = [outputs[result] for result in op.results]
        if isinstance(op, graph.ComputeOp):
            made = _nest(op, buffers[0])
        elif isinstance(op, InvokeOp):
            properties = op.properties | {"writes": IntAttr(len(buffers))}
            made = InvokeOp([*op.operands, *buffers], (), (), **properties)
        else:
            made = CallOp([*op.operands, *buffers], (), (), **op.properties)
        derive_from(made, op)
        insert_before(op, made)
        erase(op)


def _nest(op: graph.ComputeOp, buffer: SSAValue) -> NestOp:
    store, end = StoreOp.of(op.yielded[0], buffer, op.at.data), op.block.last_op
    assert end is not None
    insert_before(end, store)
    erase(end)
    return NestOp(blocks=[op.body.detach_block(0)], over=op.over, role=op.role)
