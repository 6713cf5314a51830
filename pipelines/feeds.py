"""Made-up inputs for a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.interface.signature import TensorSpec
from ..dialects.index import names_in


def random_feeds(
    inputs: Sequence[TensorSpec], seed: int = 0, sizes: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """Floats are normally distributed, and integers are 0 or 1, which suits most indices and masks.
    A symbol that `sizes` does not give is 1."""
    random = np.random.default_rng(seed)
    feeds: dict[str, Array] = {}
    for spec in inputs:
        shape = spec.shape_at(dict.fromkeys(names_in(spec.dims), 1) | dict(sizes or {}))
        values = (
            random.standard_normal(shape) if spec.element.is_real else random.integers(0, 2, shape)
        )
        feeds[spec.name] = np.asarray(values).astype(spec.dtype)
    return feeds
