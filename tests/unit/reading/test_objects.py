import msgspec
import pytest

from moorage.cluster.duration import Duration
from moorage.cluster.quantity import amount
from moorage.features.registry import reduce_manifest
from tests.e2e.builders import manifest
from tests.world import World, node, workload


@pytest.mark.parametrize(
    ("resource", "quantity", "expected"),
    [
        ("cpu", "500m", 500),
        ("cpu", 2, 2000),
        ("cpu", 0.1, 100),
        ("cpu", "100u", 1),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "1e3", 1000),
        ("memory", "2E", 2 * 10**18),
        ("memory", "1500m", 2),
        ("memory", "9e99", 2**63 - 1),
        ("memory", "1e999999999", 2**63 - 1),
        ("memory", "1e-999999999", 1),
    ],
)
def test_quantities(resource, quantity, expected):
    assert amount(resource, quantity) == expected


@pytest.mark.parametrize("quantity", ["", "Gi", "1GB", "1K", "1 Gi", "1e", "1e12345678901", "١"])  # noqa: RUF001
def test_what_is_not_a_quantity(quantity):
    with pytest.raises(ValueError, match="is not a quantity"):
        amount("memory", quantity)


def test_durations():
    assert [Duration.parse(text) for text in ("500ms", "1h30m", "1.5s", 0)] == [0.5, 5400, 1.5, 0]


def container(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}, **fields}


def reduced_pod(**spec):
    return reduce_manifest(manifest("v1", "Pod", "p", spec=spec))[2]


SIDECAR = container(2, restartPolicy="Always")
REQUESTS = {
    "containers add up": ({"containers": [container(1), container(2)]}, 3),
    "the largest init container": (
        {"containers": [container(1)], "initContainers": [container(4), container(2)]},
        4,
    ),
    "a sidecar runs beside the app": ({"containers": [container(1)], "initContainers": [SIDECAR]}, 3),
    "and beside later init containers": ({"initContainers": [SIDECAR, container(3)]}, 5),
    "but not beside earlier ones": ({"initContainers": [container(3), SIDECAR]}, 3),
    "overhead comes on top": ({"containers": [container(1)], "overhead": {"cpu": 1}}, 2),
    "a pod-level request wins": ({"containers": [container(1)], **container(6)}, 6),
    "a limit stands in for a request": ({"containers": [{"resources": {"limits": {"cpu": 2}}}]}, 2),
}


@pytest.mark.parametrize(("spec", "cpus"), REQUESTS.values(), ids=REQUESTS.keys())
def test_pod_requests(spec, cpus):
    assert reduced_pod(**spec).requests == {"cpu": cpus * 1000}


def test_no_environment_or_command_is_kept():
    secret = {"env": [{"name": "TOKEN", "value": "hunter2"}], "command": ["run", "hunter2"]}
    volume = {"name": "v", "csi": {"driver": "d", "volumeAttributes": {"password": "hunter2"}}}
    made = manifest("v1", "Pod", "p", spec={"containers": [secret], "volumes": [volume]})
    made["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
        "a": "kept",
    }
    stored = msgspec.json.encode(reduce_manifest(made)[2])
    assert b"hunter2" not in stored
    assert b"kept" in stored


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, (1, 1)),
        ({"replicas": 10}, (10, 3)),
        ({"replicas": 10, "strategy": {"type": "Recreate"}}, (10, 0)),
    ],
)
def test_a_deployments_replicas_and_surge(spec, expected):
    record = reduce_manifest(workload("Deployment", **spec))[2]
    assert (record.replicas, record.surge) == expected


def required(*expressions):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [each]} for each in expressions]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


ROOM = {
    "an ordinary pod": ({}, {"plain", "ssd"}),
    "a toleration": ({"tolerations": [{"key": "gpu", "operator": "Exists"}]}, {"plain", "ssd", "tainted"}),
    "a node selector": ({"nodeSelector": {"disk": "ssd"}}, {"ssd"}),
    "node affinity": (required({"key": "disk", "operator": "DoesNotExist"}), {"plain"}),
    "too large a request": ({"containers": [container(65)]}, set()),
}


@pytest.mark.parametrize(("spec", "expected"), ROOM.values(), ids=ROOM.keys())
def test_the_estimate_of_room(spec, expected):
    tainted = node("tainted") | {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}
    cordoned = node("cordoned") | {"spec": {"unschedulable": True}}
    world = World(node("plain"), node("ssd", disk="ssd"), node("full", room=0), tainted, cordoned)
    assert world.attempt(reduced_pod(**spec)).with_room(world.cluster.nodes.keys()) == expected
