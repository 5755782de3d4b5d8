"""What enforcing an audited policy would move or strand."""

import pytest

from moorage.features.registry import FEATURES
from tests.e2e.builders import HOSTNAME, anti_affinity, group, spread_policy
from tests.load import RACK, load_policy, node_metrics, rack_limit, sized
from tests.unit.load.sampled import Sampled, server, sized_pod
from tests.unit.rules.test_rules import rule
from tests.unit.viewing.test_tables import shown
from tests.volcano import member, pod_group, queue_policy
from tests.world import World, deployment, node, pod, pod_manifest

AUDIT = {"mode": "Audit"}
SELECTED = {"queues": (), "podSelector": {}}
# Six replicas run on b1. a1 has room for three pods.
CASES = {
    "weights": (spread_policy(group("a"), group("b"), **AUDIT), (3, 0)),
    "weights for a group with too little room": (spread_policy(group("a", 5), group("b"), **AUDIT), (3, 2)),
    "the same with overflow": (
        spread_policy(group("a", 5), group("b"), whenFull="Overflow", **AUDIT),
        (3, 0),
    ),
    "a group without nodes": (spread_policy(group("c"), group("b"), **AUDIT), (0, 3)),
    "too small a max": (spread_policy(group("a", max=1), group("b", max=2), **AUDIT), (1, 3)),
    "an invalid policy": (spread_policy(group("b", 0), **AUDIT), (0, 6)),
    "a rule that one node meets": (rule("r", require='node.name == "a1"', **AUDIT), (3, 3)),
    "a rule that none meets": (rule("r", require="false", **AUDIT), (0, 6)),
    "a limit per rack": (rack_limit(2, amount=None, **AUDIT), (2, 2)),
    "a bad amount": (rack_limit(2, **AUDIT), (0, 6)),
    "a queue limit": (queue_policy({"resources": {"pods": 4}}, **SELECTED, **AUDIT), (0, 2)),
    "a policy that is met": (spread_policy(group("b"), **AUDIT), None),
    "an enforced policy": (spread_policy(group("a")), None),
}


@pytest.mark.parametrize(("policy", "expected"), CASES.values(), ids=CASES)
def test_six_replicas_on_one_node(policy, expected):
    world = World(node("a1", room=3, **{RACK: "r1"}), node("b1", **{RACK: "r2"}), *deployment(6), policy)
    world.run(b1=6)
    rows = shown(world, "audit", "workload", "pods", "move", "strand")
    assert rows == ([("Deployment default/web", 6, *expected)] if expected else [])


def test_workloads_share_the_room_that_is_left_and_each_row_names_its_policy():
    world = World(node("a1", room=3), node("b1"), rule("only-a", require='node.name == "a1"', **AUDIT))
    for name in ("one", "two"):
        world.run(b1=2, options={"owner": f"StatefulSet/{name}"})
    assert shown(world, "audit", "policy", "workload", "move", "strand") == [
        ("PlacementRule only-a", "StatefulSet default/two", 1, 1),
        ("PlacementRule only-a", "StatefulSet default/one", 2, 0),
    ]


def test_replicas_that_keep_apart_need_a_node_each():
    nodes = (node(name, **{HOSTNAME: name}) for name in ("a1", "b1", "b2"))
    world = World(*nodes, *deployment(2), rule("only-a", require='node.name == "a1"', **AUDIT))
    for name in ("b1", "b2"):
        made = pod_manifest(f"on-{name}", on=name)
        world.add(made | {"spec": made["spec"] | anti_affinity(HOSTNAME)})
    assert shown(world, "audit", "move", "strand") == [(1, 1)]


def test_a_ceiling_moves_only_as_many_pods_as_bring_the_node_below_it():
    pods = [
        sized_pod(f"p{n}", sized({"cpu": 2}), on="a", age=900, owner="ReplicaSet/web-1") for n in range(6)
    ]
    samples = node_metrics("a", cpu=13), node_metrics("b", cpu=8)
    world = Sampled(server("a"), server("b"), *pods, *samples, load_policy(cpu=65, mode="Audit"))
    assert shown(world, "audit", "move", "strand") == [(1, 1)]


def test_volcanos_jobs_beyond_a_queues_limit_would_have_waited():
    world = World(node("a1"), queue_policy({"maxRunningJobs": 1}, **AUDIT))
    for job in ("first", "second"):
        world.add(pod_group(job, phase="Running"), member(job, on="a1"))
    assert shown(world, "audit", "workload", "strand") == [("Pod default/second-0", 1)]


def test_the_filters_log_can_name_the_audited_objects():
    world = World(rule("audited", require="false", **AUDIT), rule("enforced", require="true"))
    assert FEATURES.catalog.auditing("rules-audit", pod(), world.cluster) == ["PlacementRule audited"]
