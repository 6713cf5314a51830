"""Finding the record for a target's name, which may mean asking this machine or its devices."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...dialects.core.errors import Error
from ..runtime.native import host_processor
from ..runtime.opencl_devices import Device, find_device
from ..runtime.vendors import CUDA, VENDORS
from .catalogue import ASSUMED_GPUS, CATALOGUE, PTX_VERSIONS, VECTORS, family_of
from .instructions import DOT_INSTRUCTIONS
from .record import KIB, OPENCL, Target


def _present_gpu(family: str) -> Target:
    try:
        found = VENDORS[family]().architecture()
    except Error as error:
        found = ASSUMED_GPUS[family]
        warnings.warn(f"assuming {family}:{found}, since {error}", stacklevel=2)
    if family == CUDA:  # the driver compiles PTX for any earlier architecture
        found = f"sm_{max((n for n in PTX_VERSIONS if n <= int(found[3:])), default=found[3:])}"
    return find_target(f"{family}:{found}")


def find_target(name: str) -> Target:
    if family_of(name) != OPENCL:
        return (
            _host() if name == "cpu" else _present_gpu(name) if name in VENDORS else CATALOGUE[name]
        )
    family, _, part = name.partition(":")
    device = find_device(part)
    return _opencl(device, as_gpu=family != OPENCL or device.kind != "CPU")


def _opencl(device: Device, as_gpu: bool) -> Target:
    facts = device.handle
    processor = Target(OPENCL, device.name, vector_bytes=16, index_bits=32, warp=32)
    if not as_gpu:  # it is this machine's processor, of whose registers OpenCL tells nothing
        vector_bytes = min(4 * max(facts.native_vector_width_float, 1), 64)
        registers = _host().registers if vector_bytes == _host().vector_bytes else 16
        processor = replace(_host(), vector_bytes=vector_bytes, registers=registers, warp=1)
    return replace(
        processor,
        triple=OPENCL,
        cpu=device.name,
        features="+fp64" if facts.double_fp_config else "",
        max_threads=min(facts.max_work_group_size, *facts.max_work_item_sizes[:2]),
        max_threads_z=facts.max_work_item_sizes[2],
        compute_units=facts.max_compute_units,
        # Drivers keep a little for themselves.
        local_bytes=facts.local_mem_size - 256,
        # Each takes an address and an offset, and some room is left for sizes.
        max_buffers=facts.max_parameter_size // 16 - 4,
        max_lanes=16,
        dot_instructions=(),
    )


@cache
def _host() -> Target:
    host = host_processor()
    present = host.features | (
        {"neon"} if host.triple.startswith(("aarch64", "arm64")) else set[str]()
    )
    vectors = next((sizes for name, sizes in VECTORS.items() if name in present), (16, 16))
    target = Target(host.triple, host.cpu, host.feature_text, *vectors)
    target = replace(target, dot_instructions=tuple(filter(target.enables, DOT_INSTRUCTIONS)))
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        facts = {file.name: file for file in folder.iterdir()}
        if {"level", "type", "size"} <= facts.keys():
            level, kind, size = (facts[n].read_text().strip() for n in ("level", "type", "size"))
            if level in "12" and kind != "Instruction" and int(size.rstrip("K")):
                target = replace(target, **{f"l{level}_bytes": int(size.rstrip("K")) * KIB})
    return target
