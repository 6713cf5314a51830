import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from ...dialects import graph
from ...dialects.core.constants import Weight
from ...dialects.core.dtypes import Array
from ...dialects.core.limits import (
    FOLDED_GROWTH,
    MAX_FOLDED_BYTES,
    MAX_FOLDED_STEPS,
    require_at_most,
)
from ...dialects.core.ops import about
from ...dialects.core.rewriting import insert_before
from ...dialects.core.types import shaped
from ...dialects.interpreter.named import evaluate, evaluate_into
from ...dialects.program import ConstantOp, MainOp
from ...targets.runtime.memory import aligned_arrays
from ...targets.runtime.pool import usable_cores
from ..analysis.dataflow import constant_values, ops_of, users
from ..base import MainPass

T = TypeVar("T")

_MAX_THREADS = 4
"""More would only wait for memory, and each holds a weight's intermediate forms."""

_SMALL_BYTES = 1 << 16
"""A constant of this size may be read again by each thread that needs it."""


@dataclass(frozen=True)
class EvaluateWeights(MainPass):
    """Compute what the named ops make of constants: folded, transposed and packed weights.

    It runs late so that each weight is copied once, straight to its final place.

        %w = stair.constant "w" in "model.onnx" : f32[64, 32]
        %p = graph.pack %w axis 0 block 16 order [0, 1] : f32[4, 32, 16]

    becomes

        %p = stair.constant "w" : f32[4, 32, 16]
    """

    name = "evaluate-weights"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        constants = constant_values(main)
        pending = [op for op in ops_of(main, graph.Named) if op.result in constants]
        inner = set(pending)
        final = [op for op in pending if not inner.issuperset(users(op))]
        _require_affordable(pending, final)
        layouts = [([int(n) for n in op.type.shape], op.type.dtype.numpy) for op in final]
        places = dict(zip(final, aligned_arrays(layouts), strict=True))

        _on_threads(functools.partial(_evaluate_into, places), _independent(pending))

        names: dict[SSAValue, str] = {}
        for op in pending:
            given = (names.get(value) or _name_of(value) for value in op.operands)
            names[op.result] = next(given, "constant")
        for op, array in places.items():
            insert_before(op, constant := ConstantOp.of(array, names[op.result]))
            op.result.replace_all_uses_with(constant.result)


def _on_threads(work: Callable[[T], None], items: Iterable[T]) -> None:
    """NumPy releases the interpreter's lock while it copies, so threads can share the work."""
    waiting, helpers = iter(left := list(items)), list[Future[None]]()

    def help() -> None:
        try:
            for item in waiting:
                work(item)
        finally:
            left.clear()  # after an error or Ctrl-C, the other threads stop too

    with ThreadPoolExecutor() as threads:
        with suppress(RuntimeError):  # once the main thread has ended, no more can be had
            for _ in range(min(usable_cores(), _MAX_THREADS, len(left)) - 1):
                helpers.append(threads.submit(help))
        help()
    for each in helpers:
        each.result()


def _independent(pending: list[graph.Named]) -> Iterable[list[graph.Named]]:
    """Groups, each in order, that share nothing but small constants.

    The largest come first, so that their intermediate forms are gone before most memory is in use.
    """
    sets = DisjointSet(list({value for op in pending for value in (op.result, *op.operands)}))
    for op in pending:
        for value in op.operands:
            if not isinstance(value.owner, ConstantOp) or _bytes(value) > _SMALL_BYTES:
                sets.union(op.result, value)
    groups = defaultdict[SSAValue, list[graph.Named]](list)
    for op in pending:
        groups[sets.find(op.result)].append(op)
    return sorted(groups.values(), key=lambda group: -max(_bytes(op.result) for op in group))


def _evaluate_into(places: Mapping[graph.Named, Array], group: list[graph.Named]) -> None:
    """An array is dropped after its last use."""
    arrays: dict[SSAValue, Array] = {}
    waiting = Counter(value for op in group for value in op.operands)
    for op in group:
        for value in op.operands:
            if isinstance(value.owner, ConstantOp) and value not in arrays:
                arrays[value] = value.owner.array()
        run = functools.partial(evaluate_into, places[op]) if op in places else evaluate
        arrays[op.result] = run(op, [arrays[value] for value in op.operands])
        for value in op.operands:
            waiting[value] -= 1
            if not waiting[value]:
                del arrays[value]


def _name_of(value: SSAValue) -> str:
    data = value.owner.kind.data if isinstance(value.owner, ConstantOp) else None
    return data.name if isinstance(data, Weight) else "constant"


def _bytes(value: SSAValue) -> int:
    return int(shaped(value).size) * shaped(value).dtype.size


def _require_affordable(pending: list[graph.Named], final: list[graph.Named]) -> None:
    """A few bytes of a model can ask for a constant of any size."""
    stored = {
        value for op in pending for value in op.operands if isinstance(value.owner, ConstantOp)
    }
    room, kept, keeps = MAX_FOLDED_BYTES + FOLDED_GROWTH * sum(map(_bytes, stored)), 0, set(final)
    for op in pending:
        where = about(op, "folding constants")
        require_at_most(kept + _bytes(op.result), room, where + " takes {} bytes")
        require_at_most(_steps(op), MAX_FOLDED_STEPS, where + " takes {} steps")
        kept += _bytes(op.result) * (op in keeps)


def _steps(op: graph.Named) -> int:
    shapes = [[int(dim) for dim in shaped(value).shape] for value in op.operands]
    if isinstance(op, graph.ContractOp):
        letters = op.kind.data.partition("->")[0].replace(",", "")
        return math.prod(dict(zip(letters, shapes[0] + shapes[1], strict=True)).values())
    if isinstance(op, graph.ConvOp):
        return int(op.type.size) * math.prod(shapes[1][1:])
    return int(op.type.size) * math.prod(
        map(int, op.window.data if isinstance(op, graph.PoolOp) else ())
    )
