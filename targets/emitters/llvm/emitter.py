"""Printing a lowered module as LLVM IR. It decides nothing: each op has one translation."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from ....dialects import program
from ....dialects.core.ops import require, symbols_in
from ...descriptions.attribute import target_of
from ...descriptions.record import CPU, WASM
from ...runtime.frame import watch_offset
from .entry import Entry
from .functions import Function, Shared, kernel_function
from .gpu import emit_kernels
from .intrinsics import INTRINSICS
from .polls import define_check
from .unit import Unit


def emit_llvm(module: ModuleOp) -> str:
    return emit_unit(module).text()


def emit_unit(module: ModuleOp) -> Unit:
    main, target = program.main_of(module), target_of(module)
    fits = target.family in (CPU, WASM, *INTRINSICS)
    require(fits, f"LLVM can't be emitted for the target {target.family}")
    require(main.arena and main.scratch, "LLVM can't be emitted until plan-memory has run")
    assert main.scratch is not None
    if target.family in INTRINSICS:
        return emit_kernels(module, INTRINSICS[target.family])
    # Without this width, LLVM would split 512-bit vectors on some processors.
    attributes = f'nounwind "min-legal-vector-width"="{8 * target.vector_bytes}"'
    shared = Shared(
        Unit(target),
        main.signature().symbols,
        main.scratch.data,
        attributes,
        invocations_of(module),
        watch_offset(main.signature()),
    )
    define_check(shared.unit, shared.watch)
    for kernel in program.kernels_of(module).values():
        require(isinstance(kernel, program.KernelOp), "a simt.kernel needs the target of a device")
        name = kernel_function(kernel.symbol)
        Function(shared, name, name, symbols_in(kernel)).kernel(kernel)
    Entry(shared, main).finish()
    return shared.unit


def invocations_of(module: ModuleOp) -> list[program.InvokeOp]:
    """In the order of the numbers by which the code asks for them."""
    return [op for op in module.walk() if isinstance(op, program.InvokeOp)]
