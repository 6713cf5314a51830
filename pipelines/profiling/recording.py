"""A model that notes when each of its kernels runs. Only this build of it pays for that."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.attributes import IndicesAttr, TextAttr
from ...dialects.core.dtypes import Array
from ...dialects.core.interface.forks import cached_property
from ...dialects.core.interface.packed import register_function
from ...dialects.core.ops import nodes_of, require, symbols_in
from ...dialects.core.rewriting import insert_after, insert_before
from ...dialects.core.tags import tags_of
from ...dialects.index import expr, variable
from ...dialects.modules import context
from ...dialects.program import InvokeOp, calls_of, kernels_of
from ...targets.descriptions.attribute import target_of
from ...targets.emitters.backends import build_program, emit_assembly
from ...targets.emitters.llvm.emitter import emit_llvm
from ...targets.runtime.drivers import Timeline
from ...targets.runtime.model import Model, program_of
from ...targets.runtime.plan import Launch, actions
from ...targets.runtime.programs import DeviceProgram
from ..pipeline import Pipeline
from .costs import Cost, cost_of
from .intensity import Counts, in_assembly, in_llvm

TIMED_FAMILIES = ("cpu", "opencl", "cuda", "rocm", "webgpu")
TIMED_TEXT = f"{', '.join(TIMED_FAMILIES[:-1])} and {TIMED_FAMILIES[-1]}"

_CLOCK_FUNCTION = "stair.profile"
_Readings = list[tuple[float, tuple[int, ...]]]
_readings = ContextVar[_Readings | None]("readings", default=None)


@register_function(_CLOCK_FUNCTION)
def _read_clock(*numbers: int) -> None:  # pyright: ignore[reportUnusedFunction]
    if (readings := _readings.get()) is not None:
        readings.append((time.perf_counter(), numbers))


@dataclass(frozen=True)
class Event:
    place: int
    """Which of the model's calls it is."""
    kernel: str
    nodes: tuple[str, ...]
    start: float
    seconds: float
    operations: int
    bytes: int
    sizes: Mapping[str, int]
    tags: Sequence[str]


class Recorder:
    def __init__(
        self, module: ModuleOp, passes: Pipeline, threads: int, device: int | None = None
    ) -> None:
        names = [each.name for each in passes]
        split = names.index("bufferize") if "bufferize" in names else 0
        passes[:split].apply(context(), module)
        self._costs = {name: cost_of(kernel) for name, kernel in kernels_of(module).items()}
        self._symbols = {name: sorted(symbols_in(k)) for name, k in kernels_of(module).items()}
        passes[split:].apply(context(), module)
        self._family, self._calls = target_of(module).family, calls_of(module)
        self._timeline = Timeline()
        self.module, self._threads, self._device = module, threads, device

    @cached_property
    def model(self) -> Model:
        family = self._family
        require(family in TIMED_FAMILIES, f"only {TIMED_TEXT} can be profiled, not {family}")
        program = build_program(self._with_clock_calls() if family == "cpu" else self.module)
        return Model(program, self._threads, self._device, self._timeline)

    @cached_property
    def _llvm(self) -> str:
        return emit_llvm(self.module)

    @cached_property
    def _assembly(self) -> str:
        return emit_assembly(self.module)

    def llvm_counts(self, kernel: str) -> Counts:
        return in_llvm(self._llvm, kernel) if self._family == "cpu" else Counts()

    def assembly_counts(self, kernel: str) -> Counts:
        if not (before := self.llvm_counts(kernel)).fmas:
            return Counts()
        architecture = target_of(self.module).architecture
        return in_assembly(self._assembly, kernel, architecture, before)

    def _cost(self, place: int) -> Cost:
        return self._costs.get(self._calls[place].callee_name, Cost())

    def _symbols_at(self, place: int) -> list[str]:
        return self._symbols.get(self._calls[place].callee_name, [])

    def _with_clock_calls(self) -> ModuleOp:
        """A packed call before and after each kernel reads the clock."""
        module = self.module.clone()
        for place, call in enumerate(calls_of(module)):
            numbers = IndicesAttr((expr(place), *map(variable, self._symbols_at(place))))
            insert_before(call, InvokeOp(kind=TextAttr(_CLOCK_FUNCTION)))
            insert_after(call, InvokeOp(kind=TextAttr(_CLOCK_FUNCTION), indices=numbers))
        return module

    def record(
        self, feeds: Mapping[str, Array], out: Mapping[str, Array] | None = None
    ) -> list[Event]:
        """Run the model once, and give an event for each kernel that ran."""
        self._timeline.clear()
        token = _readings.set(readings := _Readings())
        try:
            self.model.run(feeds, out)
        finally:
            _readings.reset(token)
        spans: list[tuple[int, float, float, dict[str, int]]] = []
        for (start, _), (end, (place, *sizes)) in zip(readings[::2], readings[1::2], strict=True):
            spans.append(
                (place, start, end, dict(zip(self._symbols_at(place), sizes, strict=True)))
            )
        if isinstance(program := program_of(self.model), DeviceProgram):
            launches = (step for step in actions(program.plan.steps) if isinstance(step, Launch))
            places = {id(launch): place for place, launch in enumerate(launches)}
            for dispatch, start, end in self._timeline:
                given = dict(zip(dispatch.launch.given, dispatch.numbers, strict=True))
                spans.append((places[id(dispatch.launch)], start, end, given))
        return [
            Event(
                place,
                self._calls[place].callee_name,
                nodes_of(self._calls[place]),
                start - spans[0][1],
                end - start,
                *self._cost(place).at(given),
                given,
                tags_of(self._calls[place]),
            )
            for place, start, end, given in spans
        ]
