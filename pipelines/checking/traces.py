"""What each op of `stair.main` computes, in the interpreter and in compiled code."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph, loop
from ...dialects.core.attributes import IndexAttr, TextsAttr
from ...dialects.core.dtypes import Array
from ...dialects.core.ops import nodes_of, set_nodes
from ...dialects.core.rewriting import insert_after
from ...dialects.core.tags import add_tags, tags_of
from ...dialects.core.types import BufferType, shaped
from ...dialects.index import ZERO, expr
from ...dialects.interpreter.machine import Machine, Variables
from ...dialects.loop.effects import written_by
from ...dialects.program import Call, InvokeOp, Kernel, calls_of, kernels_of, main_of
from ...passes.analysis.dataflow import graph_ops
from ...targets.emitters.backends import build_program
from ...targets.runtime.model import Model

_MAX_STEPS = 300_000


class TooSlowError(Exception):
    """The interpreter would take long: it takes lowered loops one iteration at a time."""


@dataclass(frozen=True)
class Trace:
    """The arrays that one op made."""

    kernel: str | None
    nodes: tuple[str, ...]
    tags: tuple[str, ...]
    arrays: Sequence[Array]
    """For an op in a loop, they are those of the last iteration."""


def name_unnamed_ops(module: ModuleOp) -> None:
    for number, op in enumerate(graph_ops(main_of(module))):
        if isinstance(op, graph.Named | graph.ComputeOp | InvokeOp) and not nodes_of(op):
            set_nodes(op, [f"{op.name} #{number}"])


def tag_calls(module: ModuleOp) -> None:
    """Number the calls, if that has not been done, to tell later what became of each."""
    calls = calls_of(module)
    if not tags_of(*calls):
        for number, call in enumerate(calls):
            add_tags(call, [f"call {number}"])


def _results(call: Call, kernel: Kernel) -> list[SSAValue]:
    """What the call writes, without its working memory, parts of which are never written."""

    def is_private(value: SSAValue) -> bool:
        is_own = value.owner is call or isinstance(value.owner, loop.AllocOp)
        return is_own and all(use.operation is call for use in value.uses)

    return [value for value in written_by(call, kernel) if not is_private(value)]


class Tracer(Machine):
    """It keeps what each op of `stair.main` makes. Unless it is `patient`, it soon gives up."""

    def __init__(self, module: ModuleOp, feeds: Mapping[str, Array], patient: bool) -> None:
        super().__init__()
        self._count = None if patient else itertools.count()  # threads' copies share it
        self.traces: dict[Operation, Trace] = {}
        self._made: dict[Operation, Sequence[SSAValue]] = {
            op: op.results for op in graph_ops(main_of(module)) if nodes_of(op)
        }
        kernels = kernels_of(module)
        self._made |= {op: _results(op, kernels[op.callee_name]) for op in calls_of(module)}
        self.outputs = self.run_main(module, feeds)

    def step(self, op: Operation, variables: Variables) -> None:
        if self._count and next(self._count) > _MAX_STEPS:
            raise TooSlowError
        super().step(op, variables)
        if op in self._made:
            arrays = [
                self.values[x] if op.results else self.values[x].copy() for x in self._made[op]
            ]
            self.traces[op] = Trace(
                op.callee_name if isinstance(op, Call) else None,
                nodes_of(op),
                tuple(tags_of(op)),
                arrays,
            )


def compiled_arrays(
    lowered: ModuleOp, traces: Sequence[Trace], feeds: Mapping[str, Array], threads: int
) -> list[tuple[Trace, Array, Array]]:
    """For each array of the tagged calls: its trace, what compiled code wrote, and the array.

    The finished module only gains copies to further outputs, so its kernels and its arena stay.
    """
    main = main_of(module := lowered.clone())
    last_calls = {tuple(tags_of(call)): call for call in calls_of(module)}
    kernels, probes = kernels_of(module), dict[str, tuple[Trace, Array]]()
    for trace in traces:
        last = last_calls.get(trace.tags)
        buffers = _results(last, kernels[last.callee_name]) if last else []
        for buffer, array in zip(buffers, trace.arrays, strict=False):
            type, name = shaped(buffer), f"stair.check probe {len(probes)}"
            if last and len(buffers) == len(trace.arrays) and type.dtype.numpy == array.dtype:
                flat = BufferType.of(type.dtype, [array.size])
                output = main.block.insert_arg(flat, len(main.block.args))
                fits = loop.IfOp.of((expr(array.size) - type.size,))
                fits.then.block.add_op(loop.CopyOp([buffer, output], position=IndexAttr(ZERO)))
                insert_after(last, fits)
                probes[name] = trace, array
    main.outputs = TextsAttr((*main.outputs.data, *probes))
    found = Model(build_program(module), threads).run(feeds)
    return [(trace, np.reshape(found[name], x.shape), x) for name, (trace, x) in probes.items()]
