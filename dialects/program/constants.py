"""Constant tensors."""

from __future__ import annotations

from xdsl.irdl import (
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from ..core.constants import DataAttr, Inline
from ..core.dtypes import Array, DType
from ..core.ops import (
    Op,
    require,
)
from ..core.types import Shaped, TensorType
from .frame import require_in_main


@irdl_op_definition
class ConstantOp(Op):
    """Up to 32 elements inline, or the name of a weight, as in `"w" in "model.onnx"`."""

    name = "stair.constant"

    kind = prop_def(DataAttr)
    result = result_def(Shaped)

    traits = traits_def(Pure())

    @staticmethod
    def of(array: Array, name: str = "constant") -> ConstantOp:
        type = TensorType.of(DType.of(array.dtype), array.shape)
        return ConstantOp(types=[type], kind=DataAttr.of(array, name))

    def array(self) -> Array:
        return self.kind.data.array(self.result.type)

    def check(self) -> None:
        require(self.result.type.is_static, "a constant's shape can't be symbolic")
        require_in_main(self, "constants belong in stair.main")
        if isinstance(self.kind.data, Inline):
            self.array()
