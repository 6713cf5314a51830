"""The `simt` dialect: kernels that a grid of threads runs, each thread the same body.

Threads come in blocks. Those of one block can share local memory and wait for one another; blocks
can do neither. Ids are index variables like any loop's, so the body is `loop` ops, vectors too.
"""

from xdsl.ir import Dialect

from . import canonicalization as canonicalization  # importing it registers the patterns
from .ops import (
    LOCAL_ALIGNMENT,
    AllocOp,
    BarrierOp,
    KernelOp,
    LaunchOp,
    PhaseOp,
    PointOp,
    address_space,
    bytes_of,
)
from .subgroups import MmaOp, ShuffleOp, SubgroupOp, SubgroupReduceOp, subgroup_ops

__all__ = [
    "LOCAL_ALIGNMENT",
    "SIMT",
    "AllocOp",
    "BarrierOp",
    "KernelOp",
    "LaunchOp",
    "MmaOp",
    "PhaseOp",
    "PointOp",
    "ShuffleOp",
    "SubgroupOp",
    "SubgroupReduceOp",
    "address_space",
    "bytes_of",
    "subgroup_ops",
]

SIMT = Dialect(
    "simt",
    [KernelOp, LaunchOp, AllocOp, PointOp, BarrierOp, PhaseOp, ShuffleOp, SubgroupReduceOp, MmaOp],
)
