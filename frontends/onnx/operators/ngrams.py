"""ONNX's TfIdfVectorizer, for tokens that are integers."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.limits import require_at_most
from ....dialects.core.ops import require
from ...operators.ngrams import count_ngrams
from ...tensor import Tensor
from ..node import Node, operator

_MAX_LOOKUPS = 256
"""There is code for each length of an n-gram with each number of skipped tokens."""


def _pool(node: Node) -> list[tuple[int, ...]]:
    """The attribute lists all unigrams, then all bigrams, and so on."""
    pool = node.attribute("pool_int64s")
    require(pool is not None, "n-grams of strings are not supported", UnsupportedError)
    grams: list[tuple[int, ...]] = []
    for n, (start, stop) in enumerate(pairwise([*node.attribute("ngram_counts"), len(pool)]), 1):
        require(0 <= start <= stop and (stop - start) % n == 0, "its ngram_counts misfit its pool")
        grams += [tuple(pool[at : at + n]) for at in range(start, min(stop, len(pool)), n)]
    return grams


@operator("TfIdfVectorizer")
def _tf_idf_vectorizer(node: Node) -> Tensor:
    x, grams, indices = node[0], _pool(node), node.attribute("ngram_indexes")
    mode, skip = node.choice("mode", "TF", "IDF", "TFIDF"), node.attribute("max_skip_count")
    least, most = node.attribute("min_gram_length"), node.attribute("max_gram_length")
    require(x.rank in (1, 2), f"its input must be a row of tokens or several, not {x}")
    is_indexed = len(indices) == len(grams) and min(indices, default=-1) >= 0
    require(is_indexed, f"its ngram_indexes must be a column for each of {len(grams)} n-grams")
    require(skip >= 0, f"its max_skip_count can't be {skip}")
    require_at_most((skip + 1) * (most - 1), _MAX_LOOKUPS, "it looks each token up {} times")
    columns = {
        gram: i for gram, i in zip(grams, indices, strict=True) if least <= len(gram) <= most
    }
    width = max(indices) + 1
    counts = count_ngrams(x.respell(0, [1], 0) if x.rank == 1 else x, columns, width, skip)
    counts = counts.clip(None, 1) if mode == "IDF" else counts
    if mode != "TF" and (weights := node.attribute("weights")):
        require(len(weights) == len(grams), f"it needs a weight for each of {len(grams)} n-grams")
        by_column = np.zeros(width, np.float32)
        by_column[indices] = weights
        counts *= by_column
    return counts.with_shape([*x.shape[:-1], width])
