"""`stair check`: the outputs that differ, the first pass and the first kernel that are wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...dialects.core.ops import require
from ...dialects.graph import ConvOp
from ...dialects.modules import context
from ...dialects.program import main_of
from ...passes.graph.winograd import Winograd
from ...targets.emitters.backends import build_program
from ...targets.runtime.model import Model
from ..collector import collector_paused
from ..order import OPTIMIZATIONS
from ..pipeline import Pipeline, is_own
from ..watching import watched
from .differences import difference, differences
from .traces import TooSlowError, Trace, Tracer, compiled_arrays, name_unnamed_ops, tag_calls


@dataclass(frozen=True)
class Mismatch:
    outputs: Mapping[str, str]
    """How each wrong output differs."""
    position: int | None
    """The position of the first pass after which the result is wrong, if there is one."""
    trace: Trace | None
    """The first kernel that is wrong."""
    difference: str | None
    is_winograd: bool = False
    """Whether Winograd's algorithm is the cause, and not a bug."""


def check(
    module: ModuleOp, passes: Pipeline, feeds: Mapping[str, Array], threads: int, tolerance: float
) -> Mismatch | None:
    require(main_of(module).seed is None, "the model draws random numbers with no seed")
    with collector_paused():
        return _Check(module.clone(), passes, feeds, threads, tolerance).mismatch()


def _convolutions(module: ModuleOp) -> int:
    return sum(isinstance(op, ConvOp) for op in module.walk())


class _Check:
    def __init__(
        self,
        module: ModuleOp,
        passes: Pipeline,
        feeds: Mapping[str, Array],
        threads: int,
        tolerance: float,
    ) -> None:
        self.passes, self.feeds, self.threads, self.tolerance = passes, feeds, threads, tolerance
        name_unnamed_ops(module)
        self.source = Tracer(module.clone(), feeds, patient=True)
        self.snapshots: list[ModuleOp] = []
        """The module before each pass, and at the end."""
        self._keep(None, module)
        watched(passes, self._keep).apply(context(), module)

    def _keep(self, _: ModulePass | None, module: ModuleOp) -> None:
        following = self.passes[len(self.snapshots) :][:1]
        if main_of(module).is_bufferized or [each.name for each in following] == ["bufferize"]:
            tag_calls(module)
        self.snapshots.append(module.clone())

    def mismatch(self) -> Mismatch | None:
        model = Model(build_program(self.snapshots[-1]), self.threads)
        try:
            results = model.run(self.feeds)
        except Error as error:
            if (position := self._first_to_fail()) is None:
                raise
            outputs = dict.fromkeys(self.source.outputs, f"the run fails: {error}")
            return Mismatch(outputs, position, None, None)
        if blamed := self._blame_winograd(results):
            return blamed
        if not (outputs := self._differences(results)):
            return None
        position = next(self._wrong_passes(), None)
        on_tensors = [each for each in self.snapshots if not main_of(each).is_bufferized]
        trace, text = None, None
        with suppress(Error):  # wrong IR may not run to its end
            kernels = Tracer((on_tensors or self.snapshots[:1])[-1], self.feeds, patient=True)
            traces = [each for each in kernels.traces.values() if each.kernel]
            is_early = position is not None and position + 1 < len(on_tensors)
            found = (
                self._compare_with_nodes(traces, kernels.outputs)
                if is_early
                else self._compare_with_compiled(traces)
            )
            trace, text = next(((trace, text) for trace, text in found if text), (None, None))
        return Mismatch(outputs, position, trace, text)

    def _blame_winograd(self, results: Mapping[str, Array]) -> Mismatch | None:
        """Compare strictly, since next to a huge value its errors would pass the usual test."""
        position = next((i for i, each in enumerate(self.passes) if type(each) is Winograd), None)
        if position is None or _convolutions(self.snapshots[position]) == _convolutions(
            self.snapshots[position + 1]
        ):
            return None
        if not (wrong := differences(results, self.source.outputs, self.tolerance, strict=True)):
            return None
        self.passes[position + 1 :].apply(context(), module := self.snapshots[position].clone())
        plain = Model(build_program(module), self.threads).run(self.feeds)
        if differences(plain, self.source.outputs, self.tolerance, strict=True):
            return None
        return Mismatch(wrong, position, None, None, is_winograd=True)

    def _differences(self, outputs: Mapping[str, Array]) -> dict[str, str]:
        return differences(outputs, self.source.outputs, self.tolerance)

    def _wrong_passes(self) -> Iterator[int]:
        """Once the interpreter gets too slow, the IR is compiled with no more optimisations."""
        interpreting = True
        for position, module in enumerate(self.snapshots[1:]):
            outputs = None
            try:
                if interpreting:
                    with suppress(TooSlowError):
                        patient = not main_of(module).is_bufferized
                        outputs = Tracer(module, self.feeds, patient).outputs
                if outputs is None:
                    interpreting, outputs = (
                        False,
                        self._finished_plainly(module.clone(), position + 1),
                    )
            except Error:
                pass
            if outputs is None or self._differences(outputs):
                yield position

    def _first_to_fail(self) -> int | None:
        """Only the interpreter is asked, since compiled code also fails for want of a device."""
        with suppress(TooSlowError):
            for position, module in enumerate(self.snapshots[1:]):
                try:
                    outputs = Tracer(module, self.feeds, not main_of(module).is_bufferized).outputs
                except Error:
                    return position
                if self._differences(outputs):
                    return position
        return None

    def _finished_plainly(self, module: ModuleOp, start: int) -> dict[str, Array]:
        needed = (x for x in self.passes[start:] if is_own(x) and x.name not in OPTIMIZATIONS)
        Pipeline(needed).apply(context(), module)
        return Model(build_program(module), self.threads).run(self.feeds)

    def _compare_with_compiled(self, traces: Sequence[Trace]) -> Iterator[tuple[Trace, str | None]]:
        for trace, got, want in compiled_arrays(
            self.snapshots[-1], traces, self.feeds, self.threads
        ):
            yield trace, difference(got, want, self.tolerance)

    def _compare_with_nodes(
        self, traces: Sequence[Trace], outputs: Mapping[str, Array]
    ) -> Iterator[tuple[Trace, str | None]]:
        """The last kernel of a node holds one of its tensors, but in any layout: so the elements
        are compared in sorted order. Only an output shows that they are misplaced."""
        originals, wrong = list(self.source.traces.values()), self._differences(outputs)
        last = {node: trace for trace in traces for node in trace.nodes}
        for trace in traces:
            own = [each for each in originals if not set(each.nodes).isdisjoint(trace.nodes)]
            ends = own and all(last.get(node, trace) is trace for node in own[-1].nodes)
            for got in trace.arrays:
                for name in (name for name, x in outputs.items() if x.tobytes() == got.tobytes()):
                    yield trace, wrong.get(name)
                alike = (
                    x
                    for each in own
                    for x in each.arrays
                    if (x.size, x.dtype) == (got.size, got.dtype)
                )
                texts = [
                    difference(np.sort(got, None), np.sort(x, None), self.tolerance) for x in alike
                ]
                if ends and texts and all(texts):
                    yield trace, f"in sorted order, {texts[-1]}"
