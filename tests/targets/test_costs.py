"""The cost record, and how a module overrides it."""

import dataclasses
from collections import Counter

import pytest
from checks import lowered, matching, parse

import stair
from stair.targets.descriptions.costs import CPU_COSTS, GPU_COSTS, Costs, costs_of, override_costs

EMPTY = "builtin.module {}"
MODEL = 'stair.main(%x: f32[2]) inputs ["x"] outputs ["y"] { stair.return %x }'


def test_overrides_survive_printing():
    module = lowered(
        parse(MODEL), 'set-target{costs="copy-share-of-l2=0.1234567891,many_panels=0"}'
    )
    expected = dataclasses.replace(CPU_COSTS, copy_share_of_l2=0.1234567891, many_panels=0)
    assert costs_of(parse(str(module))) == expected


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ("partial_sum=2", ["no cost 'partial_sum'", "did you mean partial_sums"]),
        ("zzz=2", ["no cost 'zzz'", "weight_share_of_l2"]),
        ("partial_sums", ["NAME=NUMBER", "'partial_sums'"]),
        ("partial_sums=0", ["partial_sums", "from 1 to 16", "not 0"]),
        ("partial_sums=2.5", ["partial_sums", "whole number"]),
        ("thread_tile=3", ["thread_tile", "power of two"]),
        ("task_elements=0", ["task_elements", "from 1"]),
        ("task_elements=1e30", ["task_elements", "2**40"]),
        ("weight_share_of_l2=nan", ["weight_share_of_l2", "from 0 to 1"]),
        ("transform_ops_per_instruction=0", ["transform_ops_per_instruction", "not 0"]),
    ],
)
def test_a_bad_option(costs, words):
    with pytest.raises(stair.Error, match=matching(*words)):
        lowered(parse(MODEL), f'set-target{{costs="{costs}"}}')


@pytest.mark.parametrize("attribute", ["4", '{partial_sums = "4"}', "{partial_sums = -1}"])
def test_a_bad_attribute(attribute):
    with pytest.raises(stair.Error, match="must be"):
        costs_of(parse(f"builtin.module attributes {{stair.costs = {attribute}}} {{}}"))


@pytest.mark.parametrize("costs", [CPU_COSTS, GPU_COSTS])
def test_each_default_is_in_its_range(costs):
    numbers = {n: x for n, x in dataclasses.asdict(costs).items() if type(x) in (int, float)}
    override_costs(module := parse(EMPTY), numbers)
    assert all(getattr(costs_of(module), name) == value for name, value in numbers.items())


def test_no_two_groups_have_a_field_of_the_same_name():
    names = Counter(field.name for group in Costs.__bases__ for field in dataclasses.fields(group))
    assert [name for name, count in names.items() if count > 1] == []
