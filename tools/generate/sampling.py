"""Choosing the next token from its logits."""

from __future__ import annotations

import math

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error


class Sampler:
    """A temperature of 0 is greedy. `top_k` applies before `top_p`, and 0 turns it off."""

    def __init__(
        self, temperature: float = 0, top_k: int = 0, top_p: float = 1, seed: int | None = None
    ) -> None:
        if not 0 <= temperature < math.inf:
            raise Error(f"the temperature must be 0 or more, not {temperature}")
        if not 0 < top_p <= 1:
            raise Error(f"top-p must be above 0 and at most 1, not {top_p}")
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())  # it finds a NaN first
        if not np.isfinite(logits[best]):
            raise Error(f"the model's largest logit is {logits[best]}")
        if self._temperature == 0:
            return best
        tokens = np.arange(len(logits))
        if 0 < self._top_k < len(tokens):
            tokens = np.argpartition(logits, -self._top_k)[-self._top_k :]
        if self._top_p < 1:
            tokens = tokens[np.argsort(-logits[tokens], kind="stable")]
        with np.errstate(over="ignore"):
            shifted = (logits[tokens].astype(np.float64) - logits[best]) / self._temperature
        totals = np.exp(shifted).cumsum()
        nucleus = totals[np.searchsorted(totals, self._top_p * totals[-1])]
        return int(tokens[np.searchsorted(totals, self._random.random() * nucleus, "right")])
