"""Running a pipeline with the choices that tuning records hold."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.errors import Error
from ...dialects.modules import context
from ...targets.descriptions.attribute import target_of
from ...targets.descriptions.costs import override_costs
from ..pipeline import Pipeline
from .decisions import KINDS, Decision, Scheduling
from .records import Record, costs_for, read_records, target_key, winners

Visitor = Callable[[str, Decision], None]


@dataclass(frozen=True)
class _Visit(ModulePass):
    """Call `visitor` with each decision of one kind, and its key."""

    name = "visit-decisions"

    kind: type[Decision]
    visitor: Visitor

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for key, decision in self.kind.all_in(op).items():
            self.visitor(key, decision)


@dataclass(frozen=True)
class _Migrate(ModulePass):
    """Give the module the costs that older records need."""

    name = "migrate-records"

    records: tuple[Record, ...]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        here = target_key(target_of(op))
        override_costs(op, costs_for(each for each in self.records if each.target == here))


def visiting(passes: Pipeline, visitor: Visitor) -> Pipeline:
    """The same passes, and a call for each decision just before it would be taken."""
    for name in [each.name for each in passes if each.name in KINDS]:
        passes = passes.before(name, _Visit(KINDS[name], visitor))
    return passes


def passes_from(passes: Pipeline, kind: type[Decision]) -> Pipeline:
    """The rest of the pipeline, from the pass that takes this kind of decision."""
    return passes[[each.name for each in passes].index(kind.taken_by) :]


def take_if_legal(decision: Decision, choice: str, passes: Pipeline) -> bool:
    """A choice may come from another release or an edited file, so it is tried on a copy first."""
    try:
        (copy := decision.copy()).take(choice)
        if isinstance(copy, Scheduling):
            passes_from(passes, Scheduling).apply(context(), copy.module)
    except Error as error:
        warnings.warn(f"skipping the tuning record for {decision.label}: {error}", stacklevel=2)
        return False
    decision.take(choice)
    return True


class Applier:
    """Its `passes` are the given ones, with the choices that a file of records holds.

    A file may serve many models, so records of other kernels are no cause for a warning.
    """

    def __init__(
        self, passes: Pipeline, path: Path, threads: int, data: bytes | None = None
    ) -> None:
        self._plain, self._path, self._threads = passes, path, threads
        self._records, self._skipped = read_records(path, data), 0
        self._met: dict[str, bool] = {}
        """For each decision of the model, whether it was tuned."""
        self.passes = visiting(passes, self._visit)
        if any(each.name == "assign-layouts" for each in passes):
            own = tuple(each for each in self._records if each.threads == threads)
            self.passes = self.passes.before("assign-layouts", _Migrate(own))

    def _visit(self, key: str, decision: Decision) -> None:
        here = key, target_key(decision.target), self._threads
        own = [r for r in self._records if (r.kernel, r.target, r.threads) == here]
        self._met[key] = bool(own)
        if choice := winners(own).get(key):
            self._skipped += not take_if_legal(decision, choice, self._plain)

    def finish(self) -> bool:
        """Warn if no record was for this model, and give whether nothing had to be skipped."""
        if self._records and not any(self._met.values()):
            others = {(r.target, r.threads) for r in self._records if r.kernel in self._met}
            places = " or ".join(f"{target} with threads={n}" for target, n in sorted(others))
            cause = f"are for {places or 'other kernels, shapes or processors'}"
            warnings.warn(f"skipping the records in {self._path}, which {cause}", stacklevel=2)
            return False
        return not self._skipped
