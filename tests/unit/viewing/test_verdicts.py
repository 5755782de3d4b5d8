"""Whom `explain` blames, and whether what it advises would work."""

import msgspec
import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS, SOURCE, SOURCE_KEY
from moorage.cluster.pod import NodeTerm
from moorage.cluster.selector import Requirement, match_labels
from moorage.cluster.source import SourceStatus
from moorage.cluster.timestamp import timestamp
from moorage.framework.quota import AFFINITY_ANNOTATION, GROUP_ANNOTATION
from tests.e2e.builders import (
    GROUP,
    ZONE,
    anti_affinity,
    group,
    manifest,
    pod_affinity,
    spread_over,
    spread_policy,
)
from tests.load import RACK, rack_limit, sized
from tests.unit.rules.test_rules import rule
from tests.unit.viewing.test_explain import explained
from tests.world import World, deployment, node, pod, pod_manifest

ONLY_A = rule("only-a", require='node.name.startsWith("a")')
TAINT = {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}
PORT = {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def zoned(name):
    return node(name, **{ZONE: name[0]})


def with_spec(spec, name="new", **options):
    made = pod_manifest(name, owner=None, **options)
    made["spec"] |= spec
    return made


def claim(storage_class, **spec):
    spec = {"storageClassName": storage_class, "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return manifest("v1", "PersistentVolumeClaim", "data", spec=spec)


def storage_class(provisioner, mode):
    return manifest(
        "storage.k8s.io/v1", "StorageClass", "disk", provisioner=provisioner, volumeBindingMode=mode
    )


def test_a_policy_and_a_zone_constraint_that_exclude_each_other_are_both_named():
    world = World(
        zoned("a1"), zoned("b1"), ONLY_A, with_spec({}, "old", on="a1"), with_spec(spread_over(ZONE))
    )
    found = explained(world)
    assert (found.verdict, found.objects) == ("scheduler", ["PlacementRule/only-a"])
    assert found.summary.startswith("The scheduler's own rules and Moorage exclude each other's nodes")
    assert [(each.policy, each.examples[0].nodes) for each in found.reasons] == [
        ("rules", ["b1"]),
        ("scheduler", ["a1"]),
    ]
    assert found.reasons[1].examples[0].detail == f"{ZONE}=a has 1 pods, the emptiest has 0, and maxSkew is 1"
    assert found.remedies[0].startswith(f"To use a1, raise maxSkew for {ZONE} to 2")

    world.add(with_spec(spread_over(ZONE, 2)))
    assert explained(world).fitting == 1


ONE_RULE = {
    "a taint": ([zoned("a1") | TAINT], {}, "To use a1, tolerate the taint gpu:NoSchedule, or remove it."),
    "a cordon": ([zoned("a1") | {"spec": {"unschedulable": True}}], {}, "To use a1, uncordon it."),
    "a selector": (
        [zoned("a1")],
        {"nodeSelector": {ZONE: "a", "disk": "ssd"}},
        "label it to match disk=ssd,",
    ),
    "affinity": ([zoned("a1")], pod_affinity(ZONE, app="db"), f"run a pod with app=db in {ZONE}=a"),
    "anti-affinity": (
        [zoned("a1"), with_spec({}, "old", on="a1")],
        anti_affinity(ZONE),
        f"remove default/old in {ZONE}=a",
    ),
    "another's anti-affinity": (
        [zoned("a1"), with_spec(anti_affinity(ZONE), "old", on="a1", app="db")],
        {},
        f"remove default/old in {ZONE}=a",
    ),
    "a host port": (
        [zoned("a1"), with_spec(PORT, "old", on="a1")],
        PORT,
        "remove default/old, or give the pod",
    ),
    "a missing claim": ([zoned("a1")], CLAIM, "Create the PersistentVolumeClaim data in default."),
    "a missing class": ([zoned("a1"), claim("disk")], CLAIM, "Create the StorageClass disk."),
    "an unbound claim": (
        [zoned("a1"), claim("disk"), storage_class("example.com/disk", "Immediate")],
        CLAIM,
        "Give data a volume.",
    ),
    "no static volume": (
        [zoned("a1"), claim("disk"), storage_class("kubernetes.io/no-provisioner", "WaitForFirstConsumer")],
        CLAIM,
        "add a PersistentVolume with 1Gi of the class disk",
    ),
    "a scheduler that nobody runs": ([zoned("a1")], {"schedulerName": "typo"}, ": default-scheduler."),
}


@pytest.mark.parametrize(("objects", "spec", "remedy"), ONE_RULE.values(), ids=ONE_RULE)
def test_one_of_the_schedulers_rules_is_named_with_its_remedy(objects, spec, remedy):
    found = explained(World(*objects, ONLY_A, with_spec(spec)))
    assert found.verdict == "scheduler"
    assert [remedy in each for each in found.remedies] == [True], found.remedies


def test_a_missing_claim_is_not_blamed_on_local_storage():
    local = storage_class("local.csi.aliyun.com", "WaitForFirstConsumer") | {
        "parameters": {"volumeType": "LVM"}
    }
    found = explained(World(node("a1"), local, with_spec(CLAIM)))
    assert found.summary == (
        "The scheduler looks at no node, and does not ask Moorage:"
        " one of the pod's claims does not exist: data."
    )
    assert [each.policy for each in found.reasons] == ["scheduler"]


def test_a_pod_that_is_larger_than_any_node_is_told_what_would_fit():
    world = World(
        node("a1"), node("a2"), with_spec(sized({"cpu": 60}), "old", on="a1"), with_spec(sized({"cpu": 500}))
    )
    found = explained(world)
    assert (found.verdict, found.summary) == (
        "not-moorage",
        "Moorage is not the cause: no node has room for the pod.",
    )
    assert found.remedies == [
        "To use a2, lower the pod's request for cpu to 64, or add a node like it that has 500 of cpu."
    ]


def test_a_remedy_clears_all_of_a_nodes_obstacles_and_is_for_a_node_that_moorage_accepts():
    full = with_spec(sized({"cpu": 63}), "old", on="a1")
    found = explained(
        World(node("a1") | TAINT, node("b1") | TAINT, ONLY_A, full, with_spec(sized({"cpu": 3})))
    )
    assert found.remedies == [
        "To use a1, tolerate the taint gpu:NoSchedule, or remove it; and remove pods that request 2 of cpu,"
        " or lower the pod's request for cpu to 1."
    ]


def test_where_two_policies_reject_a_node_the_remedy_has_both():
    found = explained(World(node("b1"), ONLY_A, rack_limit(1, amount=None), with_spec({})))
    (remedy,) = found.remedies
    assert (found.verdict, remedy.count(" Also: ")) == ("blocked", 1)


def test_a_terminating_pod_and_a_nominated_one_still_stand_in_the_way():
    world = World(zoned("a1"), with_spec({}, "old", on="a1"), with_spec(anti_affinity(ZONE)))
    world.put(replace(world.cluster.all(PODS)["default/old"], deleting=True))
    assert explained(world).verdict == "scheduler"

    world = World(node("a1", room=1), pod_manifest("new"))
    world.put(pod("preemptor", fields={"nominated": "a1", "priority": 1}))
    assert explained(world).fitting == 0


def test_another_controllers_gate_is_named():
    found = explained(World(node("a1"), with_spec({"schedulingGates": [{"name": "example.com/quota"}]})))
    assert (found.verdict, "example.com/quota" in found.summary) == ("gated", True)


@pytest.mark.parametrize(("age", "verdict"), [(5, "not-moorage"), (90, "scheduler")])
def test_a_scheduler_that_has_placed_pods_is_blamed_only_once_it_is_overdue(age, verdict):
    world = World(node("a1"))
    world.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", world.now, live=True, at=world.now))
    world.put(pod("old", on="a1", fields={"scheduler": "second"}))
    world.put(pod(fields={"scheduler": "second", "created": timestamp(world.now - age)}))
    assert explained(world).verdict == verdict


PLACED = {
    "in a group with more than its share": (
        [spread_policy(group("a"), group("b"))],
        "b has 2, and its share is 1",
    ),
    "beyond a max": (
        [spread_policy(group("a"), group("b", max=1), whenFull="Overflow")],
        "b has 2, and its max is 1",
    ),
    "outside every group": ([spread_policy(group("a"))], ""),
    "against a rule": ([ONLY_A], "PlacementRule only-a, node name is b1"),
    "over a rack's limit": ([rack_limit(1, amount=None)], "r1 has 1 of 1, and the pod needs 1"),
    "under an invalid policy": ([spread_policy(group("b", 0))], "no group has a positive weight"),
}


@pytest.mark.parametrize(("policies", "detail"), PLACED.values(), ids=PLACED)
def test_a_placed_pod_that_breaks_a_policy(policies, detail):
    world = World(node("a1"), node("b1", **{RACK: "r1"}), *deployment(2), *policies)
    world.add(pod_manifest("new", on="b1"), pod_manifest("other", on="b1"))
    found = explained(world)
    (reason,) = found.reasons
    assert (found.verdict, found.node, reason.examples[0].detail) == ("placed", "b1", detail)
    assert f"but breaks {reason.policy}." in found.summary
    assert found.remedies


def test_a_placed_pod_that_has_overflowed_or_is_only_audited_breaks_nothing():
    overflowing = spread_policy(group("a"), group("b"), whenFull="Overflow")
    audited = rule("only-a", require='node.name == "a1"', mode="Audit")
    world = World(node("a1"), node("b1"), *deployment(2), overflowing, audited)
    world.add(pod_manifest("new", on="b1"), pod_manifest("other", on="b1"))
    found = explained(world)
    assert (found.reasons, [each.policy for each in found.audits]) == ([], ["PlacementRule only-a"])


@pytest.mark.parametrize(("cpus", "verdict"), [("1", "blocked"), ("500", "not-moorage")])
def test_a_pin_is_blamed_only_if_the_pod_suits_some_node(cpus, verdict):
    affinity = match_labels({GROUP: "a"})
    annotations = {GROUP_ANNOTATION: "a", AFFINITY_ANNOTATION: msgspec.json.encode(affinity).decode()}
    world = World(node("a1", room=0), node("b1"))
    fields = {
        "annotations": annotations,
        "node_terms": (NodeTerm(affinity),),
        "requests": {"cpu": 1000 * int(cpus)},
    }
    world.put(pod(owner=None, fields=fields))
    assert explained(world).verdict == verdict


def test_no_remedy_changes_a_label_that_the_node_has():
    world = World(zoned("a1"), zoned("b1"), ONLY_A, with_spec({"nodeSelector": {ZONE: "b"}}))
    assert (
        explained(world).remedies[0]
        == f"To use a1, take {ZONE}=b out of the pod's node selector or affinity."
    )


def test_a_pod_that_names_its_node_gets_remedies_for_that_node_alone():
    world = World(node("a1"), node("b1", room=0))
    term = NodeTerm(fields=(Requirement("metadata.name", "In", ("b1",)),))
    world.put(pod(owner="DaemonSet/agent", fields={"node_terms": (term,)}))
    assert explained(world).remedies == ["To use b1, raise the kubelet's maxPods."]


def test_the_remedy_for_a_missing_claim_names_all_else_that_is_needed():
    world = World(node("a1") | TAINT)
    world.put(pod(owner=None, fields={"claims": ("one", "two")}))
    (remedy,) = explained(world).remedies
    assert [each.split()[:4] for each in remedy.split(" Also: ")[:2]] == [
        ["Create", "the", "PersistentVolumeClaim", name] for name in ("one", "two")
    ]
    assert remedy.split(" Also: ")[2].startswith("To use a1, ")


@pytest.mark.parametrize("fields", [{"deleting": True}, {"phase": "Failed", "reason": "Evicted"}])
@pytest.mark.parametrize("on", ["", "a1"])
def test_a_pod_that_has_ended_or_is_being_deleted_says_so(fields, on):
    world = World(node("a1"))
    world.put(pod(on=on, fields=fields))
    assert explained(world).verdict == "ended"
