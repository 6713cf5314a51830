"""Estimate with llvm-mca how near the inner loops of models come to an Arm core's peak.

Each innermost loop with vector multiply-adds counts as often as a run goes through it. The estimate
knows nothing of caches, of mispredicted branches, or of the code between these loops.
"""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean

from xdsl.dialects import math
from xdsl.ir import Block

from ...dialects import loop
from ...dialects.core.errors import Error
from ...dialects.core.ops import indices_of
from ...dialects.core.types import dtype_of, lanes_of
from ...dialects.index import names_in
from ...dialects.modules import context
from ...dialects.program import calls_of, kernels_of
from ...pipelines.building import read
from ...pipelines.named import pipeline
from ...pipelines.profiling.intensity import assembly_loops
from ...targets.descriptions.catalogue import CATALOGUE, register_target
from ...targets.descriptions.cores import with_core
from ...targets.descriptions.record import Target
from ...targets.emitters.backends import emit_assembly
from .compare import feeds_of

_CORES = ("neoverse-n1", "neoverse-v1", "neoverse-v2", "apple-m1")
_APPLE_STAND_IN = "neoverse-v1"
"""LLVM models every Apple core as the Cyclone of 2013, which has two pipes for multiply-adds. This
core has four, and three for loads, as an M1's performance cores do."""

_MULTIPLY_ADD = re.compile(r"\s*(fml[as]|u?sdot|sudot)\s+v(\d+)")
_SPILL = re.compile(r"\s*(ld|st)(u?r|p)\s+[qds]\d.*\[sp\b")
_INSTRUCTIONS = 2000
"""About so many bring a core to its steady state."""


@dataclass(frozen=True)
class Estimate:
    """Of all that a run does in some loops."""

    multiply_adds: float = 0
    slots: float = 0
    """How many multiply-adds could have started in that time."""
    spills: float = 0
    """Loads and stores of vector registers on the stack."""

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.multiply_adds + other.multiply_adds,
            self.slots + other.slots,
            self.spills + other.spills,
        )

    def __str__(self) -> str:
        if not self.multiply_adds:
            return "none"
        share, spills = self.multiply_adds / self.slots, 100 * self.spills / self.multiply_adds
        return f"{share:.0%}, {spills:.1f}"


def record_for(core: str) -> Target:
    """As on a machine with such cores."""
    return with_core(replace(CATALOGUE["cpu:aarch64-dotprod-linux"], cpu=core))


def estimates(path: Path, target: str, core: str) -> dict[str, Estimate]:
    """For each kernel of the model, if it is compiled for the target and runs on the core."""
    module = read(path, shapes={name: array.shape for name, array in feeds_of(path).items()})
    pipeline(target).apply(context(), module)
    assembly, calls = emit_assembly(module), Counter(op.callee_name for op in calls_of(module))
    ports, found = record_for(core).fma_ports, dict[str, Estimate]()
    for name, kernel in kernels_of(module).items():
        bodies: dict[int, list[tuple[str, ...]]] = {}
        for lines in assembly_loops(assembly, name, "aarch64"):
            if count := sum(bool(_MULTIPLY_ADD.match(line)) for line in lines):
                bodies.setdefault(count, []).append(tuple(filter(None, lines)))
        iterations = Counter[int]()
        for count, times in _inner_loops(kernel.block, {}) if bodies else ():
            iterations[count] += times * calls[name]
        for count, times in iterations.items():
            # Assembly keeps no names of loops, so they are told apart by their multiply-adds.
            alike = bodies[min(bodies, key=lambda each: abs(each - count))]
            cycles = fmean(_cycles_on(body, core) for body in alike)
            spills = fmean(sum(bool(_SPILL.match(line)) for line in body) for body in alike)
            own = Estimate(times * count, times * cycles * ports, times * spills)
            found[name] = found.get(name, Estimate()) + own
    return found


def _inner_loops(block: Block, at: Mapping[str, int]) -> Iterator[tuple[int, int]]:
    """The multiply-adds in the body of each innermost loop that has any, and its iterations."""
    for op in block.ops:
        if isinstance(op, loop.IfOp) and names_in(op.kind.data) <= at.keys():
            is_taken = all(each.evaluate(at) >= 0 for each in op.kind.data)
            yield from _inner_loops((op.then if is_taken else op.otherwise).block, at)
        elif isinstance(op, loop.ForOp | loop.ParallelOp):
            yield from _in_loop(op, list(dict(op.axes)), at)


def _in_loop(
    op: loop.ForOp | loop.ParallelOp, axes: Sequence[str], at: Mapping[str, int]
) -> Iterator[tuple[int, int]]:
    if not axes:
        if _controlling(op) is not None:
            yield from _inner_loops(op.block, at)
        elif count := _multiply_adds(op):
            yield count, 1
        return
    extent = dict(op.axes)[axes[0]]
    iterations = max(int(extent.evaluate(at)), 0) if extent.names <= at.keys() else 0
    if axes[0] in (_controlling(op) or ()):
        for index in range(iterations):
            yield from _in_loop(op, axes[1:], {**at, axes[0]: index})
    else:
        yield from ((count, times * iterations) for count, times in _in_loop(op, axes[1:], at))


@cache
def _controlling(op: loop.ForOp | loop.ParallelOp) -> frozenset[str] | None:
    """The variables on which the loops and branches inside depend, or None if there are none."""
    inner = [each for each in op.body.walk() if each.regions]
    return frozenset(names_in(i for each in inner for i in indices_of(each))) if inner else None


@cache
def _multiply_adds(op: loop.ForOp | loop.ParallelOp) -> int:
    """In instructions on 16 bytes."""
    results = (x.result for x in op.block.ops if isinstance(x, math.FmaOp | loop.ByteDotOp))
    return sum((lanes_of(each) or 0) * dtype_of(each.type).size // 16 for each in results)


def _cycles_on(body: tuple[str, ...], core: str) -> float:
    if not core.startswith("apple-"):
        return _cycles(body, core)
    # The stand-in passes a sum on after half of the latency, which Apple's cores are not known to.
    sums = Counter(found[2] for line in body if (found := _MULTIPLY_ADD.match(line)))
    is_reduction = not any(line.split()[0].startswith("st") for line in body)
    chain = max(sums.values()) * record_for(core).fma_latency if is_reduction else 0
    return max(_cycles(body, _APPLE_STAND_IN), chain)


@cache
def _cycles(body: tuple[str, ...], core: str) -> float:
    """For one iteration in the steady state. Two lengths of run tell that from the start-up."""
    program = shutil.which("llvm-mca-22") or shutil.which("llvm-mca")
    if program is None:
        raise Error("this needs llvm-mca, which Debian has in the package llvm-22")

    def total(iterations: int) -> int:
        options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}"]
        command = [program, *options, "-all-views=false", "-summary-view"]
        text = "\n".join([*body, "b.ne start"])
        done = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
        if not (cycles := re.search(r"Total Cycles:\s+(\d+)", done.stdout)):
            raise Error(f"llvm-mca failed for {core}: {done.stderr.strip()}")
        return int(cycles[1])

    iterations = max(_INSTRUCTIONS // len(body), 4)
    return (total(2 * iterations) - total(iterations)) / iterations


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--cores", nargs="+", default=_CORES, help="in LLVM's names")
    parser.add_argument("--target", help="compile for this, and not for each core")
    parser.add_argument("--kernels", action="store_true", help="add the first core's kernels")
    args = parser.parse_args(arguments)
    for core in args.cores:
        register_target(f"cpu:{core}", record_for(core))
    print("The share of peak multiply-adds, and the spills for each 100 of them:\n")
    print(f"| Model | {' | '.join(args.cores)} |")
    print(f"|{'---|' * (len(args.cores) + 1)}")
    for path in args.models:
        columns = [estimates(path, args.target or f"cpu:{core}", core) for core in args.cores]
        totals = [sum(column.values(), Estimate()) for column in columns]
        print(f"| {path.stem} | {' | '.join(map(str, totals))} |", flush=True)
        for name, each in columns[0].items() if args.kernels else ():
            print(f"| {name}, {each.slots / totals[0].slots:.0%} of the time | {each} |")


if __name__ == "__main__":
    main()
