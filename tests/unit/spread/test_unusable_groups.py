"""A group that a pod can never use gets no share. One that is full, cordoned or still empty keeps its own."""

import pytest

from moorage.features.spread.status import policy_status
from moorage.features.spread.survey import survey
from tests.e2e.builders import (
    GROUP,
    HOSTNAME,
    ZONE,
    condition,
    group,
    manifest,
    pod_affinity,
    spread_over,
    spread_policy,
)
from tests.unit.spread.builders import node, pod, requesting
from tests.unit.storage import builders as storage
from tests.world import World, deployment, workload


def half_placed(*manifests, groups=None):
    """Of two replicas, one runs on a1. The other's seat is in b."""
    policy = spread_policy(*(groups or (group("a"), group("b"))))
    world = World(node("a1", "east"), *manifests, *deployment(2), policy)
    world.run(a1=1)
    return world


def required(*terms):
    return {"nodeSelectorTerms": [{"matchExpressions": [each]} for each in terms]}


def among(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def node_affinity(*terms):
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required(*terms)}}
    }


def claim(name="data", **spec):
    spec |= {"resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def volume(*terms, name="data", labels=None):
    made = manifest("v1", "PersistentVolume", name, spec={"nodeAffinity": {"required": required(*terms)}})
    made["metadata"]["labels"] = labels or {}
    return [made, claim(name, volumeName=name)]


def mounting(name="data"):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


B1 = node("b1", "west")
EAST_ONLY = manifest(
    "storage.k8s.io/v1",
    "StorageClass",
    "east",
    provisioner="example.com/disk",
    allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["east"]}]}],
)
LOCAL = storage.CLASSES
STATIC = [
    storage.storage_class("static", "kubernetes.io/no-provisioner"),
    volume(among(ZONE, "east"), name="spare")[0],
]
STATIC[1]["spec"]["storageClassName"] = "static"
NEVER = {
    "node selector": ([B1], {"nodeSelector": {ZONE: "east"}}),
    "node affinity": ([B1], node_affinity(among(ZONE, "west", operator="NotIn"))),
    "a selector against a group with no nodes": ([], {"nodeSelector": {GROUP: "a"}}),
    "affinity against a group with no nodes": ([], node_affinity(among(GROUP, "b", operator="NotIn"))),
    "no toleration": ([node("b1", taint="spot")], {}),
    "a bound volume": ([B1, *volume(among(ZONE, "east"))], mounting()),
    "a volume in either of two zones": ([B1, *volume(among(ZONE, "east"), among(ZONE, "up"))], mounting()),
    "a volume's zone label": ([B1, *volume(labels={ZONE: "east__up"})], mounting()),
    "a class's allowed topologies": ([B1, EAST_ONLY, claim(storageClassName="east")], mounting()),
    "nodes that are too small": ([node("b1", cpu=2)], requesting(cpu=4)),
    **{
        f"nodes that are too small, and one is {taint}": (
            [node("b1", cpu=2), node("b2", cpu=2, taint=f"node.kubernetes.io/{taint}")],
            requesting(cpu=4),
        )
        for taint in ("unschedulable", "not-ready")
    },
    "no CSIStorageCapacity": (
        [B1, *LOCAL, storage.capacity("a1", 9), claim(storageClassName="csi")],
        mounting(),
    ),
    "no NodeLocalStorage": (
        [B1, *LOCAL, storage.report("a1", a=9), claim(storageClassName="lvm")],
        mounting(),
    ),
    "no static volume": ([B1, *STATIC, claim(storageClassName="static")], mounting()),
    "a host's name against a group with no nodes": ([], {"nodeSelector": {HOSTNAME: "a1"}}),
    "nodes without the topology label": ([node("b1")], spread_over(ZONE, 5)),
}


def test_a_resource_that_no_node_lists_is_one_that_the_scheduler_ignores():
    """As under `ignoredByScheduler`. With a group that has no nodes yet, that group would get every pod."""
    world = World(node("a1"), *deployment(2), spread_policy(group("a"), group("b")))
    assert world.fits(pod(spec=requesting(**{"example.com/gpu-memory": 4}))) == {"a1"}


@pytest.mark.parametrize(("manifests", "spec"), NEVER.values(), ids=NEVER.keys())
def test_the_share_of_an_unusable_group_goes_to_the_others(manifests, spec):
    assert half_placed(*manifests).fits(pod(spec=spec), {"a1"}) == {"a1"}


@pytest.mark.parametrize(("manifests", "spec"), NEVER.values(), ids=NEVER.keys())
def test_a_max_holds_all_the_same(manifests, spec):
    world = half_placed(*manifests, groups=(group("a", max=1), group("b")))
    assert not world.fits(pod(spec=spec), {"a1"})


NOT_NOW = {
    "no nodes yet": ([], {}),
    "no nodes yet, and a selector that a new one could match": ([], {"nodeSelector": {ZONE: "east"}}),
    "full": ([node("b1", room=0)], {}),
    "full, under topology spread": ([node("b1", "east", room=0)], spread_over(ZONE)),
    "cordoned": ([B1 | {"spec": {"unschedulable": True}}], {}),
    "not ready": ([node("b1", taint="node.kubernetes.io/not-ready")], {}),
    "starting, with no devices yet": (
        [node("b1", cpu=0, taint="node.cilium.io/agent-not-ready")],
        requesting(cpu=1),
    ),
    "being replaced": ([node("b1", taint="karpenter.sh/disrupted")], {}),
    "one of its nodes is usable": ([node("b1", taint="spot"), node("b2", room=0)], {}),
    "tolerated": ([node("b1", taint="spot")], {"tolerations": [{"key": "spot", "operator": "Exists"}]}),
}


@pytest.mark.parametrize(("manifests", "spec"), NOT_NOW.values(), ids=NOT_NOW.keys())
def test_a_group_that_is_only_unavailable_keeps_its_share(manifests, spec):
    assert not half_placed(*manifests).fits(pod(spec=spec), {"a1"})


def test_the_other_groups_divide_its_share_by_weight():
    policy = spread_policy(group("a", 1), group("b", 6), group("c", 3))
    world = World(node("a1"), node("b1", taint="spot"), node("c1"), *deployment(8), policy)
    assert sorted(world.place(8)) == list("aacccccc")


def test_a_group_of_weight_zero_takes_what_no_other_can():
    world = half_placed(node("b1", taint="spot"), groups=(group("a", 0), group("b")))
    assert world.fits(pod(), {"a1"}) == {"a1"}


def test_nodes_in_no_group_are_only_for_a_pod_that_can_use_no_group():
    world = half_placed(B1, node("x1", "up"))
    assert world.fits(pod(spec={"nodeSelector": {ZONE: "up"}}), {"x1"}) == {"x1"}
    assert not world.fits(pod(spec=node_affinity(among(ZONE, "up", "west"))), {"x1"})


GPU = "example.com/gpu"
DEVICE_CLASS = manifest("resource.k8s.io/v1", "DeviceClass", "gpu", spec={"extendedResourceName": GPU})


@pytest.mark.parametrize(
    ("resource", "classes", "has_room"),
    [(GPU, [], False), (GPU, [DEVICE_CLASS], True), ("deviceclass.resource.kubernetes.io/gpu", [], True)],
)
def test_a_resource_that_dra_provides_is_not_taken_for_missing(resource, classes, has_room):
    case = World(node("a1"), *classes).attempt(pod(spec=requesting(**{resource: 1})))
    assert bool(case.with_room({"a1"})) is has_room


def test_a_node_with_a_device_plugin_for_the_same_resource_goes_by_its_count():
    with_plugin = node("a1")
    with_plugin["status"]["allocatable"][GPU] = 1
    assert not World(with_plugin, DEVICE_CLASS).attempt(pod(spec=requesting(**{GPU: 2}))).with_room({"a1"})


def status_of(world):
    (spread,) = survey(world.cluster, set())
    return policy_status(spread.plan, [spread], world.cluster, exempt=False)


def test_the_status_says_which_workload_cannot_use_which_group_and_why():
    world = half_placed(node("b1", taint="spot"))
    world.run(a1=1)

    status, why = status_of(world), "node has a taint that the pod does not tolerate: spot:NoSchedule"

    assert status["workloads"][0]["groups"] == [
        {"name": "a", "wanted": 2, "actual": 2},
        {"name": "b", "wanted": 0, "actual": 0, "unusable": why},
    ]
    balanced = condition(status, "Balanced")
    assert balanced["status"] == "True"
    assert f"Deployment web cannot use b: {why}" in balanced["message"]


def test_pods_that_ran_in_a_group_before_its_taint_are_not_surplus():
    world = half_placed(node("b1", taint="spot"))
    world.run(b1=1)
    assert status_of(world)["summary"] == "a 1/1, b 1/1"


def test_the_status_counts_the_pods_that_their_volumes_keep_out():
    world = World(node("a1", "east"), B1, workload("StatefulSet", replicas=4))
    world.add(spread_policy(group("a"), group("b")))
    for number, zone in enumerate(["east", "east", "east", "west"]):
        world.add(*volume(among(ZONE, zone), name=f"data-{number}"))
        on = "a1" if zone == "east" else "b1"
        world.put(pod(f"web-{number}", mounting(f"data-{number}"), owner="StatefulSet/web", on=on))

    status = status_of(world)

    assert status["summary"] == "a 3/3, b 1/1"
    assert status["workloads"][0]["groups"][1]["unusable"].endswith("volumes, for 3 of 4 pods")


def test_a_pod_that_selects_nodes_outside_the_groups_does_not_wait_for_a_group_with_no_nodes():
    world = half_placed(node("x1", "west"))
    assert world.fits(pod(spec={"nodeSelector": {ZONE: "west"}}), {"x1"}) == {"x1"}


@pytest.mark.parametrize(
    "spec", [pod_affinity(ZONE, app="db"), spread_over(ZONE)], ids=["affinity", "spread"]
)
def test_a_pod_whose_rules_leave_only_nodes_outside_the_groups_goes_there_after_a_wait(spec):
    world = half_placed(node("b1", "east"), node("x1", "west"))
    world.put(pod("db", on="x1", owner="", app="db"))
    waiting = world.put(pod(spec=spec))
    assert not world.filter(waiting, {"x1"}).nodes
    world.now += 10
    assert world.filter(waiting, {"x1"}).nodes == {"x1"}
