from hypothesis import given
from hypothesis import strategies as st

from moorage.engine.nodes import Roster

NAMES = st.lists(st.sampled_from([f"n{number}" for number in range(70)]), max_size=50)


@given(NAMES, NAMES, NAMES, NAMES)
def test_they_behave_as_plain_sets_do_even_when_the_roster_grows(known, later, first, second):
    roster = Roster()
    roster.add(dict.fromkeys(known))
    one = roster.listed(first)
    roster.add(dict.fromkeys(later))
    plain_one, plain_two = set(first), set(second)
    assert sorted(one) == sorted(plain_one)
    assert (len(one), bool(one)) == (len(plain_one), bool(plain_one))
    for two in (roster.of(second), Roster().of(second), plain_two):
        assert set(one & two) == set(two & one) == plain_one & plain_two
        assert set(one | two) == set(two | one) == plain_one | plain_two
        assert (set(one - two), set(two - one)) == (plain_one - plain_two, plain_two - plain_one)
        assert (one <= two, one == two) == (plain_one <= plain_two, plain_one == plain_two)
        assert one.isdisjoint(two) == plain_one.isdisjoint(plain_two)
        assert one.among(two) == [name for name in first if name in plain_two]
    assert {name for name in second if name in one} == plain_one & plain_two
