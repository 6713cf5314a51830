from xdsl.parser import Parser

from stair.dialects.core.syntax import parse_index
from stair.dialects.index import (
    NEVER,
    delinearize,
    expr,
    is_nonnegative,
    linearize,
    simplify,
    simplify_conditions,
    variable,
)
from stair.dialects.modules import context

i, j, n = variable("i"), variable("j"), variable("?n")


def test_equal_polynomials_are_equal():
    assert (i + 1) * (i - 1) == i * i - 1
    assert {expr(3): "found"}[3] == "found"


def test_a_reshape_and_its_inverse_cancel_with_symbolic_sizes():
    shape = (expr(2), n, expr(384))
    assert linearize(delinearize(i, shape), shape) == i
    extents = {"i": n, "j": expr(384)}
    assert [simplify(x, extents) for x in delinearize(i * 384 + j, shape)] == [0, i, j]


def test_a_tiled_offset_is_joined_again_across_two_symbolic_sizes():
    shape, extents = (variable("?m"), n, expr(64)), {"i": n, "j": expr(16), "k": expr(8)}
    offset = i * 128 + j * 8 + variable("k")
    indices = [simplify(x, extents) for x in delinearize(offset, shape)]
    assert linearize(indices, shape) == offset


def test_a_division_by_a_sum_leaves_nothing_for_a_second_one():
    x = (n * n * n * 6 + n * n * 19 - n * 2 + j * n + j * 3 + i) // (n + 1)
    assert parse_index(Parser(context(), str(x))) == x


def test_lanes_do_not_carry_into_a_larger_block():
    extents = {"i": n, "j": expr(8)}
    assert simplify((i * 8 + j) // 32, extents) == i // 4
    assert simplify((i * 8 + j) % 32, extents) == i % 4 * 8 + j


def test_conditions_are_dropped_kept_or_refuted():
    extents = {"i": n}
    assert simplify_conditions([i, n - i - 1], extents) == ()
    assert simplify_conditions([i - 1, i - 3], extents) == (i - 3,)
    assert simplify_conditions([i - n], extents) == NEVER


def test_a_symbol_that_may_be_zero_proves_nothing_false():
    assert not is_nonnegative(n - 1)
    assert not is_nonnegative(n - 1 - expr(5) % n)
