"""The `loop` dialect: loops over buffers, and the scalar and vector ops inside them.

Loop variables are names, not values, and every index is an expression in an attribute. Arithmetic
on elements is xDSL's `arith` and `math`.

An op that gives or takes a vector may use the variable `lane` in its indices and its mask. So a
contiguous vector load is `loop.load %x[i * 8 + lane]`, and its tail mask is `i * 8 + lane < n`.
"""

from xdsl.ir import Dialect

from ..core.types import BufferType
from .control import (
    Computation,
    ForOp,
    IfOp,
    NestOp,
    ParallelOp,
    PollOp,
    ReduceOp,
    Scope,
    Structured,
    YieldOp,
    enclosing,
    outside_loops,
)
from .lanes import (
    BroadcastOp,
    CastOp,
    CompareOp,
    DotPairsOp,
    DotQuadsOp,
    IndexOp,
    PredicateOp,
    ReduceLanesOp,
    SelectOp,
)
from .memory import Access, AllocOp, CopyOp, LoadOp, PrefetchOp, ResizeOp, StoreOp, ViewOp, WindowOp
from .roles import RoleAttr

__all__ = [
    "LOOP",
    "Access",
    "AllocOp",
    "BroadcastOp",
    "CastOp",
    "CompareOp",
    "Computation",
    "CopyOp",
    "DotPairsOp",
    "DotQuadsOp",
    "ForOp",
    "IfOp",
    "IndexOp",
    "LoadOp",
    "NestOp",
    "ParallelOp",
    "PollOp",
    "PredicateOp",
    "PrefetchOp",
    "ReduceLanesOp",
    "ReduceOp",
    "ResizeOp",
    "Scope",
    "SelectOp",
    "StoreOp",
    "Structured",
    "ViewOp",
    "WindowOp",
    "YieldOp",
    "enclosing",
    "outside_loops",
]

LOOP = Dialect(
    "loop",
    [
        *(YieldOp, NestOp, ReduceOp, ForOp, ParallelOp, IfOp, PollOp),
        *(LoadOp, StoreOp, PrefetchOp, CopyOp, AllocOp, ResizeOp, ViewOp, WindowOp),
        *(IndexOp, PredicateOp, BroadcastOp, ReduceLanesOp, CompareOp, SelectOp, CastOp),
        *(DotPairsOp, DotQuadsOp),
    ],
    [BufferType, RoleAttr],
)
