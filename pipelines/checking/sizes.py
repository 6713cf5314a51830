"""Choosing the symbolic sizes at which a model is checked.

At size 1 most mistakes are invisible: every stride is right, and no loop has a second iteration.
With equal sizes, so is a mix-up of two axes.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...dialects.core.interface.signature import Signature

_ODD = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
_CANDIDATES = (*range(1, 41), 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 400, 512)

Sizes = dict[str, int]


def revealing_sizes(signature: Signature) -> Sizes:
    """Small sizes that the model accepts. As far as it allows, they differ and are above 1."""
    dims = (dim.variable for spec in signature.inputs for dim in spec.dims)
    symbols = list(dict.fromkeys(filter(None, dims)))
    given = set(symbols)
    required = [c for r in signature.requirements for c in r.conditions if c.names <= given]
    lengths = {d for spec in signature.outputs for d in spec.dims if d.names and d.names <= given}

    def flaws(sizes: Sizes) -> tuple[int, ...]:
        """Counts of each kind of flaw, the worst kind first."""
        values = list(sizes.values())
        return (
            sum(condition.evaluate(sizes) < 0 for condition in required),
            sum(length.evaluate(sizes) < 1 for length in lengths),
            values.count(1),
            len(values) - len(set(values)),
            sum(values),
        )

    def improved(sizes: Sizes) -> Sizes:
        """Change one symbol at a time, or all equal ones together, as the model may require."""
        for _ in range(3):
            for name in symbols:
                equal = [other for other in symbols if sizes[other] == sizes[name]]
                changes = (dict.fromkeys(g, n) for g in ([name], equal) for n in _CANDIDATES)
                sizes = min([sizes, *(sizes | change for change in changes)], key=flaws)
        return sizes

    def attempts() -> Iterator[Sizes]:
        odd = (*_ODD, *range(_ODD[-1] + 1, _ODD[-1] + len(symbols)))
        yield (first := dict(zip(symbols, odd, strict=False)))
        yield improved(first)
        yield from (improved(dict.fromkeys(symbols, size)) for size in (64, 224, 1))

    tried: list[Sizes] = []
    for sizes in attempts():
        tried.append(sizes)
        if not any(flaws(sizes)[:-1]):
            break
    return min(tried, key=flaws)
