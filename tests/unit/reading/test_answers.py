import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from moorage.protocol import FilterAnswer, as_raw
from moorage_gateway.kube_scheduler.wire import Args, filter_result, priorities
from tests.world import pod

NAMES = st.lists(st.text('a,"\\]é', max_size=3), min_size=1, max_size=4)


@given(st.dictionaries(st.integers(1, 10), NAMES, max_size=3))
def test_names_stay_text(ranks):
    body = msgspec.json.encode(priorities({score: as_raw(names) for score, names in ranks.items()}))
    assert json.loads(body) == [
        {"Host": name, "Score": score} for score, names in ranks.items() for name in names
    ]


@given(st.text(), NAMES)
def test_names_and_reasons_stay_text_in_rejections(reason, names):
    answer = FilterAnswer(as_raw([]), {reason: as_raw(names)})
    body = msgspec.json.encode(filter_result(Args(pod(), as_raw(names), None), answer))
    assert json.loads(body)["FailedAndUnresolvableNodes"] == dict.fromkeys(names, reason)
