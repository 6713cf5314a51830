"""Counting the n-grams of a vocabulary in rows of tokens."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...dialects.core.dtypes import DType
from ...dialects.graph.kinds import ReduceKind
from ...dialects.index import maximum, simplify
from ..indexing import full, scatter, take
from ..tensor import Tensor, constant
from .features import look_up

_NONE = np.int64(-1)


def count_ngrams(
    tokens: Tensor, columns: Mapping[tuple[int, ...], int], width: int, max_skip: int = 0
) -> Tensor:
    """From [rows, length] to [rows, width]: in its column, how often each n-gram is in the row.

    Between an n-gram's tokens there may be others, equally many each time and `max_skip` at most.
    Every position walks a trie of the n-grams, so the cost hardly grows with their number.
    """
    builder, (rows, length) = tokens.builder, tokens.shape
    words = {word: n for n, word in enumerate(sorted({w for gram in columns for w in gram}))}
    prefixes = sorted({gram[:n] for gram in columns for n in range(1, len(gram) + 1)})
    nodes = {prefix: number for number, prefix in enumerate([(), *prefixes])}
    # An edge is a node and a word. No edge has the word or the node -1, which means unknown.
    radix = len(words) + 1
    edges = np.array([nodes[each[:-1]] * radix + words[each[-1]] for each in prefixes], np.int64)
    children = np.arange(1, len(nodes))
    column_of = constant(builder, np.array([columns.get(prefix, -1) for prefix in nodes], np.int64))

    numbers = look_up(tokens, np.array(list(words), np.int64), np.arange(len(words)), _NONE)
    unigrams = look_up(numbers, edges, children, _NONE)
    reached, longest = [unigrams], max(map(len, columns), default=0)
    for stride in range(1, max_skip + 2 if longest > 1 else 0):
        node = unigrams
        for distance in range(stride, stride * longest, stride):
            count = simplify(maximum(length - distance, 0))
            edge = node.part(1, 0, count) * radix + numbers.part(1, length - count, count)
            reached.append(node := look_up(edge, edges, children, _NONE))

    counts = full(builder, [rows, width, 1], 0, DType.f32)
    for node in reached:
        ones = full(builder, [*node.shape, 1], 1, DType.f32)
        counts = scatter(ReduceKind.ADD, counts, take(column_of, node, 0, fill=-1), ones)
    return counts.with_shape([rows, width])
