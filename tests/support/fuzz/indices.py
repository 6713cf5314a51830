"""Index expressions: simplifying keeps the value, ranges hold, and the text reads back."""

import itertools
import random

from xdsl.parser import Parser

from stair.dialects.core.syntax import parse_index
from stair.dialects.index import bounds, expr, is_nonnegative, maximum, minimum, simplify, variable
from stair.dialects.modules import context

i, n = variable("i"), variable("?n")


def random_expression(rng, depth):
    """An expression, and a plain Python function for the same value."""
    if depth == 0:
        leaf = rng.choice(["i", "j", "?n", rng.randint(-9, 9)])
        if isinstance(leaf, int):
            return expr(leaf), lambda _: leaf
        return variable(leaf), lambda values: values[leaf]
    (a, f), (b, g) = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    c, k = rng.choice([2, 3, 4, 6, 8, 12]), rng.randint(0, 1)
    return rng.choice(
        [
            (a + b, lambda v: f(v) + g(v)),
            (a * c + b, lambda v: f(v) * c + g(v)),
            (a * n + b, lambda v: f(v) * v["?n"] + g(v)),
            (a - b, lambda v: f(v) - g(v)),
            (a * b, lambda v: f(v) * g(v)),
            (a // c, lambda v: f(v) // c),
            (a % c, lambda v: f(v) % c),
            (a // (n + k), lambda v: f(v) // (v["?n"] + k)),
            (a % (n * c), lambda v: f(v) % (v["?n"] * c)),
            (minimum(a, b), lambda v: min(f(v), g(v))),
            (maximum(a, b), lambda v: max(f(v), g(v))),
        ]
    )


def check_expressions(seed):
    rng = random.Random(seed)
    for _ in range(50):
        x, reference = random_expression(rng, 4)
        extents = {
            "i": rng.choice([expr(4), n, n * 2]),
            "j": rng.choice([expr(3), minimum(3, 5 - i)]),
        }
        simple, (low, high) = simplify(x, extents), bounds(x, extents)
        proved = is_nonnegative(x, extents)
        assert parse_index(Parser(context(), str(x))) == x
        for size, a, b in itertools.product([1, 2, 5], range(10), range(3)):
            values = {"?n": size, "i": a, "j": b}
            if all(values[name] < extent.evaluate(values) for name, extent in extents.items()):
                value = reference(values)
                assert x.evaluate(values) == simple.evaluate(values) == value, (x, extents, values)
                assert low <= value <= high
                assert value >= 0 or not proved
