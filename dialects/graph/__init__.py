"""The `graph` dialect: tensors as values.

Named ops say what is computed, so that passes can recognise and rewrite them. `decompose` turns
each into `graph.compute`, the one structured op, which says how each element is computed.
"""

from xdsl.ir import Dialect

from ..core.types import TensorType
from . import canonicalization as canonicalization  # importing it registers the patterns
from .arithmetic import (
    BatchNormOp,
    BitcastOp,
    CastOp,
    ContractOp,
    ConvOp,
    DequantizeOp,
    ElementwiseOp,
    LayerNormOp,
    PoolOp,
    ReduceOp,
    SoftmaxOp,
    Windowed,
)
from .compute import ComputeOp
from .control import Control, IfOp, LoopOp, YieldOp
from .forests import ForestOp
from .irregular import CompactOp, CumulateOp, DftOp, ScatterOp, SortOp, SuppressOp, TopKOp
from .movement import (
    AppendOp,
    BroadcastOp,
    ConcatOp,
    GatherElementsOp,
    GatherOp,
    IotaOp,
    PackOp,
    PadOp,
    ReshapeOp,
    SizesOp,
    SliceOp,
    TransposeOp,
)
from .named import Named

__all__ = [
    "GRAPH",
    "AppendOp",
    "BatchNormOp",
    "BitcastOp",
    "BroadcastOp",
    "CastOp",
    "CompactOp",
    "ComputeOp",
    "ConcatOp",
    "ContractOp",
    "Control",
    "ConvOp",
    "CumulateOp",
    "DequantizeOp",
    "DftOp",
    "ElementwiseOp",
    "ForestOp",
    "GatherElementsOp",
    "GatherOp",
    "IfOp",
    "IotaOp",
    "LayerNormOp",
    "LoopOp",
    "Named",
    "PackOp",
    "PadOp",
    "PoolOp",
    "ReduceOp",
    "ReshapeOp",
    "ScatterOp",
    "SizesOp",
    "SliceOp",
    "SoftmaxOp",
    "SortOp",
    "SuppressOp",
    "TopKOp",
    "TransposeOp",
    "Windowed",
    "YieldOp",
]

GRAPH = Dialect(
    "graph",
    [
        *(ElementwiseOp, CastOp, BitcastOp, DequantizeOp, ContractOp, ConvOp, PoolOp, ReduceOp),
        *(SoftmaxOp, LayerNormOp, BatchNormOp),
        *(ReshapeOp, TransposeOp, BroadcastOp, SliceOp, PadOp, ConcatOp, GatherOp, PackOp),
        AppendOp,
        GatherElementsOp,
        *(SizesOp, IotaOp, ScatterOp, CumulateOp, SortOp, TopKOp, CompactOp, SuppressOp, DftOp),
        *(ForestOp, IfOp, LoopOp, YieldOp, ComputeOp),
    ],
    [TensorType],
)
