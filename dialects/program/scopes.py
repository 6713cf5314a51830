"""The rule that values and index variables are defined before they are used."""

from __future__ import annotations

from xdsl.ir import Block, Operation, SSAValue

from ..core.diagnostics import blamed
from ..core.errors import Error
from ..core.limits import MAX_DEPTH, require_at_most, require_lanes, require_possible
from ..core.ops import Op, describe, indices_of, require
from ..core.types import Shaped, split_type
from ..index import LANE, is_symbol, names_in


def check_scopes(block: Block, values: set[SSAValue], variables: set[str], depth: int) -> None:
    """`values` and `variables` are those in scope. xDSL does not check dominance itself.

    The same walk checks the limits on nesting and on the sizes of types.
    """
    defined: list[SSAValue] = [*block.args]
    values.update(defined)
    require_at_most(depth, MAX_DEPTH, "regions nest {} deep")
    for op in block.ops:
        try:
            own = _check_uses(op, values, variables)
        except Error as error:
            raise blamed(error, op) from None
        for region in op.regions:
            for inner in region.blocks:
                check_scopes(inner, values, variables.union(own), depth + 1)
        defined += op.results
        values.update(op.results)
    values.difference_update(defined)
    for type in {value.type for value in defined}:
        if isinstance(type, Shaped):
            for name in sorted(names_in(type.shape) - variables):
                require(is_symbol(name), f"in {type.text()}, {name} is no symbol, such as ?n")
            require_possible(type.shape, type.dtype.size)
        else:
            require_lanes(split_type(type)[1] or 1)


def _check_uses(op: Operation, values: set[SSAValue], variables: set[str]) -> list[str]:
    """Gives the index variables that the op binds."""
    if not values.issuperset(op.operands):
        raise Error(f"{describe(op)} uses a value before it is defined")
    own = [name for name, _ in op.binds] if isinstance(op, Op) else []
    for name in sorted(names_in(indices_of(op)).difference(variables, own)):
        if not is_symbol(name) and name not in (op.own_indices if isinstance(op, Op) else ()):
            raise Error(f"{describe(op)} uses the index {name!r}, which no loop or axis binds")
    for name in own:
        if name in variables or name == LANE or own.count(name) > 1:
            raise Error(f"{describe(op)} binds the index {name!r}, which is already in use")
    return own
