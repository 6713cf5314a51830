"""Which candidate to try next: near the best so far, where a model of the results expects most."""

from __future__ import annotations

import math
from random import Random

import numpy as np

from ...dialects.core.dtypes import Array
from .records import Record, Status
from .space import Space

_POOL = 48
"""How many candidates the model compares for each one that is built."""

_PARENTS = 4
"""The pool is made of neighbours of so many of the best candidates."""

_AT_RANDOM = 0.1
"""The share of pools that are drawn from the whole space, to get out of a local minimum."""

_LOCAL_ATTEMPTS, _ATTEMPTS = 3, 8
"""After so many pools with nothing new, it looks in the whole space, and then it gives up."""

_WORST = math.log(2)
"""The cost of a failure. No time counts as worse, since slow ones say little about fast ones."""

_FILTERED = math.log(1.3)
"""The cost of a candidate that the static filter rejected: it is likely to be somewhat slower."""

_RIDGE, _NOISE = 0.5, 0.05
"""The regression's regularisation, and the deviation that it assumes in a measured cost."""


class Search:
    """A candidate's cost is the logarithm of its time over the default's."""

    def __init__(self, space: Space, seed: str) -> None:
        self.space, self._random = space, Random(seed)
        self._costs = {0: 0.0}
        self._tried, self._seen = {0}, {space.default}
        self._features = [(name, value) for name, each in space.options.items() for value in each]

    def learn(self, record: Record) -> None:
        self._seen.add(record.choice)
        self._tried.add(record.index)
        if record.index and 0 <= record.index < len(self.space):
            cost = _FILTERED if record.status == Status.FILTERED else _WORST
            if record.status in (Status.TIMED, Status.CHOSEN) and record.ratio and record.ratio > 0:
                cost = min(math.log(record.ratio), _WORST)
            self._costs[record.index] = cost

    def propose(self) -> tuple[int, str] | None:
        """A candidate that is new, or None if there seems to be none left."""
        for attempt in range(_ATTEMPTS if self.space.options else 0):
            for index in self._ranked(self._pool(anywhere=attempt >= _LOCAL_ATTEMPTS)):
                self._tried.add(index)
                if (choice := self.space[index]) not in self._seen:
                    self._seen.add(choice)
                    return index, choice
        return None

    def _pool(self, anywhere: bool) -> list[int]:
        random, pool = self._random, set[int]()
        best = sorted(self._costs, key=self._costs.__getitem__)[:_PARENTS]
        anywhere = anywhere or random.random() < _AT_RANDOM
        for _ in range(_POOL):
            index = random.randrange(len(self.space)) if anywhere else random.choice(best)
            for _ in range(random.choice((1, 1, 2, 3))):
                index = self.space.near(index, random)
            pool.add(index)
        return sorted(pool - self._tried)

    def _ranked(self, pool: list[int]) -> list[int]:
        """Bayesian linear regression on the knobs. Drawing the weights from their posterior
        (Thompson sampling) makes it try what it knows little about."""
        known, costs = self._encoded(list(self._costs)), np.array(list(self._costs.values()))
        covariance = np.linalg.inv(known.T @ known + _RIDGE * np.eye(len(self._features)))
        noise = np.array([self._random.gauss(0, _NOISE) for _ in self._features])
        weights = covariance @ known.T @ costs + np.linalg.cholesky(covariance) @ noise
        return [pool[i] for i in np.argsort(self._encoded(pool) @ weights, kind="stable")]

    def _encoded(self, indices: list[int]) -> Array:
        """One-hot features: a 1 for each knob's value that differs from the default's."""
        rows = np.zeros((len(indices), len(self._features)))
        for row, fixed in zip(rows, map(self.space.fixed, indices), strict=True):
            row[:] = [fixed.get(n) == x != self.space.usual[n] for n, x in self._features]
        return rows
