"""ONNX's convolutions and pools, and the operators that undo them."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.graph.kinds import ReduceKind
from ....dialects.index import ZERO, Expr, Index, exprs, maximum, simplify
from ...operators import transposed, windows
from ...operators.windows import Window
from ...tensor import Tensor
from ..node import Node, define, operator


def window_of(node: Node, shape: Sequence[Index], dims: Sequence[Expr] | None = None) -> Window:
    """The window that the node's attributes describe. By default it slides over the first input."""
    dims = node[0].shape[2:] if dims is None else dims
    mode = node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads, rank = node.attribute("pads", [0] * 2 * len(dims)), len(dims)
    require(len(shape) == rank, f"its window must have {rank} dimensions, not {len(shape)}")
    require(len(pads) == 2 * rank, f"it needs {2 * rank} pads, not {len(pads)}")
    window = Window.of(
        shape,
        strides=node.attribute("strides", 1),
        padding=pads if mode == "NOTSET" else 0,
        dilations=node.attribute("dilations", 1),
    )
    if mode.startswith("SAME"):
        return window.padded_to_same(dims, extra_before=mode == "SAME_LOWER")
    return window.rounded_up(dims) if mode == "NOTSET" and node.flag("ceil_mode") else window


def _pool_window(node: Node) -> Window:
    return window_of(node, node.attribute("kernel_shape"))


define(
    {
        "Conv": lambda n: windows.conv(
            n[0], n[1], window_of(n, n[1].shape[2:]), n.optional(2), groups=n.attribute("group")
        ),
        "LpPool": lambda n: windows.lp_pool(n[0], _pool_window(n), n.attribute("p")),
        "GlobalLpPool": lambda n: windows.lp_pool(n[0], None, n.attribute("p")),
        "GlobalAveragePool": lambda n: n[0].mean(range(2, n[0].rank), keepdims=True),
        "GlobalMaxPool": lambda n: n[0].reduce(ReduceKind.MAX, range(2, n[0].rank), keepdims=True),
    }
)


@operator("MaxPool")
def _max_pool(node: Node) -> Sequence[Tensor]:
    x, window = node[0], _pool_window(node)
    if not node.wants(1):
        return [windows.pool(x, ReduceKind.MAX, window)]
    return windows.max_pool_with_offsets(x, window, column_major=node.flag("storage_order"))


@operator("AveragePool")
def _average_pool(node: Node) -> Tensor:
    window, count_padding = _pool_window(node), node.flag("count_include_pad")
    if count_padding:
        pairs = zip(window.overhang, window.dilations, strict=True)
        message = "ONNX and its runtimes count a dilated window that overhangs differently"
        node.builder.require(
            (-overhang for overhang, dilation in pairs if dilation > 1), message, UnsupportedError
        )
    return windows.average_pool(node[0], window, count_padding=count_padding)


@operator("MaxUnpool", moves=True)
def _max_unpool(node: Node) -> Tensor:
    return windows.max_unpool(node[0], node[1], _pool_window(node), node.sizes("output_shape"))


@operator("ConvTranspose")
def _conv_transpose(node: Node) -> Tensor:
    x, weights, counts, rank = node[0], node[1], node[0].shape[2:], node[0].rank - 2
    window, mode = window_of(node, weights.shape[2:]), node.attribute("auto_pad")
    extra, wanted = node.attribute("output_padding", [0] * rank), node.attribute("output_shape")
    require(len(extra) == rank, f"its output_padding {extra} must have {rank} entries")

    def dims_for(window: Window) -> list[Expr]:
        return [dim + more for dim, more in zip(window.dims_for(counts), extra, strict=True)]

    if wanted is None and mode.startswith("SAME"):
        wanted = [count * stride for count, stride in zip(counts, window.strides, strict=True)]
    if wanted is None:
        dims = dims_for(window)
    else:  # the padding is whatever gives that shape
        require(len(wanted) >= rank, f"its output_shape {wanted} must have {rank} entries")
        dims, unpadded = exprs(wanted[-rank:]), dims_for(window.padded_by([ZERO] * rank, False))
        totals = [simplify(maximum(a - b, 0)) for a, b in zip(unpadded, dims, strict=True)]
        window = window.padded_by(totals, extra_before=mode != "SAME_UPPER")
    bias, groups = node.optional(2), node.attribute("group")
    return transposed.conv_transpose(x, weights, window, bias, dims=dims, groups=groups)


@operator("Col2Im")
def _col2im(node: Node) -> Tensor:
    dims, shape = node.sizes("image_shape") or [], node.sizes("block_shape") or []
    return transposed.columns_to_image(node[0], window_of(node, shape, dims), dims)
