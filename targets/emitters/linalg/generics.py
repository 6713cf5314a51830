"""A `graph.compute` as `linalg.generic`s: one for each reduction, and one for what follows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....dialects import graph, loop
from ....dialects.core.attributes import Axes
from ....dialects.core.diagnostics import blame
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.types import as_scalar, dtype_of
from ....dialects.index import (
    ONE,
    ZERO,
    Expr,
    Shape,
    linearize,
    maximum,
    minimum,
    product,
    simplify,
    simplify_conditions,
    variable,
    within,
)
from ....dialects.loop.scalar import identity
from .scalars import converted, scalar_op
from .writer import Held, Writer, element_text, typed

Indices = tuple[Expr, ...]

_COMBINERS = {
    "add": ("addf", "addi"),
    "mul": ("mulf", "muli"),
    "max": ("maximumf", "maxsi"),
    "min": ("minimumf", "minsi"),
    "umax": ("maximumf", "maxui"),
    "umin": ("minimumf", "minui"),
}
"""For floats, then for integers."""


def compute(out: Writer, op: graph.ComputeOp, tensors: Mapping[SSAValue, Held]) -> Held:
    axes, at, shape = op.axes, op.at.data, op.type.shape
    pairs = zip(at, shape, strict=True)
    if not (op.is_plain and all(dict(axes).get(str(i), ONE) == dim for i, dim in pairs)):
        axes = _in_memory_order(op)
        at, shape = _point(axes), _sizes(axes)
    (value,), dtype = op.yielded, op.type.dtype
    reduction = value.owner
    if isinstance(reduction, loop.ReduceOp) and not reduction.operands and not dtype.is_half:
        result = _reduced(out, tensors, {}, reduction, axes, at, shape)
    else:
        generic = _Generic(out, tensors, {}, axes, ())
        result = generic.value(value)
        if dtype.is_half:
            result = converted(generic.body, "bitcast", result, DType.i16, dtype)
        result = generic.finish(out.empty(dtype, shape), at, out.fresh(), result)
    return out.reshaped(result, op.type.shape)


def _point(axes: Axes) -> Indices:
    return tuple(variable(name) for name, _ in axes)


def _sizes(axes: Axes) -> Shape:
    return tuple(extent for _, extent in axes)


def _in_memory_order(op: graph.ComputeOp) -> Axes:
    """The axes in the order in which a tensor over them has the result's elements."""
    offset, left, found = (
        simplify(op.offset, dict(op.axes)),
        dict(op.axes),
        list[tuple[str, Expr]](),
    )
    while name := next((n for n in left if offset.stride(n) == product(_sizes((*found,)))), None):
        found.insert(0, (name, left.pop(name)))
    axes = (*left.items(), *found)
    fits = simplify(linearize(_point(axes), _sizes(axes)) - offset, dict(axes)) == 0
    require(fits, f"no map of linalg writes a result at {op.at.text()}", UnsupportedError)
    return axes


def _reduced(
    out: Writer,
    tensors: Mapping[SSAValue, Held],
    totals: dict[Operation, tuple[Held, Indices]],
    op: loop.ReduceOp,
    axes: Axes,
    at: Indices,
    shape: Shape,
) -> Held:
    dtype = dtype_of(op.result.type)
    start, empty = out.constant(identity(op.kind.data, dtype), dtype), out.empty(dtype, shape)
    fill = f"linalg.fill ins({start} : {op.result.type}) outs({typed([empty])}) -> "
    initial = out.tensor(fill, dtype, shape)
    generic, partial = _Generic(out, tensors, totals, axes, op.axes), out.fresh()
    return generic.finish(initial, at, partial, generic.combined(op, partial, op.yielded[0]))


class _Generic:
    """One `linalg.generic`. It takes in the ops that the values asked of it depend on."""

    def __init__(
        self,
        out: Writer,
        tensors: Mapping[SSAValue, Held],
        totals: dict[Operation, tuple[Held, Indices]],
        parallel: Axes,
        reduced: Axes,
    ) -> None:
        self._out, self._tensors, self._totals = out, tensors, totals
        self._axes, self._parallel = (*parallel, *reduced), len(parallel)
        self._extents = dict(self._axes)
        self._inputs: dict[tuple[Held, Indices], str] = {}
        self._values: dict[SSAValue, str] = {}
        self.body = Writer(out)
        for number, (name, _) in enumerate(self._axes):
            self.body.variables[name] = f"linalg.index {number} : index"

    def value(self, wanted: SSAValue) -> str:
        waiting = [wanted]
        while waiting:
            op = waiting[-1].owner
            assert isinstance(op, Operation)
            scalars = op.bound if isinstance(op, loop.LoadOp) else op.operands
            if missing := [each for each in scalars if each not in self._values]:
                waiting += reversed(missing)
            elif (value := waiting.pop()) not in self._values:
                with blame(op):
                    self._values[value] = self._write(op, [self._values[x] for x in scalars])
        return self._values[wanted]

    def combined(self, op: loop.ReduceOp, partial: str, term: SSAValue) -> str:
        name = _COMBINERS[op.kind.data][not dtype_of(term.type).is_float]
        return self.body.op(f"arith.{name} {partial}, {self.value(term)} : {term.type}")

    def _write(self, op: Operation, operands: list[str]) -> str:
        if isinstance(op, loop.LoadOp):
            return self._load(op, operands)
        if not isinstance(op, loop.ReduceOp):
            return scalar_op(self.body, op, operands)
        if op not in self._totals:
            axes = tuple(axis for axis in self._axes if axis[0] in _bound_around(op))
            at, shape = _point(axes), _sizes(axes)
            total = _reduced(self._out, self._tensors, self._totals, op, axes, at, shape)
            self._totals[op] = total, at
        total = self._input(*self._totals[op])
        return self.combined(op, total, op.operands[0]) if operands else total

    def _input(self, x: Held, at: Indices) -> str:
        if (x, at) not in self._inputs:
            self._inputs[x, at] = self._out.fresh()
        return self._inputs[x, at]

    def _load(self, op: loop.LoadOp, bound: list[str]) -> str:
        x = self._tensors[op.source]
        operand = None if bound else self._as_operand(op, x)
        value = self._input(*operand) if operand else self._extracted(op, x, bound)
        if x.dtype.is_half:
            value = converted(self.body, "bitcast", value, x.dtype, DType.i16)
        if operand or not op.conditions:
            return value
        mask = self.body.predicate(op.conditions)
        fill = self.body.constant(as_scalar(op.fill_value, x.dtype), dtype_of(op.result.type))
        return self.body.op(f"arith.select {mask}, {value}, {fill} : {op.result.type}")

    def _as_operand(self, op: loop.LoadOp, x: Held) -> tuple[Held, Indices] | None:
        """The tensor and its map, if the indices are affine and a mask only stands for padding."""
        extents, at = self._extents, op.indices
        terms = [term for index in at for term in index.terms if term[0]]
        if not all(len(atoms) == 1 and atoms[0] in extents and c > 0 for atoms, c in terms):
            return None
        before = after = (ZERO,) * len(at)
        if op.conditions:
            inside = [c for index, dim in zip(at, x.shape, strict=True) for c in within(index, dim)]
            masks = (set(simplify_conditions(each, extents)) for each in (inside, op.conditions))
            if next(masks) != next(masks):
                return None
            last = {name: extent - 1 for name, extent in extents.items()}
            ends = (i.substitute(last) + 1 - dim for i, dim in zip(at, x.shape, strict=True))
            before = tuple(ZERO + max(-index.constant_term, 0) for index in at)
            after = tuple(simplify(maximum(end, 0)) for end in ends)
        at = tuple(index + amount for index, amount in zip(at, before, strict=True))
        for index, *parts in zip(at, before, x.shape, after, strict=True):
            if index.variable and extents[index.variable] != sum(parts, ZERO):
                return None
        return self._out.padded(x, before, after, op.fill_value), at

    def _extracted(self, op: loop.LoadOp, x: Held, bound: list[str]) -> str:
        for number, (name, value) in enumerate(zip(bound, op.bound, strict=True)):
            self.body.variables[f"%{number}"] = f"arith.index_cast {name} : {value.type} to index"
        at = op.indices
        if op.conditions:  # it reads in any case, so the place must exist
            extra = tuple(ZERO if dim.constant else ONE for dim in x.shape)
            x = self._out.padded(x, (ZERO,) * len(at), extra, 0)
            pairs = zip(at, x.shape, strict=True)
            at = [simplify(minimum(maximum(i, 0), dim - 1), self._extents) for i, dim in pairs]
        indices = ", ".join(map(self.body.index, at))
        return self.body.op(f"tensor.extract {x.name}[{indices}] : {x.type}")

    def finish(self, initial: Held, at: Indices, partial: str, result: str) -> Held:
        given = {
            index.variable for _, indices in (*self._inputs, (initial, at)) for index in indices
        }
        if unknown := tuple(axis for axis in self._axes if axis[0] not in given):
            # As in linalg's poolings, an operand that is never read gives these extents.
            self._input(self._out.empty(initial.dtype, _sizes(unknown)), _point(unknown))
        operands = [*self._inputs.items(), ((initial, at), partial)]
        maps = ", ".join(self._map(indices) for (_, indices), _ in operands)
        kinds = ['"parallel"'] * self._parallel
        kinds += ['"reduction"'] * (len(self._axes) - self._parallel)
        text = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{', '.join(kinds)}]}}"
        text += f" ins({typed([x for x, _ in self._inputs])})" if self._inputs else ""
        arguments = (f"{name}: {element_text(x.dtype)}" for (x, _), name in operands)
        body = self.body.region(arguments, f"linalg.yield {result} : {element_text(initial.dtype)}")
        text += f" outs({typed([initial])}) {body} -> "
        return self._out.tensor(text, initial.dtype, initial.shape)

    def _map(self, indices: Sequence[Expr]) -> str:
        loops = {name: variable(f"d{number}") for number, name in enumerate(self._extents)}
        results = ", ".join(str(index.substitute(loops)) for index in indices)
        return f"affine_map<({', '.join(map(str, loops.values()))}) -> ({results})>"


def _bound_around(op: Operation) -> set[str]:
    parent = op.parent_op()
    if not isinstance(parent, loop.Structured):
        return set()
    return {name for name, _ in parent.axes} | _bound_around(parent)
