"""The block formats of GGML, in which GGUF files hold their weights.

A block is some bytes that stand for a run of numbers: a few bits for each, and their scales. Each
decoder reads its block's fields in order, and gives [blocks, numbers].
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.index import product
from ..indexing import take
from ..tensor import Tensor, concat, constant


@dataclass
class _Fields:
    """Reads the next field of all blocks at once. Integers come as [blocks, count] of i32."""

    blocks: Tensor
    offset: int = 0

    def unsigned(self, count: int) -> Tensor:
        self.offset += count
        return self.blocks.part(1, self.offset - count, count).cast(DType.i32)

    def signed(self, count: int) -> Tensor:
        return (self.unsigned(count) ^ 128) - 128

    def real(self, dtype: DType = DType.f16) -> Tensor:
        """One little-endian float."""
        bits = self.unsigned(1)
        for place in range(1, dtype.size):
            bits |= self.unsigned(1) << 8 * place
        return bits.cast(f"i{dtype.size}").bitcast(dtype).cast(DType.f32)

    def planes(self, count: int, bits: int, run: int) -> Tensor:
        """Integers of so many bits. Each `run` of bytes holds that many integers in its lowest
        bits, the next that many in the bits above those, and so on."""
        rows = self.blocks.dim(0)
        packed = self.unsigned(count * bits // 8).with_shape(
            [rows, count * bits // 8 // run, 1, run]
        )
        shifts = constant(packed.builder, np.array(range(0, 8, bits), np.int32)).along(0, 2)
        return (packed >> shifts & 2**bits - 1).with_shape([rows, count])


def _scaled(scales: Tensor, codes: Tensor, offsets: Tensor | None = None) -> Tensor:
    """Each scale, and each offset, is for an equal share of the codes."""
    shares = codes.respell(1, [scales.dim(1), codes.dim(1) // scales.dim(1)]).cast(DType.f32)
    real = scales.respell(2, [1], 0) * shares
    return (real if offsets is None else real + offsets.respell(2, [1], 0)).with_shape(codes.shape)


def _times(scale: Tensor, integers: Tensor) -> Tensor:
    return scale * integers.cast(DType.f32)


def _plain(fields: _Fields, bits: int, has_offset: bool) -> Tensor:
    scale, offset = fields.real(), fields.real() if has_offset else None
    high = fields.planes(32, 1, 1) << 4 if bits == 5 else 0
    codes = fields.planes(32, 4, 16) | high
    return _scaled(scale, codes if has_offset else codes - 2 ** (bits - 1), offset)


def _q8_1(fields: _Fields) -> Tensor:
    scale, _sum = fields.real(), fields.real()
    return _scaled(scale, fields.signed(32))


def _q2_k(fields: _Fields) -> Tensor:
    steps, codes = fields.unsigned(16), fields.planes(256, 2, 32)
    return _scaled(_times(fields.real(), steps & 15), codes, -_times(fields.real(), steps >> 4))


def _q3_k(fields: _Fields) -> Tensor:
    codes = (fields.planes(256, 1, 32) << 2 | fields.planes(256, 2, 32)) - 4
    steps = (fields.planes(16, 4, 8) | fields.planes(16, 2, 4) << 4) - 32
    return _scaled(_times(fields.real(), steps), codes)


def _q4_or_5_k(fields: _Fields, bits: int) -> Tensor:
    """Its 8 scales and 8 offsets have 6 bits. The last 4 of each use the top bits of the first."""
    scale, offset = fields.real(), fields.real()
    first_scales, first_offsets, last = (fields.unsigned(4) for _ in range(3))
    scales = concat([first_scales & 63, last & 15 | first_scales >> 6 << 4], 1)
    offsets = concat([first_offsets & 63, last >> 4 | first_offsets >> 6 << 4], 1)
    high = fields.planes(256, 1, 32) << 4 if bits == 5 else 0
    return _scaled(
        _times(scale, scales), fields.planes(256, 4, 32) | high, -_times(offset, offsets)
    )


def _q6_k(fields: _Fields) -> Tensor:
    codes = (fields.planes(256, 4, 64) | fields.planes(256, 2, 32) << 4) - 32
    steps = fields.signed(16)
    return _scaled(_times(fields.real(), steps), codes)


def _looked_up(codebook: tuple[int, ...], codes: Tensor) -> Tensor:
    return take(constant(codes.builder, np.array(codebook, np.float32)), codes, 0)


_NON_LINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def _iq4_xs(fields: _Fields) -> Tensor:
    scale, steps = fields.real(), (fields.planes(8, 2, 1) << 4 | fields.planes(8, 4, 1)) - 32
    return _scaled(_times(scale, steps), _looked_up(_NON_LINEAR, fields.planes(256, 4, 16)))


def _mxfp4(fields: _Fields) -> Tensor:
    """The scale is an exponent. Halved, to match the codes, even its largest is finite."""
    halves = constant(fields.blocks.builder, np.exp2(np.arange(256) - 128.0).astype(np.float32))
    scale = take(halves, fields.unsigned(1), 0)
    return _scaled(scale, _looked_up(_DOUBLED_FLOAT4, fields.planes(32, 4, 16)))


@dataclass(frozen=True)
class BlockFormat:
    numbers: int
    size: int
    """The bytes of a block."""
    decoder: Callable[[_Fields], Tensor]

    def decode(self, data: Tensor) -> Tensor:
        """The f32 numbers of consecutive blocks, as [blocks, numbers]."""
        blocks = data.reshape([product(data.shape) // self.size, self.size])
        return self.decoder(_Fields(blocks))


FORMATS = {
    "q4_0": BlockFormat(32, 18, partial(_plain, bits=4, has_offset=False)),
    "q4_1": BlockFormat(32, 20, partial(_plain, bits=4, has_offset=True)),
    "q5_0": BlockFormat(32, 22, partial(_plain, bits=5, has_offset=False)),
    "q5_1": BlockFormat(32, 24, partial(_plain, bits=5, has_offset=True)),
    "q8_0": BlockFormat(32, 34, lambda f: _scaled(f.real(), f.signed(32))),
    "q8_1": BlockFormat(32, 36, _q8_1),
    "q2_k": BlockFormat(256, 84, _q2_k),
    "q3_k": BlockFormat(256, 110, _q3_k),
    "q4_k": BlockFormat(256, 144, partial(_q4_or_5_k, bits=4)),
    "q5_k": BlockFormat(256, 176, partial(_q4_or_5_k, bits=5)),
    "q6_k": BlockFormat(256, 210, _q6_k),
    "q8_k": BlockFormat(256, 292, lambda f: _scaled(f.real(DType.f32), f.signed(256))),
    "iq4_nl": BlockFormat(
        32, 18, lambda f: _scaled(f.real(), _looked_up(_NON_LINEAR, f.planes(32, 4, 16)))
    ),
    "iq4_xs": BlockFormat(256, 136, _iq4_xs),
    "mxfp4": BlockFormat(32, 17, _mxfp4),
}
