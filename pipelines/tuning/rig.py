"""A small model around one decision, in which its candidates are timed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph
from ...dialects.core.attributes import TextsAttr
from ...dialects.core.constants import DataAttr, Weight
from ...dialects.core.dtypes import DType
from ...dialects.core.types import TensorType
from ...dialects.index import variable
from ...dialects.program import ConstantOp, MainOp, ReturnOp

FLAT_SIZE = "?flat_input_"
"""The start of the symbol for the size of an input that is passed flat."""


class Rig:
    """A builder of its `stair.main`."""

    def __init__(self) -> None:
        self._block, self._weights = Block(), 0

    def add(self, op: Operation) -> SSAValue:
        self._block.add_op(op)
        return op.results[0]

    def input(self, dtype: DType, shape: Sequence[Any]) -> SSAValue:
        """A model's input can't have computed dimensions, so it comes flat and is reshaped."""
        type = TensorType.of(dtype, shape)
        size = variable(f"{FLAT_SIZE}{len(self._block.args)}") if type.size.names else type.size
        return self.add(graph.ReshapeOp.of(self._argument(TensorType.of(dtype, [size])), type=type))

    def weight(self, like: SSAValue) -> SSAValue:
        """A new constant with no data. The machine that times the model makes some up."""
        self._weights += 1
        return self.add(ConstantOp(types=[like.type], kind=DataAttr(Weight(f"w{self._weights}"))))

    def main(self, result: SSAValue, symbols: Iterable[str]) -> MainOp:
        """Finish it. Each symbol gets its value from the shape of an empty input."""
        for symbol in sorted(symbols):
            self._argument(TensorType.of(DType.u8, [0, variable(symbol)]))
        self._block.add_op(ReturnOp([result]))
        names = TextsAttr(tuple(f"x{number}" for number in range(len(self._block.args))))
        return MainOp(blocks=[self._block], inputs=names, outputs=TextsAttr(("y",)))

    def _argument(self, type: TensorType) -> SSAValue:
        return self._block.insert_arg(type, len(self._block.args))
