"""Building a graph in Python."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from ..dialects.core.attributes import IndexAttr, TextAttr, TextsAttr
from ..dialects.core.dtypes import DType
from ..dialects.core.interface.calls import public_methods
from ..dialects.core.interface.edge import Edge
from ..dialects.core.limits import require_possible
from ..dialects.core.ops import require, set_nodes
from ..dialects.core.types import TensorType
from ..dialects.index import Index, expr, is_nonnegative
from ..dialects.loop.cleanup import erase_unused
from ..dialects.modules import new_module
from ..dialects.program import CallOp, EdgeAttr, InvokeOp, MainOp, ReturnOp
from .edge import Encoded
from .first_release import FirstReleaseMethods
from .inlining import call_kernel
from .tensor import Operand, Tensor, as_tensor, concat, constant, einsum, elementwise, emit, where


@public_methods("input", "node", "call", "build")
class GraphBuilder(FirstReleaseMethods):
    """Collects ops on tensors into a module that `stair.compile` takes.

    Ops on small constants and on shapes are folded as they are built.
    """

    def input(
        self, name: str, shape: Sequence[Index | str], dtype: DType | DTypeLike = np.float32
    ) -> Tensor:
        """Declare an input. A string in `shape` names a size that is known only at run time."""
        require(name not in self.inputs, f"there is already an input {name!r}")
        dims = [self._symbols[dim] if isinstance(dim, str) else expr(dim) for dim in shape]
        require(all(map(is_nonnegative, dims)), f"the input {name!r} has a negative dimension")
        type = TensorType.of(DType.of(dtype), dims)
        require_possible(type.shape, type.dtype.size)
        self.inputs[name] = self._top.block.insert_arg(type, len(self.inputs))
        return Tensor(self, self.inputs[name])

    def constant(self, value: ArrayLike, name: str = "constant") -> Tensor:
        """A copy of `value` as a constant."""
        return constant(self, value, name)

    def build(self, outputs: Tensor | Mapping[str, Operand]) -> ModuleOp:
        """The module that computes the named outputs. A single tensor is named "output"."""
        named = {"output": outputs} if isinstance(outputs, Tensor) else outputs
        end = ReturnOp([as_tensor(self, tensor).value for tensor in named.values()])
        source = self._scope.block
        block = Block(arg_types=source.arg_types)
        for old, new in zip(source.args, block.args, strict=True):
            new.name_hint = old.name_hint
        copies: dict[SSAValue, SSAValue] = dict(zip(source.args, block.args, strict=True))
        block.add_ops([op.clone(copies) for op in (*source.ops, end)])
        end.drop_all_references()
        erase_unused(block)
        names = TextsAttr(tuple(self.inputs)), TextsAttr(tuple(named))
        seed = self._seed and IndexAttr(self._seed)
        ports = tuple(x.port(name) for name, x in named.items() if isinstance(x, Encoded))
        edge = Edge(tuple(self.input_ports), (*ports, *self.output_ports), tuple(self.strings))
        main = MainOp(blocks=[block], inputs=names[0], outputs=names[1], seed=seed)
        main.edge = EdgeAttr(edge) if edge else None
        # A branch or a loop's body may have been built and then given up, with its calls.
        called = dict.fromkeys(op.callee_name for op in main.walk() if isinstance(op, CallOp))
        return new_module(*(self._kernels[name].clone() for name in called), main)

    @contextmanager
    def node(self, name: str) -> Generator[None]:
        """Name the ops built inside. The name follows them into kernels and error messages."""
        outer, self._node = self._node, (name,)
        try:
            yield
        finally:
            self._node = outer

    def where(self, condition: Operand, if_true: Operand, if_false: Operand) -> Tensor:
        """Each element from `if_true` where the condition is true, and else from `if_false`."""
        return where(as_tensor(self, condition), if_true, if_false)

    def concat(self, tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
        """Join tensors along an axis that they have."""
        return concat([as_tensor(self, each) for each in tensors], axis)

    def einsum(self, equation: str, a: Tensor, b: Tensor) -> Tensor:
        """A contraction of two tensors, such as "ik,kj->ij". The result's subscripts are given."""
        return einsum(equation, as_tensor(self, a), as_tensor(self, b))

    def elementwise(self, function: str, *operands: Operand) -> Tensor:
        """Apply a function of `graph.elementwise` to operands that broadcast together."""
        return elementwise(self, function, *operands)

    def call(
        self,
        function: str,
        inputs: Sequence[Operand],
        shape: Sequence[Index],
        dtype: DType | DTypeLike = np.float32,
    ) -> Tensor:
        """A packed call of the function that `stair.register_function` gives this name. It gets the
        inputs, and then an array of `shape` to fill."""
        self.require(map(expr, shape), f"the shape of the result of {function!r} can't be negative")
        type = TensorType.of(DType.of(dtype), shape)
        op = InvokeOp(
            [as_tensor(self, each).value for each in inputs], [type], kind=TextAttr(function)
        )
        set_nodes(op, self._node)
        return emit(self, op)

    def call_kernel(self, kernel: ModuleOp, *inputs: Operand) -> Tensor | tuple[Tensor, ...]:
        """The output of what a `KernelBuilder` or a `LoopBuilder` has built, or a tuple if there
        are several. The kernel's symbolic sizes become those of the inputs."""
        outputs = call_kernel(self, kernel, inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
