import json

import msgspec
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from moorage.framework.node_sets import NodeIndex, as_json

NAMES = st.lists(st.sampled_from([f"n{number}" for number in range(70)]), max_size=50)


@given(NAMES, NAMES, NAMES, NAMES)
def test_they_behave_as_plain_sets_do_even_when_the_roster_grows(known, later, first, second):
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


ODD_NAMES = st.text('ab,"\\ é\0', max_size=3) | st.text("ab", min_size=7, max_size=18)


@given(st.lists(ODD_NAMES, min_size=1, unique=True), st.lists(ODD_NAMES, max_size=1), st.data())
def test_a_list_is_read_from_its_bytes_rightly_or_not_at_all(known, others, data):
    spelling, asked = Spelling(known), data.draw(st.lists(st.sampled_from(known))) + others
    assert json.loads(spelling.write(np.arange(len(known)))) == known
    for listed in (msgspec.json.encode(asked), json.dumps(asked).encode()):
        slots = spelling.read(listed)
        assert slots is None or [known[slot] for slot in slots] == asked


def test_thousands_of_real_names_take_the_quick_way():
    names = [
        f"ip-10-{number % 7}-{number}.eu-west-1.compute.internal"[: 15 + number % 30]
        for number in range(5000)
    ]
    for listed in (msgspec.json.encode(names[::-3]), json.dumps(names[::-3]).encode()):
        assert Spelling(names).read(listed).tolist() == list(range(5000))[::-3]
    index = NodeIndex()
    index.add(names[:4000])
    for asked in (names[:3000], names):
        nodes = index.read(msgspec.Raw(msgspec.json.encode(asked)))
        assert json.loads(bytes(as_json(nodes)))[:3000] == names[:3000]
        assert json.loads(bytes(nodes.among(set(names[2000:])))) == asked[2000:]
    index.add(names)
    assert not index.read(msgspec.Raw(msgspec.json.encode(names))).unknown_nodes
