"""What holds for any input to the small parsers."""

import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from moorage.cluster.duration import Duration
from moorage.cluster.quantity import LARGEST, amount, format_amount
from moorage.cluster.selector import Requirement
from moorage.cluster.timestamp import timestamp, unix_time
from moorage.yaml_values import yaml_values
from moorage_agent.sysfs import LARGEST_ID, parse_id_list
from tests.fuzzing import seeded


@seeded
@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(-LARGEST, LARGEST), st.integers(0, 60))
def test_an_amount_reads_back_from_its_text(resource, value, round_bits):
    value = max(-LARGEST, value >> round_bits << round_bits)
    assert amount(resource, format_amount(resource, value)) == value


@seeded
@given(st.text("0123456789.,+-eEinumkKMGsh \n²", max_size=16) | st.text())
def test_any_text_gives_a_value_in_range_or_a_value_error(text):
    with suppress(ValueError):
        assert abs(amount("cpu", text)) <= LARGEST
    with suppress(ValueError):
        assert 0 <= Duration.parse(text) < 1e10
    with suppress(ValueError):
        assert all(0 <= each <= LARGEST_ID for each in parse_id_list(text))
    assert isinstance(unix_time(text), int)


MICROSECONDS = {"us": 1, "µs": 1, "μs": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6}


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(list(MICROSECONDS))), min_size=1, max_size=5)
)
def test_a_duration_is_the_sum_of_its_terms(terms):
    text = "".join(f"{tenths // 10 or ''}.{tenths % 10}{unit}" for tenths, unit in terms)
    expected = sum(tenths * MICROSECONDS[unit] for tenths, unit in terms) / 10**7
    assert Duration.parse(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text", ["", "5", "-5s", "1d", "1h 30m", "s", ".s", "1.2.3s", "5S", "2562048h", True]
)
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="is not a duration"):
        Duration.parse(text)


@seeded
@given(st.lists(st.tuples(st.integers(0, LARGEST_ID - 99), st.integers(0, 99))))
def test_a_cpu_list_is_the_union_of_its_ranges(ranges):
    text = ",".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    expected = {first + step for first, more in ranges for step in range(more + 1)}
    assert parse_id_list(f"{text}\n") == expected


@seeded
@given(st.integers(0, 2**37))
def test_a_time_reads_back_from_its_text(seconds):
    assert unix_time(timestamp(seconds)) == seconds


VALUES = st.sampled_from(["", "a", "0", "07", "7", "-3", "10", "1_0", "1.5", "1e1", "0x7", str(2**63)])
AS_GO_READS = {"0": 0, "07": 7, "7": 7, "-3": -3, "10": 10}


@seeded
@given(st.none() | VALUES, st.lists(VALUES, max_size=2).map(tuple))
def test_selectors(value, values):
    def holds(operator):
        return Requirement("key", operator, values).matches({} if value is None else {"key": value})

    assert holds("In") == (value in values) != holds("NotIn")
    assert holds("Exists") == (value is not None) != holds("DoesNotExist")
    if len(values) == 1 and {value, *values} <= AS_GO_READS.keys():
        own, bound = AS_GO_READS[value], AS_GO_READS[values[0]]
        assert (holds("Gt"), holds("Lt")) == (own > bound, own < bound)
    else:
        assert not holds("Gt")
        assert not holds("Lt")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-LARGEST, LARGEST) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@seeded
@given(JSON, st.sampled_from([None, True, False]))
def test_any_value_reads_back_from_yaml(value, flow):
    text = yaml.safe_dump([value, value], default_style='"', default_flow_style=flow, sort_keys=False)
    assert json.dumps(yaml_values(text)) == json.dumps([[value, value]])
