"""Finding the record for a target's name, which may mean asking this machine or its devices."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cache

from ...dialects.core.errors import Error, InputError
from ...dialects.core.fragments import Factors
from ..runtime.native import host_processor
from ..runtime.opencl_devices import Device, find_device
from ..runtime.system.processors import data_caches
from ..runtime.vendors import CUDA, ROCM, VENDORS
from .catalogue import CATALOGUE, OPENCL_AS_GPU, PTX_VERSIONS, WITH_TF32, family_of
from .cores import with_core
from .gpus import with_capacity
from .instructions import DOT_INSTRUCTIONS, matrix_instructions_of
from .record import CPU, OPENCL, Target

_VECTOR_REGISTERS = {"avx512f": (64, 32), "avx": (32, 16), "sse2": (16, 16)}
"""The first of these features that a processor has gives the size and number of its registers."""

_ASSUMED_GPUS = {CUDA: "sm_80", ROCM: "gfx900"}


def find_target(name: str, number: int | None = None) -> Target:
    """`number` chooses among the devices, for a name that stands for one of them."""
    family = family_of(name)
    if name in CATALOGUE:
        return CATALOGUE[name]
    if name.endswith(WITH_TF32):
        return _with_tf32(find_target(name.removesuffix(WITH_TF32), number))
    if family == CPU:
        return _host()
    if family in VENDORS:
        return _gpu(family, number)
    prefix, _, part_of_name = name.partition(":")
    device = find_device(part_of_name, number)
    return _opencl_device(device, as_gpu=prefix == OPENCL_AS_GPU or device.kind != "CPU")


def _with_tf32(target: Target) -> Target:
    target = replace(target, matrix_instructions=matrix_instructions_of(target.cpu, tf32=True))
    if target.matrix_instruction(Factors.TF32) is None:
        raise InputError(f"{target.cpu} has no matrix instruction for TF32; leave out {WITH_TF32}")
    return target


@cache
def _host() -> Target:
    host = host_processor()
    found = (sizes for name, sizes in _VECTOR_REGISTERS.items() if name in host.features)
    target = Target(host.triple, host.cpu, host.feature_text, *next(found, (16, 16)))
    if host.architecture == "aarch64":
        target = with_core(target)
    caches = data_caches()
    return replace(
        target,
        l1_bytes=caches.l1_bytes or target.l1_bytes,
        l2_bytes=caches.l2_bytes or target.l2_bytes,
        dot_instructions=tuple(filter(target.enables, DOT_INSTRUCTIONS)),
    )


def _gpu(family: str, device: int | None) -> Target:
    try:
        vendor = VENDORS[family](device or 0)
        found, facts = vendor.architecture(), vendor.facts()
    except Error as error:
        if device is not None:
            raise
        found, facts = _ASSUMED_GPUS[family], {}
        warnings.warn(f"assuming {family}:{found}, since {error}", stacklevel=2)
    if family == CUDA:  # the driver compiles PTX that was written for any earlier architecture
        number = int(found.removeprefix("sm_"))
        found = f"sm_{max((n for n in PTX_VERSIONS if n <= number), default=number)}"
    return replace(find_target(f"{family}:{found}"), **facts)


def _opencl_gpu(device: Device) -> Target:
    """Only vendors' extensions tell the warp, and the architecture, whose capacity is known."""
    facts, record = device.handle, Target(OPENCL, device.name, index_bits=32, warp=32)
    extensions = facts.extensions.split()
    if "cl_nv_device_attribute_query" in extensions:
        architecture = f"sm_{facts.compute_capability_major_nv}{facts.compute_capability_minor_nv}"
        return with_capacity(replace(record, cpu=architecture, warp=facts.warp_size_nv))
    if "cl_amd_device_attribute_query" in extensions and device.kind == "GPU":
        architecture = device.name.partition(":")[0]
        record = with_capacity(replace(record, cpu=architecture, warp=facts.wavefront_width_amd))
        return replace(record, unit_local_bytes=facts.local_mem_size_per_compute_unit_amd)
    size = _fixed_subgroup_size(device)
    return replace(record, warp=size or record.warp, subgroup_size=size)


def _fixed_subgroup_size(device: Device) -> int:
    """The largest up to a common warp that a kernel can ask for, or else 0. OpenCL's own subgroups
    have whatever size the driver's compiler picks, so Intel's extensions are needed."""
    if not {"cl_intel_subgroups", "cl_intel_required_subgroup_size"}.issubset(
        device.handle.extensions.split()
    ):
        return 0
    return max(set(device.subgroup_sizes()) & {8, 16, 32}, default=0)


def _opencl_device(device: Device, as_gpu: bool) -> Target:
    facts = device.handle
    if as_gpu:
        processor = _opencl_gpu(device)
    else:  # it is this machine's processor, of whose registers OpenCL tells nothing
        vector_bytes = min(4 * max(facts.native_vector_width_float, 1), 64)
        registers = _host().registers if vector_bytes == _host().vector_bytes else 16
        processor = replace(_host(), vector_bytes=vector_bytes, registers=registers, warp=1)
    return replace(
        processor,
        triple=OPENCL,
        cpu=device.name,
        features="+fp64" if facts.double_fp_config else "",
        dot_instructions=(),
        by_lane_bytes=0,
        max_threads=min(facts.max_work_group_size, *facts.max_work_item_sizes[:2]),
        max_threads_z=facts.max_work_item_sizes[2],
        compute_units=facts.max_compute_units,
        # Drivers keep a little for themselves.
        local_bytes=facts.local_mem_size - 256,
        # Each buffer takes an address and an offset, and some room is left for sizes.
        max_buffers=facts.max_parameter_size // 16 - 4,
        max_lanes=16,
    )
