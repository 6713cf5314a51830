"""Serving the feeds that a model's file allows, but that its compiled code does not. No xDSL here.

A model is compiled on two assumptions that nearly always hold, and make it faster: dimensions of
one name are equal, and an input that has an initializer is a constant. Feeds that break one get a
variant of the model, which is compiled when they first come.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error, InputError, UnsupportedError
from ..dialects.core.interface.forks import Lock
from ..dialects.core.interface.forms import Packed
from ..dialects.core.interface.signature import TensorSpec
from ..frontends.onnx.reading import Reading, groups_apart
from ..targets.runtime.model import Model
from ..targets.runtime.programs import Program

if TYPE_CHECKING:
    from ..frontends.onnx.importer import OnnxModel

MAX_VARIANTS = 4


class Variants:
    def __init__(
        self, reading: Reading, reopen: Callable[[], OnnxModel], build: Callable[[Reading], Model]
    ) -> None:
        self._reading, self._reopen, self._build = reading, reopen, build
        self._with_initializers: frozenset[str] | None = None
        self._models: OrderedDict[Reading, Model] = OrderedDict()
        self._lock = Lock()

    def run(
        self,
        inputs: Sequence[TensorSpec],
        feeds: Mapping[str, Any],
        out: Mapping[str, Array] | None,
        failure: InputError,
    ) -> dict[str, Any]:
        """Run feeds that a model with these inputs has refused, or raise that failure again."""
        try:
            with self._lock.held():
                model = self._variant(inputs, feeds)
            if model is not None:
                return model.run(feeds, out)
        except UnsupportedError:
            raise
        except Error as error:
            if feeds.keys() - {spec.name for spec in inputs} and isinstance(error, InputError):
                raise error from None
            raise InputError(f"{failure}; compiled anew for these inputs: {error}") from None
        raise failure

    def release_memory(self) -> None:
        with self._lock.held():
            for model in self._models.values():
                model.release_memory()

    def _variant(self, inputs: Sequence[TensorSpec], feeds: Any) -> Model | None:
        reading = self._reading_for(inputs, feeds) if hasattr(feeds, "keys") else None
        if reading is None:
            return None
        model = self._models[reading] = self._models.pop(reading, None) or self._build(reading)
        if len(self._models) > MAX_VARIANTS:
            self._models.popitem(last=False)
        return model

    def _reading_for(
        self, inputs: Sequence[TensorSpec], feeds: Mapping[str, Any]
    ) -> Reading | None:
        declared, reading = {spec.name: spec.shape for spec in inputs}, self._reading
        if others := feeds.keys() - declared.keys():
            if not others <= self._feedable():
                return None
            return replace(reading, fed=tuple(sorted({*reading.fed, *others})))
        plain = (
            spec.name for spec in inputs if not isinstance(spec, Packed) and spec.name in feeds
        )
        groups = groups_apart(declared, {name: _shape(feeds[name]) for name in plain})
        if set(groups) <= set(reading.groups):
            return None
        return replace(reading, groups=reading.groups + groups)

    def _feedable(self) -> frozenset[str]:
        if self._with_initializers is None:
            try:
                self._with_initializers = self._reopen().inputs_with_initializers
            except Error:  # the file is gone, so the first failure says more
                return frozenset()
        return self._with_initializers.difference(self._reading.fed)


def _shape(value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except (TypeError, ValueError):
        return ()


class ModelWithVariants(Model):
    def __init__(
        self, program: Program, threads: int, device: int | None, variants: Variants
    ) -> None:
        super().__init__(program, threads, device)
        self._variants = variants

    def release_memory(self) -> None:
        super().release_memory()
        self._variants.release_memory()

    def _run_refused(
        self, feeds: Mapping[str, Any], out: Mapping[str, Array] | None, failure: InputError
    ) -> dict[str, Any]:
        return self._variants.run(self.inputs, feeds, out, failure)
