"""The two things that are tuned: a convolution's algorithm, and a kernel's schedule."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation, SSAValue
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from ...dialects import graph
from ...dialects.core.attributes import IntAttr, IntsAttr, WordAttr
from ...dialects.core.dtypes import DType
from ...dialects.core.errors import Error
from ...dialects.core.ops import require, symbols_in
from ...dialects.core.types import shaped
from ...dialects.graph.kinds import ElementwiseKind
from ...dialects.modules import context, new_module
from ...dialects.program import CallOp, KernelOp, kernels_of, main_of
from ...dialects.program.schedule import Schedule
from ...passes.analysis.dataflow import constant_values, ops_of
from ...passes.analysis.estimates import estimates_of
from ...passes.graph import winograd
from ...passes.scheduling.knobs import Knobs
from ...passes.scheduling.select_schedules import schedule_for
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.record import Target
from ..cache.fingerprints import digest
from .rig import Rig


class Decision(ABC):
    """Something that a pass decides, for all places in a model that have the same structure.

    `op` is the kernel or the convolution. `places` are the kernel's calls, or all of the equal
    convolutions. A *choice* is one outcome of the decision, as the text that records hold.
    """

    taken_by: ClassVar[str]
    """The pass that takes it, unless a choice has been written into the IR."""

    def __init__(self, op: Operation, places: Sequence[Operation], module: ModuleOp) -> None:
        self.op, self.places, self.module = op, list(places), module
        constants = constant_values(main_of(module))
        self.is_weight = [value in constants for value in places[0].operands]

    @staticmethod
    @abstractmethod
    def all_in(module: ModuleOp) -> dict[str, Decision]:
        """By structural hash, which is the key in tuning records."""

    @property
    @abstractmethod
    def label(self) -> str:
        """How a report names it."""

    @abstractmethod
    def choice(self, knobs: Knobs) -> str:
        """What the pass would choose with the knobs in this position."""

    @abstractmethod
    def take(self, choice: str) -> None:
        """Write the choice into the IR, where the pass will respect it."""

    @abstractmethod
    def _repeat(self, rig: Rig, copies: int) -> SSAValue:
        """Add copies of the op, each with weights of its own, and give a result."""

    @property
    def target(self) -> Target:
        return target_of(self.module)

    @property
    def weight_bytes(self) -> int:
        pairs = zip(self.places[0].operands, self.is_weight, strict=True)
        return sum(int(shaped(x).size) * shaped(x).dtype.size for x, weight in pairs if weight)

    def copy(self) -> Decision:
        """The same decision in a module of its own, which later passes will not change."""
        (made,) = self.all_in(self.alone(1)).values()
        return made

    def alone(self, copies: int) -> ModuleOp:
        """A model that does just this several times, so that no weights stay in the cache."""
        rig = Rig()
        result = self._repeat(rig, copies)
        main = rig.main(result, symbols_in(self.op) | _symbols_of(self.places[0].operands))
        module = new_module(*([self.op.clone()] if isinstance(self.op, KernelOp) else []), main)
        module.attributes |= self.module.attributes
        return module


def _symbols_of(values: Sequence[SSAValue]) -> set[str]:
    return {name for value in values for dim in shaped(value).shape for name in dim.names}


class Scheduling(Decision):
    """The schedule of a kernel."""

    taken_by = "select-schedules"

    @staticmethod
    def all_in(module: ModuleOp) -> dict[str, Decision]:
        calls: dict[str, list[Operation]] = {}
        for call in (op for op in main_of(module).walk() if isinstance(op, CallOp)):
            calls.setdefault(call.callee_name, []).append(call)
        found: dict[str, Decision] = {}
        for name, kernel in kernels_of(module).items():
            if name in calls and any(isinstance(op, graph.ComputeOp) for op in kernel.block.ops):
                found.setdefault(_kernel_hash(kernel), Scheduling(kernel, calls[name], module))
        return found

    @property
    def kernel(self) -> KernelOp:
        assert isinstance(self.op, KernelOp)
        return self.op

    @property
    def label(self) -> str:
        return self.kernel.symbol

    def choice(self, knobs: Knobs) -> str:
        """A schedule that the kernel came with is its default."""
        made = schedule_for(self.kernel, self.module, knobs)
        return ((None if knobs.fixed else self.kernel.schedule) or made or Schedule(())).text()

    def take(self, choice: str) -> None:
        try:
            self.kernel.schedule = Schedule(Schedule.read(Parser(context(), choice.encode())))
        except ParseError:
            raise Error(f"{choice!r} is not a schedule") from None

    def _repeat(self, rig: Rig, copies: int) -> SSAValue:
        call = self.places[0]
        pairs = list(zip(call.operands, self.is_weight, strict=True))
        data = {x: rig.input(shaped(x).dtype, shaped(x).shape) for x, weight in pairs if not weight}

        def once() -> SSAValue:
            operands = [rig.weight(x) if weight else data[x] for x, weight in pairs]
            return rig.add(
                CallOp(operands, call.result_types, callee=SymbolRefAttr(self.kernel.sym_name))
            )

        return [once() for _ in range(copies)][-1]


def _kernel_hash(kernel: Operation) -> str:
    """Records of version 1 have this key, so it leaves out what the IR has gained since."""
    plain = kernel.clone()
    plain.properties["sym_name"] = StringAttr("kernel")
    for op in plain.walk():
        op.properties.pop("role", None)
        op.attributes = {name: each for name, each in op.attributes.items() if name == "nodes"}
        for value in (*op.results, *(arg for region in op.regions for arg in region.block.args)):
            value.name_hint = None
    return digest([str(plain).encode()])


class Algorithm(Decision):
    """Whether a convolution is direct or takes Winograd's algorithm, and with which tile."""

    taken_by = "winograd"

    @staticmethod
    def all_in(module: ModuleOp) -> dict[str, Decision]:
        equal: dict[str, list[Operation]] = {}
        for op in Algorithm._convolutions(module):
            facts = (*op.operand_types, *sorted(map(str, op.properties.values())))
            equal.setdefault(digest(str(fact).encode() for fact in facts), []).append(op)
        return {key: Algorithm(ops[0], ops, module) for key, ops in equal.items()}

    @staticmethod
    def _convolutions(module: ModuleOp) -> Iterator[graph.ConvOp]:
        main = main_of(module)
        constants = constant_values(main)
        return (op for op in ops_of(main, graph.ConvOp) if winograd.applies(op, constants))

    @property
    def label(self) -> str:
        data, filters = shaped(self.op.operands[0]).shape, shaped(self.op.operands[1]).shape[0]
        return f"conv {'x'.join(map(str, data))} to {filters}".replace("?", "")

    def choice(self, knobs: Knobs) -> str:
        assert isinstance(self.op, graph.ConvOp)
        with estimates_of(self.module):
            usual = winograd.tile_for(self.op, self.target)
        return f"winograd {knobs.pick('winograd', usual, winograd.TILES)}"

    def take(self, choice: str) -> None:
        found = re.fullmatch(r"winograd ([0-9])", choice)
        require(found and int(found[1]) in winograd.TILES, f"{choice!r} is not an algorithm")
        for op in self.places:
            op.properties["winograd"] = IntAttr(int(choice[-1]))

    def _repeat(self, rig: Rig, copies: int) -> SSAValue:
        """With channels last, as they are between the layers of a network."""
        data, weights = self.op.operands
        x = rig.input(DType.f32, [shaped(data).shape[d] for d in (0, 2, 3, 1)])
        x = rig.add(graph.TransposeOp.of(x, order=IntsAttr((0, 3, 1, 2))))
        total: SSAValue | None = None
        for _ in range(copies):
            y = rig.add(self.op.clone({data: x, weights: rig.weight(weights)}))
            total = (
                rig.add(graph.ElementwiseOp.of(y, total, kind=WordAttr(ElementwiseKind.ADD)))
                if total
                else y
            )
        assert total is not None
        return rig.add(graph.TransposeOp.of(total, order=IntsAttr((0, 2, 3, 1))))


KINDS: dict[str, type[Decision]] = {kind.taken_by: kind for kind in (Algorithm, Scheduling)}
"""In the order of the pipeline: an algorithm decides which kernels there are."""
