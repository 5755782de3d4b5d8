"""Measured overcommit: Katalyst's formula, and when its result is written."""

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.metrics import POD_TOTALS
from moorage.cluster.source import SourceStatus
from moorage.features.registry import FEATURES
from moorage.features.topology import keys
from moorage.features.topology.overcommit.measured import Measuring, measured_ratio
from moorage.features.topology.overcommit.settings import OvercommitSettings
from moorage.features.topology.overcommit.wanted import metadata_patch
from tests.load import NOW, node_metrics, pod_metrics, sized
from tests.unit.load.sampled import Sampled, server, sized_pod
from tests.unit.topology.builders import config, katalyst, report

REALTIME = keys.REALTIME_RATIO.format("cpu")


def pool(*objects, size=40, last=None, configured=2):
    made = server("a", cpu=size, memory=size)
    made["metadata"]["labels"] |= {keys.POOL: "pool1", keys.MANAGED: "true"}
    made["metadata"]["annotations"] = katalyst(
        cpu_overcommit_ratio=configured, original_allocatable_cpu=size, original_capacity_cpu=size
    ) | ({REALTIME: last} if last else {})
    return Sampled(made, config(cpu=configured), *objects)


def using(name, requests, usage=None, *, age=900):
    """A pod that requests and uses so much CPU, and as many bytes. With no `usage` it has no sample."""
    made = sized_pod(name, sized({"cpu": requests, "memory": requests}), on="a", age=age)
    return [made] if usage is None else [made, pod_metrics(name, cpu=usage, memory=usage)]


def ratio(world, resource="cpu"):
    size = world.cluster.nodes["a"].allocatable[resource]
    return round(measured_ratio(world.cluster.all(POD_TOTALS)["a"], size, resource), 2)


def written(world, *, may_rise=True):
    patch = metadata_patch(world.cluster.nodes["a"], world.cluster, Measuring(world.cluster, may_rise))
    return patch["annotations"].get(REALTIME, "nothing")


FORMULA = {
    "quiet and full": ("cpu", 40, 40, 8, 2),
    "upstream's test of CPU": ("cpu", 16, 4, 1, 1.59),
    "upstream's test of memory": ("memory", 32, 8, 2, 1.17),
    "above the target": ("cpu", 40, 60, 30, 1.2),
    "hot": ("cpu", 40, 40, 36, 1),
    "nothing is requested": ("cpu", 40, 0, 1, 1),
}


@pytest.mark.parametrize(("resource", "size", "requests", "usage", "expected"), FORMULA.values(), ids=FORMULA)
def test_formula(resource, size, requests, usage, expected):
    assert ratio(pool(*using("p", requests, usage), size=size), resource) == expected


@pytest.mark.parametrize("usage", [2, 10, 16], ids=["quiet", "near the target", "hot"])
@pytest.mark.parametrize(
    "newcomer", [{"age": 5}, {"usage": 0, "age": 5}], ids=["no sample", "young and idle"]
)
def test_a_burst_leaves_the_ratio_where_it_was(usage, newcomer):
    before = using("old", 20, usage)
    assert ratio(pool(*before, *using("new", 60, **newcomer))) == ratio(pool(*before))


def test_a_young_pod_that_is_busy_lowers_it_at_once():
    assert ratio(pool(*using("old", 20, 2), *using("new", 20, 18, age=5))) == 1.2


@pytest.mark.parametrize(("requests", "usage"), [(8, 0), (60, 0), (60, 27)])
def test_quieter_newcomers_do_not_hide_a_young_pod_that_is_busy(requests, usage):
    busy = [*using("old", 20, 2), *using("busy", 20, 18, age=5)]
    assert ratio(pool(*busy, *using("new", requests, usage, age=5))) == 1.2


def test_a_pod_that_drops_out_of_the_list_counts_as_the_rest_of_the_nodes_use():
    pods = [*using("quiet", 20, 2), *using("hot", 20)]
    assert ratio(pool(*pods, node_metrics("a", cpu=20))) == 1.2
    assert not pool(*pods).cluster.all(POD_TOTALS)


def test_young_pods_alone_raise_nothing():
    assert ratio(pool(*using("new", 20, 0, age=5))) == 1


QUIET, WARM, HOT = using("p", 40, 8), using("p", 60, 30), using("p", 40, 36)
WRITES = {
    "a node that was never measured starts at 1": ([], None, "1.00"),
    "with a sample it rises by one step": (QUIET, None, "1.25"),
    "the last step may be a little longer": (QUIET, "1.72", "2.00"),
    "it reaches the configured ratio however near that is": (QUIET, "1.98", "2.00"),
    "it falls at once": (WARM, "2.00", "1.20"),
    "a small fall is not written": (WARM, "1.24", "nothing"),
    "nor is a small rise": (WARM, "1.16", "nothing"),
    "it reaches 1 however near that is": (HOT, "1.03", "1.00"),
    "once no sample is left, 1 is written": ([], "2.00", "1.00"),
    "a value that does not parse counts as 1": (QUIET, "lots", "1.25"),
    "another reporter's lower ratio wins": (
        [*QUIET, report(name="a", cpu_overcommit_ratio="1.1")],
        "2",
        "1.1",
    ),
    "and its higher one does not": ([*WARM, report(name="a", cpu_overcommit_ratio="1.9")], "2", "1.20"),
}


@pytest.mark.parametrize(("objects", "last", "expected"), WRITES.values(), ids=WRITES)
def test_what_is_written(objects, last, expected):
    assert written(pool(*objects, last=last)) == expected


def test_it_is_capped_at_the_configured_ratio():
    assert written(pool(*QUIET, last="1.25", configured=1.5)) == "1.50"


def test_it_rises_once_an_interval_but_may_always_fall():
    assert written(pool(*QUIET, last="1.25"), may_rise=False) == "nothing"
    assert written(pool(*HOT, last="1.25"), may_rise=False) == "1.00"


def test_a_late_sample_keeps_the_ratio_and_does_not_raise_it():
    world = pool(*QUIET, last="1.25")
    world.cluster.put(POD_TOTALS, "a", replace(world.cluster.all(POD_TOTALS)["a"], is_late=True))
    assert written(world) == "nothing"


@pytest.mark.parametrize(("last", "expected"), [("1.75", "nothing"), (None, "1.00")])
def test_before_the_first_poll_a_ratio_stays_and_a_new_node_gets_1(last, expected):
    world = pool(last=last)
    world.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", NOW, live=True))
    assert written(world) == expected


def test_the_node_is_asked_to_show_the_lower_size():
    world = pool(*WARM, last="2.00")
    patch = metadata_patch(world.cluster.nodes["a"], world.cluster, Measuring(world.cluster, may_rise=False))
    assert patch["annotations"][keys.TARGET.format("allocatable", "cpu")] == "48"


def test_only_an_enforced_measurement_lowers_ratios():
    cases = [{}, {"measured": True}, {"measured": "Audit"}, {"measured": True, "mode": "Audit"}]
    assert [OvercommitSettings(**each).lowers_ratios for each in cases] == [False, True, False, False]


def test_the_table_and_explain_show_a_lowered_ratio():
    world = pool(*WARM, sized_pod("new"), last="1.20")
    row, _ = FEATURES.tables["overcommit"].rows(world.engine, world.cluster, NOW)
    assert [row[each] for each in ("configured", "measured", "applied")] == ["2.00", "1.20", "1.20"]
    assert (row["requested"]["used"], row["requested"]["of"]) == (60_000, 48_000)
    (note,) = FEATURES.explain("default/new", world.engine, world.cluster, NOW).notes
    assert "a (1.2 of 2)" in note
