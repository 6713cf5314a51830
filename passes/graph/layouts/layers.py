"""The ops that choose a layout: layers with weights, and transforms."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ....dialects.graph import ComputeOp
from ....dialects.index import product
from ....dialects.loop import LoadOp
from ....dialects.loop.contraction import Contraction
from ....dialects.loop.roles import AxisRole, Role
from ....targets.descriptions.costs import Costs
from ....targets.descriptions.record import Target
from ...analysis.dataflow import loads_of
from ...analysis.estimates import size_estimate
from ...analysis.strides import axes_of, stride_estimate
from ...scheduling.description import contiguous_runs
from .dimensions import dims_with


@dataclass(frozen=True)
class Layer:
    """A contraction of data with weights, and the axis along which it will run its vectors."""

    op: ComputeOp
    operand: int
    axis: str
    lanes: int

    @staticmethod
    def of(op: ComputeOp, constants: set[SSAValue], target: Target, costs: Costs) -> Layer | None:
        """The weights are an operand that is constant, or the filters of a convolution."""
        contraction = Contraction.of(op)
        if contraction is None or contraction.scales_blocks:  # that one is packed already
            return None
        extents = dict(op.axes)
        for operand in (1, 0):
            load, own = contraction.operands[operand], contraction.own_axes(operand)
            is_filter = operand == 1 and bool(op.axes_with_role(AxisRole.SLIDING))
            axes = own or [name for name in extents if name in axes_of(load)]
            if axes and (load.source in constants or is_filter):
                axis = max(axes, key=lambda name: size_estimate(extents[name]))
                layer = Layer(op, operand, axis, target.lanes(contraction.dtype))
                return None if _suits_the_caller(layer, costs) else layer
        return None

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
            return dims_with(self.data.indices, self.axis)
        return self.channel_dims(least=self.lanes)

    def channel_dims(self, least: int = 0) -> list[int]:
        """The dimensions of the data along its longest sum, if that has at least so many terms."""
        summed, extents = self.op.axes_with_role(AxisRole.REDUCTION), self.contraction.extents
        channels = [(size_estimate(extents[name]), name) for name in summed]
        size, name = max(channels, default=(0, ""))
        return dims_with(self.data.indices, name) if size >= least else []


def _suits_the_caller(layer: Layer, costs: Costs) -> bool:
    """Whether both its data and its result are in the caller's layout, and vectors can go along
    that, since they have long runs in common."""
    op, data = layer.op, layer.data
    if isinstance(data.source.owner, Operation) or loads_of(op.result) is not None:
        return False
    run, extents = next(reversed(contiguous_runs(op)), list[str]()), dict(op.axes)
    if not run or run[-1] in axes_of(layer.weights) or stride_estimate(op.offset, run[-1]) != 1:
        return False
    if size_estimate(product(extents[name] for name in run)) < costs.min_run_in_callers_layout:
        return False
    return stride_estimate(data.offset, run[-1]) == 1 and not data.conditions


def transform_axis(op: ComputeOp) -> str | None:
    """A transform runs its vectors along its channels."""
    columns = op.axes_with_role(AxisRole.COLUMN) if op.has_role(Role.TRANSFORM) else []
    return next(iter(columns), None)
