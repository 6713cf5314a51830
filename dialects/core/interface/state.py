"""The inputs that a session feeds from the outputs of its last run. No xDSL here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...index import ZERO
from ..errors import InputError
from .forms import Boundary, Form
from .signature import Append, Signature, TensorSpec


@dataclass(frozen=True)
class StateTensor:
    input: TensorSpec
    output: TensorSpec
    growing_axes: tuple[int, ...]
    """Along these, the output's size follows from the input's, or from data, and differs."""
    append: Append | None


def state_tensors(signature: Signature) -> list[StateTensor]:
    """Those of the signature, each checked to be able to take its output."""
    boundary, tensors = Boundary(signature), list[StateTensor]()
    appends = {each.output: each for each in signature.appends}
    for input_name, output_name in signature.state:
        old = _tensor_named(input_name, boundary.inputs, "input")
        new = _tensor_named(output_name, boundary.outputs, "output")
        dims = list(zip(old.dims, new.dims, strict=False))
        is_alike = (old.element, len(old.dims)) == (new.element, len(new.dims))
        if not is_alike or any((a - b).constant and not a.names for a, b in dims):
            raise InputError(f"the output {new} can't be the next value of the input {old}")
        axes = (
            axis
            for axis, (a, b) in enumerate(dims)
            if a.names and a != b and b.names & {*a.names, *signature.late}
        )
        tensors.append(StateTensor(old, new, tuple(axes), appends.get(output_name)))
    return tensors


def _tensor_named(name: str, specs: Sequence[TensorSpec], kind: str) -> TensorSpec:
    spec = next((each for each in specs if each.name == name), None)
    if spec is None:
        names = [each.name for each in specs]
        raise InputError(f"`state` names the {kind} {name!r}, but the {kind}s are {names}")
    if isinstance(spec, Form):
        raise InputError(f"state must be a tensor of numbers, unlike the {kind} {spec}")
    return spec


def first_sizes(
    signature: Signature, tensors: Sequence[StateTensor], given: Mapping[str, int]
) -> dict[str, int]:
    """The sizes of a state's symbols before its first run, with those of the other inputs given.

    An axis that grows is empty. Any other is as short as the model's requirements allow.
    """
    sizes = dict(given)
    for each in tensors:
        sizes |= {name: 0 for axis, name in each.input.symbolic_axes if axis in each.growing_axes}
    for each in tensors:
        for axis, name in each.input.symbolic_axes:
            if name in sizes:
                continue
            sizes[name] = _least_size(signature, name, sizes)
            if not sizes[name] and each.input.dims[axis] == each.output.dims[axis]:
                raise InputError(
                    f"nothing decides the size {name[1:]} of the state {each.input}: "
                    "pin it with `shapes`, or give the session a first value"
                )
    return sizes


def _least_size(signature: Signature, name: str, known: Mapping[str, int]) -> int:
    least = 0
    for condition in (x for each in signature.requirements for x in each.conditions):
        slope = (condition.stride(name) or ZERO).constant or 0
        if slope > 0 and condition.names <= {name, *known}:
            least = max(least, -(int(condition.evaluate({**known, name: 0})) // slope))
    return least
