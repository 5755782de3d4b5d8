"""A small cluster with every kind that Moorage reads, and waiting pods that each policy concerns."""

from moorage_cli.sandbox.storage import HOSTNAME
from tests import load, volcano
from tests.e2e.builders import group, manifest, node_group, propagation_policy, spread_policy
from tests.unit.storage import builders as storage
from tests.unit.topology import builders as topology
from tests.world import deployment, node, pod_manifest, workload

NAMES = ["a1", "b1", "c1"]


def _pod(name, spec=None, **options):
    made = pod_manifest(name, **{"owner": None, "app": name} | options)
    return made | {"spec": made["spec"] | (spec or {})}


def _with_volumes(name, *volumes):
    return _pod(name, {"volumes": storage.new_pod(name, *volumes)["spec"]["volumes"]})


def waiting_pods():
    fussy = {
        "priority": 5,
        "overhead": {"cpu": "100m"},
        "nodeSelector": {"rack": "1"},
        "tolerations": [{"key": "gpu", "operator": "Equal", "value": "a", "effect": "NoSchedule"}],
    }
    pinned = topology.pod_spec(topology.fixed(5), init=[topology.sidecar(topology.fixed(1))])
    return [
        pod_manifest("web"),
        _pod("edge", owner="StatefulSet/edge"),
        _with_volumes("db", "data", "disk", "scratch", storage.inline(5)),
        _with_volumes("provisioning", "selected"),
        _with_volumes("restore", "copy"),
        _with_volumes("too-large", "huge"),
        _pod("pinned", pinned | fussy),
        _pod("ruled", owner="Job/ruled"),
        _pod("loaded", load.ONE_OF_TWO),
        volcano.member("train"),
    ]


def cluster():
    nodes = [node(name, rack=1, **{HOSTNAME: name, volcano.MODEL: "h100"}) for name in NAMES]
    for each in nodes:
        each["status"]["allocatable"] |= {"memory": "128Gi", volcano.GPU: 8}
    nodes[2]["spec"] = {"taints": [{"key": "gpu", "value": "a", "effect": "NoSchedule"}]}
    nodes[2]["metadata"]["annotations"] = topology.katalyst(cpu_overcommit_ratio=2)
    on_a_rack = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["1"]}]}
    rule = {
        "podSelector": {"matchLabels": {"app": "ruled"}},
        "require": 'node.name != "c1"',
        "reason": "node is c1",
        "score": 'node.name == "a1" ? 10 : 0',
        "limit": {"topologyKey": "rack", "max": 10, "amount": "2"},
    }
    edge = propagation_policy((2, "a"), (1, "b"), app="edge")
    edge["spec"]["resourceSelectors"][0]["kind"] = "StatefulSet"
    running = {"phase": "Running", "startTime": "2020-01-02T03:04:05Z"}
    return [
        *nodes,
        *deployment(10),
        workload("StatefulSet", "edge", replicas=3),
        workload("Job", "ruled", parallelism=2),
        pod_manifest("web-bound", on="a1"),
        spread_policy(group("a", 1, max=1), group("b", 3, min=1), whenFull="Overflow", rebalance=True),
        node_group("a"),
        node_group("b", nodes=["b1"]),
        edge,
        manifest("moorage.dev/v1alpha1", "PlacementRule", "ruled", spec=rule),
        manifest(volcano.API, "Queue", "research"),
        volcano.pod_group("train", labels={volcano.USER: "ada"}),
        volcano.pod_group("next", labels={volcano.USER: "ada"}),
        volcano.pod_group("low", phase="Running"),
        volcano.member("low", on="a1", status=running),
        volcano.queue_policy(
            {"per": "Label", "label": volcano.USER, "maxRunningJobs": 3},
            {"per": "Namespace", "nodeSelector": on_a_rack, "resources": {volcano.GPU: 4}},
            preemption={"minRuntime": "10m", "maxEvictions": 20, "window": "2h"},
        ),
        *storage.CLASSES,
        storage.report("a1", a=100, ssd=[50], mounts=[20]),
        storage.capacity("a1", 80),
        storage.claim("data", 40),
        storage.claim("disk", 10, "ssd"),
        storage.claim("scratch", 10, "csi"),
        storage.claim("huge", 900),
        storage.claim("selected", 5, on="a1"),
        storage.claim("old", 10, bound=True),
        storage.volume("old", 10, "a1"),
        storage.claim("cache", 10, "csi", bound=True),
        storage.volume("cache", 10, "a1", "csi"),
        *storage.snapshot("nightly", "old"),
        storage.restore("copy", 10, "nightly"),
        topology.report(topology.zone(cpu=8, held={"default/x/x": {"cpu": 2}}), *topology.cpus(8), name="a1"),
        topology.resource_topology(8, 4, name="b1", costs=[[10, 20], [20, 10]], written=topology.NOW),
        topology.config(cpu=2),
        load.load_policy(app="loaded", nodes={"rack": "1"}, cpu=65, memory=90),
        load.node_metrics("a1", cpu=60, memory="1Gi"),
        load.pod_metrics("low", cpu=1, memory="1Gi"),
        *waiting_pods(),
    ]
