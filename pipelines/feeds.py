"""Inputs for the tools that run a model: made-up ones, and those of its tensors alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from ..dialects.core.dtypes import Array
from ..dialects.core.interface.forms import Boundary, Packed
from ..dialects.core.interface.signature import Signature, TensorSpec
from ..dialects.index import names_in


def random_feeds(
    inputs: Sequence[TensorSpec], seed: int = 0, sizes: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """Floats are normally distributed, and integers are 0 or 1, which suits most indices and masks.
    Strings are "0" or "1". A symbol that `sizes` does not give is 1."""
    random = np.random.default_rng(seed)
    feeds: dict[str, Array] = {}
    for spec in inputs:
        shape = spec.shape_at(dict.fromkeys(names_in(spec.dims), 1) | dict(sizes or {}))
        if isinstance(spec, Packed):  # an array stands for the list of its rows
            shape = (*[1] * spec.is_list, *(n if isinstance(n, int) else 1 for n in spec.shape))
        values = (
            random.standard_normal(shape) if spec.element.is_real else random.integers(0, 2, shape)
        )
        feeds[spec.name] = np.asarray(values).astype(str if spec.dtype.hasobject else spec.dtype)
    return feeds


def tensor_feeds(signature: Signature, feeds: Mapping[str, Any]) -> dict[str, Array]:
    """The tensors that hold a caller's inputs, for a module whose `edge` has been removed."""
    return dict(Boundary(signature).encode(feeds)[0]) if signature.edge else cast(Any, feeds)
