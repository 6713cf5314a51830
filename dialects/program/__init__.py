"""The `stair` dialect: the frame of a program, which is the same at every level.

A module holds one `stair.main` and the kernels that it calls. Before bufferisation they pass
tensors and return results; after it they pass buffers, outputs last, and return nothing.
"""

from .constants import ConstantOp
from .dialect import FORMAT_VERSION, PROGRAM
from .edge import EdgeAttr
from .frame import is_buffer, require_in_main
from .functions import (
    Call,
    CallOp,
    Function,
    Kernel,
    KernelOp,
    MainOp,
    ReturnOp,
    calls_of,
    kernels_of,
    main_of,
    mains_of,
)
from .packed_calls import InvokeOp
from .sizes import BindOp, CheckOp, RepeatOp, RequireOp

__all__ = [
    "FORMAT_VERSION",
    "PROGRAM",
    "BindOp",
    "Call",
    "CallOp",
    "CheckOp",
    "ConstantOp",
    "EdgeAttr",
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
