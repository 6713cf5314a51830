"""`stair.compile`. Its imports are lazy, so that a cache hit loads neither xDSL nor ONNX."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error, NeedsInputsError, os_errors
from ..dialects.core.interface.calls import public
from ..dialects.core.interface.forks import cached_property, no_fork
from ..frontends.onnx.reading import Reading
from ..targets.descriptions.catalogue import family_of
from ..targets.descriptions.detection import find_target
from ..targets.runtime.model import Model, device_number, thread_count
from ..targets.runtime.programs import Program
from .cache import fingerprints
from .cache import store as cache
from .collector import collector_paused
from .pins import own_shapes, own_state, own_values
from .progress import Progress
from .variants import ModelWithVariants, Variants

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

    from ..frontends.onnx.importer import OnnxModel
    from ..frontends.shapes import Shapes, Values
    from .building import Source
    from .pipeline import Pipeline


@public('stair.compile("model.onnx", target="cpu", threads=2, shapes={"input_ids": (1, 128)})')
def compile(
    source: Source,
    target: str | None = None,
    *,
    threads: int | None = None,
    device: int | None = None,
    shapes: Shapes | None = None,
    typical: Shapes | None = None,
    values: Values | None = None,
    state: Mapping[str, str] | None = None,
    pipeline: Iterable[ModulePass] | str | None = None,
    records: str | os.PathLike[str] | None = None,
    progress: bool | None = False,
) -> Model:
    """Compile a model.

    `target` defaults to `cpu`, or for IR to the one that it names, if that can run here. IR may
    come from any point of a pipeline. `threads` defaults to the cores that this process may use.
    `device` is the number that `stair devices` gives the one to compile for and to run on.
    `shapes` pins symbolic dimensions, by the name of an input or of a dimension. `typical` has the
    same form, but is only a hint. `values` makes constants of inputs. `state` maps inputs to the
    outputs that are their next values, for `Model.session`. `pipeline` replaces the
    target's own. `records` names a file that `stair.tune` wrote. `progress` shows each stage on
    standard error, or if it is None, does so only on a terminal.
    """
    if target is not None:
        family_of(target)
    count = thread_count(threads)
    pinned_shapes, pinned_values = own_shapes(shapes), own_values(values)
    tuning = None if records is None else _Tuning.read(records, count)
    hints, number = own_shapes(typical, "typical"), device_number(device)
    job = _Job(source, target, number, pipeline, tuning, hints, Progress(progress))
    with collector_paused():
        return _model(job, (pinned_shapes, pinned_values), own_state(state), count, Reading())


def _model(
    job: _Job,
    pins: tuple[Shapes, Mapping[str, Array]],
    state: Mapping[str, str],
    threads: int,
    reading: Reading,
) -> Model:
    variants = Variants(reading, job.reopened, functools.partial(_model, job, pins, {}, threads))

    def version(shapes: Shapes, values: Mapping[str, Array], reading: Reading) -> Model:
        program = job.program({**pins[0], **shapes}, {**values, **pins[1]}, reading)
        return Model(program, threads, job.device)

    try:
        program = job.program(*pins, reading, state)
    except NeedsInputsError as need:
        if state:
            raise Error(f"a model with state needs code of its own, but {need}") from None
        with no_fork():
            from .specializing import SpecializingModel

        return SpecializingModel(
            job.take_ownership().read_as(reading), pins, need, version, variants
        )
    if job.keep_for_variants():
        return ModelWithVariants(program, threads, job.device, variants)
    return Model(program, threads, job.device)


@dataclass(frozen=True)
class _Tuning:
    """A file of records, as it was when `compile` was called, and the threads they must be for."""

    path: Path
    data: bytes
    threads: int

    @staticmethod
    def read(path: str | os.PathLike[str], threads: int) -> _Tuning:
        with os_errors(path):
            return _Tuning(Path(path), Path(path).read_bytes(), threads)


def _version_of(path: Path | None) -> tuple[int, int] | None:
    """It changes when the file is written."""
    try:
        status = path and path.stat()
    except (OSError, ValueError):
        return None
    return status and (status.st_size, status.st_mtime_ns)


class _Job:
    """One call of `compile`. It opens the source and makes the passes only when it needs them."""

    def __init__(
        self,
        source: Source,
        target: str | None,
        device: int | None,
        pipeline: Iterable[ModulePass] | str | None,
        tuning: _Tuning | None,
        typical: Shapes,
        progress: Progress,
    ) -> None:
        self.device, self._typical, self._progress = device, typical, progress
        self._source, self._target, self._given, self._tuning = source, target, pipeline, tuning
        given: Any = source
        path = Path(given).absolute() if isinstance(source, str | os.PathLike) else None
        self._path = path if path and path.suffix.lower() not in (".mlir", ".pt2") else None
        """The file of an ONNX model, until `take_ownership` reads it into memory."""
        self._started, self._is_owned = time.time_ns(), False
        self._file_version = _version_of(self._path)
        self._was_closed = False

    def keep_for_variants(self) -> bool:
        """Whether it may have to compile again. A file is then read again, so it takes no memory
        until then. A model in memory is copied, but only if its inputs allow for a variant."""
        if self._path is not None:
            self._was_closed = True
            vars(self).pop("_opened", None)
            return True
        with no_fork():
            from xdsl.dialects.builtin import ModuleOp

        model = self._opened
        if isinstance(model, ModuleOp):
            return False
        if is_needed := bool(model.inputs_with_initializers or model.shared_dimensions()):
            self.take_ownership()
        return is_needed

    def reopened(self) -> OnnxModel:
        """The ONNX model, which is not kept open."""
        model = cast("OnnxModel", self._opened)
        self.keep_for_variants()
        return model

    def take_ownership(self) -> OnnxModel:
        """Copy the model and its data, so that no edit before a later compilation changes it."""
        model = cast("OnnxModel", self._opened)
        if self._is_owned:
            return model
        model.detach()
        model.data.hold(model.external_files())
        self._source, self._path, self._is_owned = model.proto, None, True
        vars(self).pop("_identity", None)
        return model

    @cached_property
    def _opened(self) -> ModuleOp | OnnxModel:
        with no_fork():
            from .building import opened

        source = opened(self._path if self._was_closed and self._path else self._source)
        if self._was_closed:
            files = cast("OnnxModel", source).external_files()
            is_newer = any(path.stat().st_ctime_ns > self._started for path in files)
            if is_newer or _version_of(self._path) != self._file_version:
                raise Error(f"{self._path} has changed since it was compiled")
        return source

    @cached_property
    def _passes(self) -> Pipeline:
        with no_fork():
            from .building import default_passes
            from .named import for_device
            from .pipeline import Pipeline

        given = default_passes(self._opened, self._target) if self._given is None else self._given
        passes = Pipeline.parse(given) if isinstance(given, str) else Pipeline(given)
        return for_device(passes, self.device)

    @cached_property
    def _identity(self) -> tuple[str, str] | None:
        """Fingerprints of the source and of the passes, or None if either has none."""
        if self._given is not None:
            how = fingerprints.of_passes(self._passes)
        else:
            how = repr(find_target(self._target or "cpu", self.device))
            how += "" if self._path else f" {self._target}"  # it may conflict with that of IR
        if how is None:
            return None
        what = (
            fingerprints.of_file(self._path) if self._path else fingerprints.of_source(self._opened)
        )
        if self._tuning is not None:
            how += f" {fingerprints.digest([self._tuning.data])} {self._tuning.threads}"
        return None if what is None else (what, f"{how} {sorted(self._typical.items())}")

    def program(
        self,
        shapes: Shapes,
        values: Mapping[str, Array],
        reading: Reading,
        state: Mapping[str, str] = {},
    ) -> Program:
        progress, folder = self._progress, self._path.parent if self._path else Path()
        with progress.stage("cache") as stage:
            is_cached = cache.limit() and not fingerprints.has_foreign_operators()
            identity = self._identity if is_cached else None
            key = identity and fingerprints.key((*identity, repr((reading, state))), shapes, values)
            if key and (found := cache.fetch(key, folder)) is not None:
                stage.note = "the model came from the cache"
                return found
            stage.note = "the model was not in the cache" if key else "the cache was not used"

        with progress.stage("read"):
            with no_fork():
                from .building import build

            source, passes = self._opened, self._passes
            files = cast("OnnxModel", source).external_files() if key and self._path else []
            needs = [(str(path.relative_to(folder)), fingerprints.of_file(path)) for path in files]
        if reading != Reading():
            source = cast("OnnxModel", source).read_as(reading)
        if self._tuning is None:
            program = build(source, shapes, values, passes, self._typical, progress, state)
        else:
            with no_fork():
                from .tuning.applying import Applier

            tuning = self._tuning
            applier = Applier(passes, tuning.path, tuning.threads, tuning.data)
            program = build(source, shapes, values, applier.passes, self._typical, progress, state)
            key = key if applier.finish() else None  # the next compilation should warn too
        # A file that changed meanwhile would be remembered under the wrong content.
        watched = [(folder / name, held) for name, held in needs]
        watched += [(self._path, identity[0])] if self._path and identity else []
        if key:
            with progress.stage("store"):
                if all(fingerprints.of_file(path) == held for path, held in watched):
                    cache.store(key, program, needs)
        return program
