"""The `stair` dialect: the frame of a program, which is the same at every level.

A module holds one `stair.main` and the kernels that it calls. Before bufferisation they pass
tensors and return results; after it they pass buffers, outputs last, and return nothing.
"""

from .functions import (
    FORMAT_VERSION,
    PROGRAM,
    BindOp,
    Call,
    CallOp,
    CheckOp,
    ConstantOp,
    Function,
    InvokeOp,
    Kernel,
    KernelOp,
    MainOp,
    RepeatOp,
    RequireOp,
    ReturnOp,
    calls_of,
    is_buffer,
    kernels_of,
    main_of,
    mains_of,
    require_in_main,
)

__all__ = [
    "FORMAT_VERSION",
    "PROGRAM",
    "BindOp",
    "Call",
    "CallOp",
    "CheckOp",
    "ConstantOp",
    "Function",
    "InvokeOp",
    "Kernel",
    "KernelOp",
    "MainOp",
    "RepeatOp",
    "RequireOp",
    "ReturnOp",
    "calls_of",
    "is_buffer",
    "kernels_of",
    "main_of",
    "mains_of",
    "require_in_main",
]
