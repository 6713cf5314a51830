from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntAttr, IntsAttr
from ...dialects.core.ops import extents_around
from ...dialects.core.rewriting import emit_before, insert_before, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.graph import ComputeOp
from ...dialects.index import ZERO, Expr, linearize, product, simplify, variable
from ...dialects.loop import LoadOp
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.roles import AxisRole, Packing, Role
from ...dialects.loop.scalar import Body, Value
from ...dialects.program import MainOp
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..analysis.dataflow import constant_values, loads_of, ops_of
from ..analysis.estimates import points, size_estimate
from ..analysis.strides import axes_of, by_stride, is_affine, linearized_axes, stride_estimate
from ..base import MainPass
from ..scheduling.rules.general import contiguous_runs
from ..scheduling.rules.gpu import panel_columns
from ..scheduling.rules.register_tile import register_tile
from .computes import Point, compute, inside


@dataclass(frozen=True)
class AssignLayouts(MainPass):
    """Choose the order of each tensor's dimensions in memory, and pack the weights.

    A contraction with weights runs its vectors along an axis of the weights, such as a
    convolution's filters, so it stores that dimension last and wants the summed dimension of its
    other operand last. Other computes follow their largest operand. A compute can read and write
    any layout, so changing one only permutes indices; only a model's inputs may need a copy.

        y[k, h, w] = sum(c) x[c, h, w] * weights[k, c]

    becomes

        packed = graph.pack weights axis 0 block 16 order [0, 1]
        y[h, w, k] = sum(c) x[h, w, c] * packed[k floordiv 16, c, k mod 16]

    and the contraction's role says so: `packed operand 1 axis k block 16`.
    """

    name = "assign-layouts"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, constants = target_of(module), constant_values(main)
        computes = ops_of(main, ComputeOp)
        layers = {op: layer for op in computes if (layer := _layer(op, constants, target))}
        wanted: dict[SSAValue, list[int]] = {}
        for layer in layers.values():
            wanted.setdefault(layer.data.source, layer.wanted_dims())

        transforms = {op: axis for op in computes if (axis := _transform_axis(op))}
        for op, axis in transforms.items():
            for load in op.loads():
                wanted.setdefault(load.source, _dims_with(load.indices, axis))
        moved: set[SSAValue] = set()
        for op in computes:
            if op in layers:
                last = _dims_with(op.at.data, layers[op].axis)
            elif op in transforms:
                last = _dims_with(op.at.data, transforms[op])
            else:
                last = wanted.get(op.result) or _dims_like_operand(op, moved)
            if _move_last(op, last):
                moved.add(op.result)

        packed: dict[tuple[object, ...], SSAValue] = {}
        for op, axis in transforms.items():
            _copy_for_transform(op, axis)
        for op in computes:
            if (layer := layers.get(op)) is not None:
                _copy_if_awkward(layer)
            for reduction in op.reductions():
                first = layer.data if layer else next(reduction.loads(), None)
                if first is not None and first.parent is not None:
                    extents = dict(reduction.axes)
                    order = by_stride(first.offset, extents)
                    reduction.axes = tuple((name, extents[name]) for name in order)
            if layer is not None and layer.weights.source in constants:
                _pack(layer, target, packed)


@dataclass(frozen=True)
class _Layer:
    """A contraction of data with weights, and the axis along which it will run its vectors."""

    op: ComputeOp
    operand: int
    axis: str
    lanes: int

    @property
    def contraction(self) -> Contraction:
        found = Contraction.of(self.op)
        assert found is not None
        return found

    @property
    def weights(self) -> LoadOp:
        return self.contraction.operands[self.operand]

    @property
    def data(self) -> LoadOp:
        return self.contraction.operands[1 - self.operand]

    def wanted_dims(self) -> list[int]:
        """The dimensions of the data that should come last. Too few channels are not worth it."""
        if self.axis in axes_of(self.data):
            return _dims_with(self.data.indices, self.axis)
        summed, extents = self.op.axes_with_role(AxisRole.REDUCTION), self.contraction.extents
        channels = [(size_estimate(extents[name]), name) for name in summed]
        size, name = max(channels, default=(0, ""))
        return _dims_with(self.data.indices, name) if size >= self.lanes else []


def _layer(op: ComputeOp, constants: set[SSAValue], target: Target) -> _Layer | None:
    contraction = Contraction.of(op)
    if contraction is None:
        return None
    sliding, extents = op.axes_with_role(AxisRole.SLIDING), dict(op.axes)
    for operand in (1, 0):
        load, own = contraction.operands[operand], contraction.own_axes(operand)
        is_filter = bool(sliding) and operand == 1
        axes = own or [name for name in extents if name in axes_of(load)]
        if axes and (load.source in constants or is_filter):
            axis = max(axes, key=lambda name: size_estimate(extents[name]))
            layer = _Layer(op, operand, axis, target.lanes(contraction.dtype))
            return None if _suits_the_caller(layer) else layer
    return None


def _suits_the_caller(layer: _Layer) -> bool:
    """Whether both its data and its result are in the caller's layout, and have long runs in
    common, along which vectors can go with no copy of either."""
    op, data = layer.op, layer.data
    if isinstance(data.source.owner, Operation) or loads_of(op.result) is not None:
        return False
    run, extents = next(reversed(contiguous_runs(op)), list[str]()), dict(op.axes)
    along = (
        bool(run)
        and run[-1] not in axes_of(layer.weights)
        and stride_estimate(data.offset, run[-1]) == 1
    )
    return (
        along
        and not data.conditions
        and size_estimate(product(map(extents.__getitem__, run))) >= 32
    )


def _transform_axis(op: ComputeOp) -> str | None:
    """A transform runs its vectors along its channels."""
    columns = op.axes_with_role(AxisRole.COLUMN) if op.has_role(Role.TRANSFORM) else []
    return next(iter(columns), None)


def _dims_with(indices: Point, axis: str) -> list[int]:
    return [dim for dim, index in enumerate(indices) if axis in index.names]


def _dims_like_operand(op: ComputeOp, moved: set[SSAValue]) -> list[int]:
    """The dimensions that run along the last one of the largest operand whose layout changed."""
    loads = [load for load in op.loads() if load.source in moved]
    if not loads:
        return []
    largest = max(loads, key=lambda load: size_estimate(shaped(load.source).size))
    along = [name for name, _ in op.axes if stride_estimate(largest.offset, name) == 1]
    return _dims_with(op.at.data, along[0]) if along else []


def _order(rank: int, last: list[int]) -> list[int]:
    return [dim for dim in range(rank) if dim not in last] + last


def _is_last(value: SSAValue, dims: list[int]) -> bool:
    shape = shaped(value).shape
    real = [dim for dim in _order(len(shape), dims) if shape[dim] != 1]
    return real == sorted(real)


def _move_last(op: ComputeOp, dims: list[int]) -> bool:
    """Permute the result, unless the caller sees it or a reduction would then have to divide."""
    loads = loads_of(op.result)
    if loads is None or _is_last(op.result, dims):
        return False
    order = _order(len(op.type.shape), dims)
    shape = [op.type.shape[d] for d in order]
    for load in loads:
        position = linearize([load.indices[d] for d in order], shape)
        in_reduction = not isinstance(load.parent_op(), ComputeOp)
        if in_reduction and not is_affine(position, extents_around(load)):
            return False
    for load in loads:
        load.indices = [load.indices[d] for d in order]
    op.at = IndicesAttr(tuple(op.at.data[d] for d in order))
    Rewriter.replace_value_with_new_type(op.result, TensorType.of(op.type.dtype, shape))
    return True


def _copy_if_awkward(layer: _Layer) -> None:
    """Copy data that is still in the wrong order, or that has too few channels to pay for masks."""
    load, dims = layer.data, layer.wanted_dims()
    type, extents = shaped(load.source), extents_around(load)
    reorder = not _is_last(load.source, dims)
    pad = bool(load.conditions) and (not dims or (reorder and layer.axis not in axes_of(load)))
    if not (reorder or pad) or not all(is_affine(index, extents) for index in load.indices):
        return

    starts, shape = [ZERO] * len(type.shape), list(type.shape)
    own_mask = set(load.conditions) <= set(inside(load.source, load.indices))
    forwards = all(c > 0 for index in load.indices for monomial, c in index.terms if monomial)
    if pad := pad and own_mask and forwards:
        first = dict.fromkeys(extents, ZERO)
        last = {name: extent - 1 for name, extent in extents.items()}
        starts = [index.substitute(first) for index in load.indices]
        ends = [index.substitute(last) for index in load.indices]
        shape = [simplify(end - start + 1) for start, end in zip(starts, ends, strict=True)]
    elif not reorder:
        return
    order = _order(len(shape), dims)

    def element(body: Body, at: Point) -> Value:
        indices = [at[order.index(dim)] + start for dim, start in enumerate(starts)]
        return body.load(load.source, indices, inside(load.source, indices), load.fill_value)

    copy = compute(layer.op, type.dtype, tuple(shape[d] for d in order), element)
    indices = [load.indices[d] - starts[d] for d in order]
    _reload(load, LoadOp.of(copy, indices, () if pad else load.conditions, load.fill))


def _copy_for_transform(op: ComputeOp, axis: str) -> None:
    """It reads each element several times, so data in the wrong order is worth a copy."""
    source = next(op.loads()).source
    loads, type = [load for load in op.loads() if load.source is source], shaped(source)
    if not _is_last(source, dims := _dims_with(loads[0].indices, axis)):
        order = _order(len(type.shape), dims)

        def element(body: Body, at: Point) -> Value:
            return body.load(source, [at[order.index(dim)] for dim in range(len(order))])

        copy = compute(op, type.dtype, tuple(type.shape[d] for d in order), element)
        for load in loads:
            load.operands[0], load.indices = copy, [load.indices[d] for d in order]


def _pack(layer: _Layer, target: Target, packed: dict[tuple[object, ...], SSAValue]) -> None:
    """Lay the weights out in the order in which a register tile reads them."""
    load, contraction = layer.weights, layer.contraction
    used = tuple((name, n) for name, n in contraction.extents.items() if name in axes_of(load))
    stored = linearized_axes(load.offset, used)
    type = shaped(load.source)
    if stored is None or load.conditions or points(used) != type.size or type.size == 0:
        return
    names = [name for name, _ in stored]
    summed = [name for name, _ in contraction.reduction.axes if name in names]
    outer = [name for name in names if name not in summed and name != layer.axis]
    order = tuple(map(names.index, [*outer, layer.axis, *summed]))
    if target.is_gpu:
        block = panel_columns(size_estimate(contraction.extents[layer.axis]), target)
    else:
        block = register_tile(contraction, layer.operand, layer.axis, target).columns

    key = (load.source, stored, order, block)
    if key not in packed:
        split = TensorType.of(type.dtype, [extent for _, extent in stored])
        source = load.source
        if split != type:
            source = emit_before(layer.op, graph.ReshapeOp.of(source, type=split))
        how = {"axis": IntAttr(names.index(layer.axis)), "block": IntAttr(block)}
        pack = graph.PackOp.of(source, order=IntsAttr(order), type=None, **how)
        packed[key] = emit_before(layer.op, pack)
    axis: Expr = variable(layer.axis)
    indices = [*map(variable, outer), axis // block, *map(variable, summed), axis % block]
    _reload(load, LoadOp.of(packed[key], indices))
    assert layer.op.role is not None
    layer.op.role = layer.op.role.with_packing(Packing(layer.operand, layer.axis, block))


def _reload(old: LoadOp, new: LoadOp) -> None:
    insert_before(old, new)
    simplify_indices(new)
    replace(old, new.result)
