"""A lowered module's calls, kernels and buffers, as plain data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph, loop
from ...dialects.core.ops import around, nodes_of
from ...dialects.core.syntax import list_text
from ...dialects.core.types import shaped
from ...dialects.index import Expr
from ...dialects.loop.effects import origin, reads, writes, written_by
from ...dialects.program import Call, ConstantOp, InvokeOp, kernels_of, main_of
from ...passes.loop.plan_memory import lifetimes
from ...targets.emitters.backends import EMITTERS, forms_of

_STARTS = re.compile(
    r"^(?:// kernel (?=\w+$)"
    r"|(?:define .*?@|_?|kernel __attribute__.*\nvoid |\.visible \.entry )(?:kernel\.|stair_))"
    r"(\w+)",
    re.MULTILINE,
)
"""Where a kernel, or one of its tasks, starts in any form of code."""
_ENDS = re.compile(r"^(?:\.?Lfunc_end|\s*// \.globl)", re.MULTILINE)


def definitions(module: ModuleOp) -> dict[str, dict[str, str]]:
    """What each kernel is before it is lowered."""
    found: dict[str, dict[str, str]] = {}
    for name, kernel in kernels_of(module).items():
        computes = [op for op in kernel.block.ops if isinstance(op, graph.ComputeOp)]
        found[name] = {
            "layout": list_text(computes[-1].at.data) if computes else "",
            "schedule": ", ".join(map(str, kernel.schedule.data)) if kernel.schedule else "",
            "text": str(kernel),
        }
    return found


def graph_of(module: ModuleOp) -> list[dict[str, Any]]:
    """A row for each input, call and output. `sources` are the rows that wrote what it reads."""
    main, kernels = main_of(module), kernels_of(module)
    rows: list[dict[str, Any]] = []
    writers: dict[SSAValue, set[int]] = {}

    def add(kind: str, title: str, read: list[SSAValue], made: list[SSAValue], **more: Any) -> None:
        sources = sorted({row for value in read for row in writers.get(origin(value), ())})
        weights = [x for x in read if isinstance(origin(x).owner, ConstantOp)]
        writers.update({origin(value): {len(rows)} for value in made})
        types = {
            key: [shaped(value).text() for value in values]
            for key, values in (("types", made or read), ("weights", weights))
        }
        rows.append(
            {"kind": kind, "title": title, "sources": sources, "nodes": [], **types, **more}
        )

    for name, value in zip(main.inputs.data, main.input_values, strict=True):
        add("input", name, [], [value])
    for op in main.walk():
        if isinstance(op, loop.CopyOp):
            copied = (writers.get(each, set[int]()) for each in (*reads(op), *writes(op)))
            writers[origin(op.target)] = set[int]().union(*copied)
        elif isinstance(op, Call | InvokeOp):
            if isinstance(op, Call):
                kind, title, made = "call", op.callee_name, written_by(op, kernels[op.callee_name])
            else:
                kind, title, made = "packed", op.kind.data, list(op.written)
            read = [value for value in op.operands if value not in made]
            add(kind, title, read, made, nodes=nodes_of(op), depth=len(around(op)) - 2)
    for name, value in zip(main.outputs.data, main.output_values, strict=True):
        add("output", name, [value], [])
    return rows


def arena_of(module: ModuleOp, sizes: Mapping[str, int]) -> list[dict[str, Any]]:
    """Each buffer whose size is known before a run, with the first and last call that it lives in.

    The blocks of the heap stand one after another behind the arena.
    """
    main = main_of(module)
    data_dependent, reached = set(main.data_dependent_symbols()), [0]
    for op in main.walk():
        reached.append(reached[-1] + isinstance(op, Call | InvokeOp))

    def number(size: Expr) -> int:
        return int(size.evaluate(sizes))

    buffers = [each for each in lifetimes(main) if data_dependent.isdisjoint(each.size.names)]
    blocks: dict[int, int] = {}
    for each in buffers:
        if each.op.heap is not None:
            blocks[each.op.heap.data] = max(blocks.get(each.op.heap.data, 0), number(each.size))

    def offset(op: loop.AllocOp) -> int:
        if op.heap is None:
            return number(op.arena.data) if op.arena else 0
        earlier = sum(size for block, size in blocks.items() if block < op.heap.data)
        return earlier + (number(main.arena.data) if main.arena else 0)

    return [
        {
            "type": each.op.result.type.text(),
            "offset": offset(each.op),
            "bytes": number(each.size),
            "first": reached[each.first],
            "last": max(reached[each.last + 1] - 1, reached[each.first]),
        }
        for each in buffers
    ]


def code_of(module: ModuleOp) -> dict[str, dict[str, str]]:
    """For each kernel, its part of each form of the emitted code."""
    found: dict[str, dict[str, str]] = {name: {} for name in kernels_of(module)}
    for form in forms_of(module):
        starts = list(_STARTS.finditer(text := EMITTERS[form](module)))
        for start, end in zip(starts, [*(each.start() for each in starts[1:]), None], strict=False):
            if (forms := found.get(start[1])) is not None:
                own = _ENDS.split(text[start.start() : end])[0]
                forms[form] = forms.get(form, "") + own
    return found
