"""What a model takes and gives, and the check of a run's inputs against it. No xDSL here."""

from __future__ import annotations

import secrets
from collections.abc import KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...index import Conditions, Expr, Shape, is_satisfied, names_in
from ..dtypes import Array, DType
from ..errors import Error, InputError, memory_errors
from .calls import described, require_names_to, wrong_call
from .dlpack import address, as_array
from .edge import Edge
from .forks import cached_property

MAX_SIZE = 2**48
"""No symbol, and no buffer's bytes, may be more."""


@dataclass(frozen=True)
class TensorSpec:
    """An input or output. In `shape`, a symbolic dimension is the text of its expression."""

    name: str
    element: DType
    dims: Shape

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.element.numpy

    @cached_property
    def shape(self) -> tuple[int | str, ...]:
        return tuple(int(d) if not d.names else str(d).replace("?", "") for d in self.dims)

    @cached_property
    def fixed_shape(self) -> tuple[int, ...] | None:
        return None if names_in(self.dims) else tuple(map(int, self.dims))

    @cached_property
    def symbolic_axes(self) -> tuple[tuple[int, str], ...]:
        """Each axis whose size is just a symbol, with that symbol."""
        return tuple((axis, symbol) for axis, symbol, _ in self._open_dims if symbol)

    def shape_at(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        if self.fixed_shape is not None:
            return self.fixed_shape
        shape: list[Any] = list(self._constant_dims)
        for axis, symbol, dim in self._open_dims:
            shape[axis] = sizes[symbol] if symbol else max(int(dim.evaluate(sizes)), 0)
        return tuple(shape)

    @cached_property
    def _constant_dims(self) -> tuple[int | None, ...]:
        return tuple(dim.constant for dim in self.dims)

    @cached_property
    def _open_dims(self) -> tuple[tuple[int, str | None, Expr], ...]:
        return tuple((d, dim.variable, dim) for d, dim in enumerate(self.dims) if dim.names)

    def require_shape(self, shape: tuple[int, ...]) -> None:
        """Of an input."""
        if len(shape) != len(self.shape):
            raise InputError(f"the input {self.name!r} has rank {len(shape)}; expected {self}")
        for axis, size in enumerate(self.shape):
            if size.__class__ is int and size != shape[axis]:
                fault = f"the input {self.name!r} has shape {list(shape)}"
                raise InputError(f"{fault}; expected {self}")

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Requirement:
    conditions: Conditions
    message: str


@dataclass(frozen=True)
class Append:
    """An output that can be written in place: in a buffer that has the state's earlier rows.

    A run is told by two symbols how many rows the buffer already has, and how many more than the
    output's it has room for. If both are 0, as they are by default, this is an ordinary output.
    """

    output: str
    axis: int
    kept: str
    spare: str


@dataclass(frozen=True)
class Signature:
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    requirements: tuple[Requirement, ...]
    updated: frozenset[str] = frozenset()
    """The outputs whose elements may be read, or left as they were."""
    late: tuple[str, ...] = ()
    """The data-dependent sizes, which are 0 when a run starts. Saved models use this name."""
    seed: str | None = None
    """The symbol that is a new random number in each run."""
    edge: Edge = field(default_factory=Edge)
    """Which of these tensors stand for other values."""
    state: tuple[tuple[str, str], ...] = ()
    """Each input that a session feeds itself, with the output that is its next value."""
    appends: tuple[Append, ...] = ()

    @cached_property
    def input_symbols(self) -> frozenset[str]:
        """Those that the inputs' shapes give, and so are known before a run."""
        return names_in(dim for spec in self.inputs for dim in spec.dims)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        seed = [self.seed] if self.seed else []
        return (*sorted(self.input_symbols), *seed, *self.late, *self.append_symbols)

    @cached_property
    def append_symbols(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for x in self.appends for name in (x.kept, x.spare)))

    @cached_property
    def late_outputs(self) -> tuple[int, ...]:
        """Which outputs have data-dependent sizes. They take the first blocks of the heap."""
        late = set(self.late)
        return tuple(i for i, spec in enumerate(self.outputs) if late & names_in(spec.dims))

    @cached_property
    def _input_names(self) -> KeysView[str]:
        return dict.fromkeys(spec.name for spec in self.inputs).keys()

    def bind(self, feeds: Mapping[str, Any]) -> tuple[list[Array], dict[str, int]]:
        """The inputs in order, dense and aligned, and the size that they give each symbol."""
        arrays, shapes = self.arrays(feeds)
        return arrays, self.seeded(self.sizes_for(*shapes))

    def arrays(self, feeds: Mapping[str, Any]) -> tuple[list[Array], list[tuple[int, ...]]]:
        """The inputs in order, dense, aligned and of their types, and their unchecked shapes."""
        if feeds.__class__ is not dict or feeds.keys() != self._input_names:
            require_names(self.inputs, feeds)
        arrays: list[Array] = []
        shapes: list[tuple[int, ...]] = []
        for spec in self.inputs:
            array = feeds[spec.name]
            is_typed = array.__class__ is np.ndarray and array.dtype == spec.dtype
            if not (is_typed and (flags := array.flags).c_contiguous and flags.aligned):
                array = typed_input(spec, array)
                array = array if array.flags.aligned else array.copy()
            arrays.append(array)
            shapes.append(array.shape)
        return arrays, shapes

    def sizes_for(self, *shapes: tuple[int, ...]) -> dict[str, int]:
        """Check the inputs' shapes, and give each symbol's size at the start of a run."""
        sizes = dict.fromkeys(self.symbols, 0)
        origins: dict[str, str] = {}
        for spec, shape in zip(self.inputs, shapes, strict=True):
            spec.require_shape(shape)
            for axis, symbol in spec.symbolic_axes:
                if symbol not in origins:
                    origins[symbol], sizes[symbol] = spec.name, shape[axis]
                elif sizes[symbol] != shape[axis]:
                    raise InputError(
                        f"the input {spec.name!r} has {symbol[1:]} = {shape[axis]}, "
                        f"but the input {origins[symbol]!r} has {symbol[1:]} = {sizes[symbol]}"
                    )
        for requirement in self.requirements:
            if not is_satisfied(requirement.conditions, sizes):
                pairs = zip(self.inputs, shapes, strict=True)
                given = ", ".join(f"{spec.name!r} is {list(shape)}" for spec, shape in pairs)
                raise InputError(f"{requirement.message}, but {given}")
        return sizes

    def seeded(self, sizes: dict[str, int]) -> dict[str, int]:
        """The sizes, with a new random number for the seed if there is one."""
        return sizes | {self.seed: secrets.randbits(30)} if self.seed else sizes

    def check_out(
        self, out: Mapping[str, Any], inputs: Sequence[Array], sizes: Mapping[str, int]
    ) -> None:
        """Check the arrays that a caller wants outputs to be written to."""
        example = f"model.run(feeds, out={{{self.outputs[0].name!r}: array}})"
        require_names_to(out, "`out`", "arrays", example)
        for name, given in out.items():
            spec = self.writable_output(name)
            wanted = (spec.dtype, spec.shape_at(sizes))
            array: Any = given
            if not isinstance(given, np.ndarray) or (array.dtype, array.shape) != wanted:
                raise InputError(
                    f"the output {name!r} needs an array of {wanted[0]}{list(wanted[1])}"
                )
            if not array.flags.carray:
                raise InputError(
                    f"the array for the output {name!r} must be contiguous and writable"
                )
        _require_apart(out, inputs)

    @cached_property
    def _outputs_by_name(self) -> dict[str, TensorSpec]:
        return {spec.name: spec for spec in self.outputs}

    def writable_output(self, name: str) -> TensorSpec:
        """An output that `out` may hold."""
        if (spec := self._outputs_by_name.get(name)) is None:
            raise InputError(f"there is no output {name!r}; the model gives {list(self.outputs)}")
        if not names_in(spec.dims).isdisjoint(self.late):
            raise InputError(
                f"the shape of the output {name!r} depends on data, so `out` can't hold it"
            )
        return spec


def _require_apart(out: Mapping[str, Array], inputs: Sequence[Array]) -> None:
    """No output may overlap another array. All are dense, so their address ranges tell."""
    named = [*out.items(), *((None, array) for array in inputs)]
    spans = [(address(array), array.nbytes, name) for name, array in named if array.size]
    input_end = output_end = 0
    last_output = None
    for start, size, name in sorted(spans, key=lambda span: span[0]):
        if start < output_end or (name is not None and start < input_end):
            culprit = last_output if name is None else name
            raise InputError(f"the array for the output {culprit!r} overlaps an input or an output")
        if name is None:
            input_end = max(input_end, start + size)
        else:
            output_end, last_output = start + size, name


def require_names(inputs: Sequence[TensorSpec], feeds: Mapping[str, Any]) -> None:
    if not hasattr(feeds, "keys"):
        entries = ", ".join(f"{spec.name!r}: array" for spec in inputs)
        fault = f"the inputs must map names to arrays, unlike {described(feeds)}"
        raise wrong_call(fault, f"model.run({{{entries}}}), or with no names as model(array, ...)")
    if len(feeds) != len(inputs) or any(spec.name not in feeds for spec in inputs):
        names = [spec.name for spec in inputs]
        faults = [f"there is no input {name!r}" for name in feeds if name not in names]
        faults += [f"the input {name!r} is missing" for name in names if name not in feeds]
        raise InputError(f"{', and '.join(faults)}; the model takes {list(inputs)}")


def typed_input(spec: TensorSpec, value: Any) -> Array:
    try:
        with memory_errors(f"make the input {spec.name!r} dense"):
            is_plain = not hasattr(value, "dtype") and isinstance(value, list | tuple | int | float)
            array = _from_numbers(spec, value) if is_plain else as_array(value)
    except (OverflowError, ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"the input {spec.name!r} is not an array: {error}") from None
    if array.dtype != spec.dtype:
        raise InputError(f"the input {spec.name!r} has element type {array.dtype}; expected {spec}")
    return array


def _from_numbers(spec: TensorSpec, numbers: Any) -> Array:
    """Python's numbers have no element type of their own, so they take that of the input."""
    try:
        return spec.element.array(numbers)
    except Error as error:
        raise InputError(f"the input {spec.name!r}: {error}") from None
