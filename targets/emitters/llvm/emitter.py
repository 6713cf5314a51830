"""Printing a lowered module as LLVM IR. It decides nothing: each op has one translation."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....dialects import program
from ....dialects.core.ops import require, symbols_in
from ...descriptions.attribute import target_of
from ...descriptions.record import CPU, WASM, Target
from ...runtime.frame import watch_offset
from .entry import Entry
from .functions import FrameLayout, Function, Shared, kernel_function
from .gpu import emit_kernels
from .intrinsics import INTRINSICS
from .polls import define_check
from .unit import Unit


def emit_llvm(module: ModuleOp) -> str:
    main, target = program.main_of(module), target_of(module)
    fits = target.family in (CPU, WASM, *INTRINSICS)
    require(fits, f"LLVM can't be emitted for the target {target.family}")
    require(main.arena and main.scratch, "LLVM can't be emitted until plan-memory has run")
    if target.family in INTRINSICS:
        return emit_kernels(module, INTRINSICS[target.family]).text()
    frame, calls = frame_layout(main), invocations_of(module)
    kernels = program.kernels_of(module).items()
    texts = [emit_kernel(kernel, name, target, frame, calls) for name, kernel in kernels]
    return "".join([*texts, emit_entry(main, target, calls)])


def frame_layout(main: program.MainOp) -> FrameLayout:
    signature = main.signature()
    return FrameLayout(signature.symbols, watch_offset(signature))


def emit_kernel(
    kernel: program.Kernel,
    symbol: str,
    target: Target,
    frame: FrameLayout,
    invocations: Sequence[program.InvokeOp] = (),
) -> str:
    """The kernel's function, and all that only it uses. Each of their names holds `symbol`."""
    require(isinstance(kernel, program.KernelOp), "a simt.kernel needs the target of a device")
    name = kernel_function(symbol)
    shared = Shared(Unit(target, f"{name}."), frame, _attributes(target), invocations)
    Function(shared, name, symbols_in(kernel)).kernel(kernel)
    return shared.unit.text()


def emit_entry(
    main: program.MainOp, target: Target, invocations: Sequence[program.InvokeOp]
) -> str:
    shared = Shared(Unit(target), frame_layout(main), _attributes(target), invocations)
    define_check(shared.unit, shared.frame.watch)
    Entry(shared, main).finish()
    return shared.unit.text()


def _attributes(target: Target) -> str:
    """Without this width, LLVM would split 512-bit vectors on some processors."""
    return f'nounwind "min-legal-vector-width"="{8 * target.vector_bytes}"'


def invocations_of(root: Operation) -> list[program.InvokeOp]:
    """In the order of the numbers by which the code asks for them."""
    return [op for op in root.walk() if isinstance(op, program.InvokeOp)]
