"""A model that can't be compiled until some inputs are known, and so compiles when it runs."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.errors import Error, InputError, NeedsInputsError
from ..dialects.core.interface.calls import public
from ..dialects.core.interface.forks import Lock
from ..dialects.core.interface.forms import Boundary, Form, Packed, Strings, with_absent
from ..dialects.core.interface.signature import TensorSpec, typed_input
from ..frontends.onnx.importer import OnnxModel
from ..frontends.onnx.ports import declared_spec
from ..frontends.onnx.reading import Reading
from ..frontends.shapes import Shapes, Values
from ..targets.runtime.model import Model, program_of
from ..targets.runtime.programs import Program
from .variants import Variants

MAX_VERSIONS = 16
MAX_SHORTCUTS = 1024

MAX_EXACT_SHAPES = 2
"""Most such models get one or two shapes, and are fastest if compiled for just those. One that has
got more gets versions with symbolic sizes, so that no further length costs a compilation."""


class _Key(NamedTuple):
    values: Hashable
    shapes: Hashable
    is_exact: bool
    """Otherwise the version was compiled for these shapes, but serves all that are like them."""


class SpecializingModel(Model):
    """It compiles a version for each set of those inputs, and keeps the most recently used."""

    def __init__(
        self,
        source: OnnxModel,
        pins: tuple[Shapes, Values],
        need: NeedsInputsError,
        build: Callable[[Shapes, Mapping[str, Array], Reading], Model],
        variants: Variants,
    ) -> None:
        inputs = (each for each in source.inputs(*pins) if each.name not in pins[1])
        self._inputs = tuple(map(declared_spec, inputs))
        self._declared_outputs, self._reading = source.proto.graph.output, source.reading
        self._need, self._build, self._variants = need, build, variants
        self._by_value, self._by_shape = set(need.values), set(need.shapes)
        self._versions: OrderedDict[_Key, Model] = OrderedDict()
        self._exact_shapes: set[Hashable] = set()
        self._needs_exact_shapes = False
        self._shortcuts: dict[Hashable, Model] = {}
        """The version that last ran feeds of some shapes. It refuses any that are not for it."""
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
        try:
            version = self._shortcuts[self._shapes_of(feeds)]
        except (KeyError, AttributeError, TypeError):
            pass
        else:
            try:
                return version.run(feeds, out)
            except InputError:
                pass  # the feeds may be for another version
        try:
            named = with_absent(self._inputs, feeds)
            arrays = {spec.name: _as_array(spec, named[spec.name]) for spec in self._inputs}
            with self._lock.held():
                version = self._version(arrays)
                if len(self._shortcuts) >= MAX_SHORTCUTS:
                    self._shortcuts.clear()
                if not self._by_value:
                    self._shortcuts[self._shapes_of(arrays)] = version
            return version.run({spec.name: arrays[spec.name] for spec in version.inputs}, out)
        except InputError as error:
            failure = error
        return self._variants.run(self._inputs, feeds, out, failure)

    def release_memory(self) -> None:
        with self._lock.held():
            for version in self._versions.values():
                version.release_memory()
        self._variants.release_memory()

    def _shapes_of(self, feeds: Mapping[str, Any]) -> Hashable:
        return tuple([feeds[name].shape for name in self._need.shapes])

    def _version(self, arrays: Mapping[str, Any]) -> Model:
        while True:
            try:
                return self._find_or_build(arrays)
            except NeedsInputsError as need:  # with one choice made, the import has met the next
                if self._by_value >= {*need.values} and self._by_shape >= {*need.shapes}:
                    if self._needs_exact_shapes:
                        raise
                    self._needs_exact_shapes = True  # symbolic sizes won't do for this model
                self._by_value.update(need.values)
                self._by_shape.update(need.shapes)
            except Error as error:
                if type(error) is not Error:
                    raise
                raise InputError(str(error)) from None  # the graph doesn't fit these inputs

    def _find_or_build(self, arrays: Mapping[str, Any]) -> Model:
        values = {name: arrays[name].copy() for name in sorted(self._by_value)}
        shapes = {name: arrays[name].shape for name in sorted(self._by_shape - self._by_value)}
        by_value = tuple((name, x.shape, x.tobytes()) for name, x in values.items())
        exact = tuple(shapes.items())
        is_exact = exact in self._exact_shapes or len(self._exact_shapes) < MAX_EXACT_SHAPES
        if is_exact or self._needs_exact_shapes or not exact:
            key, reading = _Key(by_value, exact, is_exact=True), self._reading
        else:
            plain = (spec.name for spec in self._inputs if not isinstance(spec, Packed))
            example = tuple((name, arrays[name].shape) for name in plain)
            shapes, reading = {}, replace(self._reading, example=example)
            fitting = (
                key
                for key, version in self._versions.items()
                if key.values == by_value and not key.is_exact and _accepts(version, arrays)
            )
            key = next(fitting, _Key(by_value, example, is_exact=False))
        version = self._versions.pop(key, None) or self._build(shapes, values, reading)
        self._versions[key] = version
        if is_exact:
            self._exact_shapes.add(exact)
        if len(self._versions) > MAX_VERSIONS:
            self._versions.popitem(last=False)
            self._shortcuts.clear()
        return version

    def _compiled(self) -> Program:
        raise Error(f"the model has no code of its own, since {self._need}")


def _accepts(version: Model, arrays: Mapping[str, Any]) -> bool:
    signature = program_of(version).signature
    feeds = {spec.name: arrays[spec.name] for spec in version.inputs}
    try:
        signature.bind(Boundary(signature).encode(feeds)[0])
    except InputError:
        return False
    return True


def _as_array(spec: TensorSpec, value: Any) -> Any:
    """So that it has a shape. The version that runs converts what is no tensor of numbers."""
    if isinstance(spec, Form):
        return np.asarray(value, object) if isinstance(spec, Strings) else value
    return typed_input(spec, value)
