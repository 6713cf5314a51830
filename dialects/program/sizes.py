"""The ops that bind symbolic sizes, loop on them, and check sizes and data in the run."""

from __future__ import annotations

from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.traits import NoTerminator

from ..core.attributes import (
    ConditionsAttr,
    IndicesAttr,
    TextAttr,
)
from ..core.dtypes import DType
from ..core.ops import (
    Binder,
    Op,
    about,
    require,
)
from ..core.types import Shaped, shaped
from .frame import require_in_main


@irdl_op_definition
class BindOp(Binder):
    """Give the symbols their values from here on: the elements of the operand, or those of `to`.

    An element that is negative, or above `MAX_SIZE`, ends the run with `message`.
    """

    name = "stair.bind"
    source = opt_operand_def(Shaped)
    symbols = prop_def(IndicesAttr)
    to = opt_prop_def(IndicesAttr)
    message = opt_prop_def(TextAttr)

    @property
    def failure(self) -> str:
        return about(self, self.message.data if self.message else "a size is out of range")

    def check(self) -> None:
        super().check()
        require((self.source is None) != (self.to is None), "it takes either a tensor or `to`")
        count = len(self.to.data) if self.to else shaped(self.operands[0]).size
        require(count == len(self.symbol_names), "it needs one value for each symbol")
        require(not self.source or shaped(self.source).dtype is DType.i64, "sizes are i64")
        require_in_main(self, "symbols are bound in stair.main")


@irdl_op_definition
class RepeatOp(Op):
    """Run the body for as long as the conditions, on symbols that it binds, hold."""

    name = "stair.repeat"
    kind = prop_def(ConditionsAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def check(self) -> None:
        require_in_main(self, "it belongs in stair.main")


@irdl_op_definition
class RequireOp(Op):
    """A condition on the symbols. A run whose sizes break it fails: before it starts, if it can."""

    name = "stair.require"

    kind = prop_def(ConditionsAttr)
    message = prop_def(TextAttr)

    @property
    def failure(self) -> str:
        return about(self, self.message.data.replace("?", ""))

    def check(self) -> None:
        require_in_main(self, "requirements belong in stair.main")


@irdl_op_definition
class CheckOp(Op):
    """End the run with `message` if the single element of `failed` is not 0."""

    name = "stair.check"

    failed = operand_def(Shaped)
    message = prop_def(TextAttr)

    def check(self) -> None:
        flag = shaped(self.failed)
        require(flag.dtype is DType.i32 and flag.size == 1, "the flag must be one i32")
        require_in_main(self, "checks belong in stair.main")
