"""Graphs for GPUs, under records that give even small ones each kind of schedule."""

import random

from simulators import has_real_gpu

from .cases import OCLGRIND, GraphCase

_SIMULATED = {
    "cuda": ("sm_80", "sm_80", "sm_75", "sm_90"),
    "rocm": ("gfx900", "gfx90a", "gfx942", "gfx1100"),
}

_SMALL_COSTS = {
    "block_threads": (32, 64, 128),
    "busy_threads": (1, 32),
    "min_elements_per_thread": (1, 2),
    "min_elements_per_block": (2, 16),
    "launch_cycles": (1, 100),
    "row_block": (2, 4),
    "local_depth": (2, 4, 8),
}
"""With these, a small tensor takes many blocks, and a short sum is shared, staged and split."""


def gpu_graph(seed, kind):
    """A third of the cases keep the device's record, and in the rest it is larger or smaller."""
    rng, options = random.Random(f"gpu {seed}"), {}
    if seed % 3:
        options["compute_units"] = rng.choice([1, 2, 5, 108])
        if rng.random() < 0.3:
            options["max_threads"] = rng.choice([64, 128])
        costs = [f"{name}={rng.choice(values)}" for name, values in _SMALL_COSTS.items()]
        options["costs"] = " ".join(each for each in costs if rng.random() < 0.6)
    if kind not in _SIMULATED:
        target = OCLGRIND
    else:
        target = kind if has_real_gpu(kind) else f"{kind}:{rng.choice(_SIMULATED[kind])}"
    made = GraphCase(seed, target)
    made.case.options = options
    return made
