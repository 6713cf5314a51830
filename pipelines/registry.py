"""Stair's entry in xDSL's registry of dialects and passes. Loading it imports none of them."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Dialect
from xdsl.universe import Universe

from ..dialects.core.interface.forks import import_whole
from .order import PASSES

_DIALECT_FOLDERS = {"stair": "program", "graph": "graph", "loop": "loop", "simt": "simt"}


def _loader(folder: str) -> Callable[[], Dialect]:
    return lambda: getattr(import_whole(f"..dialects.{folder}", __package__), folder.upper())


UNIVERSE = Universe(
    all_dialects={name: _loader(folder) for name, folder in _DIALECT_FOLDERS.items()},
    all_passes={name: each.load for name, each in PASSES.items()},
)
