"""The inputs that a session feeds from the outputs of its last run. No xDSL here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...index import ZERO, Expr, atoms_in, maximum
from ..errors import InputError
from .forms import Boundary, Form
from .signature import Append, Signature, TensorSpec

LEAST_ROWS = 64
"""A buffer in which a state grows has so many rows at first, and doubles when it is full."""

COPYING_RUNS = 16
"""After a run that could not append in place, so many copy the state without trying. A device
reports the failure only at the end of a run, and a batch that is padded stays so."""


@dataclass(frozen=True)
class StateTensor:
    input: TensorSpec
    output: TensorSpec
    growing_axes: tuple[int, ...]
    """Along these, the output's size follows from the input's, or from data, and differs."""
    append: Append | None

    @property
    def axis(self) -> int:
        """The one along which its buffer may have room to spare. A slice across it is a row."""
        return self.append.axis if self.append else (*self.growing_axes, 0)[0]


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


def without_state(signature: Signature) -> Signature:
    """What a session takes and gives."""
    old, new = ({pair[side] for pair in signature.state} for side in (0, 1))
    return Signature(
        tuple(spec for spec in signature.inputs if spec.name not in old),
        tuple(spec for spec in signature.outputs if spec.name not in new),
        (),
        edge=signature.edge,
    )


@dataclass(frozen=True)
class FirstSize:
    """The size of one of a state's symbols before its first run, if nothing else gives it."""

    symbol: str
    size: Expr
    refusal: str | None
    """The error if it comes to 0, for an axis that would then stay empty."""


def first_sizes(
    signature: Signature, tensors: Sequence[StateTensor], given: Collection[str]
) -> list[FirstSize]:
    """For the symbols that are not given. Each may depend on the earlier ones.

    An axis that grows is empty. Any other has the size that the model requires.
    """
    axes = [(each, axis, name) for each in tensors for axis, name in each.input.symbolic_axes]
    sizes: dict[str, FirstSize] = {}
    for each, axis, name in sorted(axes, key=lambda x: x[1] not in x[0].growing_axes):
        if name in sizes or name in given:
            continue
        grows, stays = axis in each.growing_axes, each.input.dims[axis] == each.output.dims[axis]
        refusal = (
            f"nothing decides the size {name[1:]} of the state {each.input}: "
            "pin it with `shapes`, or give the session a first value"
        )
        size = ZERO if grows else _required_size(signature, name, {*given, *sizes})
        sizes[name] = FirstSize(name, size, refusal if stays else None)
    return list(sizes.values())


def _required_size(signature: Signature, name: str, known: Collection[str]) -> Expr:
    """It is 0 unless an equation gives it. A mere bound, as a convolution has, would be a guess."""
    conditions = dict.fromkeys(x for each in signature.requirements for x in each.conditions)
    for condition in conditions:
        slope = (condition.stride(name) or ZERO).constant or 0
        if slope > 0 and -condition in conditions and condition.names <= {name, *known}:
            return maximum(ZERO, -(condition.substitute({name: ZERO}) // slope))
    return ZERO


def cut_refusal(tensors: Sequence[StateTensor]) -> str | None:
    """Why a session can't be truncated, if it can't."""
    for each in tensors:
        if len(each.growing_axes) != 1:
            fault = f"the state {each.input} does not grow along one axis"
            return f"{fault}, so it can't be cut back; keep a copy of the session"
        if any(atom.kind == "min" for atom in atoms_in(each.output.dims[each.growing_axes[0]])):
            fault = f"the state {each.input} keeps only its latest entries"
            return f"{fault}, so it can't be cut back; keep a copy of the session"
    return None
