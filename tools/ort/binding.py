"""`IOBinding`: inputs and outputs that stay attached to a session from one run to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError
from .errors import WrongUseError, WrongValueError
from .metadata import NodeArg
from .values import OrtValue, array_at, require_host

Run = Callable[[Mapping[str, Any], Mapping[str, Array] | None], dict[str, Any]]


class _Session(Protocol):
    def get_inputs(self) -> list[NodeArg]: ...
    def get_outputs(self) -> list[NodeArg]: ...
    def get_overridable_initializers(self) -> list[NodeArg]: ...


class IOBinding:
    def __init__(self, session: _Session) -> None:
        inputs = (*session.get_inputs(), *session.get_overridable_initializers())
        self._input_names = [each.name for each in inputs]
        self._output_names = [each.name for each in session.get_outputs()]
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue | None] = {}
        """One that is None gets a new array in each run."""
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_host(device_type)
        self.bind_ortvalue_input(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._input_names:
            raise WrongUseError(f"there is no input {name!r}; the model has {self._input_names}")
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_host(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise WrongValueError(f"the buffer for {name!r} needs `element_type` and `shape`")
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return [self._results.get(name, OrtValue(None)) for name in self._outputs]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [each.content.copy() if each.has_value() else None for each in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Values are in the host's memory, so there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """A run returns only when its outputs are complete."""

    def execute(self, run: Run) -> None:
        """For `InferenceSession.run_with_iobinding`."""
        if not self._outputs:
            raise WrongUseError("no output is bound")
        for name in self._outputs.keys() - self._output_names:
            raise WrongUseError(f"there is no output {name!r}; the model has {self._output_names}")
        buffers = {name: each.numpy() for name, each in self._outputs.items() if each}
        try:
            results = self._run_into(run, buffers)
        except Error as error:
            raise WrongUseError(str(error)) from None
        for name, bound in self._outputs.items():
            self._results[name] = bound or OrtValue(results[name])

    def _run_into(self, run: Run, buffers: Mapping[str, Array]) -> dict[str, Any]:
        try:
            return run(self._inputs, buffers or None)
        except InputError:
            if not buffers:
                raise
        # Compiled code can't write over an input, or to an output whose size depends on data.
        results = run(self._inputs, None)
        for name, buffer in buffers.items():
            result = np.asarray(results[name])
            if (result.dtype, result.shape) != (buffer.dtype, buffer.shape):
                raise InputError(
                    f"the output {name!r} is {result.dtype}{list(result.shape)}, "
                    f"but its buffer is {buffer.dtype}{list(buffer.shape)}"
                )
            if not buffer.flags.writeable:
                raise InputError(f"the buffer for the output {name!r} is read-only")
            buffer[...] = result
        return results
