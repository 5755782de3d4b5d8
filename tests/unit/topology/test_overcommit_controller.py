"""What the controller wants on a node."""

import pytest

from moorage.features.topology import keys
from moorage.features.topology.kinds import OVERCOMMIT_CONFIGS
from moorage.features.topology.overcommit.wanted import awaits_webhook, metadata_patch
from moorage.features.topology.statuses import matched_nodes
from tests.unit.topology.builders import (
    Topology,
    config,
    flexible,
    katalyst,
    machine,
    pod,
    report,
)

ORIGINALS = {
    "original_allocatable_cpu": "15600m",
    "original_capacity_cpu": "16",
    "original_allocatable_memory": "29258114498560m",
    "original_capacity_memory": "32Gi",
}


def pooled(name="n", pool="pool1", **options):
    return machine(name, labels={keys.POOL: pool}, **options)


def wanted(world, node="n"):
    changes = metadata_patch(world.cluster.nodes[node], world.cluster).get("annotations", {})
    return {key.removeprefix(keys.KATALYST): value for key, value in changes.items()}


def managers(cpu):
    return report(overcommit_cpu_manager=cpu, guaranteed_cpus=4)


TARGETS = {
    "ratios 1": ([config(cpu=1, memory=1)], "15600m", "29258114498560m"),
    "unparsable ratios": ([config(cpu="x", memory="NaN")], "15600m", "29258114498560m"),
    "a report without annotations": ([config(cpu=1, memory=1), report()], "15600m", "29258114498560m"),
    "ratios 1.2 under policy none": (
        [config(cpu=1.2, memory=1.2), managers("none")],
        "18720m",
        "35109737398",
    ),
    "pinned CPUs are not scaled": ([config(cpu=2), managers("static")], "27200m", "29258114498560m"),
    "a measured ratio lowers it": (
        [config(cpu=3), report(cpu_overcommit_ratio="2.00")],
        "31200m",
        "29258114498560m",
    ),
}


@pytest.mark.parametrize(("manifests", "cpu", "memory"), TARGETS.values(), ids=TARGETS.keys())
def test_allocatable_to_publish(manifests, cpu, memory):
    changes = wanted(Topology(pooled(**ORIGINALS), *manifests))

    assert (changes["overcommit_allocatable_cpu"], changes["overcommit_allocatable_memory"]) == (cpu, memory)


@pytest.mark.parametrize("key", ["original_allocatable_cpu", "original_capacity_cpu"])
@pytest.mark.parametrize("fault", ["missing", "bad"])
def test_resource_without_both_originals_loses_its_results(key, fault):
    originals = {
        name: "?" if name == key else value
        for name, value in ORIGINALS.items()
        if (name, fault) != (key, "missing")
    }
    changes = wanted(
        Topology(pooled(overcommit_allocatable_cpu=9, overcommit_capacity_cpu=9, **originals), config(cpu=2))
    )

    assert (changes["overcommit_allocatable_cpu"], changes["overcommit_capacity_cpu"]) == (None, None)
    assert changes["overcommit_capacity_memory"] == "32Gi"


def test_ratios_follow_the_config_of_the_nodes_pool():
    def ratios(node):
        return wanted(world, node)["cpu_overcommit_ratio"], wanted(world, node)["memory_overcommit_ratio"]

    world = Topology(pooled(), pooled("other", "pool2"), config(cpu=2, memory=1))
    assert (ratios("n"), ratios("other")) == (("2", "1"), ("1", "1"))

    world.add(config(cpu=3))
    assert ratios("n") == ("3", "1")

    world.cluster.put(OVERCOMMIT_CONFIGS, "pool1", None)
    assert ratios("n") == ("1", "1")


def test_node_outside_every_pool_is_left_alone():
    world = Topology(machine(cpu_overcommit_ratio=4), config(cpu=2), config("", name="selects-none", cpu=3))

    assert metadata_patch(world.cluster.nodes["n"], world.cluster) == {}


def test_newest_config_of_a_pool_wins_whole():
    old = config(name="z-old", created="2025-01-01T00:00:00Z", cpu=2, memory=2)
    new = config(name="a-new", created="2025-06-01T00:00:00Z", cpu=3)
    world = Topology(pooled(), pooled("other", "pool2"), new, old)

    assert wanted(world) == {"cpu_overcommit_ratio": "3", "memory_overcommit_ratio": "1"}
    assert matched_nodes(world.cluster) == {"a-new": ["n"], "z-old": []}


@pytest.mark.parametrize("measured", ["1", "3"])
def test_measured_ratio_is_copied_uncapped_and_removed_again(measured):
    assert (
        wanted(Topology(pooled(), config(cpu=2), report(cpu_overcommit_ratio=measured)))[
            "realtime_cpu_overcommit_ratio"
        ]
        == measured
    )
    assert (
        wanted(Topology(pooled(realtime_cpu_overcommit_ratio=measured), config(cpu=2), report()))[
            "realtime_cpu_overcommit_ratio"
        ]
        is None
    )


@pytest.mark.parametrize("ratio", ["two", "-2", "NaN", "200"])
def test_bad_ratio_counts_as_1_and_the_node_says_why(ratio):
    changes = wanted(Topology(pooled(), config(cpu=ratio, memory=2)))

    assert (changes["cpu_overcommit_ratio"], changes["memory_overcommit_ratio"]) == ("1", "2")
    assert f"pool1: spec.resourceOvercommitRatio.cpu: {ratio!r} is not" in changes[keys.OVERCOMMIT_ERROR]


def test_node_that_leaves_its_pool_stays_with_the_webhook_until_it_has_drained():
    def patch(cpu):
        node = machine(
            cpu=cpu, memory="1Gi", labels={keys.MANAGED: "true"}, cpu_overcommit_ratio=2, **ORIGINALS
        )
        world = Topology(node, config(cpu=2))
        return metadata_patch(world.cluster.nodes["n"], world.cluster)

    assert "labels" not in patch(20)
    assert patch(20)["annotations"][keys.RATIO.format("cpu")] == "1"
    assert patch("15600m") == {
        "labels": {keys.MANAGED: None},
        "annotations": dict.fromkeys(katalyst(cpu_overcommit_ratio=2, **ORIGINALS)),
    }


@pytest.mark.parametrize(
    ("shown", "requested", "expected"), [(16, 0, False), (8, 0, True), (20, 20, False), (20, 18, True)]
)
def test_webhook_is_prompted_until_the_node_shows_its_target_or_its_requests(shown, requested, expected):
    node = machine(cpu=shown, labels={keys.MANAGED: "true"}, overcommit_allocatable_cpu=16)
    world = Topology(node, pods=[pod(flexible(cpu=requested), on="n")])

    assert awaits_webhook(world.cluster.nodes["n"], world.cluster) == expected


def test_draining_node_that_shrank_while_the_webhook_was_down_is_restored():
    node = machine(
        cpu=8, labels={keys.MANAGED: "true"}, original_allocatable_cpu=8, overcommit_allocatable_cpu=8
    )
    node["metadata"]["annotations"][keys.PUBLISHED.format("allocatable", "cpu")] = "14"
    world = Topology(node, pods=[pod(flexible(cpu=12), on="n")])

    assert awaits_webhook(world.cluster.nodes["n"], world.cluster)
    assert "labels" not in metadata_patch(world.cluster.nodes["n"], world.cluster)
