"""Calling a hand-written kernel from a graph, which takes a copy of its ops at the graph's sizes.

A compute definition with no schedule arrives as a `graph.compute`, which is what `decompose` makes
of a layer, so it fuses like one. One with a schedule, and a kernel of explicit loops, arrive as a
`stair.call`, into which no pass fuses anything.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Block, SSAValue

from ..dialects import loop
from ..dialects.core.errors import InputError, UnsupportedError
from ..dialects.core.interface.calls import described, wrong_call
from ..dialects.core.limits import require_possible
from ..dialects.core.ops import Op, nodes_of, require, set_nodes
from ..dialects.core.rewriting import erase, insert_before
from ..dialects.core.syntax import list_text
from ..dialects.core.types import BufferType, TensorType, scalar_type, shaped
from ..dialects.graph import ComputeOp
from ..dialects.index import LANE, Expr, ceildiv, equal, variable
from ..dialects.loop.scalar import Body
from ..dialects.modules import verify
from ..dialects.program import (
    CallOp,
    ConstantOp,
    Kernel,
    MainOp,
    RequireOp,
    kernels_of,
    main_of,
)
from ..dialects.program.schedule import Parallel, Schedule
from ..targets.descriptions.attribute import has_target
from .op_builder import OpBuilder
from .shapes import substitute_sizes
from .tensor import Operand, Tensor, as_tensor

_CLEARED_LANES = 4
"""So many zeros are stored at once. The target is not known yet, and WGSL has no more lanes."""


def call_kernel(builder: OpBuilder, kernel: ModuleOp, inputs: Sequence[Operand]) -> list[Tensor]:
    """The outputs of a module that a `KernelBuilder` or a `LoopBuilder` has built."""
    module = _own_copy(kernel)
    main, kernels = main_of(module), kernels_of(module)
    tensors = _arguments(builder, main, inputs)
    sizes = _sizes(builder, main, tensors)
    for op in main.preconditions():  # they go first, since they may rule out a divisor of 0
        builder.require((each.substitute(sizes) for each in op.kind.data), op.message.data)
        erase(op)
    substitute_sizes(module, sizes)
    values: dict[SSAValue, SSAValue] = {
        argument: tensor.assume(shaped(argument).shape).value
        for argument, tensor in zip(main.input_values, tensors, strict=True)
    }
    for op in list(main.block.ops)[:-1]:
        copy, results = op.clone(values), op.results
        if isinstance(copy, ConstantOp):
            values[results[0]] = builder.insert(copy)
            continue
        if isinstance(op, CallOp):
            callee = kernels[op.callee_name].clone()
            if main.is_bufferized:
                copy.drop_all_references()
                results = main.output_values
                _clear_outputs(callee, len(results))
                types = [TensorType(shaped(each).data) for each in results]
                copy = CallOp([values[each] for each in main.input_values], types)
            copy.properties["callee"] = SymbolRefAttr(builder.add_kernel(callee))
        for type in map(shaped, results):
            require_possible(type.shape, type.dtype.size)
        builder.add(copy)
        set_nodes(copy, nodes_of(copy) or nodes_of(op))
        values.update(zip(results, copy.results, strict=True))
    return [Tensor(builder, values[each]) for each in main.output_values]


def _own_copy(kernel: object) -> ModuleOp:
    if not isinstance(kernel, ModuleOp):
        fault = f"a kernel is the module that its builder's `build` gives, not {described(kernel)}"
        raise wrong_call(fault, "builder.call_kernel(k.build(result), x, y)")
    verify(module := kernel.clone())
    main = main_of(module)
    ops = [op for op in list(main.block.ops)[:-1] if not isinstance(op, RequireOp)]

    def demand(condition: object, cause: str) -> None:
        require(condition, f"the module can't be called as a kernel: {cause}", UnsupportedError)

    demand(not has_target(module), "it is already lowered for a target")
    demand(not (main.state or main.edge or main.seed), "it has state, strings, lists or a seed")
    for op in ops:
        is_kernel = isinstance(op, ComputeOp | CallOp | ConstantOp)
        demand(is_kernel, f"it has a {op.name}, and not just compute definitions or explicit loops")
    if main.is_bufferized:
        passes_all = [(type(op), *op.operands) for op in ops] == [(CallOp, *main.block.args)]
        demand(passes_all, "on buffers, it must be one call that takes all of them in order")
    return module


def _arguments(builder: OpBuilder, main: MainOp, inputs: Sequence[Operand]) -> list[Tensor]:
    names = main.inputs.data
    fault = f"the kernel's inputs are {list(names)}, but it is given {len(inputs)}"
    require(len(inputs) == len(names), fault, InputError)
    tensors: list[Tensor] = []
    for name, type, given in zip(names, map(shaped, main.input_values), inputs, strict=True):
        tensors.append(tensor := as_tensor(builder, given, type.dtype))
        fits = tensor.element is type.dtype and tensor.rank == len(type.shape)
        wanted, found = (TensorType(x.data).text() for x in (type, shaped(tensor.value)))
        require(fits, f"the kernel's input {name!r} is {wanted}, not {found}", InputError)
    return tensors


def _sizes(builder: OpBuilder, main: MainOp, tensors: Sequence[Tensor]) -> dict[str, Expr]:
    """The graph's size for each of the kernel's symbols. Sizes that share a symbol must be equal,
    which a run checks if it can't be told now."""
    shapes = [shaped(each).shape for each in main.input_values]
    pairs = [p for s, x in zip(shapes, tensors, strict=True) for p in zip(s, x.shape, strict=True)]
    sizes: dict[str, Expr] = {}
    # A number gives better code than a symbol that has to be equal to it.
    for dim, size in sorted(pairs, key=lambda pair: bool(pair[1].names)):
        if dim.variable:
            sizes.setdefault(dim.variable, size)
    for name, shape, tensor in zip(main.inputs.data, shapes, tensors, strict=True):
        wanted = [dim.substitute(sizes) for dim in shape]
        builder.require(
            (c for a, b in zip(wanted, tensor.shape, strict=True) for c in equal(a, b)),
            f"the kernel's input {name!r} must be {list_text(wanted)}, "
            f"not {list_text(tensor.shape)}",
            InputError,
        )
    return sizes


def _clear_outputs(kernel: Kernel, count: int) -> None:
    """Explicit loops may add to an output or skip some of it, so it has to start as zeros."""
    taken = {name for op in kernel.walk() if isinstance(op, Op) for name, _ in op.binds}
    names = (name for n in itertools.count() if (name := f"clear{n}") not in taken)
    directives, body = list(kernel.take().data), Body(start := Block())
    for output in kernel.block.args[-count:]:
        type = shaped(output)
        body.insert(flat := loop.ViewOp([output], [BufferType.of(type.dtype, [type.size])]))
        body.insert(each := loop.ForOp.of(next(names), ceildiv(type.size, _CLEARED_LANES)))
        directives.append(Parallel(each.variable))
        first, inner = variable(each.variable) * _CLEARED_LANES, Body(each.block)
        zeros = inner.constant(0, scalar_type(type.dtype)).broadcast(_CLEARED_LANES).ssa
        at = (first + variable(LANE),)
        inner.insert(whole := loop.IfOp.of((type.size - first - _CLEARED_LANES,), True))
        whole.then.block.add_op(loop.StoreOp.of(zeros, flat.result, at))
        inside = (type.size - at[0] - 1,)
        whole.otherwise.block.add_op(loop.StoreOp.of(zeros, flat.result, at, inside))
    assert kernel.block.first_op is not None
    insert_before(kernel.block.first_op, *(start.detach_op(op) for op in list(start.ops)))
    kernel.schedule = Schedule.of(directives)
