"""The targets that have a name. A new one is one entry, here or from outside Stair.

A script calls `register_target`. An installed plugin names a dictionary like `_BUILT_IN` in its
pyproject.toml, and then the commands know its targets too:

    [project.entry-points."stair.targets"]
    my_cores = "my_cores:TARGETS"
"""

from __future__ import annotations

from dataclasses import fields, replace
from functools import cache
from importlib.metadata import entry_points

from ...dialects.core.errors import Error, InputError
from ...dialects.core.interface.forks import no_fork
from ..runtime.system.systems import LINUX, SYSTEMS, this_system
from ..runtime.vendors import CUDA, ROCM
from .cores import with_core
from .gpus import subgroup_size_of, with_capacity
from .instructions import (
    DOT_INSTRUCTIONS,
    MATRIX_INSTRUCTIONS,
    dot_instructions_named,
    matrix_instructions_of,
)
from .record import CPU, KIB, OPENCL, TRIPLES, WASM, WEB, WEBGL, WEBGPU, Target

PTX_VERSIONS = {
    **dict.fromkeys((50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90), 80),
    **dict.fromkeys((100, 120), 87),
    **dict.fromkeys((103, 121), 88),
    **dict.fromkeys((88, 110), 90),
}
"""Each of NVIDIA's architectures, with the version of PTX that is written for it."""

_AMD_ARCHITECTURES = (
    *("700", "701", "702", "703", "704", "705", "801", "802", "803", "805", "810"),
    *("900", "902", "904", "906", "908", "909", "90a", "90c", "942", "950"),
    *map(str, (*range(1010, 1014), *range(1030, 1037), *range(1100, 1104), *range(1150, 1154))),
    *("1200", "1201", "1250", "1251"),
)
"""All that LLVM 22 can compile for with HIP's calling convention."""


def _x86(cpu: str, vector_bytes: int, registers: int, l2_bytes: int) -> Target:
    dots = (f"{name}.{8 * vector_bytes}" for name in ("pmaddwd", "pmaddubsw"))
    return Target(
        LINUX.triples["x86_64"],
        cpu,
        vector_bytes=vector_bytes,
        registers=registers,
        l2_bytes=l2_bytes,
        dot_instructions=dot_instructions_named(*dots),
    )


def _arm(features: str = "") -> Target:
    """It has the ports of the widest cores, since tiles that keep those busy suit all."""
    plain = Target(LINUX.triples["aarch64"], "generic", features, l2_bytes=1024 * KIB)
    return replace(with_core(plain), fma_ports=4, load_ports=3)


def _gpu(family: str, architecture: str, features: str, warp: int, local_bytes: int) -> Target:
    record = Target(
        TRIPLES[family],
        architecture,
        features,
        index_bits=32,
        max_threads=1024,
        max_threads_z=64,
        warp=warp,
        subgroup_size=subgroup_size_of(architecture),
        matrix_instructions=matrix_instructions_of(architecture),
        local_bytes=local_bytes,
        max_buffers=448,  # of the 4,096 bytes of parameters, some are left for sizes
        max_lanes=16,
    )
    return with_capacity(record)


def _shader(family: str, **limits: int) -> Target:
    """Browsers promise no more than these limits, and tell nothing of the processor."""
    common = Target(
        family, family, index_bits=32, warp=32, compute_units=16, max_lanes=4, word_bytes=4
    )
    return replace(common, **limits)


def _webgpu(subgroup_size: int = 0) -> Target:
    """A kernel that shuffles keeps a word of local memory for each thread, in case the device's
    subgroups are smaller than this."""
    threads = 256
    return _shader(
        WEBGPU,
        max_threads=threads,
        max_threads_z=64,
        subgroup_size=subgroup_size,
        local_bytes=16 * KIB - (4 * threads if subgroup_size else 0),
        max_buffers=8,
    )


_CPUS = {
    "cpu:x86-64-v2": _x86("x86-64-v2", 16, 16, 256 * KIB),
    "cpu:x86-64-v3": _x86("x86-64-v3", 32, 16, 512 * KIB),
    "cpu:x86-64-v4": _x86("x86-64-v4", 64, 32, 1024 * KIB),
    "cpu:aarch64": _arm(),
    "cpu:aarch64-dotprod": _arm("+dotprod"),
    "cpu:aarch64-i8mm": _arm("+dotprod,+i8mm"),
}


def _on_each_system(name: str, cpu: Target) -> dict[str, Target]:
    """A name may end in a system, as in `cpu:x86-64-v3-windows`. Without one it is for this
    machine's system, if that runs on the architecture, and otherwise for Linux."""
    targets = {
        f"{name}-{system.name}": replace(cpu, triple=system.triples[cpu.architecture])
        for system in SYSTEMS.values()
        if cpu.architecture in system.triples
    }
    return {name: targets.get(f"{name}-{this_system().name}", cpu), **targets}


_BUILT_IN = {
    **{name: each for entry in _CPUS.items() for name, each in _on_each_system(*entry).items()},
    WASM: Target(
        TRIPLES[WASM],
        "generic",
        "+simd128",
        registers=13,  # of x86's 16, engines keep some for themselves, and a product needs one
        max_unroll=1,  # on the way to a stack machine, unrolled iterations get mixed, and spill
        dot_instructions=dot_instructions_named("i32x4.dot_i16x8_s"),
    ),
    WEBGPU: _webgpu(),
    **{f"{WEBGPU}:subgroups{size}": _webgpu(size) for size in (8, 16, 32)},
    WEBGL: _shader(WEBGL, max_threads=1, max_threads_z=1, max_buffers=16, texel_lanes=4),
    **{
        f"cuda:sm_{number}": _gpu(CUDA, f"sm_{number}", f"+ptx{version}", 32, 48 * KIB)
        for number, version in PTX_VERSIONS.items()
    },
    **{
        f"rocm:gfx{number}": _gpu(ROCM, f"gfx{number}", "", 64 if len(number) < 4 else 32, 64 * KIB)
        for number in _AMD_ARCHITECTURES
    },
}

CATALOGUE = dict(_BUILT_IN)
"""The built-in targets, and those that have been registered."""

OPENCL_AS_GPU = "opencl-gpu"
"""An OpenCL device that gets a GPU's schedules even if it is a CPU."""

WITH_TF32 = "+tf32"
"""After a GPU's name, it lets products of f32 round their operands for a matrix instruction."""

_DETECTED = {CPU: CPU, CUDA: CUDA, ROCM: ROCM, OPENCL: OPENCL, OPENCL_AS_GPU: OPENCL}
"""The names that stand for a processor of this machine, and their families."""

_EXAMPLES = (
    *("cpu", "cpu:x86-64-v3", "cpu:aarch64", OPENCL, OPENCL_AS_GPU, "opencl:PART-OF-A-DEVICE-NAME"),
    *("cuda:sm_80", "rocm:gfx900", *WEB, "..."),
)

_BLOCK_LIMITS = ("max_threads", "max_threads_z", "warp", "compute_units", "max_lanes")
"""The fields without which no schedule can be chosen for blocks of threads."""


def register_target(name: str, target: Target) -> None:
    """Make `name` mean this record wherever a target is asked for. Its triple gives its family."""
    if name in _DETECTED or CATALOGUE.get(name, target) != target:
        raise InputError(f"there already is a target {name!r}; choose another name")
    needed = () if target.family in (CPU, WASM) else _BLOCK_LIMITS
    for field in fields(Target):
        value, least = getattr(target, field.name), int(field.default != 0 or field.name in needed)
        if field.type == "int" and (type(value) is not int or value < least):
            raise InputError(
                f"in the target {name!r}, {field.name} must be a whole number of at least {least}, "
                f"not {value!r}"
            )
    if not set(MATRIX_INSTRUCTIONS).issuperset(target.matrix_instructions):
        raise InputError(f"the target {name!r} has a matrix instruction that is not in the table")
    rows = {row.name: row for row in DOT_INSTRUCTIONS}
    for row in target.dot_instructions:
        if rows.setdefault(row.name, row) != row:
            raise InputError(f"there already is a dot instruction {row.name!r}; rename the new one")
    DOT_INSTRUCTIONS[:] = rows.values()
    CATALOGUE[name] = target


@cache
def load_plugins() -> None:
    """Register the targets of installed plugins. This waits until a name is not found."""
    with no_fork():
        for plugin in entry_points(group="stair.targets"):
            try:
                for name, target in plugin.load().items():
                    register_target(name, target)
            except (ImportError, AttributeError, Error) as error:
                raise Error(f"can't load the targets of {plugin.value}: {error}") from error


def is_built_in(triple: str, cpu: str, features: str) -> bool:
    """Whether these name the processor of a built-in target."""
    return any((t.triple, t.cpu, t.features) == (triple, cpu, features) for t in _BUILT_IN.values())


def family_of(name: str) -> str:
    """The family of the target with this name. It asks no device. An unknown name is an error."""
    name = str(name).removesuffix(WITH_TF32)
    if name in _DETECTED:
        return _DETECTED[name]
    if name not in CATALOGUE:
        load_plugins()
    if name in CATALOGUE:
        return CATALOGUE[name].family
    prefix = name.partition(":")[0]
    if prefix in (OPENCL, OPENCL_AS_GPU):  # a part of a device's name follows
        return OPENCL
    near = [each for each in CATALOGUE if each.startswith(f"{prefix}:")]
    raise InputError(f"there is no target {name!r}; the targets are {', '.join(near or _EXAMPLES)}")
