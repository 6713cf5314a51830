"""Each kind of check, by its name and a seed."""

import functools

import stair

from .cases import GraphCase
from .chains import chain
from .damage import check_damage
from .gpus import gpu_graph
from .indices import check_expressions
from .schedules import chosen_schedules, written_schedule
from .statistics import check_statistics
from .texts import check_mutants, run_mutants
from .threads import dependent_threads


def _schedule(seed, target):
    return (written_schedule if seed % 5 < 3 else chosen_schedules)(seed, target)


TARGETS = ("cpu", "opencl", "opencl-gpu", "wasm", "webgpu")
GPUS = ("cuda", "rocm", "oclgrind")
MAKERS = {
    **{target: functools.partial(GraphCase, target=target) for target in TARGETS},
    **{kind: functools.partial(gpu_graph, kind=kind) for kind in GPUS},
    "passes": functools.partial(GraphCase, drops=True),
    "chains": chain,
    "gpu-chains": functools.partial(chain, target="opencl-gpu"),
    "schedules": functools.partial(_schedule, target="cpu"),
    "gpu-schedules": functools.partial(written_schedule, target="opencl-gpu"),
    "threads": lambda seed: dependent_threads(seed, ("opencl", "opencl-gpu")[seed % 2]),
    "web-threads": functools.partial(dependent_threads, target="webgpu"),
}
"""Their cases can be shrunk."""
_OTHERS = {
    "indices": check_expressions,
    "texts": check_mutants,
    "mutants": run_mutants,
    "damage": check_damage,
    "statistics": check_statistics,
    "gpu-statistics": functools.partial(check_statistics, target="opencl-gpu"),
}
KINDS = [*MAKERS, *_OTHERS]


def check(kind, seed):
    """Raises if it finds a fault. It may give a remark."""
    try:
        return MAKERS[kind](seed).check() if kind in MAKERS else _OTHERS[kind](seed)
    except stair.Error as error:
        if kind == "gpu-schedules" and "can't be bound" in str(error):
            return "refused as illegal on a GPU"
        if kind.endswith("schedules") and "can't be parallel together" in str(error):
            return "refused as illegal"  # only the tiled loops show this
        raise
