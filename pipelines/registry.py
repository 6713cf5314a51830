"""Stair's entry in xDSL's registry of dialects and passes. Loading it imports neither."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.universe import Universe

from ..dialects.core.interface.forks import import_whole

_ROOT = __name__.rpartition(".")[0].rpartition(".")[0]

_DIALECTS = {
    "stair": "program.PROGRAM",
    "graph": "graph.GRAPH",
    "loop": "loop.LOOP",
    "simt": "simt.SIMT",
}
_PASSES = {
    "": ["set-target", "check-accesses"],
    ".graph": [
        *("fold-constants", "simplify", "recognize", "fold-batch-norm", "decompose", "fuse"),
        *("assign-layouts", "evaluate-weights", "outline-kernels", "merge-kernels"),
        *("pair-integers", "winograd"),
    ],
    ".scheduling": ["select-schedules", "assign-texels"],
    ".loop": [
        *("bufferize", "tile", "parallelize", "vectorize", "lower-to-loops", "expand-math"),
        *("unroll", "hoist-masks", "prefetch", "insert-polls", "plan-memory"),
    ],
    ".simt": [
        *("outline-launches", "reduce-across-threads", "bind-threads", "stage-locally"),
        *("place-buffers", "insert-barriers", "legalize-types"),
    ],
}


def _lazy(path: str) -> Callable[[], Any]:
    module, _, name = path.rpartition(".")
    return lambda: getattr(import_whole(f"{_ROOT}.{module}"), name)


# The pass `fold-constants` is the class `FoldConstants` in the file `fold_constants.py`.
UNIVERSE = Universe(
    all_dialects={name: _lazy(f"dialects.{path}") for name, path in _DIALECTS.items()},
    all_passes={
        name: _lazy(f"passes{folder}.{name.replace('-', '_')}.{name.title().replace('-', '')}")
        for folder, names in _PASSES.items()
        for name in names
    },
)
