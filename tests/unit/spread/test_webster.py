from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.features.spread.webster import Division, Share


def shares(*weights):
    return [Share(name, weight) for name, weight in zip("abcdef", weights, strict=False)]


CASES = {
    "an even split gives the remainder by name": (shares(1, 1, 1), 10, [4, 3, 3]),
    "more groups than replicas": (shares(1, 1, 1, 1), 2, [1, 1, 0, 0]),
    "one of 7:3": (shares(7, 3), 1, [1, 0]),
    "two of 7:3": (shares(7, 3), 2, [1, 1]),
    "a tie goes to the group that holds fewer": (shares(7, 3), 5, [3, 2]),
    "five of 170:110:60": (shares(170, 110, 60), 5, [2, 2, 1]),
    "six of 170:110:60": (shares(170, 110, 60), 6, [3, 2, 1]),
    "weight 0 gets nothing": (shares(0, 1), 10, [0, 10]),
    "no replicas": (shares(5, 3, 2), 0, [0, 0, 0]),
    "the largest replica count is no slower": (shares(5, 3, 2), 2_000_000_000, [10**9, 6 * 10**8, 4 * 10**8]),
    "a min comes first": ([Share("a", 1, min=2), Share("b", 99)], 2, [2, 0]),
    "a min is a floor, not an extra": ([Share("a", 3, min=2), Share("b", 7)], 10, [3, 7]),
    "weight 0 gets just its min": ([Share("a", 0, min=2), Share("b", 1)], 10, [2, 8]),
    "what a max turns away goes to the others": ([Share("a", 3), Share("b", 7, max=4)], 10, [6, 4]),
    "every group at its max leaves replicas over": ([Share("a", max=1), Share("b", max=2)], 10, [1, 2]),
}


@pytest.mark.parametrize(("groups", "replicas", "expected"), CASES.values(), ids=CASES.keys())
def test_division(groups, replicas, expected):
    assert list(Division(groups).divide(replicas).values()) == expected


def one_at_a_time(groups, replicas):
    """The definition, with nothing clever in it."""
    held, sequence = dict.fromkeys((group.name for group in groups), 0), []
    for _ in range(replicas):
        eligible = [group for group in groups if held[group.name] < group.min] or [
            group for group in groups if group.weight and (group.max is None or held[group.name] < group.max)
        ]
        if eligible:
            best = min(
                eligible, key=lambda g: (-Fraction(g.weight or 1, 2 * held[g.name] + 1), held[g.name], g.name)
            )
            sequence.append((best, held[best.name]))
            held[best.name] += 1
    return held, sequence


@st.composite
def any_shares(draw):
    limits = st.tuples(st.integers(0, 12), st.integers(0, 4), st.none() | st.integers(0, 15))
    drawn = draw(st.lists(limits, min_size=1, max_size=5))
    return [
        Share(name, weight, low, None if extra is None else low + extra)
        for name, (weight, low, extra) in zip("dbeac", drawn, strict=False)
    ]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(any_shares(), st.integers(0, 60))
def test_agrees_with_handing_out_one_at_a_time(groups, replicas):
    held, sequence = one_at_a_time(groups, replicas)
    division = Division(groups)
    assert division.divide(replicas) == held
    assert [division.seat(group, number, 1000) for group, number in sequence] == list(range(len(sequence)))
