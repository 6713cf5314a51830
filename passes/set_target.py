from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.passes import ModulePass

from ..dialects.core.errors import Error
from ..dialects.core.ops import require
from ..dialects.program import FORMAT_VERSION
from ..targets.descriptions.attribute import write_target
from ..targets.descriptions.costs import override_costs
from ..targets.descriptions.detection import find_target

_LEAST = {
    **dict.fromkeys(("vector_bytes", "registers", "l2_bytes"), 4),
    **dict.fromkeys(("warp", "max_threads", "local_bytes", "compute_units"), 1),
    **dict.fromkeys(("quad_lanes", "by_lane_bytes"), 0),
}
"""The options that override the target's record, and the least value that passes can work with."""


@dataclass(frozen=True)
class SetTarget(ModulePass):
    """Write the target's record on the module, for later passes to consult.

    `costs` overrides numbers of the heuristics, as in `costs="weight_share_of_l2=0.5
    partial_sums=8"`. `device` is the number of the device that is asked for its record. The other
    options override the record, to see or to test the schedules of another processor on this one.

        builtin.module { ... }

    becomes

        builtin.module attributes {stair.target = {cpu = "znver3", vector_bytes = 32, ...},
            stair.costs = {weight_share_of_l2 = 0.5 : f64, partial_sums = 8 : i64}} { ... }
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
    costs: str | None = None
    device: int | None = None
    by_lane_bytes: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        overrides = {name: value for name in _LEAST if (value := getattr(self, name)) is not None}
        for name, value in overrides.items():
            least = _LEAST[name]
            require(value >= least, f"{name.replace('_', '-')} must be at least {least}")
        op.attributes["stair.version"] = IntegerAttr(FORMAT_VERSION, 64)
        quad_lanes = overrides.pop("quad_lanes", None)
        require((self.device or 0) >= 0, "device must be at least 0")
        target = replace(find_target(self.target, self.device), **overrides)
        write_target(target if quad_lanes is None else target.with_dot_lanes(4, quad_lanes), op)
        override_costs(op, _parse_costs(self.costs or ""))


def _parse_costs(text: str) -> dict[str, float]:
    """Entries are separated by spaces or commas."""
    costs: dict[str, float] = {}
    for entry in text.replace(",", " ").split():
        name, _, value = entry.partition("=")
        try:
            costs[name.replace("-", "_")] = float(value)
        except ValueError:
            raise Error(f"write each cost as NAME=NUMBER, not as {entry!r}") from None
    return costs
