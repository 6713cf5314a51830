"""The lists of passes and pipelines that `stair-opt` prints."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from typing import Any

from xdsl.utils.hints import type_repr

from ..pipelines.order import NAMED_PIPELINES, PASSES, named_passes


def listing(details: bool) -> str:
    """With `details`, also the passes of each pipeline and the options of each pass."""
    return "\n".join(_lines(details))


def _lines(details: bool) -> Iterator[str]:
    yield "pipelines:"
    for name, summary in NAMED_PIPELINES.items():
        yield f"  {name:<23}{summary}"
        if details:
            yield "      " + ",".join(each.name for each in named_passes(name))
    yield "\npasses:"
    for name, info in PASSES.items():
        yield f"  {name:<23}{(info.load().__doc__ or '').strip().splitlines()[0]}"
        yield from map(_option, fields(info.load()) if details else ())
    yield "\nxDSL's own passes, such as cse, and those of installed plugins work too."


def _option(field: Field[Any]) -> str:
    kind = field.type if isinstance(field.type, str) else type_repr(field.type)
    default = "" if field.default in (MISSING, None, ()) else f" (default: {field.default})"
    return f"      {field.name.replace('_', '-')}: {kind.replace(' | None', '')}{default}"
