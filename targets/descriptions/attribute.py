"""The target's record as an attribute of the module, where passes and emitters read it.

The attribute is a dictionary of the record's fields. It leaves out those that are 0:

    stair.target = {triple = "...", cpu = "x86-64-v3", dot_instructions = ["pmaddwd.256"], ...}
"""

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
from .catalogue import load_plugins
from .instructions import (
    DOT_INSTRUCTIONS,
    DotInstruction,
    MatrixInstruction,
    dot_instructions_named,
    matrix_instructions_named,
)
from .record import Target

_TARGET = "stair.target"

TEXELS = "stair.texels"
"""The mark of a module in which each block writes just the texel that has its number."""

_VERSION_1_DEPTHS = {"pair_lanes": 2, "quad_lanes": 4}
"""Version 1 of the IR has, in place of `dot_instructions`, the lanes for each of two depths."""

_TYPES = {field.name: field.type for field in fields(Target)}

_Value = str | int | tuple[DotInstruction, ...] | tuple[MatrixInstruction, ...]


def has_target(module: ModuleOp) -> bool:
    return _TARGET in module.attributes


def write_target(target: Target, module: ModuleOp) -> None:
    values = {name: getattr(target, name) for name in _TYPES}
    entries = {name: _entry(value) for name, value in values.items() if value not in (0, ())}
    module.attributes[_TARGET] = DictionaryAttr(entries)


def target_of(module: ModuleOp) -> Target:
    record = module.attributes.get(_TARGET)
    if not isinstance(record, DictionaryAttr):
        raise Error("the module has no target: run the pass set-target first")
    values: dict[str, Any] = {name: _value(name, entry) for name, entry in record.data.items()}
    if not {"triple", "cpu"} <= values.keys():
        raise Error("the target record needs a triple and a cpu")
    lanes = {depth: values.pop(name) for name, depth in _VERSION_1_DEPTHS.items() if name in values}
    target = Target(**values)
    for depth, count in lanes.items():
        target = target.with_dot_lanes(depth, count)
    return target


def _entry(value: _Value) -> Attribute:
    if isinstance(value, tuple):
        return ArrayAttr(StringAttr(row.name) for row in value)
    return StringAttr(value) if isinstance(value, str) else IntegerAttr(value, 64)


def _value(name: str, entry: Attribute) -> _Value:
    type = "int" if name in _VERSION_1_DEPTHS else _TYPES.get(name)
    if type == "int" and isa(entry, IntegerAttr) and entry.value.data > 0:
        return entry.value.data
    if type == "str" and isinstance(entry, StringAttr):
        return entry.data
    if type == "str" and isinstance(entry, BytesAttr):  # xDSL reads text that is not ASCII as bytes
        return entry.data.decode(errors="replace")
    if name == "dot_instructions" and isa(entry, ArrayAttr[StringAttr]):
        names = [each.data for each in entry]
        if not {row.name for row in DOT_INSTRUCTIONS}.issuperset(names):
            load_plugins()
        return dot_instructions_named(*names)
    if name == "matrix_instructions" and isa(entry, ArrayAttr[StringAttr]):
        return matrix_instructions_named(*(each.data for each in entry))
    raise Error(f"the target record can't have {name} = {entry}")
