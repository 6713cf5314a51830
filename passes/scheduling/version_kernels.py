from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Block

from ...dialects import graph
from ...dialects.core.attributes import ConditionsAttr
from ...dialects.core.ops import derive_from
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase, insert_after, insert_before
from ...dialects.index import Conditions, Expr, minimum, product
from ...dialects.loop.contraction import Contraction
from ...dialects.program import CallOp, Kernel, MainOp, kernels_of
from ...dialects.program.schedule import Schedule
from ..analysis.dataflow import ops_of
from ..analysis.estimates import is_mostly_one, size_estimate, symbol_estimate
from ..analysis.names import fresh
from ..base import MainPass
from .description import KernelDescription
from .knobs import Knobs
from .select_schedules import schedule_for


@dataclass(frozen=True)
class VersionKernels(MainPass):
    """Give a contraction with a symbolic number of rows a second version, for one or two rows.

    Many rows want a tall register tile, which uses each weight several times. A single row would
    leave most of that tile idle, and wants a wide one. So the run chooses:

        %y = stair.call @contract0(%x, %w) : f32[?n, 2048]

    becomes

        %y = graph.if ?n <= 2 { ... stair.call @contract0_few(%x, %w) ... }
                              { ... stair.call @contract0(%x, %w) ... }
    """

    name = "version-kernels"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        calls: dict[str, list[CallOp]] = {}
        for call in ops_of(main, CallOp):
            calls.setdefault(call.callee_name, []).append(call)
        taken = set(kernels := kernels_of(module))
        for name, kernel in kernels.items():
            description = KernelDescription.of(kernel, module)
            if name not in calls or kernel.schedule is not None or description is None:
                continue
            if not (axes := _rows_that_may_be_few(description)):
                continue
            schedule = _schedule_for_one_row(kernel, axes, module)
            if schedule == schedule_for(kernel, module, Knobs()):
                continue
            version = kernel.clone()
            version.sym_name, version.schedule = StringAttr(fresh(f"{name}_few", taken)), schedule
            insert_after(kernel, version)
            rows, most = product(description.extents[n] for n in axes), description.costs.few_rows
            remark(kernel, f"@{version.symbol} stands in for @{name} if {rows} is {most} or less")
            for call in calls[name]:
                _choose_in_the_run(call, version, (most - rows,))


def _rows_that_may_be_few(kernel: KernelDescription) -> list[str]:
    """The axes of the rows, if they are worth the time that a second version takes to compile.

    A batch, or a sequence, often has a single element. An image hardly ever has a single pixel.
    """
    if kernel.contraction is None or not kernel.contraction.own_axes(1):
        return []
    axes = kernel.contraction.own_axes(0)
    if bounded := [name for name in axes if is_mostly_one(kernel.extents[name])]:
        return bounded  # the other rows are those of one token, such as heads that share a cache
    extents = [kernel.extents[name] for name in axes]
    known = product(extent for extent in extents if not extent.names)
    lengths = [extent for extent in extents if not _is_batch(extent)]
    is_short = size_estimate(product(extents)) <= kernel.costs.max_versioned_rows
    is_open = any(extent.names for extent in extents) and int(known) <= kernel.costs.few_rows
    return (
        axes
        if is_open and is_short and len(lengths) <= 1 and not _are_packed(kernel.contraction)
        else []
    )


def _is_batch(extent: Expr) -> bool:
    return all(symbol_estimate(name) == 1 for name in extent.names)


def _are_packed(contraction: Contraction) -> bool:
    """Whether the rows are the weights' side, along which the vectors run."""
    packing = contraction.op.role.packing if contraction.op.role else None
    return packing is not None and packing.operand == 0


def _schedule_for_one_row(kernel: Kernel, axes: list[str], module: ModuleOp) -> Schedule | None:
    """A schedule is right for any extents, so the rules are shown a copy with shorter ones."""
    shown = kernel.clone()
    for op in shown.block.ops:
        if isinstance(op, graph.ComputeOp):
            op.axes = tuple((name, minimum(n, 1) if name in axes else n) for name, n in op.axes)
    return schedule_for(shown, module, Knobs())


def _choose_in_the_run(call: CallOp, version: Kernel, when: Conditions) -> None:
    calls = [call.clone(), call.clone()]
    calls[0].callee = SymbolRefAttr(version.sym_name)
    blocks = [Block([each, graph.YieldOp(each.results)]) for each in calls]
    branch = graph.IfOp((), call.result_types, blocks, kind=ConditionsAttr(when))
    derive_from(branch, call)
    insert_before(call, branch)
    for old, new in zip(call.results, branch.results, strict=True):
        old.replace_all_uses_with(new)
    erase(call)
