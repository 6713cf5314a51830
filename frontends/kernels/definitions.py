"""Kernels as definitions: each element of a result as a function of its indices."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects.core.attributes import Axes, AxesAttr, IndicesAttr
from ...dialects.core.interface.calls import public_methods
from ...dialects.core.ops import nodes_of, require, set_nodes
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import TensorType
from ...dialects.graph import ComputeOp
from ...dialects.graph.kinds import ReduceKind
from ...dialects.graph.outlining import outline
from ...dialects.index import equal, variable
from ...dialects.loop import YieldOp
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.contraction import assign_reduction_role, window_in_indices
from ...dialects.loop.scalar import Value
from ...dialects.modules import verify
from ...dialects.program import main_of
from ..builder import GraphBuilder
from ..shapes import identifier
from ..tensor import Tensor
from .elements import Array, Builder, Element, Extents, Operand
from .indices import Index
from .schedules import Scheduler


class Result(Array):
    """What `compute` defines. Until `schedule` is used, Stair fuses and schedules it by itself."""

    def __init__(self, builder: Builder, name: str, op: ComputeOp) -> None:
        super().__init__(builder, name, op.result)
        self.schedule = Scheduler(name, op)


@public_methods("input", "compute", "einsum")
class KernelBuilder(Builder):
    """Collects compute definitions into a module that `stair.compile` takes."""

    def __init__(self) -> None:
        super().__init__()
        self._graph = GraphBuilder()
        self._results: dict[str, Result] = {}

    def input(self, name: str, shape: Sequence[int | str], dtype: DTypeLike = np.float32) -> Array:
        """A string in `shape` names a size that is known only at run time."""
        return Array(self, name, self._graph.input(name, shape, dtype).value)

    def constant(self, value: ArrayLike, name: str = "constant") -> Array:
        return Array(self, name, self._graph.constant(value, name).value)

    def compute(self, name: str, shape: Extents, element: Callable[..., Operand]) -> Result:
        """A tensor whose elements `element` gives. Its parameters name the axes."""
        self._start(name)
        return self._define(name, self.axes_for(element, shape), element)

    def einsum(self, name: str, equation: str, *operands: Array) -> Result:
        """A sum of products, such as "il,ljk->ijk". The subscripts name the axes."""
        self._start(name)
        text = equation.replace(" ", "")
        valid = re.fullmatch(r"[a-zA-Z]*(,[a-zA-Z]*)*->[a-zA-Z]*", text)
        require(valid, f'{equation!r} is not an equation such as "ik,kj->ij"')
        *inputs, output = re.split(",|->", text)
        require(len(inputs) == len(operands), f"{equation!r} takes {len(inputs)} operands")
        sizes: dict[str, Index] = {}
        for letters, array in zip(inputs, operands, strict=True):
            require(len(letters) == len(array.shape), f"{letters!r} does not index {array}")
            for letter, dim in zip(letters, array.shape, strict=True):
                first = sizes.setdefault(letter, dim)
                misfit = f"in {name!r}, the subscript {letter} can't be both {first} and {dim}"
                self._graph.require(equal(first.expr, dim.expr), misfit)
        message = f"the result's subscripts {output!r} must be distinct, and be the operands' too"
        require(len(set(output) & set(sizes)) == len(output), message)

        def axes(letters: Sequence[str]) -> Axes:
            return tuple((self.new_name(letter), sizes[letter].expr) for letter in letters)

        def product(*_: Index) -> Element:
            pairs = zip(inputs, operands, strict=True)
            factors = (x[tuple(Index(variable(each)) for each in letters)] for letters, x in pairs)
            return functools.reduce(Element.__mul__, factors)

        def total(*_: Index) -> Element:
            return self.reduce_over(ReduceKind.ADD, summed, product) if summed else product()

        summed = axes([letter for letter in sizes if letter not in output])
        return self._define(name, axes(output), total)

    def build(self, *outputs: Result) -> ModuleOp:
        """The module that computes the outputs, under their names."""
        require(
            all(each.builder is self for each in outputs), "a result belongs to another builder"
        )
        module = self._graph.build({each.name: Tensor(self._graph, each.value) for each in outputs})
        main = main_of(module)
        for number, op in enumerate([op for op in main.block.ops if isinstance(op, ComputeOp)]):
            (name,) = nodes_of(op)
            if (schedule := self._results[name].schedule.apply_to(op)) is not None:
                kernel = outline([op], f"{identifier(name)}{number}")
                kernel.schedule = schedule
                insert_before(main, kernel)
        verify(module)
        return module

    def reduction(self, kind: str, axes: Axes, term: Value) -> Value:
        _require_sizes(axes)
        return self.body.reduce(kind, axes, term)

    def _start(self, name: str) -> None:
        require(not self.bodies, "one compute can't be defined inside another")
        require(name not in self._results, f"there is already a result {name!r}")
        self._names.clear()

    def _define(self, name: str, axes: Axes, function: Callable[..., Operand]) -> Result:
        _require_sizes(axes)
        with self.inside(block := Block()):
            element = self.at_axes(function, axes)
            block.add_op(YieldOp([self.use(element).ssa]))
        erase_unused(block)
        type = TensorType.of(element.kind, [extent for _, extent in axes])
        at = IndicesAttr(tuple(variable(axis) for axis, _ in axes))
        op = ComputeOp((), [type], [block], over=AxesAttr(axes), at=at)
        assign_reduction_role(op, window_in_indices(op))
        set_nodes(op, [name])
        self._graph.require(
            (extent for _, extent in axes), f"the shape of {name!r} can't be negative"
        )
        self._graph.insert(op)
        self._results[name] = Result(self, name, op)
        return self._results[name]


def _require_sizes(axes: Axes) -> None:
    for name, extent in axes:
        is_invariant = all(each.startswith("?") for each in extent.names)
        require(
            is_invariant, f"the extent of {name} can't depend on another axis; mask with `where`"
        )
