"""The target's record on a module, where passes and emitters read it."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
)
from xdsl.ir import Attribute
from xdsl.utils.hints import isa

from ...dialects.core.errors import Error
from .instructions import DotInstruction, dot_instructions_named
from .record import Target

TEXELS = "stair.texels"
"""The mark of a module in which each block writes just the texel that has its number."""


_VERSION_1_DEPTHS = {"pair_lanes": 2, "quad_lanes": 4}
"""Version 1 of the IR has, in place of `dot_instructions`, the lanes for each of two depths."""


def write_target(target: Target, module: ModuleOp) -> None:
    values = {field.name: getattr(target, field.name) for field in fields(Target)}
    entries = {name: _entry(value) for name, value in values.items() if value not in (0, ())}
    module.attributes["stair.target"] = DictionaryAttr(entries)


def _entry(value: str | int | tuple[DotInstruction, ...]) -> Attribute:
    if isinstance(value, tuple):
        return ArrayAttr(StringAttr(row.name) for row in value)
    return StringAttr(value) if isinstance(value, str) else IntegerAttr(value, 64)


def has_target(module: ModuleOp) -> bool:
    return "stair.target" in module.attributes


def target_of(module: ModuleOp) -> Target:
    record = module.attributes.get("stair.target")
    if not isinstance(record, DictionaryAttr):
        raise Error("the module has no target: run the pass set-target first")
    kinds = {field.name: field.type for field in fields(Target)}
    kinds |= dict.fromkeys(_VERSION_1_DEPTHS, "int")
    values: dict[str, Any] = {}
    for name, entry in record.data.items():
        if kinds.get(name) == "str" and isinstance(entry, StringAttr):
            values[name] = entry.data
        elif kinds.get(name) == "str" and isinstance(entry, BytesAttr):  # it is not all ASCII
            values[name] = entry.data.decode(errors="replace")
        elif kinds.get(name) == "int" and isa(entry, IntegerAttr) and entry.value.data > 0:
            values[name] = entry.value.data
        elif name == "dot_instructions" and isa(entry, ArrayAttr[StringAttr]):
            values[name] = dot_instructions_named(*(each.data for each in entry))
        else:
            raise Error(f"the target record can't have {name} = {entry}")
    if not {"triple", "cpu"} <= values.keys():
        raise Error("the target record needs a triple and a cpu")
    lanes = {depth: values.pop(name) for name, depth in _VERSION_1_DEPTHS.items() if name in values}
    target = Target(**values)
    for depth, count in lanes.items():
        target = target.with_dot_lanes(depth, count)
    return target
