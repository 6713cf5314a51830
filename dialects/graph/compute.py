"""The one structured op on tensors."""

from __future__ import annotations

from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from ..core.attributes import AxesAttr, IndicesAttr
from ..core.kinds import one_of
from ..core.limits import MAX_TRANSFORM_OUTPUTS
from ..core.ops import require
from ..core.types import TensorType, scalar_type
from ..index import Expr, linearize, product, variable
from ..loop import Computation, StoreOp
from ..loop.roles import AxisRole
from .kinds import Place


@irdl_op_definition
class ComputeOp(Computation):
    """A tensor, element by element: at each point of the axes, the body gives the element `at`.

    Every element is given exactly once, but for the rows that a `graph.append` leaves to the
    caller. The body reads other tensors with `loop.load`. With `place local`, the tensor lives
    inside the kernel of its users.
    """

    name = "graph.compute"

    over = prop_def(AxesAttr)
    at = prop_def(IndicesAttr)
    place = opt_prop_def(one_of(Place))
    result = result_def(TensorType)

    traits = traits_def(Pure())

    @property
    def type(self) -> TensorType:
        return self.result.type

    @property
    def offset(self) -> Expr:
        return linearize(self.at.data, self.type.shape)

    @property
    def is_plain(self) -> bool:
        """Whether each index of the result is simply one of the axes."""
        moving = [index for index in self.at.data if index != 0]
        return sorted(map(str, moving)) == sorted(name for name, _ in self.axes)

    @property
    def point(self) -> tuple[Expr, ...]:
        return tuple(variable(name) for name, _ in self.axes)

    def check(self) -> None:
        self.check_body()
        outputs = [dict(self.axes)[name] for name in self.axes_with_role(AxisRole.OUTPUT)]
        fixed = all(0 < (extent.constant or 0) <= MAX_TRANSFORM_OUTPUTS for extent in outputs)
        require(fixed, f"an output axis must have 1 to {MAX_TRANSFORM_OUTPUTS} points")
        element = scalar_type(self.type.dtype)
        require([v.type for v in self.yielded] == [element], f"the body must yield one {element}")
        require(len(self.at.data) == len(self.type.shape), "`at` needs an index for each dimension")
        points = product(extent for _, extent in self.axes)
        require(not (points - self.type.size).constant, f"{points} points for {self.type.text()}")
        require(not any(isinstance(op, StoreOp) for op in self.walk()), "the body can't store")
