import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from moorage.protocol import as_raw
from moorage_gateway.kube_scheduler.wire import priorities

NAMES = st.lists(st.text('a,"\\]é', max_size=3), min_size=1, max_size=4)


@given(st.dictionaries(st.integers(1, 10), NAMES, max_size=3))
def test_names_stay_text(ranks):
    body = msgspec.json.encode(priorities({score: as_raw(names) for score, names in ranks.items()}))
    assert json.loads(body) == [
        {"Host": name, "Score": score} for score, names in ranks.items() for name in names
    ]
