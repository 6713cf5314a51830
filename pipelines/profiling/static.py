"""The static report: how a GPU's kernels will use the device, without running them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects import simt
from ...dialects.core.errors import Error
from ...dialects.index import product
from ...dialects.program import kernels_of, mains_of
from ...dialects.simt.kinds import AddressSpace
from ...passes.analysis.estimates import estimates_of, likely_size
from ...passes.analysis.occupancy import Occupancy
from ...passes.analysis.requests import Request, requests_of
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import costs_of


@dataclass(frozen=True)
class KernelReport:
    """Symbolic sizes are taken at their estimates."""

    name: str
    launches: int
    occupancy: Occupancy
    transactions: float
    """The sectors of global memory that a warp's load or store touches, on average."""
    load_bits: float
    """What a thread loads from global memory at once, on average."""
    uncoalesced: int
    """How many of its loads and stores touch more sectors than their bytes need."""
    conflicts: int
    """How many of its loads and stores of local memory have bank conflicts."""

    @property
    def blocks(self) -> int:
        return self.occupancy.blocks


def static_report(module: ModuleOp) -> list[KernelReport]:
    """One entry for each kernel of a module that has been through a GPU's whole pipeline."""
    kernels = [each for each in kernels_of(module).values() if isinstance(each, simt.KernelOp)]
    if not target_of(module).is_gpu or len(kernels) < len(kernels_of(module)):
        raise Error("a static report needs a GPU's pipeline, such as that of cuda:sm_80")
    ops = (op for main in mains_of(module) for op in main.walk())
    launches = Counter(op.callee_name for op in ops if isinstance(op, simt.LaunchOp))
    with estimates_of(module):
        return [_report_on(each, launches[each.symbol], module) for each in kernels]


def _report_on(kernel: simt.KernelOp, launches: int, module: ModuleOp) -> KernelReport:
    target = target_of(module)
    requests = requests_of(kernel, target.warp)
    local = [each for each in requests if each.space == AddressSpace.LOCAL]
    remote = [each for each in requests if each.space == AddressSpace.GLOBAL]
    loads = [each for each in remote if each.op.results]

    allocs = (op for op in kernel.block.ops if isinstance(op, simt.AllocOp))
    own = sum(simt.bytes_of(op.result.type) for op in allocs) - kernel.local_bytes()
    occupancy = Occupancy(
        target,
        likely_size(product(count for _, count in kernel.block_axes)),
        kernel.thread_count,
        costs_of(module).spare_registers + own // 4,
        kernel.local_bytes(),
    )
    return KernelReport(
        kernel.symbol,
        launches,
        occupancy,
        _average(remote, [each.transactions() for each in remote]),
        _average(loads, [8 * each.thread_bytes for each in loads]),
        len({each.op for each in remote if not each.is_coalesced()}),
        len({each.op for each in local if each.conflicts()}),
    )


def _average(requests: Sequence[Request], values: Sequence[float]) -> float:
    total = sum(each.repeats * value for each, value in zip(requests, values, strict=True))
    return total / (sum(each.repeats for each in requests) or 1)


def as_table(reports: Sequence[KernelReport]) -> str:
    """In Markdown, with aligned columns."""
    rows: list[tuple[str, ...]] = [
        (
            *("Kernel", "Launches", "Blocks", "Threads", "Local bytes", "Occupancy", "Waves"),
            *("Transactions", "Load bits", "Uncoalesced", "Bank conflicts"),
        )
    ]
    for each in reports:
        use = each.occupancy
        cells = (
            *(each.name, each.launches, use.blocks, use.threads, use.local_bytes),
            *(f"{use.share:.0%}", use.waves, f"{each.transactions:.1f}", round(each.load_bits)),
            *(each.uncoalesced, each.conflicts),
        )
        rows.append(tuple(map(str, cells)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.rjust(n) for cell, n in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * n for n in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
