"""Building, filtering, checking and timing one candidate beside the default."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph
from ...dialects.core.constants import DataAttr, Weight
from ...dialects.core.dtypes import Array, DType
from ...dialects.core.interface.forks import cached_property
from ...dialects.core.types import shaped
from ...dialects.modules import context
from ...dialects.program import ConstantOp, kernels_of, main_of
from ...frontends.text import parse_text
from ...passes.analysis.estimates import SYMBOL_ESTIMATE
from ...passes.scheduling.knobs import Knobs
from ...targets.descriptions.attribute import target_of
from ...targets.runtime.drivers import raw_bytes
from ...targets.runtime.memory import aligned
from ..checking.differences import differences
from ..pipeline import Pipeline
from ..profiling.intensity import Counts
from ..profiling.recording import Recorder
from .applying import passes_from
from .bands import EVERYTHING, Band, default_bands
from .decisions import KINDS, Decision, Scheduling
from .records import Status
from .rig import FLAT_SIZE
from .tile_counts import in_register_tile
from .timing import QUICK, THOROUGH, alternate

TOLERANCE = 1e-4
"""Schedules may add in another order, and algorithms round differently."""


@dataclass(frozen=True)
class Subject:
    """A decision in a model of its own, in a form that can be sent to another machine."""

    text: str
    """The model's IR."""
    passes: str
    """The text of the pipeline, from the pass that takes the decision."""
    copies: int
    """How many times the model repeats the op."""
    default: str
    """The choice that candidates are compared with."""
    threads: int
    sizes: tuple[tuple[str, int], ...] = ()
    """The values of the symbols."""
    bands: tuple[Band | None, Band | None] = (None, None)
    """For LLVM IR and for assembly. None stands for the target's own."""
    device: int | None = None

    @staticmethod
    def of(
        decision: Decision,
        passes: Pipeline,
        threads: int,
        copies: int = 1,
        device: int | None = None,
    ) -> Subject:
        text, rest = str(decision.alone(copies)), passes_from(passes, type(decision))
        return Subject(text, str(rest), copies, decision.choice(Knobs()), threads, device=device)


class Unrecorded(StrEnum):
    """The answers of a worker that say nothing of the candidate, and so go into no record."""

    BUILT = auto()
    """It is right, and ready to be timed."""
    ELSEWHERE = auto()
    """This worker can't time it, but another may."""
    UNUSABLE = auto()
    """Not even the default runs, so the decision can't be tuned."""


@dataclass(frozen=True)
class Outcome:
    status: Status | Unrecorded
    ratio: float | None = None
    seconds: float | None = None
    note: str = ""
    spoils_worker: bool = False
    """Whether the process can't be trusted with another trial."""


def agree(got: Mapping[str, Array], expected: Mapping[str, Array]) -> bool:
    """Integers are equal, and floats differ by no more than another order of the sums explains."""
    return not differences(got, expected, TOLERANCE)


class Bench:
    """A subject with made-up data, and its default, ready to run."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self._passes = subject, Pipeline.parse(subject.passes)
        self._module = parse_text(context(), subject.text.encode(), "a tuned kernel", Path())
        self._kind, self._random = KINDS[self._passes[0].name], np.random.default_rng(0)
        for op in [op for op in self._module.walk() if isinstance(op, ConstantOp)]:
            array = self._made_up(op.result.type.dtype, [int(n) for n in op.result.type.shape])
            op.kind = DataAttr(Weight("weights", load=array.view))
        self._feeds = self._made_up_feeds(self._module)
        self.default = self.lowered(subject.default)
        self._expected = self.default.model.run(self._feeds)
        self._outputs = {name: aligned(array.copy()) for name, array in self._expected.items()}

    def _made_up(self, dtype: DType, shape: list[int]) -> Array:
        if dtype.is_real:
            values = self._random.random(shape, np.float32) * 2 - 0.5
        else:
            values = self._random.integers(0, 2 if dtype is DType.bool else 100, shape)
        return aligned(np.asarray(values, dtype.numpy))

    def _made_up_feeds(self, module: ModuleOp) -> dict[str, Array]:
        main = main_of(module)
        signature = main.signature()
        sizes = dict.fromkeys(signature.symbols, SYMBOL_ESTIMATE) | dict(self.subject.sizes)
        for op in (op for op in main.block.ops if isinstance(op, graph.ReshapeOp)):
            if (flat := shaped(op.inputs[0]).size.variable or "").startswith(FLAT_SIZE):
                sizes[flat] = int(op.type.size.evaluate(sizes))
        return {
            spec.name: self._made_up(spec.element, list(spec.shape_at(sizes)))
            for spec in signature.inputs
        }

    def _with(self, choice: str) -> ModuleOp:
        module = self._module.clone()
        for decision in self._kind.all_in(module).values():
            decision.take(choice)
        return module

    def lowered(self, choice: str) -> Recorder:
        return Recorder(self._with(choice), self._passes, self.subject.threads, self.subject.device)

    def tile_counts(self, choice: str) -> Counts:
        """Those that the candidate will have in LLVM IR, if its register tile shows them."""
        names = [each.name for each in self._passes]
        if self.bands[0] == EVERYTHING or not {"tile", "vectorize"}.issubset(names):
            return Counts()
        self._passes[: names.index("tile") + 1].apply(context(), module := self._with(choice))
        return in_register_tile(kernels_of(module)[self.kernel])

    def early_rejection(self, choice: str) -> str | None:
        """As `rejection`, from only the first passes. Those take a tenth as long as the others."""
        counts = self.tile_counts(choice)
        if not self.bands[0].admits(counts.intensity):
            return f"{counts.intensity:.2f} multiply-adds for each access in its register tile"
        spills = counts.fmas >= target_of(self._module).registers
        if spills and self.subject.bands[1] is None:
            return f"its {counts.fmas} sums leave no register for the operands"
        return None

    @cached_property
    def kernel(self) -> str:
        return next(iter(kernels_of(self._module)), "")

    @cached_property
    def bands(self) -> tuple[Band, Band]:
        target = target_of(self._module)
        on_cpu = self._kind is Scheduling and target.family == "cpu"
        if not (on_cpu and (llvm := self.default.llvm_counts(self.kernel).intensity)):
            return EVERYTHING, EVERYTHING
        given, usual = self.subject.bands, default_bands(target)
        assembly = self.default.assembly_counts(self.kernel).intensity
        return given[0] or usual[0].around(llvm), given[1] or usual[1].around(assembly)

    def rejection(self, candidate: Recorder) -> str | None:
        """Why the static filter rejects it, if it does. Assembly is slow to generate, so it comes
        second."""
        counters = {"LLVM IR": candidate.llvm_counts, "assembly": candidate.assembly_counts}
        for (name, counts), band in zip(counters.items(), self.bands, strict=True):
            if band != EVERYTHING and not band.admits(found := counts(self.kernel).intensity):
                return f"{found:.2f} multiply-adds for each access in {name}"
        return None

    def is_right(self, candidate: Recorder) -> bool:
        for array in self._outputs.values():
            raw_bytes(array).fill(0x7F)  # so that an element which is not written shows
        return agree(candidate.model.run(self._feeds, self._outputs), self._expected)

    def timed(self, candidate: Recorder, to_beat: float) -> Outcome:
        """`to_beat` is a ratio to the default's time. One that beats it must do so twice."""
        old, new = (functools.partial(self._samples, each) for each in (self.default, candidate))
        seconds, ratio = alternate(old, new, QUICK)
        if ratio < to_beat:
            seconds, ratio = alternate(old, new, THOROUGH)
        return Outcome(Status.CHOSEN if ratio < to_beat else Status.TIMED, ratio, seconds)

    def _samples(self, recorder: Recorder) -> list[float]:
        """Run the model once, and give the time of each copy of the op."""
        seconds = [event.seconds for event in recorder.record(self._feeds, self._outputs)]
        copies = self.subject.copies if len(seconds) % self.subject.copies == 0 else 1
        each = np.reshape(seconds, (copies, -1)).sum(1) * copies / self.subject.copies
        return np.maximum(each, 1e-9).tolist()
