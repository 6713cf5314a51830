"""Names for new axes, loops and kernels."""

from __future__ import annotations


def fresh(name: str, taken: set[str]) -> str:
    """A name like `name` that is not yet taken, and then is."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    taken.add(candidate)
    return candidate
