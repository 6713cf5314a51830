"""Fourier transforms, as matrix products, and mel filters.

A signal's last dimension is 1 if it is real, and 2 if it has a real and an imaginary part.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ...dialects.core.dtypes import DType
from ...dialects.core.ops import require
from ...dialects.graph.kinds import ElementwiseKind as Fn
from ...dialects.index import Expr, Index, expr
from ..indexing import iota, stack, take
from ..op_builder import OpBuilder
from ..sizes import size
from ..tensor import Tensor, as_tensor, where
from ..undecided import UndecidedError
from .interpolation import weighted

MAX_DIRECT = 512
"""A longer transform is factored, if its length is a known number that has factors."""

_MEL_BREAK_HERTZ = 700
"""The mel scale is proportional to log(1 + frequency / this)."""


def dft(
    x: Tensor, axis: int = -2, length: Index | None = None, *, onesided: bool = False
) -> Tensor:
    """The discrete Fourier transform of a signal that is cut, or padded with zeros, to `length`.

    With `onesided`, it gives only the first length // 2 + 1 bins.
    """
    signal, length = _along(x, axis, x.dim(axis) if length is None else length)
    return _transform(signal, length // 2 + 1 if onesided else length, -1).joined().moved(-2, axis)


def inverse_dft(
    x: Tensor, axis: int = -2, length: Index | None = None, *, onesided: bool = False
) -> Tensor:
    """The inverse of `dft`. With `onesided`, it takes half a spectrum and gives a real signal."""
    builder, usual = x.builder, 2 * (x.dim(axis) - 1) if onesided else x.dim(axis)
    bins, length = _along(x, axis, usual if length is None else length)
    if onesided:  # each bin also stands for its mirror image, unless it is its own
        twice, count = iota(builder, length) * 2, size(builder, length)
        copies = (twice <= count).cast(DType.i64) + ((twice > 0) & (twice < count)).cast(DType.i64)
        bins = bins.map(lambda t: weighted(t, copies.cast(t.element)))
    signal = _transform(bins, length, 1).map(lambda t: t / size(builder, length, t.element))
    return (stack([signal.real], -1) if onesided else signal.joined()).moved(-2, axis)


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
    frames = _Complex.of(x).map(lambda t: take(t, indices, -1))
    if window is not None:
        frames = frames.map(lambda t: t * window.assume([length]))
    return _transform(frames, length // 2 + 1 if onesided else length, -1).joined()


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


@dataclass(frozen=True)
class _Complex:
    real: Tensor
    imaginary: Tensor | None

    @staticmethod
    def of(x: Tensor) -> _Complex:
        if (parts := x.dim(-1)).names:
            raise UndecidedError("a signal's last dimension decides whether it is complex", parts)
        require(parts in (1, 2), f"a signal's last dimension must be 1 or 2, not {parts}")
        return _Complex(x.pick(-1, 0), x.pick(-1, 1) if parts == 2 else None)

    def joined(self) -> Tensor:
        assert self.imaginary is not None
        return stack([self.real, self.imaginary], -1)

    def map(self, change: Callable[[Tensor], Tensor]) -> _Complex:
        return _Complex(
            change(self.real), None if self.imaginary is None else change(self.imaginary)
        )

    def times(
        self, by: Callable[[Tensor, Tensor], Tensor], cosine: Tensor, sine: Tensor
    ) -> _Complex:
        """The product with cosine + i sine, where `by` multiplies two real tensors."""
        if self.imaginary is None:
            return _Complex(by(self.real, cosine), by(self.real, sine))
        a, b = self.real, self.imaginary
        return _Complex(by(a, cosine) - by(b, sine), by(a, sine) + by(b, cosine))


def _along(x: Tensor, axis: int, length: Index) -> tuple[_Complex, Expr]:
    """The signal with its axis last, and cut or padded with zeros to the length."""
    require(x.axis(axis) < x.rank - 1, f"the axis {axis} of {x} holds the parts of a number")
    signal, length = _Complex.of(x.moved(axis, -2)), expr(length)
    x.builder.require([length - 1], f"a transform's length must be positive, unlike {length}")
    after = [*[0] * (x.rank - 2), length - x.dim(axis)]
    return signal.map(lambda t: t.pad([0] * t.rank, after)), length


def _transform(x: _Complex, bins: Expr, sign: int) -> _Complex:
    """The first bins along the last axis. Factoring is Cooley and Tukey's."""
    length = x.real.dim(-1)
    known, rows = length.constant or 0, 1
    if known > MAX_DIRECT:
        rows = max(n for n in range(1, math.isqrt(known) + 2) if known % n == 0)
    if rows == 1:
        return x.times(Tensor.__matmul__, *_twiddles(x.real, length, bins, length, sign))
    columns = length // rows
    x = _transform(x.map(lambda t: t.respell(-1, [rows, columns]).moved(-1, -2)), expr(rows), sign)
    x = x.times(Tensor.__mul__, *_twiddles(x.real, columns, rows, length, sign))
    x = _transform(x.map(lambda t: t.moved(-1, -2)), columns, sign)
    return x.map(lambda t: t.moved(-1, -2).respell(-2, [length], 2).part(-1, 0, bins))


def _twiddles(like: Tensor, rows: Index, columns: Index, order: Expr, sign: int) -> list[Tensor]:
    """The two parts of exp(sign 2 pi i row column / order), in the type of `like`."""
    builder = like.builder
    real = like.element if order.names else DType.f64  # a constant can afford f64
    exponent = iota(builder, rows).along(0, 2) * iota(builder, columns) % size(builder, order)
    angle = exponent.cast(real) / size(builder, order, real) * (2 * math.pi * sign)
    # Pi is rounded, so sin(pi) is 9e-8 in f32. At right angles, both parts must be 0, 1 or -1.
    is_right_angle = (exponent * 4 % size(builder, order)).equals(0)
    parts = angle.apply(Fn.COS), angle.apply(Fn.SIN)
    return [where(is_right_angle, x.apply(Fn.ROUND), x).cast(like.element) for x in parts]
