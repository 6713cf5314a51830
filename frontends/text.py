"""Reading IR text, of this format version or an earlier one."""

from __future__ import annotations

import re
from io import StringIO
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, IntegerAttr, ModuleOp
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from ..dialects.core.diagnostics import blame, diagnostics
from ..dialects.core.errors import Error, os_errors
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.ops import require
from ..dialects.program import FORMAT_VERSION
from ..targets.descriptions.attribute import has_target, target_of
from .migration import from_version_1
from .parser import parse_module
from .weights import attach_weights

_FUNCTION = re.compile(r'^(?:[^/\n]*?[\s{])??"?func\.func\b', re.MULTILINE)
_MAIN = re.compile(r'^(?:[^/\n]*?[\s{])??"?stair\.main"?\s*\(', re.MULTILINE)


def is_upstream(text: str) -> bool:
    """Whether it is a program in MLIR's own dialects, and not in Stair's."""
    if "func.func" not in text or ("stair.main" in text and _MAIN.search(text)):
        return False
    return _FUNCTION.search(text) is not None


def from_upstream(module: ModuleOp) -> ModuleOp:
    """A module of xDSL's `func` and `linalg` as a new one in `graph`. Any other stays as it is."""
    names = {op.name for op in module.ops}
    if "func.func" not in names or "stair.main" in names:
        return module
    printer = Printer(text := StringIO(), print_generic_format=True)
    printer.print_op(module)
    printer.print_metadata([Builtin])  # the data of each `dense_resource`
    return _import(text.getvalue(), "<module>")


def _import(text: str, name: str) -> ModuleOp:
    with no_fork():
        from .mlir.importer import import_text

    return import_text(text, name)


def read_text(context: Context, path: Path) -> ModuleOp:
    with os_errors(path):
        data = path.read_bytes()
    return parse_text(context, data, str(path), path.parent)


def parse_text(
    context: Context,
    data: bytes,
    name: str,
    folder: Path,
    implicit_module: bool = True,
    lines_before: int = 0,
    convert: bool = True,
) -> ModuleOp:
    """Parse IR whose weight files are named relative to `folder`. They are read when needed.

    `lines_before` is for a part of a file, so that its locations count from the file's start.
    With `convert`, a program in upstream MLIR's dialects is brought to `graph`.
    """
    try:
        with diagnostics():
            text = data.decode("utf-8-sig")
            require(text.strip(), f"{name} is empty")
            if convert and is_upstream(text):
                return _import("\n" * lines_before + text, name)
            module = parse_module(context, "\n" * lines_before + text, name, implicit_module)
    except UnicodeDecodeError as error:
        raise Error(f"{name} is not UTF-8 text: {error}") from None
    except RecursionError:
        raise Error(f"{name} is nested too deeply") from None

    version = module.attributes.get("stair.version", IntegerAttr(1, 64))
    with diagnostics(), blame(module):
        number = version.value.data if isa(version, IntegerAttr) else version
        require(
            number in range(1, FORMAT_VERSION + 1),
            f"the text has format version {number}, but this Stair reads up to {FORMAT_VERSION}",
        )
        if has_target(module):
            target_of(module)
    if number == 1:
        from_version_1(module)
        if "stair.version" in module.attributes:
            module.attributes["stair.version"] = IntegerAttr(FORMAT_VERSION, 64)
    attach_weights(module, folder)
    return module
