"""Attention in its many spellings, and chains of layers, under costs that fuse even small ones."""

import math
import random

import numpy as np

import stair
from stair.frontends.indexing import iota
from stair.targets.descriptions.costs import override_costs
from stair.targets.descriptions.costs.ranges import SMALLEST

from .cases import Case

_SIZES = [2, 3, 5, 8, 16, 17, 24, 33, 50, 67]


_DROPPED = ("assign-layouts", "tile", "fuse", "vectorize", "online-softmax", "select-schedules")


def chain(seed, target="cpu"):
    rng, builder = random.Random(seed), stair.GraphBuilder()
    makers = [_attention, _attention, *[_layers, _convolutions, _windows] * (target == "cpu")]
    makers += [_parts, _long_rows]
    maker = rng.choice(makers)
    module = builder.build(maker(rng, builder))
    costs = {"band_rows": rng.choice([2, 5, 12, 48]), "max_unfused_rows": rng.choice([1, 12])}
    costs |= {"key_block": rng.choice([4, 16, 32, 256]), "min_key_blocks": rng.choice([1, 2])}
    costs |= {"min_patches": rng.choice([1, 3, 8]), "cached_bytes_per_cycle": 1}
    costs |= {"min_narrow_elements": 1, "min_columns_for_dots": 1, "sum_block": 8}
    if maker is _long_rows or rng.random() < 0.1:
        costs |= {"long_row_per_l2": SMALLEST, "row_block": rng.choice([1, 4, 16, 40])}
    override_costs(module, costs | {"min_fused_bytes_per_l2": SMALLEST, "min_bands": 1})
    sizes = [
        {name: rng.choice([1, *_SIZES]) for name in ("?m", "?n")} | {"?b": b} for b in (1, 2, 0)
    ]
    without = (rng.choice(_DROPPED),) if rng.random() < 0.3 else ()
    return Case(module, target, without, seed=seed, sizes=sizes)


def _attention(rng, builder):
    batch, heads = rng.choice([1, 2, "b"]), rng.choice([1, 2, 3])
    m = rng.choice(["m", rng.choice(_SIZES)])
    n = rng.choice([m, "n", rng.choice(_SIZES)])
    depth, width, shared = rng.choice(_SIZES[:6]), rng.choice(_SIZES), rng.choice([heads, 1])

    def operand(name, heads, length, features):
        order = rng.choice([[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]])
        shape = [[batch, heads, length, features][d] for d in order]
        return builder.input(name, shape).transpose(order)

    q, k = operand("q", heads, m, depth), operand("k", shared, n, depth).transpose([0, 1, 3, 2])
    scores = rng.choice([lambda: q / 4 @ k, lambda: q @ (k / 4), lambda: q @ k / 4])()
    shape = [rng.choice([size, 1]) for size in (batch, heads, m)] + [n]
    mask = rng.choice(["none", "additive", "boolean", "causal", "causal", "padding"])
    hidden = rng.choice([-math.inf, -math.inf, float(np.finfo("f4").min), -100])
    if mask == "additive":
        scores += builder.input("bias", shape)
    elif mask == "boolean":
        scores = builder.where(builder.input("mask", shape, bool), scores, hidden)
    elif mask == "causal":
        rows, columns = (iota(builder, scores.shape[d]) for d in (2, 3))
        seen = columns <= rows.along(0, 2) + rng.choice([0, 0, 3, -3])
        scores = builder.where(seen, scores, hidden)
    elif mask == "padding":
        lengths = builder.input("lengths", [shape[0], 1, 1, 1], "i8") * 7
        scores += builder.where(iota(builder, scores.shape[3]) < lengths, np.float32(0), hidden)
    weights = scores.softmax()
    if rng.random() < 0.4:  # a row that is masked whole gives NaN, which exporters guard against
        weights = builder.where(weights.equals(weights), weights, 0)
    y = weights @ operand("v", shared, n, width)
    y = y.transpose([0, 2, 1, 3]) if rng.random() < 0.5 else y
    return {"y": y, **({"weights": weights} if rng.random() < 0.1 else {})}


def _layers(rng, builder):
    numbers, has_biases = np.random.default_rng(rng.randrange(1000)), rng.random() < 0.5
    stored = numbers.choice(["f4", "f4", "f2", "i1"])

    def dense(x, columns):
        weights = numbers.integers(-2, 3, (int(x.shape[-1]), columns)) / 4
        if stored == "i1":
            scales = numbers.choice(np.float32([0.25, 0.125]), columns)
            y = x @ (builder.constant((4 * weights).astype(stored)).cast("f4") * scales)
        else:
            y = x @ builder.constant(weights.astype(stored)).cast("f4")
        return y + numbers.integers(-2, 3, columns).astype("f4") if has_biases else y

    outer = rng.choice([[], [2], ["b"], ["b", 3]])
    y = x = builder.input("x", [*outer, rng.choice(["m", *_SIZES]), rng.choice(_SIZES)])
    for _ in range(rng.choice([1, 1, 2, 3])):
        hidden = dense(y, width := rng.choice(_SIZES))
        between = rng.choice(["relu", "gelu", "gate", "gate", "softmax", "centre"])
        if between == "gate":
            y = hidden.apply("sigmoid") * dense(y, width)
        elif between == "gelu":
            y = hidden.apply("gelu")
        elif between == "centre":
            y = hidden - hidden.mean(-1, keepdims=True)
        else:
            y = getattr(hidden, between)()
    y = dense(y, int(x.shape[-1]))
    return y + x if rng.random() < 0.5 else y


def _parts(rng, builder):
    """Layers of which only some rows are read."""
    y = rng.choice([_layers, _layers, _windows, _convolutions])(rng, builder)
    axis = rng.randrange(y.rank)
    if rng.random() < 0.4 and y.shape[axis].names <= {"?m", "?n"}:
        return y.gather(np.int64(rng.choice([0, -1])), axis)
    return y.slice(axis, *rng.choice([(0, 1), (-1, None), (1, 3), (-4, -1), (2, 9)]))


def _long_rows(rng, builder):
    shape = [rng.choice([1, 3, "b"]), rng.choice(["m", 2, 5]), rng.choice(["n", *_SIZES])]
    x, axes = builder.input("x", shape), rng.choice([[2], [2], [1, 2], [1]])
    if rng.random() < 0.5:
        return x.layer_norm(axes)
    if rng.random() < 0.5:
        x = builder.where(builder.input("mask", shape, bool), x, -math.inf)
    return x.softmax(axes)


def _convolutions(rng, builder):
    numbers, channels = np.random.default_rng(rng.randrange(1000)), rng.choice([16, 24, 33])

    def filters(*shape):
        return numbers.integers(-2, 3, shape).astype("f4") / 8

    height, width = rng.choice([4, 7]), rng.choice(["n", 20, 57, 64])
    x = builder.input("x", [rng.choice([1, 2, "b"]), channels, height, width])
    for kind in rng.choices(["winograd", "depthwise", "pool"], k=rng.choice([1, 2])):
        count, stride = rng.choice([16, 24, 33]), rng.choice([1, 2])
        if kind == "winograd":
            x = x.conv(filters(count, channels, 3, 3), filters(count), padding=1)
        else:
            if kind == "pool":
                x = x.pool("max", 3, strides=stride, padding=1)
            else:
                x = x.conv(filters(channels, 1, 3, 3), strides=stride, padding=1, groups=channels)
            x = x.relu().conv(filters(count, channels, 1, 1))
        x, channels = x.relu() if rng.random() < 0.5 else x, count
    return x


def _windows(rng, builder):
    """A convolution, a pooling or a depthwise convolution, and perhaps a projection."""
    numbers = np.random.default_rng(rng.randrange(1000))
    channels, wide = rng.choice([3, 8, 17]), rng.choice([16, 24, 33])

    def filters(*shape):
        return numbers.integers(-2, 3, shape).astype("f4") / 8

    height, width = rng.choice(["m", 9, 20]), rng.choice(["n", 11, 57])
    x = builder.input("x", [rng.choice([1, 2, "b"]), channels, height, width])
    size, stride = rng.choice([(1, 1), (1, 1), (3, 1), (3, 2), (5, 2)])
    y = x.conv(
        filters(wide, channels, size, size), filters(wide), strides=stride, padding=size // 2
    )
    kind, taps = rng.choice(["max", "mean", "depthwise", "depthwise"]), rng.choice([2, 3, 3, 5])
    window = {"strides": rng.choice([1, 2]), "padding": taps // 2}
    if kind == "depthwise":
        y = y.relu().conv(filters(wide, 1, taps, taps), filters(wide), groups=wide, **window)
    else:
        y = y.pool(kind, taps, **window)
    if rng.random() < 0.6:
        y = y.relu().conv(filters(channels, wide, 1, 1))
    return y + x if y.shape == x.shape else y
