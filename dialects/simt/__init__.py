"""The `simt` dialect: kernels that a grid of threads runs, each thread the same body.

Threads come in blocks. Those of one block can share local memory and wait for one another; blocks
can do neither. Ids are index variables like any loop's, so the body is `loop` ops, vectors too.
"""

from . import canonicalization as canonicalization  # importing it registers the patterns
from .ops import (
    LOCAL_ALIGNMENT,
    SIMT,
    AllocOp,
    BarrierOp,
    KernelOp,
    LaunchOp,
    PhaseOp,
    PointOp,
    bytes_of,
)

__all__ = [
    "LOCAL_ALIGNMENT",
    "SIMT",
    "AllocOp",
    "BarrierOp",
    "KernelOp",
    "LaunchOp",
    "PhaseOp",
    "PointOp",
    "bytes_of",
]
