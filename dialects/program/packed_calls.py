"""Calls from compiled code back to Python."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    var_operand_def,
    var_result_def,
)

from ..core.attributes import (
    IndicesAttr,
    IntAttr,
    TextAttr,
)
from ..core.interface.packed import PackedCall
from ..core.ops import (
    Op,
    require,
)
from ..core.types import Shaped, TensorType, shaped
from ..index import Expr
from .frame import is_buffer, require_in_main


@irdl_op_definition
class InvokeOp(Op):
    """A packed call: run the Python function that `stair.register_function` gave this name.

    It gets a NumPy array for each operand and result, and then the value of each of `indices`. It
    may write the results, or on buffers the last `writes` operands.
    """

    name = "stair.invoke"

    kind = prop_def(TextAttr)
    writes = opt_prop_def(IntAttr)
    indices = opt_prop_def(IndicesAttr)
    arguments = var_operand_def(Shaped)
    outputs = var_result_def(TensorType)

    @property
    def written(self) -> Sequence[SSAValue]:
        return self.operands[len(self.operands) - self.writes.data :] if self.writes else ()

    @property
    def numbers(self) -> tuple[Expr, ...]:
        return self.indices.data if self.indices else ()

    def packed(self) -> PackedCall:
        types = tuple(map(shaped, (*self.operands, *self.results)))
        return PackedCall(
            self.kind.data,
            tuple((type.dtype, type.shape) for type in types),
            len(self.written) + len(self.results),
            len(self.numbers),
        )

    def check(self) -> None:
        count = self.writes.data if self.writes else 0
        require(0 <= count <= len(self.operands), f"it can't write {count} of its operands")
        require(all(map(is_buffer, self.written)), "only a buffer can be written")
        if self.results or not all(map(is_buffer, self.operands)):
            require_in_main(self, "on tensors, it belongs in stair.main")
