"""Building the arithmetic that takes the place of an op."""

from xdsl.ir import Block, Operation

from ...dialects.core.ops import derive_from
from ...dialects.loop.scalar import Body


class DerivedBody(Body):
    """A body whose new ops take the nodes and the location of `source`."""

    def __init__(self, source: Operation, block: Block | None = None) -> None:
        """It builds at the end of `block` if there is one, and otherwise just before `source`."""
        super().__init__(block, before=source if block is None else None)
        self.source = source

    def insert(self, op: Operation) -> None:
        derive_from(op, op, self.source)
        super().insert(op)
