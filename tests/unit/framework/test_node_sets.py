import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from moorage.framework.node_sets import NodeIndex, as_json

NAMES = st.lists(st.sampled_from([f"n{number}" for number in range(70)]), max_size=50)


@given(NAMES, NAMES, NAMES, NAMES)
def test_they_behave_as_plain_sets_do_even_when_the_index_grows(known, later, first, second):
    index = NodeIndex()
    index.add(dict.fromkeys(known))
    one = index.listed(first)
    index.add(dict.fromkeys(later))
    plain_one, plain_two = set(first), set(second)
    assert sorted(one) == sorted(plain_one)
    assert (len(one), bool(one)) == (len(plain_one), bool(plain_one))
    for two in (index.of(second), NodeIndex().of(second), plain_two):
        assert set(one & two) == set(two & one) == plain_one & plain_two
        assert set(one | two) == set(two | one) == plain_one | plain_two
        assert (set(one - two), set(two - one)) == (plain_one - plain_two, plain_two - plain_one)
        assert (one <= two, one == two) == (plain_one <= plain_two, plain_one == plain_two)
        assert one.isdisjoint(two) == plain_one.isdisjoint(plain_two)
        assert json.loads(bytes(one.among(two))) == [name for name in first if name in plain_two]
    assert {name for name in second if name in one} == plain_one & plain_two


def test_a_list_keeps_its_order_and_the_names_that_the_index_lacks():
    names, index = [f"n{number}" for number in range(500, 0, -1)], NodeIndex()
    index.add(names[:400])
    for asked in (names[:300], names):
        nodes = index.read(msgspec.Raw(msgspec.json.encode(asked)))
        assert json.loads(bytes(as_json(nodes)))[:300] == names[:300]
        assert json.loads(bytes(nodes.among(set(names[200:])))) == asked[200:]
    index.add(names)
    assert not index.read(msgspec.Raw(msgspec.json.encode(names))).unknown_nodes
