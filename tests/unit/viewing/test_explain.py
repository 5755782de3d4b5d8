from moorage.features.registry import FEATURES
from moorage.framework.holds import HOLDS
from moorage.framework.views.verdict import AUTOSCALERS
from moorage_cli.viewing.text import explanation_lines, table_lines
from tests.e2e.builders import five_three_two, group, manifest, spread_policy
from tests.volcano import member, pod_group, queue_policy
from tests.world import Slots, World, deployment, node, pod, pod_manifest


def explained(world, name="new"):
    return FEATURES.explain(f"default/{name}", world.engine, world.cluster, world.now)


def test_a_pod_that_no_policy_concerns():
    found = explained(World(node("a1"), pod_manifest("new")))
    assert (found.verdict, found.summary) == (
        "not-moorage",
        "Moorage is not the cause: no policy applies to the pod.",
    )


def test_a_pod_that_fits_gets_scores_per_policy_and_no_hold():
    world = World(node("a1"), node("b1"), *deployment(10), five_three_two(), pod_manifest("new"))
    found = explained(world)
    assert (found.verdict, found.fitting) == ("not-moorage", 2)
    assert [(each.node, each.policies) for each in found.scores] == [
        ("a1", {"spread": 6}),
        ("b1", {"spread": 3}),
    ]
    assert not world.cluster.all(HOLDS)


def test_a_full_group_says_where_room_is_needed_and_that_autoscalers_will_not_help():
    world = World(
        node("a1", room=1),
        pod_manifest("other", on="a1", owner=None, app="other"),
        node("a2") | {"spec": {"unschedulable": True}},
        node("b1"),
        *deployment(2),
        spread_policy(group("a"), group("b")),
        pod_manifest("new"),
    )
    world.run(b1=1)
    found = explained(world)
    assert found.verdict == "blocked"
    assert found.reasons[0].examples[0].detail == "SpreadPolicy web: b has 1, and its share is 1"
    assert (found.remedies[0], found.notes) == (
        "To use a1, remove 1 of its pods.",
        [AUTOSCALERS],
    )


def test_holds_in_the_way():
    world = World(node("n1", slots=1), pod_manifest("new", slots=1), policies=[Slots()])
    world.filter(pod("first", slots=1))
    world.now += 3
    assert [(each.pod, each.seconds, each.holds) for each in explained(world).holds] == [
        ("default/first", 3, "n1")
    ]


def test_a_held_job_by_its_own_name_or_a_pods():
    world = World(queue_policy({"maxRunningJobs": 0}), pod_group("job"), member("job"))
    for name in ("job", "job-0"):
        found = explained(world, name)
        assert found.verdict == "held"
        assert "QueuePolicy limits allows queue research 0 running jobs" in found.summary
    assert explained(world, "absent") is None


def storage(name, gibibytes):
    status = {
        "filteredStorageInfo": {"volumeGroups": ["pool"]},
        "nodeStorageInfo": {"volumeGroups": [{"name": "pool", "allocatable": gibibytes << 30}]},
    }
    return manifest("csi.aliyun.com/v1alpha1", "NodeLocalStorage", name, status=status)


def test_five_thousand_nodes_fit_on_a_screen_with_the_nearest_first():
    made = pod_manifest("new")
    attributes = {"vgName": "pool", "size": "77Gi"}
    made["spec"]["volumes"] = [
        {"name": "v", "csi": {"driver": "local.csi.aliyun.com", "volumeAttributes": attributes}}
    ]
    names = [f"n{number:04}" for number in range(5000)]
    world = World(
        *map(node, names), *(storage(name, number % 50 + 1) for number, name in enumerate(names)), made
    )
    lines = list(explanation_lines(explained(world)))
    assert len(lines) < 20
    assert lines[0] == "default/new: Moorage rejects all 5000 nodes that the scheduler would consider."
    assert "needs 77Gi in pool, free is 50Gi in pool (n0049, n0099, n0149 and 97 more)" in lines[4]


def test_names_cannot_steer_the_terminal():
    assert list(table_lines([{"pod": "\x1b[2J\nname"}])) == ["POD", "\\x1b[2J\\nname"]
