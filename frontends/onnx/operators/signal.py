"""ONNX's Fourier transforms and mel filters."""

from __future__ import annotations

import numpy as np

from ....dialects.core.dtypes import DType
from ...operators import signal
from ...tensor import Tensor
from ..node import Node, operator


@operator("DFT")
def _dft(node: Node) -> Tensor:
    layer = signal.inverse_dft if node.flag("inverse") else signal.dft
    axis = (node.integers("axis") or [-2])[0]
    length = None if node.operand("dft_length") is None else node.size("dft_length")
    return layer(node[0], axis, length, onesided=node.flag("onesided"))


@operator("STFT")
def _stft(node: Node) -> Tensor:
    x, window, hop = node[0], node.optional(2), node.size("frame_step")
    if x.rank == 2:  # exporters leave out the last axis of a real signal
        x = x.respell(2, [1], 0)
    length = node.size("frame_length", x.dim(-2) if window is None else window.dim(0))
    spectrum = signal.stft(x, length, hop, window, onesided=node.flag("onesided"))
    # PyTorch exports a phase as atan(y / x), plus pi if y > 0 and else minus pi where x < 0. For an
    # imaginary part of exactly 0, which ONNX Runtime's rounding hardly ever gives, that is NaN or
    # -pi in place of 0 or pi. So such a part is rounded up, to the least normal number.
    least = np.finfo(spectrum.dtype).smallest_normal
    return spectrum + np.array([-0.0, least], spectrum.dtype)


@operator("MelWeightMatrix")
def _mel_weight_matrix(node: Node) -> Tensor:
    count, length = node.size("num_mel_bins"), node.size("dft_length")
    filters = signal.mel_filters(node.builder, count, length, node[2], node[3], node[4])
    return filters.cast(node.element_type("output_datatype", DType.f32))
