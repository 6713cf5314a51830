"""Fourier transforms and mel filters.

A signal's last dimension is 1 if it is real, and 2 if it has a real and an imaginary part.
"""

from __future__ import annotations

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import Expr, Index, expr
from ..indexing import iota, take
from ..op_builder import OpBuilder
from ..sizes import size
from ..tensor import Tensor, as_tensor, where
from ..undecided import UndecidedError
from .fourier import transform
from .interpolation import weighted

_MEL_BREAK_HERTZ = 700
"""The mel scale is proportional to log(1 + frequency / this)."""


def dft(
    x: Tensor, axis: int = -2, length: Index | None = None, *, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform of a signal that is cut, or padded with zeros, to `length`.

    With `onesided`, it gives only the first length // 2 + 1 bins.
    """
    signal, length = _along(x, axis, x.dim(axis) if length is None else length)
    return transform(signal, length // 2 + 1 if onesided else length, -1).moved(-2, axis)


def inverse_dft(
    x: Tensor, axis: int = -2, length: Index | None = None, *, onesided: bool = False
) -> Tensor:
    """The inverse of `dft`. With `onesided`, it takes half a spectrum and gives a real signal."""
    builder, usual = x.builder, 2 * (x.dim(axis) - 1) if onesided else x.dim(axis)
    bins, length = _along(x, axis, usual if length is None else length)
    if onesided:  # each bin also stands for its mirror image, unless it is its own
        twice, count = iota(builder, length) * 2, size(builder, length)
        copies = (twice <= count).cast(DType.i64) + ((twice > 0) & (twice < count)).cast(DType.i64)
        bins = weighted(bins, copies.cast(x.element))
    signal = transform(bins, length, 1) / size(builder, length, x.element)
    return (signal.part(-1, 0, 1) if onesided else signal).moved(-2, axis)


def stft(
    x: Tensor, length: Index, hop: Index, window: Tensor | None = None, *, onesided: bool = True
) -> Tensor:
    """The short-time Fourier transform, from [..., samples, 1 or 2] to [..., frames, bins, 2].

    A frame of `length` samples starts every `hop` samples, and is multiplied by the window.
    """
    builder, samples, length, hop = x.builder, x.dim(-2), expr(length), expr(hop)
    message = f"frames of {length} samples, {hop} apart, must fit in a signal of {samples}"
    builder.require([hop - 1, length - 1, samples - length], message)
    starts = iota(builder, (samples - length) // hop + 1).along(0, 2) * size(builder, hop)
    indices = starts + iota(builder, length)
    frames = take(_parts_first(x), indices, -1).moved(-3, -2)
    if window is not None:
        frames *= window.assume([length])
    return transform(frames, length // 2 + 1 if onesided else length, -1)


def mel_filters(
    builder: OpBuilder,
    count: Index,
    dft_length: Index,
    sample_rate: Tensor | float,
    low_hertz: Tensor | float,
    high_hertz: Tensor | float,
) -> Tensor:
    """Triangular filters, evenly spaced in mels, as a matrix [dft_length // 2 + 1, count] of f64.

    Their corners are rounded down to whole bins.
    """
    real = DType.f64
    rate, *edges = (
        as_tensor(builder, each, real).reshape([]).cast(real)
        for each in (sample_rate, low_hertz, high_hertz)
    )
    low, high = ((edge / _MEL_BREAK_HERTZ).apply(Fn.LOG1P) for edge in edges)
    mels = iota(builder, count + 2, real) * ((high - low) / size(builder, count + 2, real)) + low
    hertz = mels.apply(Fn.EXPM1) * _MEL_BREAK_HERTZ
    corners = (hertz * size(builder, dft_length + 1, real) / rate).apply(Fn.FLOOR)
    left, peak, right = (corners.part(0, start, count) for start in range(3))
    at = iota(builder, dft_length // 2 + 1, real).along(0, 2)
    sides = where(at < peak, (at - left) / (peak - left), (right - at) / (right - peak))
    return where(at.equals(peak), 1, sides.relu())


def _parts_first(x: Tensor) -> Tensor:
    """From [..., sample, part] to [..., part, sample]."""
    if (parts := x.dim(-1)).names:
        raise UndecidedError("a signal's last dimension decides whether it is complex", parts)
    require(parts in (1, 2), f"a signal's last dimension must be 1 or 2, not {parts}")
    return x.moved(-1, -2)


def _along(x: Tensor, axis: int, length: Index) -> tuple[Tensor, Expr]:
    """The signal with its axis last, and cut or padded with zeros to the length."""
    require(x.axis(axis) < x.rank - 1, f"the axis {axis} of {x} holds the parts of a number")
    signal, length = _parts_first(x.moved(axis, -2)), expr(length)
    x.builder.require([length - 1], f"a transform's length must be positive, unlike {length}")
    return signal.pad([0] * x.rank, [*[0] * (x.rank - 1), length - x.dim(axis)]), length
