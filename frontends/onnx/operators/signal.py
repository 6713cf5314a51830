"""ONNX's Fourier transforms, as matrix products, and its mel filters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ....dialects.core.dtypes import DType
from ....dialects.core.ops import require
from ....dialects.index import Expr, Index, expr
from ...indexing import iota, size, stack, take
from ...tensor import Tensor
from ..node import Node, operator
from ..undecided import UndecidedError
from .sampling import weighted

MAX_DIRECT = 512
"""A longer transform is factored, if its length is a known number that has factors."""


@dataclass(frozen=True)
class _Complex:
    real: Tensor
    imaginary: Tensor | None

    def each(self, change: Callable[[Tensor], Tensor]) -> _Complex:
        return _Complex(
            change(self.real), None if self.imaginary is None else change(self.imaginary)
        )

    def times(
        self, by: Callable[[Tensor, Tensor], Tensor], cosine: Tensor, sine: Tensor
    ) -> _Complex:
        if self.imaginary is None:
            return _Complex(by(self.real, cosine), by(self.real, sine))
        a, b = self.real, self.imaginary
        return _Complex(by(a, cosine) - by(b, sine), by(a, sine) + by(b, cosine))

    @staticmethod
    def of(x: Tensor) -> _Complex:
        if (parts := x.dim(-1)).names:
            raise UndecidedError("its last dimension decides whether it is complex", parts)
        require(parts in (1, 2), "its last dimension must be 1 or 2")
        return _Complex(x.pick(-1, 0), x.pick(-1, 1) if parts == 2 else None)

    def joined(self) -> Tensor:
        assert self.imaginary is not None
        return stack([self.real, self.imaginary], -1)


def _roots(
    like: Tensor, rows: Index, columns: Index, order: Expr, sign: int
) -> tuple[Tensor, Tensor]:
    """The two parts of exp(sign 2 pi i row column / order). Constants can afford f64."""
    builder, real = like.builder, like.element if order.names else DType.f64
    steps = iota(builder, rows).along(0, 2) * iota(builder, columns) % size(builder, order)
    angle = steps.cast(real) / size(builder, order, real) * (2 * math.pi * sign)
    return angle.apply("cos").cast(like.element), angle.apply("sin").cast(like.element)


def _transform(x: _Complex, bins: Expr, sign: int) -> _Complex:
    """The first bins along the last axis. Factoring is Cooley and Tukey's."""
    length = x.real.dim(-1)
    known = length.constant or 0
    rows = (
        max(n for n in range(1, math.isqrt(known) + 2) if known % n == 0)
        if known > MAX_DIRECT
        else 1
    )
    if rows == 1:
        return x.times(Tensor.__matmul__, *_roots(x.real, length, bins, length, sign))
    columns = length // rows
    x = _transform(x.each(lambda t: t.respell(-1, [rows, columns]).moved(-1, -2)), expr(rows), sign)
    x = x.times(Tensor.__mul__, *_roots(x.real, columns, rows, length, sign))
    x = _transform(x.each(lambda t: t.moved(-1, -2)), columns, sign)
    return x.each(lambda t: t.moved(-1, -2).respell(-2, [length], 2).part(-1, 0, bins))


def _with_length(x: Tensor, length: Expr) -> Tensor:
    """Cut, or padded with zeros, along the last axis."""
    return x.pad([0] * x.rank, [*[0] * (x.rank - 1), length - x.dim(-1)])


@operator("DFT")
def _fourier(node: Node) -> Tensor:
    builder, inverse, onesided = node.builder, node.attribute("inverse"), node.attribute("onesided")
    axis = node[0].axis((node.integers("axis") or [-2])[0])
    require(axis < node[0].rank - 1, "its axis can't be the last")
    x, given = _Complex.of(node[0].moved(axis, -2)), node[0].shape[axis]
    length = node.size("dft_length", 2 * (given - 1) if inverse and onesided else given)
    builder.require([length - 1], "its length must be positive")
    x = x.each(lambda t: _with_length(t, length))
    if not inverse:
        return _transform(x, length // 2 + 1 if onesided else length, -1).joined().moved(-2, axis)
    if onesided:  # each bin also stands for its mirror image, unless it is its own
        twice, count = iota(builder, length) * 2, size(builder, length)
        copies = (twice <= count).cast(DType.i64) + ((twice > 0) & (twice < count)).cast(DType.i64)
        x = x.each(lambda t: weighted(t, copies.cast(t.element)))
    x = _transform(x, length, 1).each(lambda t: t / size(builder, length, t.element))
    return (stack([x.real], -1) if onesided else x.joined()).moved(-2, axis)


@operator("STFT")
def _short_time_fourier(node: Node) -> Tensor:
    builder, window, samples = node.builder, node.optional(2), node[0].dim(-2)
    step = node.size("frame_step")
    length = node.size("frame_length", samples if window is None else window.dim(0))
    builder.require([step - 1, length - 1, samples - length], "its frames must fit in its signal")
    places = iota(builder, (samples - length) // step + 1).along(0, 2) * size(builder, step) + iota(
        builder, length
    )
    frames = _Complex.of(node[0]).each(lambda t: take(t, places, -1))
    if window is not None:
        frames = frames.each(lambda t: t * window.assume([length]))
    return _transform(
        frames, length // 2 + 1 if node.attribute("onesided") else length, -1
    ).joined()


@operator("MelWeightMatrix")
def _mel_filters(node: Node) -> Tensor:
    builder, count, length = node.builder, node.size("num_mel_bins"), node.size("dft_length")
    rate, *edges = (each.reshape([]).cast(DType.f64) for each in node.tensors[2:])
    low, high = ((edge / 700).apply("log1p") for edge in edges)
    mels = (
        iota(builder, count + 2, DType.f64) * ((high - low) / size(builder, count + 2, DType.f64))
        + low
    )
    corners = (mels.apply("expm1") * 700 * size(builder, length + 1, DType.f64) / rate).apply(
        "floor"
    )
    left, peak, right = (corners.part(0, start, count) for start in range(3))
    at = iota(builder, length // 2 + 1, DType.f64).along(0, 2)
    sides = builder.where(at < peak, (at - left) / (peak - left), (right - at) / (right - peak))
    return builder.where(at.equals(peak), 1, sides.relu()).cast(
        node.element_type("output_datatype", DType.f32)
    )
