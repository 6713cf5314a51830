"""From a lowered module to a program, or to the text of its code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import about, require
from ...dialects.program import InvokeOp, MainOp, main_of
from ..descriptions.attribute import target_of
from ..descriptions.catalogue import is_built_in
from ..descriptions.record import OPENCL, WEB, WEBGL, WEBGPU
from ..runtime.memory import aligned
from ..runtime.native import Processor, generate, host_processor
from ..runtime.programs import CpuProgram, DeviceProgram, Program, compressed
from ..runtime.vendors import CUDA, ROCM
from ..runtime.wasm import support_text
from .launches import launch_plan
from .linker import link_shared, link_wasm
from .llvm.emitter import emit_llvm, invocations_of
from .llvm.entry import constants_of, failures_of
from .llvm.processes import require_known_to_llvm
from .source.glsl import emit_glsl
from .source.opencl import emit_opencl
from .source.wgsl import emit_wgsl


def processor_of(module: ModuleOp) -> Processor:
    target = target_of(module)
    processor = Processor(target.triple, target.cpu, target.features)
    is_usual = is_built_in(*astuple(processor)) or processor == host_processor()
    if target.family not in _LANGUAGES and not is_usual:
        require_known_to_llvm(processor)
    # A later `-feature` also turns off all that builds on it, so those of intrinsics come last.
    needed = (f",+{row.feature}" for row in target.dot_intrinsics)
    return replace(processor, feature_text=target.features + "".join(needed))


def emit_assembly(module: ModuleOp) -> str:
    return generate(emit_llvm(module), processor_of(module), "asm").decode()


def emit_ptx(module: ModuleOp) -> str:
    require(target_of(module).family == CUDA, "PTX needs a pipeline for the target cuda")
    return emit_assembly(module)


EMITTERS: dict[str, Callable[[ModuleOp], str]] = {
    "llvm": emit_llvm,
    "asm": emit_assembly,
    "ptx": emit_ptx,
    "opencl": emit_opencl,
    "wgsl": emit_wgsl,
    "glsl": emit_glsl,
}
_LANGUAGES = {OPENCL: "opencl", WEBGPU: "wgsl", WEBGL: "glsl"}
"""The families whose code is source text for a driver to compile, and not LLVM IR."""


def forms_of(module: ModuleOp) -> list[str]:
    """The names of the emitters that suit the module's target."""
    family = target_of(module).family
    if family in _LANGUAGES:
        return [_LANGUAGES[family]]
    return ["llvm", "ptx" if family == CUDA else "asm"]


def require_python_for_packed_calls(module: ModuleOp) -> None:
    family = target_of(module).family
    if family in WEB and (calls := invocations_of(module)):
        raise UnsupportedError(about(calls[0], f"a packed call needs Python, which {family} lacks"))


def build_program(module: ModuleOp) -> Program:
    family, processor = target_of(module).family, processor_of(module)
    require_python_for_packed_calls(module)
    if family in _LANGUAGES:
        code = EMITTERS[_LANGUAGES[family]](module).encode()
        return DeviceProgram(family, code, b"", processor, launch_plan(module))
    text = emit_llvm(module)
    if family in (CUDA, ROCM):
        code = generate(text, processor, "asm" if family == CUDA else "object")
        code = link_shared(code, processor) if family == ROCM else code
        return DeviceProgram(family, code, compressed(text), processor, launch_plan(module))
    return cpu_program(main_of(module), processor, text, text, [], invocations_of(module))


def cpu_program(
    main: MainOp,
    processor: Processor,
    text: str,
    entry: str,
    kernels: Sequence[bytes],
    invocations: Sequence[InvokeOp],
) -> CpuProgram:
    """`text` is all of the LLVM IR. `kernels` is the object code of all that `entry` lacks."""
    assert main.arena is not None and main.scratch is not None
    if processor.architecture == "wasm32":
        objects = [link_wasm([generate(entry + support_text(), processor, "object"), *kernels])]
    else:
        objects = [generate(entry, processor, "object"), *kernels]
    return CpuProgram(
        objects,
        compressed(text),
        processor,
        main.signature(),
        [aligned(op.array()) for op in constants_of(main)],
        main.arena.data,
        main.scratch.data,
        main.heap.data if main.heap else 0,
        list(failures_of(main).values()),
        [op.packed() for op in invocations],
    )
