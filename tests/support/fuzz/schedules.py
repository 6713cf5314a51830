"""Legal schedules: a user's steps on a compute definition, and the tuner's choices in a graph."""

import contextlib
import random

import numpy as np

import stair
from stair.dialects.program import kernels_of
from stair.dialects.program.schedule import IDS
from stair.passes.scheduling.knobs import Knobs
from stair.passes.scheduling.select_schedules import schedule_for

from .cases import Case, GraphCase


def chosen_schedules(seed, target="cpu"):
    graph, rng = GraphCase(seed, target, most=4), random.Random(seed)
    graph.case = graph.case.lowered_to("merge-kernels")
    module = graph.case.module
    for kernel in kernels_of(module).values():
        schedule_for(kernel, module, offered := Knobs())
        options = offered.options.items()
        fixed = {name: rng.choice(each) for name, each in options if each and rng.random() < 0.5}
        kernel.schedule = schedule_for(kernel, module, Knobs(fixed))
    return graph


def written_schedule(seed, target="cpu"):
    """The interpreter, which judges it, ignores schedules."""
    rng, builder = random.Random(seed), stair.KernelBuilder()
    dims = {name: rng.choice([name, 1, 2, 3, 5, 8, 13, 16, 23]) for name in "ijkl"}
    define = rng.choice([_contraction, _contraction, _convolution, _reduction, _points])
    result, operands = define(rng, builder, dims, rng.choice([np.float32] * 4 + [np.int32]))
    for _ in range(rng.randint(2, 9)):
        with contextlib.suppress(stair.Error):
            _step(rng, result.schedule, operands)
    try:
        module = builder.build(result)
    except stair.Error:  # only together are some steps illegal
        return written_schedule(rng.getrandbits(48), target)
    sizes = [{f"?{name}": rng.choice(each) for name in dims} for each in ([7, 9, 18], [0, 1, 1, 4])]
    return Case(module, target, seed=seed, sizes=sizes)


def _contraction(rng, k, dims, dtype):
    equation = rng.choice(["il,lj->ij", "li,jl->ji", "il,ljk->ijk", "kil,klj->kij", "ikl,kl->i"])
    subscripts = equation.partition("->")[0].split(",")
    operands = [k.input(each + "_", [dims[d] for d in each], dtype) for each in subscripts]
    return k.einsum("y", equation, *operands), operands


def _convolution(rng, k, dims, dtype):
    x, w = (
        k.input("x", [dims["l"], dims["i"]], dtype),
        k.input("w", [dims["j"], dims["l"], 3], dtype),
    )
    stride, (filters, channels, _) = rng.choice([1, 2]), w.shape

    def element(j, i):
        terms = k.sum(
            [channels, 3], lambda c, r: x.get(c, i * stride + r - 1, default=0) * w[j, c, r]
        )
        return k.apply("max", terms, 0)

    return k.compute("y", [filters, (x.shape[1] + stride - 1) // stride], element), [x, w]


def _reduction(rng, k, dims, dtype):
    x, kind = k.input("x", [dims[d] for d in "ilj"], dtype), rng.choice(["add", "max", "min"])
    rows, depth, columns = x.shape
    return k.compute(
        "y", [rows, columns], lambda i, j: k.reduce(kind, depth, lambda r: x[i, r, j]) + 1
    ), [x]


def _points(rng, k, dims, dtype):
    x, b = k.input("x", [dims[d] for d in "jik"], dtype), k.input("b", [dims["j"]], dtype)
    shape = [x.shape[1], x.shape[0], x.shape[2]]
    return k.compute("y", shape, lambda i, j, n: x.get(j, i - 1, n, default=2) * b[j]), [x]


def _step(rng, schedule, operands):
    loops = schedule.loops
    place = rng.randrange(len(loops))
    loop, inner = loops[place], rng.choice(loops[-3:])
    rng.choice(
        [
            *[lambda: schedule.split(loop, rng.choice([1, 2, 3, 4, 7, 8, 16]))] * 3,
            *[lambda: schedule.reorder(*rng.sample(loops, rng.randint(1, len(loops))))] * 3,
            lambda: schedule.fuse(loops[place - 1], loop),
            lambda: schedule.parallel(loops[place // 2]),
            lambda: schedule.bind(loop, rng.choice(IDS)),
            *[lambda: schedule.vectorize(inner, rng.choice([2, 4, 8]))] * 2,
            lambda: schedule.unroll(inner, rng.choice([2, 3, 4])),
            lambda: schedule.stage(loop, rng.choice(operands)),
        ]
    )()
