"""The `loop` dialect: loops over buffers, and the scalar and vector ops inside them.

Loop variables are names, not values, and every index is an expression in an attribute. Arithmetic
on elements is xDSL's `arith` and `math`.

An op that gives or takes a vector may use the variable `lane` in its indices and its mask. So a
contiguous vector load is `loop.load %x[i * 8 + lane]`, and its tail mask is `i * 8 + lane < n`.
"""

from xdsl.ir import Dialect

from ..core.types import BufferType
from . import canonicalization as canonicalization  # importing it registers the patterns
from .control import ForOp, IfOp, LetOp, ParallelOp, PollOp
from .lanes import (
    BroadcastOp,
    ByteDotOp,
    CastOp,
    CompareOp,
    DotBytePairsOp,
    DotFloatsOp,
    DotOp,
    DotPairsOp,
    DotQuadsOp,
    DotSignedQuadsOp,
    ExtractOp,
    IndexOp,
    PredicateOp,
    ReduceLanesOp,
    SelectOp,
    ShuffleOp,
)
from .memory import Access, AllocOp, CopyOp, LoadOp, PrefetchOp, ResizeOp, StoreOp, ViewOp, WindowOp
from .roles import RoleAttr
from .scopes import Scope, YieldOp, enclosing, outside_loops, yielded_by
from .structured import Computation, NestOp, ReduceOp, ReduceTupleOp, Reduction, Structured

__all__ = [
    "LOOP",
    "Access",
    "AllocOp",
    "BroadcastOp",
    "ByteDotOp",
    "CastOp",
    "CompareOp",
    "Computation",
    "CopyOp",
    "DotBytePairsOp",
    "DotFloatsOp",
    "DotOp",
    "DotPairsOp",
    "DotQuadsOp",
    "DotSignedQuadsOp",
    "ExtractOp",
    "ForOp",
    "IfOp",
    "IndexOp",
    "LetOp",
    "LoadOp",
    "NestOp",
    "ParallelOp",
    "PollOp",
    "PredicateOp",
    "PrefetchOp",
    "ReduceLanesOp",
    "ReduceOp",
    "ReduceTupleOp",
    "Reduction",
    "ResizeOp",
    "Scope",
    "SelectOp",
    "ShuffleOp",
    "StoreOp",
    "Structured",
    "ViewOp",
    "WindowOp",
    "YieldOp",
    "enclosing",
    "outside_loops",
    "yielded_by",
]

LOOP = Dialect(
    "loop",
    [
        *(YieldOp, NestOp, ReduceOp, ReduceTupleOp, ForOp, ParallelOp, IfOp, LetOp, PollOp),
        *(LoadOp, StoreOp, PrefetchOp, CopyOp, AllocOp, ResizeOp, ViewOp, WindowOp),
        *(IndexOp, PredicateOp, BroadcastOp, ExtractOp, ShuffleOp, ReduceLanesOp),
        *(CompareOp, SelectOp, CastOp, DotPairsOp, DotQuadsOp, DotSignedQuadsOp),
        *(DotBytePairsOp, DotFloatsOp),
    ],
    [BufferType, RoleAttr],
)
