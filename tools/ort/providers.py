"""Execution providers, as names for Stair's targets."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from ...dialects.core.errors import Error
from ...targets.runtime import webgpu
from ...targets.runtime.model import Model
from ...targets.runtime.vendors import CUDA, ROCM, VENDORS
from .errors import EPFail, WrongValueError

CPU = "CPUExecutionProvider"
_GPUS = {"CUDAExecutionProvider": CUDA, "ROCMExecutionProvider": ROCM}
_ON_REQUEST = {"OpenCLExecutionProvider": "opencl", "WebGpuExecutionProvider": "webgpu"}
"""These may be a CPU in disguise, and many programs ask for all that is listed as available."""
_TARGETS = {**_GPUS, **_ON_REQUEST, CPU: "cpu"}

Place = tuple[str, int | None]
"""A target, and the number of its device."""

Providers = dict[str, dict[str, str]]
"""Each provider's options, in the order of preference."""


def get_all_providers() -> list[str]:
    return list(_TARGETS)


def get_available_providers() -> list[str]:
    """A GPU's provider is listed only if its driver shows a device."""
    return [*(name for name, family in _GPUS.items() if _has_device(family)), CPU]


def get_device() -> str:
    return "CPU" if get_available_providers() == [CPU] else "GPU"


def _has_device(family: str) -> bool:
    try:
        VENDORS[family](0)
    except Error:
        return False
    return True


def requested(providers: Any, options: Any) -> Providers:
    """Each provider is a name, or a name and its options, unless those are given apart."""
    if providers is None:
        return {}
    if isinstance(providers, str) or not isinstance(providers, Sequence):
        raise WrongValueError(f"`providers` must be a list of names, unlike {providers!r}")
    listed = list(cast(Sequence[Any], providers))
    if options is not None:
        if len(options) != len(listed):
            raise WrongValueError("`provider_options` needs one dict for each of `providers`")
        listed = list(zip(listed, options, strict=True))
    found: Providers = {}
    for each in listed:
        match each:
            case str():
                found.setdefault(each, {})
            case (str() as name, dict()):
                given = cast(Mapping[Any, Any], each[1])
                found.setdefault(name, {str(key): str(value) for key, value in given.items()})
            case _:
                raise WrongValueError(f"a provider is a name, or a name and a dict, not {each!r}")
    return found


def compile_for_first(
    providers: Providers, compile: Callable[[Place], Model], may_fall_back: bool
) -> tuple[Model, Providers]:
    """Use the first provider that works, with a warning for each that is passed over.

    Gives the providers that the session reports. The first of them runs the whole model.
    """
    on_cpu = {CPU: providers.get(CPU, {})}
    for name, options in providers.items():
        if name == CPU:
            break
        try:
            return _compiled_for(name, options, compile), {name: options, **on_cpu}
        except Error as error:
            if not may_fall_back and name == list(providers)[-1]:
                raise EPFail.of(f"{name} can't be used: {error}") from None
            warnings.warn(f"{name} is not used: {error}", stacklevel=4)
    return compile((_TARGETS[CPU], None)), on_cpu


def place_of(name: str, options: Mapping[str, str]) -> Place:
    target, number = _TARGETS[name], options.get("device_id", "0")
    if not number.isdecimal():
        raise Error(f"device_id must be a whole number from 0, not {number}")
    if target == "opencl" and "device" in options:
        target += f":{options['device']}"
    return target, None if name == CPU else int(number) or None


def _compiled_for(
    name: str, options: Mapping[str, str], compile: Callable[[Place], Model]
) -> Model:
    if name not in _TARGETS:
        raise Error(f"Stair has only {', '.join(_TARGETS)}")
    _, device = place = place_of(name, options)
    # Stair compiles for a device that is not there, and would fail only in the first run.
    if name in _GPUS:
        VENDORS[_GPUS[name]](device or 0)
    elif _TARGETS[name] == "webgpu":
        webgpu.open_device(device)
    return compile(place)
