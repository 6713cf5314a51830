from dataclasses import dataclass, fields, replace

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.passes import ModulePass

from ..dialects.core.ops import require
from ..dialects.program import FORMAT_VERSION
from ..targets.descriptions.attribute import write_target
from ..targets.descriptions.detection import find_target


@dataclass(frozen=True)
class SetTarget(ModulePass):
    """Write the target's record on the module, for later passes to consult.

    The other options override the record, to see or to test the schedules of another processor
    on this one.

        builtin.module { ... }

    becomes

        builtin.module attributes {stair.target = {cpu = "znver3", vector_bytes = 32, ...}} { ... }
    """

    name = "set-target"

    target: str = "cpu"
    vector_bytes: int | None = None
    registers: int | None = None
    l2_bytes: int | None = None
    warp: int | None = None
    max_threads: int | None = None
    local_bytes: int | None = None
    compute_units: int | None = None
    quad_lanes: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        given = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        overrides = {name: value for name, value in given.items() if value is not None}
        for name, value in overrides.items():
            least = (
                4
                if name in ("vector_bytes", "registers", "l2_bytes")
                else int(name != "quad_lanes")
            )
            require(value >= least, f"{name.replace('_', '-')} must be at least {least}")
        op.attributes["stair.version"] = IntegerAttr(FORMAT_VERSION, 64)
        quad_lanes = overrides.pop("quad_lanes", None)
        target = replace(find_target(self.target), **overrides)
        write_target(target if quad_lanes is None else target.with_dot_lanes(4, quad_lanes), op)
