"""Conditions on indices: the masks of loads and stores, and the tests of branches."""

from __future__ import annotations

from collections.abc import Mapping

from .expressions import Expr, Index

Conditions = tuple[Expr, ...]
"""A conjunction: it holds where every expression is at least 0."""


def within(index: Expr, size: Index) -> Conditions:
    return index, size - index - 1


def is_satisfied(conditions: Conditions, values: Mapping[str, int]) -> bool:
    return all(condition.evaluate(values) >= 0 for condition in conditions)


def equal(a: Expr, b: Index) -> Conditions:
    return a - b, b - a


def conditions_text(conditions: Conditions) -> str:
    def one(condition: Expr) -> str:
        positive = Expr(term for term in condition.terms if term[1] > 0)
        return f"{positive - condition} <= {positive}"

    return " and ".join(map(one, conditions))
