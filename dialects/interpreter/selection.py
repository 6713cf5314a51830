"""The meaning of the ops that choose elements: by their order, by a mask or by their overlap."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.dtypes import Array
from ..graph.kinds import BoxKind


def best_first(x: Array, largest: bool) -> Array:
    """The indices that sort the last axis. Equal elements keep their order in both directions."""
    if not largest:
        return np.argsort(x, kind="stable").astype(np.int64)
    return x.shape[-1] - 1 - best_first(x[..., ::-1], largest=False)[..., ::-1]


def filled_up(indices: Array, count: int) -> Array:
    """The first `count` indices, with -1 for those that are missing."""
    return np.concatenate([indices, np.full(count, -1)])[:count].astype(np.int64)


def suppress(
    kind: str, shape: Sequence[int], boxes: Array, scores: Array, thresholds: Array
) -> Array:
    max_overlap, *least = thresholds
    a, b = boxes[..., :2], boxes[..., 2:]
    if kind == BoxKind.CENTER:
        a, b = a - b / 2, a + b / 2
    lows, highs, result = np.minimum(a, b), np.maximum(a, b), np.empty(shape, np.int64)
    for image, label in np.ndindex(*shape[:2]):
        own, low, high = scores[image, label], lows[image], highs[image]
        areas, order = (high - low).prod(-1), best_first(own, largest=True)
        waiting, kept = order[(own > least[0] if least else ~np.isnan(own))[order]], list[int]()
        while waiting.size and len(kept) < shape[2]:
            best, waiting = waiting[0], waiting[1:]
            sides = np.minimum(high[waiting], high[best]) - np.maximum(low[waiting], low[best])
            shared = np.maximum(sides, 0).prod(-1)
            waiting = waiting[~(shared / (areas[waiting] + areas[best] - shared) > max_overlap)]
            kept.append(best)
        result[image, label] = filled_up(np.array(kept, np.int64), shape[2])
    return result
