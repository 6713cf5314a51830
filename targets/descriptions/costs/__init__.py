"""The numbers that heuristics use: one record for each kind of processor.

A target's record holds facts about the hardware. A cost record holds judgements, each with its
reason. Nothing but speed depends on them.

A module may override some, as in `stair.costs = {weight_share_of_l2 = 0.5 : f64}`, which is what
`set-target{costs="weight_share_of_l2=0.5"}` writes.
"""

import difflib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args, get_type_hints

from xdsl.dialects.builtin import DictionaryAttr, FloatAttr, IntegerAttr, ModuleOp
from xdsl.utils.hints import isa

from ....dialects.core.errors import Error
from ..attribute import has_target, target_of
from .graph import GraphCosts
from .loops import LoopCosts
from .ranges import SMALLEST, Range
from .scheduling import SchedulingCosts
from .threads import ThreadCosts

_ATTRIBUTE = "stair.costs"


@dataclass(frozen=True)
class Costs(GraphCosts, SchedulingCosts, LoopCosts, ThreadCosts):
    """The fields are grouped, in the other files of this folder, by the passes that read them."""


CPU_COSTS = Costs()
GPU_COSTS = Costs(max_rank_sort_elements=64, band_rows=32, key_block=64, min_key_blocks=1)
"""A band's scores for one block of keys must fit in local memory."""


def costs_of(module: ModuleOp) -> Costs:
    """The target's costs, with the module's overrides. Without a target, they are a CPU's."""
    costs = GPU_COSTS if has_target(module) and target_of(module).is_gpu else CPU_COSTS
    overrides: dict[str, Any] = _overrides_of(module)
    return replace(costs, **overrides) if overrides else costs


def override_costs(module: ModuleOp, overrides: Mapping[str, float]) -> None:
    """Write `overrides` on the module, beside those that it has."""
    values = _overrides_of(module) | {name: _checked(name, x) for name, x in overrides.items()}
    entries = {
        name: IntegerAttr(value, 64) if isinstance(value, int) else FloatAttr(value, 64)
        for name, value in values.items()
    }
    if entries:
        module.attributes[_ATTRIBUTE] = DictionaryAttr(entries)


def values_near(costs: Costs, name: str) -> list[float]:
    """Half and twice a field's value, as far as they are in its range. The tuner tries these."""
    kind, allowed = _numeric_fields()[name]
    value: float = getattr(costs, name)
    return [near for near in (kind(value / 2), kind(value * 2)) if near in allowed]


def _overrides_of(module: ModuleOp) -> dict[str, float]:
    if (written := module.attributes.get(_ATTRIBUTE)) is None:
        return {}
    if not isinstance(written, DictionaryAttr):
        raise Error(f"{_ATTRIBUTE} must be a dictionary of numbers, not {written}")
    overrides: dict[str, float] = {}
    for name, entry in written.data.items():
        if not (isa(entry, IntegerAttr) or isa(entry, FloatAttr)):
            raise Error(f"the cost {name} must be a number, not {entry}")
        overrides[name] = _checked(name, entry.value.data)
    return overrides


def _checked(name: str, value: float) -> float:
    """The value in the field's type, if the passes can work with it."""
    known = _numeric_fields()
    if name not in known:
        similar = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {similar[0]}?" if similar else f"the costs are {', '.join(known)}"
        raise Error(f"there is no cost {name!r}; {hint}")
    kind, allowed = known[name]
    if value not in allowed:
        raise Error(f"the cost {name} must be {allowed}, not {value:g}")
    if kind(value) != value:
        raise Error(f"the cost {name} must be a whole number, not {value:g}")
    return kind(value)


@functools.cache
def _numeric_fields() -> dict[str, tuple[type[float], Range]]:
    """The type and the range of each field that can be overridden."""
    found: dict[str, tuple[type[float], Range]] = {}
    stated = get_type_hints(Costs, include_extras=True)
    for name, kind in get_type_hints(Costs).items():
        if kind in (int, float):
            is_zero = 0 in (getattr(CPU_COSTS, name), getattr(GPU_COSTS, name))
            least = 0 if is_zero else 1 if kind is int else SMALLEST
            ranges = (each for each in get_args(stated[name]) if isinstance(each, Range))
            found[name] = kind, next(ranges, Range(least))
    return found
