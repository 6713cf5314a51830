"""Remembering what was worked out about index expressions.

Lowering meets the same few expressions again and again, and they are immutable.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_RESULTS = 1 << 11
"""For each function. More would leave the processor's caches, and be slower."""

_caches: list[Any] = []


def remembered(function: F) -> F:
    _caches.append(lru_cache(_RESULTS)(function))
    return _caches[-1]


def forget_all() -> None:
    for each in _caches:
        each.cache_clear()
