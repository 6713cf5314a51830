"""The target's record on a module, where passes and emitters read it."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DictionaryAttr, IntegerAttr, ModuleOp, StringAttr
from xdsl.utils.hints import isa

from ...dialects.core.errors import Error
from .record import Target

TEXELS = "stair.texels"
"""The mark of a module in which each block writes just the texel that has its number."""


def write_target(target: Target, module: ModuleOp) -> None:
    entries = {
        name: StringAttr(value) if isinstance(value, str) else IntegerAttr(value, 64)
        for name, value in asdict(target).items()
        if value != 0
    }
    module.attributes["stair.target"] = DictionaryAttr(entries)


def has_target(module: ModuleOp) -> bool:
    return "stair.target" in module.attributes


def target_of(module: ModuleOp) -> Target:
    record = module.attributes.get("stair.target")
    if not isinstance(record, DictionaryAttr):
        raise Error("the module has no target: run the pass set-target first")
    kinds = {field.name: field.type for field in fields(Target)}
    values: dict[str, Any] = {}
    for name, entry in record.data.items():
        if kinds.get(name) == "str" and isinstance(entry, StringAttr):
            values[name] = entry.data
        elif kinds.get(name) == "str" and isinstance(entry, BytesAttr):  # it is not all ASCII
            values[name] = entry.data.decode(errors="replace")
        elif kinds.get(name) == "int" and isa(entry, IntegerAttr) and entry.value.data > 0:
            values[name] = entry.value.data
        else:
            raise Error(f"the target record can't have {name} = {entry}")
    if not {"triple", "cpu"} <= values.keys():
        raise Error("the target record needs a triple and a cpu")
    return Target(**values)
