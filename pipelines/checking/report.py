"""`stair.check`, and what it and the command of that name say of a model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import InputError, memory_errors
from ...dialects.core.interface.calls import public, require_names_to
from ...dialects.core.ops import require
from ...dialects.program import main_of
from ...frontends.shapes import Shapes
from ...targets.runtime.model import thread_count
from ..building import default_passes, module_of, opened
from ..feeds import random_feeds, tensor_feeds
from ..pins import own_shapes
from ..pipeline import Pipeline
from . import verdict
from .sizes import revealing_sizes

if TYPE_CHECKING:
    from ..building import Source

_EXAMPLE = 'stair.check("model.onnx", {"x": x}, pipeline=stair.pipeline().after("tile", MyPass()))'
_WINOGRAD = (
    "the cause is Winograd's algorithm, which rounds differently, and spreads a NaN, an infinity "
    "or a huge value to outputs outside its windows; without the pass winograd, the outputs match: "
    'compile with pipeline=stair.pipeline(target).without("winograd")'
)


class Report:
    """It is true if every output matches the interpreter's. `str` says what differs, and where."""

    def __init__(
        self, outputs: Iterable[str], passes: Pipeline, mismatch: verdict.Mismatch | None
    ) -> None:
        self._outputs, self._passes, self._mismatch = tuple(outputs), passes, mismatch

    @property
    def first_wrong_pass(self) -> ModulePass | None:
        """It is None if the outputs match, and also if only the emitted code is wrong."""
        position = self._mismatch.position if self._mismatch else None
        return None if position is None else self._passes[position]

    def __bool__(self) -> bool:
        return self._mismatch is None

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        found = self._mismatch
        wrong = found.outputs if found else dict[str, str]()
        for name in self._outputs:
            yield f"output {name}: {wrong.get(name, 'matches the interpreter')}"
        if found is None:
            return
        if found.trace is not None:
            yield f"first kernel that differs: {found.trace.kernel}: {found.difference}"
            yield f"its source nodes: {', '.join(map(repr, found.trace.nodes)) or 'none'}"
        if found.position is None:
            yield "the IR is right after every pass, so the emitted code or its driver is wrong"
        else:
            place = f"number {found.position + 1} of {len(self._passes)}"
            yield f"first wrong after the pass: {self._passes[found.position].name} ({place})"
        if found.is_winograd:
            yield _WINOGRAD


def report_on(
    module: ModuleOp, passes: Pipeline, feeds: Mapping[str, Array], threads: int, tolerance: float
) -> Report:
    """The module has no `edge`, so the feeds are its tensors."""
    fault = f"the tolerance must be a finite number from 0 up, not {tolerance}"
    require(0 <= tolerance < math.inf, fault, InputError)
    mismatch = verdict.check(module, passes, feeds, threads, tolerance)
    return Report(main_of(module).outputs.data, passes, mismatch)


@public(_EXAMPLE)
def check(
    source: Source,
    feeds: Mapping[str, Any] | None = None,
    *,
    pipeline: Iterable[ModulePass] | str | None = None,
    target: str | None = None,
    threads: int | None = None,
    shapes: Shapes | None = None,
    tolerance: float = 1e-4,
) -> Report:
    """Compare a compiled model with the interpreter, and find the first pass that changes a result.

    Without `feeds`, the inputs are random. Floats may differ by `tolerance` of their tensor's
    largest value. The other arguments are those of `stair.compile`.
    """
    if feeds is not None:
        require_names_to(feeds, "feeds", "arrays", _EXAMPLE)
    count, pins = thread_count(threads), own_shapes(shapes)
    with memory_errors("check the model"):
        model = opened(source)
        if pipeline is None:
            passes = default_passes(model, target)
        elif isinstance(pipeline, str):
            passes = Pipeline.parse(pipeline)
        else:
            passes = Pipeline(tuple(pipeline))  # so that a lone pass is blamed on this call
        main = main_of(module := module_of(model, pins, {}))
        signature = main.signature()
        if feeds is None:
            tensors = random_feeds(signature.inputs, sizes=revealing_sizes(signature))
        else:
            tensors = tensor_feeds(signature, feeds)
        main.edge = None  # it is the tensors that are compared
        return report_on(module, passes, tensors, count, tolerance)
