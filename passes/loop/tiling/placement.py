"""Placing a producer inside a loop of its consumers, which `compute_at` asks for."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects.core.errors import Error
from ....dialects.core.ops import around, extents_around, require
from ....dialects.core.rewriting import erase
from ....dialects.core.types import shaped
from ....dialects.loop import AllocOp, ForOp, LoadOp, NestOp, StoreOp, enclosing
from ....dialects.loop.effects import reads, writes
from ....dialects.program import Kernel
from ....dialects.program.schedule import ComputeAt
from ..nests import index_names, narrow
from .regions import span_read


def compute_at(producer: NestOp, directive: ComputeAt, kernel: Kernel) -> list[NestOp]:
    """Compute, in each iteration of the loop, just the part of the result that it reads.

        t[i: 32] = f(i)
        for i0: 4 { y[i0 * 8 + i] = t[i0 * 8 + i] + t[i0 * 8 + i + 2] }

    becomes

        for i0: 4 { t[i: min(32 - i0 * 8, 10)] = f(i0 * 8 + i);  y[i0 * 8 + i] = t[i] + t[i + 2] }

    Where two iterations read the same elements, the halo, both compute them. Each has a buffer of
    its own, so they stay independent. Several loops may have the directive's name, and each that
    reads the result gets a copy of the producer. Gives the copies.
    """
    try:
        store = _only_store(producer)
        readers = _readers_by_loop(store, directive.loop)
        for loop in readers:
            _check_move(producer, loop, kernel)
    except Error as error:
        refusal = f"{directive} can't place the op at the loop {directive.loop}"
        raise error.reworded(f"{refusal}: {error}") from None
    copies = [_place_copy(producer, loop, loads) for loop, loads in readers.items()]
    alloc = store.target.owner
    assert isinstance(alloc, AllocOp)
    erase(producer)
    erase(alloc)
    return copies


def _only_store(producer: NestOp) -> StoreOp:
    """The region of the result must be a region of the axes, so each index must be an axis."""
    require(len(producer.stores()) == 1, "it must have exactly one result")
    (store,) = producer.stores()
    require(isinstance(store.target.owner, AllocOp), "its result is used outside the kernel")
    axes = dict(producer.axes)
    for index, length in zip(store.indices, shaped(store.target).shape, strict=True):
        is_axis = axes.pop(index.variable or "", None) == length
        require(
            not store.conditions and (is_axis or (index == 0 and length == 1)),
            f"each dimension of its result must be one whole axis, unlike in {store.at.text()}",
        )
    return store


def _readers_by_loop(store: StoreOp, name: str) -> dict[ForOp, list[LoadOp]]:
    readers: dict[ForOp, list[LoadOp]] = {}
    for user in (use.operation for use in store.target.uses if use.operation is not store):
        if not isinstance(user, LoadOp):
            raise Error(f"its result is also used by {user.name}, and may only be loaded")
        loops = (op for op in around(user) if isinstance(op, ForOp) and op.variable == name)
        if (loop := next(loops, None)) is None:
            raise Error("its result is read outside that loop; choose one around all its readers")
        readers.setdefault(loop, []).append(user)
    require(readers, "nothing in that loop reads its result")
    return readers


def _check_move(producer: NestOp, loop: ForOp, kernel: Kernel) -> None:
    ops: list[Operation] = list(kernel.block.ops)
    passed = ops[ops.index(producer) + 1 : ops.index(enclosing(loop, kernel.block)) + 1]
    require(passed, "that loop comes before it")
    inputs = reads(producer)
    unchanged = all(inputs.isdisjoint(writes(op)) for op in passed)
    require(unchanged, "what it reads is overwritten before that loop ends")
    for name in sorted(index_names(producer) & {*extents_around(loop), loop.variable}):
        raise Error(f"its axis {name} has the name of a loop there; rename one of them")


def _place_copy(producer: NestOp, loop: ForOp, loads: Sequence[LoadOp]) -> NestOp:
    copy = producer.clone()
    (store,) = copy.stores()
    whole = shaped(store.target)
    spans = [span_read(loop, loads, dim, length) for dim, length in enumerate(whole.shape)]
    alloc = AllocOp.of(whole.dtype, [span.size for span in spans])
    alloc.result.name_hint = store.target.name_hint
    Rewriter.insert_op([alloc, copy], InsertPoint.at_start(loop.block))
    for index, span in zip(store.indices, spans, strict=True):
        if index.variable is not None:
            narrow(copy, index.variable, span.start, span.extent)
    for access in (store, *loads):
        access.operands[access.leading() - 1] = alloc.result
        access.indices = [i - span.origin for i, span in zip(access.indices, spans, strict=True)]
    return copy
