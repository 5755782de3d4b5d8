"""The tables of `state`: their rows, and the order that decides what a first page shows."""

from moorage.features.registry import FEATURES
from moorage.framework.views.tables import gauge
from tests.e2e.builders import group, spread_policy
from tests.unit.rules.test_rules import rule
from tests.world import World, deployment, node, pod, pod_manifest


def test_the_workload_that_is_furthest_off_comes_first_and_whole():
    counts = [("api", 3, 3), ("api", 1, 1), ("db", 1, 2), ("web", 5, 5), ("web", 0, 4), ("web", 2, 2)]
    row = {"group": "a", "waiting": 0}
    rows = [row | {"workload": name, "pods": gauge(actual, wanted)} for name, actual, wanted in counts]

    FEATURES.tables["groups"].sort(rows)

    shown = [(row["workload"], row["pods"]["of"]) for row in rows]
    assert shown == [("web", 5), ("web", 4), ("web", 2), ("db", 2), ("api", 3), ("api", 1)]


def shown(world, name, *columns):
    table = FEATURES.tables[name]
    rows = list(filter(None, table.rows(world.engine, world.cluster, world.now)))
    table.sort(rows)
    return [tuple(row[each] for each in columns) for row in rows]


def test_waiting_pods_have_their_whole_reason_and_include_those_without_a_scheduler():
    world, message = World(node("a1")), "0/1 nodes are available: 1 needs v1. 2 or later. preemption: no."
    world.put(pod("rejected", fields={"unschedulable": f"- {message}"}))
    world.put(pod("lost", fields={"scheduler": "nobody"}))
    world.put(pod("just-created"))
    assert shown(world, "waiting", "pod", "reason") == [
        ("default/lost", "The pod asks for the scheduler nobody, which nobody seems to run."),
        ("default/rejected", message),
    ]


def test_groups_show_the_pods_that_wait_for_them_and_those_beyond_every_max():
    world = World(node("a1"), *deployment(5), spread_policy(group("a", max=1), group("b", max=2)))
    world.add(pod_manifest("placed", on="a1"), *(pod_manifest(f"new-{number}") for number in range(4)))
    assert shown(world, "groups", "group", "waiting") == [("a", 0), ("b", 2), ("(none)", 2)]


def test_an_invalid_policy_is_listed_first_and_its_workload_stays_in_groups():
    world = World(node("a1"), *deployment(2), spread_policy(group("a"), group("a")), rule("fine", score="1"))
    world.add(pod_manifest("placed", on="a1"), pod_manifest("new"))
    cause = "group a is listed twice"
    assert shown(world, "policies", "policy", "mode", "state", "pods", "waiting", "message") == [
        ("SpreadPolicy default/web", "Enforce", "Invalid", 2, 1, cause),
        ("PlacementRule fine", "Enforce", "Valid", 2, 1, ""),
    ]
    assert shown(world, "groups", "workload", "waiting", "note") == [("default/web", 1, cause)]


def test_a_policys_state_is_its_ready_condition_unless_that_is_of_an_older_version():
    ready = {
        "type": "Ready",
        "status": "False",
        "reason": "NoWebhook",
        "message": "no",
        "observedGeneration": 1,
    }
    for generation, expected in ((1, ("NoWebhook", "no")), (2, ("Valid", ""))):
        policy = spread_policy(group("a")) | {"status": {"conditions": [ready]}}
        policy["metadata"]["generation"] = generation
        assert shown(World(policy), "policies", "state", "message") == [expected]
