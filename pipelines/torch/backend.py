"""`torch.compile(module, backend="stair")`, for inference."""

from __future__ import annotations

import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.forks import Lock, import_whole
from ...dialects.index import Expr
from ...frontends.sizes import size
from ...frontends.tensor import Tensor
from ...frontends.torch.conversion import Converter, without_defined
from ...frontends.torch.values import as_array, from_array, torch
from ...targets.runtime.model import Model
from ..compiler import compile
from .parameters import Watcher

_OPTIONS = ("target", "threads", "pipeline")

_MAX_VERSIONS = 128
"""One graph may serve each layer of a model, with that layer's parameters."""

_warned: set[str] = set()


def backend(graph: Any, examples: Sequence[Any], options: Mapping[str, Any] | None = None) -> Any:
    """`options` may have `target`, `threads` and `pipeline`, as `stair.compile` takes them."""
    options = dict(options or {})
    if unknown := sorted(options.keys() - _OPTIONS):
        raise InputError(f"there is no option {unknown[0]!r}; there are {', '.join(_OPTIONS)}")
    tensors = [each for each in examples if torch.is_tensor(each)]
    if torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
        return _in_pytorch(graph, "it needs gradients; for inference, use torch.no_grad()")
    if any(each.device.type != "cpu" or each.layout != torch.strided for each in tensors):
        return _in_pytorch(graph, "its tensors are not all dense ones in the host's memory")
    to_aten = import_whole("torch._dynamo.backends.common").aot_autograd(
        fw_compiler=functools.partial(_Graph, options=options),
        decompositions=without_defined(import_whole("torch._decomp").core_aten_decompositions()),
    )
    return to_aten(graph, examples)


def _in_pytorch(graph: Any, cause: str) -> Callable[..., Any]:
    if cause not in _warned:
        _warned.add(cause)
        warnings.warn(f"Stair leaves a graph to PyTorch, since {cause}", stacklevel=2)
    return graph.forward


class _Graph:
    """A graph of ATen operators. It is compiled for its parameters when it first gets them."""

    _boxed_call = True  # PyTorch then passes the arguments as one list

    def __init__(self, graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._graph, self._options = graph, options
        facts = torch._guards.TracingContext.get().fw_metadata
        self._parameters = sorted(
            {*facts.static_input_indices} - {*facts.mutated_inp_runtime_indices}
        )
        self._versions = OrderedDict[Hashable, _Version]()
        self._fallback: Callable[..., Any] | None = None
        self._lock, self._watcher = Lock(), Watcher()

    def __call__(self, arguments: list[Any]) -> Sequence[Any]:
        if self._fallback is not None:
            return self._fallback(*arguments)
        key = self._watcher.identities([arguments[number] for number in self._parameters])
        try:
            with self._lock.held():
                version = self._versions.get(key) or self._compile(key, arguments)
        except Error as error:
            self._fallback = _in_pytorch(self._graph, f"it can't be compiled: {error}")
            return self._fallback(*arguments)
        try:
            return version.run(arguments)
        except InputError as error:  # PyTorch raises its own error, if it finds one too
            results = self._graph(*arguments)
            _in_pytorch(self._graph, f"it refuses these inputs: {error}")
            return results

    def _compile(self, key: Hashable, arguments: Sequence[Any]) -> _Version:
        """A version whose parameters have since been changed in place is of no more use."""
        places = tuple(id(arguments[number]) for number in self._parameters)
        for old in [old for old, each in self._versions.items() if each.places == places]:
            del self._versions[old]
        constants = {number: arguments[number] for number in self._parameters}
        self._versions[key] = version = _Version(self._graph, constants, places, self._options)
        if len(self._versions) > _MAX_VERSIONS:
            self._versions.popitem(last=False)
        return version


class _Version:
    def __init__(
        self, graph: Any, constants: Mapping[int, Any], places: Hashable, options: Mapping[str, Any]
    ) -> None:
        self.places, converter = places, Converter(graph)
        self._tensors, self._sizes = dict[str, int](), dict[str, int]()
        examples = [node.meta.get("val") for node in converter.placeholders]
        for number, node in enumerate(converter.placeholders):
            if number in constants:
                converter.constant(node, constants[number], node.name)
            elif torch.is_tensor(examples[number]):
                converter.input(node, node.name)
                self._tensors[node.name] = number
        dims = {str(dim) for number in self._tensors.values() for dim in examples[number].shape}
        for number, (node, example) in enumerate(
            zip(converter.placeholders, examples, strict=True)
        ):
            if isinstance(example, torch.SymInt) and str(example) not in dims:
                converter.size_input(example, node.name)
                self._sizes[node.name] = number
        converter.bind_symbols()

        self._results = converter.convert()
        builder, outputs = converter.builder, dict[str, Tensor]()
        for number, value in enumerate(self._results):
            if isinstance(value, Tensor | Expr):
                outputs[str(number)] = size(builder, value) if isinstance(value, Expr) else value
                self._results[number] = _Output(str(number), isinstance(value, Expr))
        given = {"threads": torch.get_num_threads(), **options}
        self._model: Model = compile(builder.build(outputs), **given)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        feeds = {name: as_array(arguments[number]) for name, number in self._tensors.items()}
        for name, number in self._sizes.items():
            if arguments[number] < 0:
                raise InputError("an integer argument is negative")
            feeds[name] = np.empty((arguments[number], 0), np.float32)
        arrays = self._model.run(feeds)
        return [x.of(arrays) if isinstance(x, _Output) else x for x in self._results]


class _Output:
    def __init__(self, name: str, is_size: bool) -> None:
        self._name, self._is_size = name, is_size

    def of(self, arrays: Mapping[str, Any]) -> Any:
        return int(arrays[self._name]) if self._is_size else from_array(arrays[self._name])
