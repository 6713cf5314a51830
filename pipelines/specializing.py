"""A model that can't be compiled until some inputs are known, and so compiles when it runs."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error, NeedsInputsError
from ..dialects.core.interface.calls import public
from ..dialects.core.interface.forks import Lock
from ..dialects.core.interface.forms import Form, Strings
from ..dialects.core.interface.signature import TensorSpec, require_names, typed_input
from ..frontends.onnx.importer import OnnxModel, declared_spec
from ..frontends.shapes import Shapes, Values
from ..targets.runtime.model import Model
from ..targets.runtime.programs import Program

MAX_VERSIONS = 16


class SpecializingModel(Model):
    """It compiles a version for each set of those inputs, and keeps the most recently used."""

    def __init__(
        self,
        source: OnnxModel,
        pinned: Values,
        need: NeedsInputsError,
        build: Callable[[Shapes, Mapping[str, Array]], Model],
    ) -> None:
        self._inputs = tuple(
            declared_spec(each) for each in source.inputs if each.name not in pinned
        )
        self._declared_outputs = source.proto.graph.output
        self._need, self._build = need, build
        self._by_value, self._by_shape = set(need.values), set(need.shapes)
        self._versions: OrderedDict[Hashable, Model] = OrderedDict()
        self._lock = Lock()

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """As the file declares them."""
        return tuple(map(declared_spec, self._declared_outputs))

    @public('model.run({"name": array})')
    def run(
        self, feeds: Mapping[str, Any], out: Mapping[str, Array] | None = None
    ) -> dict[str, Any]:
        require_names(self._inputs, feeds)
        arrays = {spec.name: _as_array(spec, feeds[spec.name]) for spec in self._inputs}
        with self._lock.held():
            version = self._version(arrays)
        return version.run({spec.name: arrays[spec.name] for spec in version.inputs}, out)

    def _version(self, arrays: Mapping[str, Array]) -> Model:
        while True:
            shapes = {name: arrays[name].shape for name in sorted(self._by_shape | self._by_value)}
            values = {name: arrays[name].copy() for name in sorted(self._by_value)}
            key = (*shapes.items(), *((name, array.tobytes()) for name, array in values.items()))
            try:
                version = self._versions.pop(key, None) or self._build(shapes, values)
            except NeedsInputsError as need:  # with one choice made, the import has met the next
                if self._by_value.issuperset(need.values) and self._by_shape.issuperset(
                    need.shapes
                ):
                    raise
                self._by_value.update(need.values)
                self._by_shape.update(need.shapes)
                continue
            self._versions[key] = version
            if len(self._versions) > MAX_VERSIONS:
                self._versions.popitem(last=False)
            return version

    def _compiled(self) -> Program:
        raise Error(f"the model has no code of its own, since {self._need}")


def _as_array(spec: TensorSpec, value: Any) -> Any:
    """So that it has a shape. The version that runs converts what is no tensor of numbers."""
    if isinstance(spec, Form):
        return np.asarray(value, object) if isinstance(spec, Strings) else value
    return typed_input(spec, value)
