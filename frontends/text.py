"""Reading IR text, of this format version or an earlier one."""

from __future__ import annotations

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.utils.hints import isa

from ..dialects.core.diagnostics import blame, diagnostics
from ..dialects.core.errors import Error, os_errors
from ..dialects.core.ops import require
from ..dialects.program import FORMAT_VERSION
from ..targets.descriptions.attribute import has_target, target_of
from .migration import from_version_1
from .parser import parse_module
from .weights import attach_weights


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
) -> ModuleOp:
    """Parse IR whose weight files are named relative to `folder`. They are read when needed.

    `lines_before` is for a part of a file, so that its locations count from the file's start.
    """
    try:
        with diagnostics():
            text = data.decode("utf-8-sig")
            require(text.strip(), f"{name} is empty")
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
