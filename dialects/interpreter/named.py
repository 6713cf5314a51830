"""What each named op of the `graph` dialect means."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import graph
from ..core.dtypes import Array, DType
from ..core.errors import InputError
from ..core.ops import about
from ..graph.kinds import ReduceKind
from ..index import Expr
from ..loop.summation import LONG_PRODUCT, LONG_SUM
from . import selection
from .elements import FUNCTIONS, bitcast, convert, factors, sum_type
from .forests import walk_forest
from .products import einsum, matmul

_UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
GATHER_FAILURE = "an index is out of range"
APPEND_FAILURE = "it would change rows that are kept"


def evaluate(op: graph.Named, inputs: Sequence[Array], symbols: Mapping[str, int] = {}) -> Array:
    def sizes(expressions: Sequence[Expr]) -> list[int]:
        return [int(each.evaluate(symbols)) for each in expressions]

    _check_sizes(op, inputs, sizes(op.type.shape))
    with np.errstate(all="ignore"):
        if op.type.dtype is DType.f32 and _is_long_sum(op, inputs, sizes):
            wide = [x.astype(np.float64) for x in inputs]
            return np.asarray(_evaluate(op, wide, sizes)).astype(np.float32)
        return np.asarray(_evaluate(op, inputs, sizes))


def evaluate_into(result: Array, op: graph.Named, inputs: Sequence[Array]) -> Array:
    """For an op whose sizes are all known."""
    if isinstance(op, graph.PackOp):
        return _pack(op, inputs[0], result)
    np.copyto(result, evaluate(op, inputs))
    return result


def _check_sizes(op: graph.Named, inputs: Sequence[Array], shape: Sequence[int]) -> None:
    """Text that was written by hand may lack the requirements that a front end adds."""
    fits = min(shape, default=0) >= 0
    if isinstance(op, graph.ReshapeOp):
        fits = fits and inputs[0].size == math.prod(shape)
    elif isinstance(op, graph.BroadcastOp):
        pairs = zip(reversed(inputs[0].shape), reversed(shape), strict=False)
        fits = fits and all(old in (1, new) for old, new in pairs)
    if not fits:
        given = " and ".join(str(list(x.shape)) for x in inputs)
        raise InputError(about(op, f"{op.name} can't make {list(shape)} of {given or 'nothing'}"))


def _is_long_sum(
    op: graph.Named, inputs: Sequence[Array], sizes: Callable[[Sequence[Expr]], list[int]]
) -> bool:
    """NumPy would add its terms one by one, and lose digits that compiled code keeps."""
    match op:
        case graph.ContractOp():
            summed = [n for letter, n in op.sizes().items() if letter not in op.letters[2]]
            return math.prod(sizes(summed)) > LONG_PRODUCT
        case graph.ConvOp():
            return math.prod(inputs[1].shape[1:]) > LONG_PRODUCT
        case graph.PoolOp():
            return math.prod(sizes(op.window.data)) > LONG_SUM
        case graph.CumulateOp():
            return op.kind.data == ReduceKind.ADD and inputs[0].shape[1] > LONG_SUM
        case _:
            return False


def _evaluate(
    op: graph.Named, inputs: Sequence[Array], sizes: Callable[[Sequence[Expr]], list[int]]
) -> Any:
    dtype = op.type.dtype
    match op:
        case graph.SizesOp():
            return np.array(sizes(op.kind.data)).astype(dtype.numpy).reshape(sizes(op.type.shape))
        case graph.IotaOp():
            return np.arange(*sizes(op.type.shape), dtype=np.int64)
        case _:
            x, shape = inputs[0], sizes(op.type.shape)

    match op:
        case graph.ContractOp() | graph.ConvOp() if op.product is not None:
            return sum(_multiply(op, a, b, sizes) for a, b in factors(op.product.data, *inputs))
        case graph.ContractOp() | graph.ConvOp():
            return _multiply(op, x, inputs[1], sizes)
        case graph.ElementwiseOp():
            return FUNCTIONS[op.kind.data](*inputs)
        case graph.CastOp():
            return convert(x, dtype.numpy)
        case graph.DequantizeOp():
            wide = op.difference_type.numpy
            whole = x if op.zero_point is None else x.astype(wide) - inputs[1].astype(wide)
            whole = convert(np.asarray(whole), dtype.numpy)
            return whole if op.scale is None else whole * inputs[-1]
        case graph.BitcastOp():
            return bitcast(x, dtype)
        case graph.PoolOp():
            fill = dtype.lowest if op.kind.data == ReduceKind.MAX else 0
            taps = _taps(
                op, _pad_windows(x, sizes(op.pads.data), fill), sizes(op.window.data), shape
            )
            start = np.full(shape, fill, dtype.numpy)
            return functools.reduce(_UFUNCS[op.kind.data], (tap for _, tap in taps), start)
        case graph.ReduceOp():
            return _reduce(op.kind.data, x, op.axes.data)
        case graph.SoftmaxOp():
            powers = np.exp(x - _reduce("max", x, op.axes.data))
            return powers / _reduce("add", powers, op.axes.data)
        case graph.LayerNormOp():
            shifted = x - x[tuple(slice(1 if d in op.axes.data else None) for d in range(x.ndim))]
            centred = shifted - _reduce("mean", shifted, op.axes.data)
            variance = _reduce("mean", centred * centred, op.axes.data)
            return centred / np.sqrt(variance + op.epsilon.value)
        case graph.BatchNormOp():
            scale, bias, mean, variance = (a.reshape(-1, *[1] * (x.ndim - 2)) for a in inputs[1:])
            return (x - mean) / np.sqrt(variance + op.epsilon.value) * scale + bias
        case graph.ReshapeOp():
            return x.reshape(shape)
        case graph.TransposeOp():
            return x.transpose(op.order.data)
        case graph.BroadcastOp():
            return np.broadcast_to(x, shape)
        case graph.SliceOp():
            starts = sizes(op.starts.data)
            return _slice(op, x, starts, shape)
        case graph.PadOp():
            return _pad(x, sizes(op.pads.data), op.fill.value)
        case graph.ConcatOp():
            return np.concatenate(inputs, op.axis.data)
        case graph.AppendOp():
            return _append(op, inputs, shape, sizes(op.rows.data)[0] if op.rows else 0)
        case graph.GatherOp() | graph.GatherElementsOp():
            return _gather(op, x, inputs[1].astype(np.int64), shape)
        case graph.ScatterOp():
            return _scatter(op.kind.data, np.broadcast_to(x, shape), *inputs[1:3])
        case graph.CumulateOp():
            return _UFUNCS[op.kind.data].accumulate(x, 1, x.dtype)
        case graph.SortOp():
            indices = np.broadcast_to(np.arange(shape[1]), shape)
            return np.lexsort([indices, *np.moveaxis(x, 2, 0)[::-1]]).astype(np.int64)
        case graph.TopKOp():
            return selection.best_first(x, op.kind.data == ReduceKind.MAX)[:, : shape[1]]
        case graph.ForestOp():
            return walk_forest(op, x, inputs[1], inputs[2], _UFUNCS[op.kind.data])
        case graph.CompactOp():
            return selection.filled_up(np.flatnonzero(x), shape[0])
        case graph.SuppressOp():
            return selection.suppress(op.kind.data, shape, *inputs)
        case graph.DftOp():
            return _dft(x, op.sign.data) if x.size else np.empty(shape, x.dtype)
        case graph.PackOp():
            return _pack(op, x, np.empty(shape, x.dtype))
        case _:
            return op.evaluate(inputs)


def _slice(op: graph.SliceOp, x: Array, starts: Sequence[int], shape: Sequence[int]) -> Array:
    if 0 in shape:
        return np.empty(shape, x.dtype)
    for dim, start, step, count in zip(x.shape, starts, op.steps.data, shape, strict=True):
        if count < 0 or not (0 <= start < dim and 0 <= start + (count - 1) * step < dim):
            raise InputError(about(op, f"a slice reaches outside its {list(x.shape)} elements"))
    pairs = zip(starts, op.steps.data, strict=True)
    window = (slice(a, None, step) if step else slice(a, a + 1) for a, step in pairs)
    return np.broadcast_to(x[(*window, ...)][(*map(slice, shape), ...)], shape)


def _multiply(
    op: graph.ContractOp | graph.ConvOp,
    a: Array,
    b: Array,
    sizes: Callable[[Sequence[Expr]], list[int]],
) -> Array:
    if isinstance(op, graph.ConvOp):
        return _convolve(op, a, b, sizes(op.pads.data), sizes(op.type.shape))
    return einsum(op.kind.data, a, b, optimize=True).astype(a.dtype, copy=False)


def _append(op: graph.AppendOp, inputs: Sequence[Array], shape: list[int], first: int) -> Array:
    (old, new, *given), axis = inputs, op.axis.data
    if given and first and (given[0] < first).any():
        raise InputError(about(op, APPEND_FAILURE))
    result = np.zeros(shape, old.dtype)
    starts = enumerate(map(int, given[0])) if given else [(None, old.shape[axis])]
    for sequence, start in starts:
        own = slice(None) if sequence is None else slice(sequence, sequence + 1)
        rows, before, after = (np.moveaxis(x[own], axis, 0) for x in (result, old, new))
        kept = min(max(start, 0), len(before), len(rows))
        rows[:kept] = before[:kept]
        places = np.arange(len(after)) + start
        is_inside = (places >= 0) & (places < len(rows))
        rows[places[is_inside]] = after[is_inside]
    return result


def _gather(
    op: graph.GatherOp | graph.GatherElementsOp, x: Array, indices: Array, shape: list[int]
) -> Array:
    axis, count = op.axis.data, x.shape[op.axis.data]
    outside = (indices < (0 if op.fill else -count)) | (indices >= count)
    if op.fill is not None:
        pads = [int(d == x.ndim + axis) for d in range(2 * x.ndim)]
        x, indices = _pad(x, pads, op.fill.value), np.where(outside, count, indices)
    elif outside.any():
        raise InputError(about(op, GATHER_FAILURE))
    if isinstance(op, graph.GatherElementsOp):
        grid = np.indices(shape, sparse=True)
        return x[(*grid[:axis], indices, *grid[axis + 1 :])]
    result = np.empty(shape, x.dtype)
    for at in np.ndindex(*shape[: op.batch_rank]) if result.size else ():
        result[at] = np.take(x[at], indices[at], axis - op.batch_rank)
    return result


def _scatter(kind: str, x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    for batch, number in np.argwhere((indices >= 0) & (indices < x.shape[1])):
        at, update = (batch, indices[batch, number]), updates[batch, number]
        result[at] = update if kind == "set" else FUNCTIONS[kind](result[at], update)
    return result


def _dft(x: Array, sign: int) -> Array:
    signal = x[:, 0].astype(np.complex128) + 1j * x[:, 1:].sum(1)
    bins = np.fft.fft(signal) if sign < 0 else np.fft.ifft(signal, norm="forward")
    return np.stack([bins.real, bins.imag], 1).astype(x.dtype)


def _reduce(kind: str, x: Array, axes: tuple[int, ...]) -> Array:
    if kind == "mean":
        count = np.asarray(math.prod(x.shape[axis] for axis in axes)).astype(x.dtype)
        return FUNCTIONS["div"](_reduce("add", x, axes), count)
    dtype = DType.of(x.dtype)
    initial = {"add": 0, "mul": 1, "max": dtype.lowest, "min": dtype.highest}[kind]
    total = _UFUNCS[kind].reduce(x, axes, sum_type(kind, x), keepdims=True, initial=initial)
    return np.asarray(total).astype(x.dtype)


def _pad(x: Array, pads: Sequence[int], fill: float) -> Array:
    """A negative amount crops."""
    if not any(pads):
        return x
    pairs = list(zip(pads[: x.ndim], pads[x.ndim :], strict=True))
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    padded = np.pad(x, widths, constant_values=np.asarray(fill, x.dtype))
    return padded[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pairs)]


def _pad_windows(x: Array, pads: Sequence[int], fill: float) -> Array:
    rank = x.ndim - 2
    return _pad(x, [0, 0, *pads[:rank], 0, 0, *pads[rank:]], fill)


def _taps(
    op: graph.Windowed, padded: Array, window: Sequence[int], shape: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """For each tap, its indices in the window, and the element that every window has there."""
    for tap in itertools.product(*map(range, window)):
        rows = zip(tap, op.dilations.data, op.strides.data, shape[2:], strict=True)
        yield tap, padded[(..., *(slice(i * d, i * d + n * s, s) for i, d, s, n in rows))]


def _convolve(
    op: graph.ConvOp, x: Array, weights: Array, pads: list[int], shape: list[int]
) -> Array:
    groups, batch, pixels = op.groups.data, shape[0], math.prod(shape[2:])
    filters, channels = shape[1] // groups, weights.shape[1]
    total = np.zeros((batch, groups, filters, pixels), x.dtype)
    for tap, taken in _taps(op, _pad_windows(x, pads, 0), weights.shape[2:], shape):
        matrix = weights[(..., *tap)].reshape(groups, filters, channels)
        total += matmul(
            np.ascontiguousarray(matrix), taken.reshape(batch, groups, channels, pixels)
        )
    return total.reshape(shape)


def _pack(op: graph.PackOp, x: Array, result: Array) -> Array:
    """Into `result`, with no padded copy on the way, since `x` may be most of a model."""
    axis, block, order = op.axis.data, op.block.data, op.order.data
    panels = np.moveaxis(result.transpose(*np.argsort(order), x.ndim), (axis, -1), (0, 1))
    rows, whole = np.moveaxis(x, axis, 0), x.shape[axis] // block
    panels[:whole] = rows[: whole * block].reshape(whole, block, *rows.shape[1:])
    if rest := len(rows) - whole * block:
        panels[whole, :rest], panels[whole, rest:] = rows[whole * block :], 0
    return result
