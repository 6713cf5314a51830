"""Size estimates: the numbers that heuristics use in place of symbolic sizes.

They are an attribute of the module. A pass works inside `estimates_of(module)`, so the many small
functions that ask for an estimate need no module. Nothing but speed depends on the answers.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.attributes import Axes
from ...dialects.index import Expr, bounds, product
from ...dialects.program.estimates import read_estimates

SYMBOL_ESTIMATE = 96
"""For a symbol of which nothing is known. It is a multiple of every vector width and of most
register tiles, and as long as a short sentence."""

LEAST_ESTIMATE = 24
"""No symbolic size is taken for less. Code for a few vectors or rows also suits many, whereas code
for a single one is several times too slow for them."""

_MOST_OF_FEW = 144
"""A version for a few rows takes at most three bands of them."""

_current = ContextVar[Mapping[str, int]]("estimates")


@contextmanager
def estimates_of(module: ModuleOp) -> Generator[None]:
    token = _current.set(read_estimates(module))
    try:
        yield
    finally:
        _current.reset(token)


def symbol_estimate(name: str) -> int:
    return _current.get({}).get(name, SYMBOL_ESTIMATE)


def likely_size(size: Expr) -> int:
    """With the estimate of each symbol, however small. It is for counting tasks, not for tiles."""
    return int(size.evaluate({name: symbol_estimate(name) for name in size.names}))


def size_estimate(size: Expr) -> int:
    """With a batch of 1, `?batch * 49` is 49, and `?batch` alone is `LEAST_ESTIMATE`."""
    if size.constant is not None:
        return size.constant
    value = likely_size(size)
    return value if value >= LEAST_ESTIMATE else int(min(LEAST_ESTIMATE, bounds(size)[1]))


def is_mostly_one(size: Expr) -> bool:
    """Whether it is a symbolic size that a branch has bounded, as in a version for a few rows."""
    return bool(size.names) and bounds(size)[1] <= _MOST_OF_FEW


def points(axes: Axes) -> Expr:
    return product(extent for _, extent in axes)
