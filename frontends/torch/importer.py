"""An `ExportedProgram`, or a `.pt2` file, as a module."""

from __future__ import annotations

import warnings
import zipfile
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import Error, UnsupportedError, os_errors
from ...dialects.core.ops import require
from ...dialects.index import Expr
from ..sizes import size
from ..tensor import Tensor
from .conversion import Converter, without_defined
from .values import torch

_ASSUMED_LEAST_SIZE = 2
"""PyTorch gives each symbol this bound while it traces, and still takes 0 and 1 in a run."""


def read_exported(path: Path) -> ModuleOp:
    """PyTorch may unpickle parts of the file, so it must be trusted."""
    with os_errors(path), path.open("rb") as file:
        require(zipfile.is_zipfile(file), f"{path} is no exported program, or is cut short")
        file.seek(0)
        try:
            program = torch.export.load(file)
        except Exception as error:  # PyTorch has no class for these
            raise Error(f"PyTorch can't load {path}: {error}") from None
    return import_exported(program)


def import_exported(exported: Any) -> ModuleOp:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own code
        program = exported.run_decompositions(
            without_defined(torch.export.default_decompositions())
        )
    signature, converter = program.graph_signature, Converter(program.graph_module)
    for spec in signature.output_specs:
        fault = (
            f"the program changes {spec.target!r}; export it in eval mode, or return the new value"
        )
        require(spec.kind.name == "USER_OUTPUT", fault, UnsupportedError)

    call = program.module_call_graph[0].signature
    spelled = {name.lower(): name for name in call.forward_arg_names or ()}
    for node, spec in zip(converter.placeholders, signature.input_specs, strict=True):
        if spec.kind.name != "USER_INPUT":
            tensor = program.state_dict.get(spec.target, program.constants.get(spec.target))
            require(torch.is_tensor(tensor), f"{spec.target!r} is no tensor", UnsupportedError)
            converter.constant(node, tensor, spec.target)
        elif torch.is_tensor(node.meta["val"]):
            converter.input(node, spelled.get(node.name, node.name))
    converter.bind_symbols()
    for symbol, bounds in program.range_constraints.items():
        if symbol in converter.sizes:
            _require_within(converter, converter.sizes[symbol], bounds)

    outputs: dict[str, Tensor] = {}
    for name, value in zip(_output_names(call.out_spec), converter.convert(), strict=True):
        if isinstance(value, Tensor | Expr):
            outputs[name] = size(converter.builder, value) if isinstance(value, Expr) else value
        elif value is not None:
            outputs[name] = converter.builder.constant(value)
    return converter.builder.build(outputs)


def _require_within(converter: Converter, dim: Expr, bounds: Any) -> None:
    if bounds.lower > _ASSUMED_LEAST_SIZE:
        converter.builder.require(
            [dim - int(bounds.lower)], f"{dim} must be at least {bounds.lower}"
        )
    if bounds.upper < 2**62:
        converter.builder.require(
            [int(bounds.upper) - dim], f"{dim} must be at most {bounds.upper}"
        )


def _output_names(spec: Any, prefix: str = "") -> list[str]:
    """The keys of a dictionary or the fields of a record, and else `output`, `output_0`, ..."""
    if spec.is_leaf():
        return [prefix or "output"]
    children: list[Any] = spec.children()
    keys: Any = getattr(spec.context, "_fields", spec.context)
    if keys.__class__ in (list, tuple) and [x.__class__ for x in keys] == [str] * len(children):
        names = [f"{prefix}_{key}" if prefix else key for key in keys]
    else:
        names = [f"{prefix or 'output'}_{number}" for number in range(len(children))]
    return [
        x for name, child in zip(names, children, strict=True) for x in _output_names(child, name)
    ]
