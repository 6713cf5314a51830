"""The transforms of Winograd's minimal filtering, for one row of a tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...dialects.loop.scalar import Value

Transform = Callable[[Sequence[Value]], Sequence[Value]]


@dataclass(frozen=True)
class Form:
    """Lavin and Gray's F(m, 3): its transforms of a row of inputs, of weights and of products."""

    outputs: int
    of_inputs: Transform
    of_weights: Sequence[Sequence[float]]
    of_products: Transform

    @property
    def inputs(self) -> int:
        return self.outputs + 2


def _six_inputs(d: Sequence[Value]) -> list[Value]:
    even, odd = d[2].fma(-4, d[4]), d[1].fma(-4, d[3])
    near, far = d[4] - d[2], d[3] - d[1]
    ends = [d[i].fma(4, d[i + 2].fma(-5, d[i + 4])) for i in (0, 1)]
    return [ends[0], even + odd, even - odd, far.fma(2, near), far.fma(-2, near), ends[1]]


def _six_products(p: Sequence[Value]) -> list[Value]:
    sums, gaps = (p[1] + p[2], p[3] + p[4]), (p[1] - p[2], p[3] - p[4])
    first, last = p[0] + sums[0] + sums[1], gaps[1].fma(8, gaps[0]) + p[5]
    return [first, gaps[1].fma(2, gaps[0]), sums[1].fma(4, sums[0]), last]


FORMS = {
    2: Form(
        2,
        lambda d: [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        lambda p: [p[0] + p[1] + p[2], p[1] - p[2] - p[3]],
    ),
    4: Form(
        4,
        _six_inputs,
        [
            *([1 / 4, 0, 0], [-1 / 6, -1 / 6, -1 / 6], [-1 / 6, 1 / 6, -1 / 6]),
            *([1 / 24, 1 / 12, 1 / 6], [1 / 24, -1 / 12, 1 / 6], [0, 0, 1]),
        ],
        _six_products,
    ),
}
"""By the number of outputs."""
