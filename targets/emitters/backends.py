"""From a lowered module to a program, or to the text of its code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, replace

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import UnsupportedError
from ...dialects.core.ops import about, require
from ...dialects.program import main_of
from ..descriptions.attribute import target_of
from ..descriptions.catalogue import is_built_in
from ..descriptions.record import OPENCL, WASM, WEB, WEBGL, WEBGPU
from ..runtime.memory import aligned
from ..runtime.native import Processor, generate, host_processor
from ..runtime.programs import CpuProgram, DeviceProgram, Program, compressed
from ..runtime.vendors import CUDA, ROCM
from ..runtime.wasm import support_text
from .launches import launch_plan
from .linker import link_shared, link_wasm
from .llvm.emitter import emit_llvm, emit_unit, invocations_of
from .llvm.entry import constants_of, failures_of
from .llvm.parts import generate_objects
from .llvm.processes import require_known_to_llvm
from .source.glsl import emit_glsl
from .source.opencl import emit_opencl
from .source.wgsl import emit_wgsl


def _processor(module: ModuleOp) -> Processor:
    target = target_of(module)
    processor = Processor(target.triple, target.cpu, target.features)
    is_usual = is_built_in(*astuple(processor)) or processor == host_processor()
    if target.family not in _LANGUAGES and not is_usual:
        require_known_to_llvm(processor)
    # A later `-feature` also turns off all that builds on it, so those of intrinsics come last.
    needed = (f",+{row.feature}" for row in target.dot_intrinsics)
    return replace(processor, feature_text=target.features + "".join(needed))


def emit_assembly(module: ModuleOp) -> str:
    return generate(emit_llvm(module), _processor(module), "asm").decode()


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


def build_program(module: ModuleOp) -> Program:
    family, processor = target_of(module).family, _processor(module)
    if family in WEB and (calls := invocations_of(module)):
        raise UnsupportedError(about(calls[0], f"a packed call needs Python, which {family} lacks"))
    if family in _LANGUAGES:
        code = EMITTERS[_LANGUAGES[family]](module).encode()
        return DeviceProgram(family, code, b"", processor, launch_plan(module))
    unit, main = emit_unit(module), main_of(module)
    text = unit.text()
    if family in (CUDA, ROCM):
        code = generate(text, processor, "asm" if family == CUDA else "object")
        code = link_shared(code, processor) if family == ROCM else code
        return DeviceProgram(family, code, compressed(text), processor, launch_plan(module))
    assert main.arena is not None and main.scratch is not None
    return CpuProgram(
        [link_wasm(generate(text + support_text(), processor, "object"))]
        if family == WASM
        else generate_objects(unit, processor),
        compressed(text),
        processor,
        main.signature(),
        [aligned(op.array()) for op in constants_of(main)],
        main.arena.data,
        main.scratch.data,
        main.heap.data if main.heap else 0,
        list(failures_of(main).values()),
        [op.packed() for op in invocations_of(module)],
    )
