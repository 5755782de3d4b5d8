"""Objects for tests of load, measured overcommit and a rule's limit."""

from moorage.cluster.timestamp import timestamp
from tests.e2e.builders import manifest

METRICS = "metrics.k8s.io/v1beta1"
RACK, WATTS = "example.com/rack", "example.com/watts"
NOW = 1_800_000_000
"""When samples are taken, unless a test says otherwise."""


def load_policy(name="calm", *, app="web", mode="Enforce", nodes=None, **ceilings):
    spec = {"podSelector": {"matchLabels": {"app": app}}, "ceilings": ceilings, "mode": mode}
    return manifest(
        "moorage.dev/v1alpha1", "LoadPolicy", name, spec=spec | {"nodeSelector": {"matchLabels": nodes or {}}}
    )


def rack_limit(most, amount=f'int(pod.annotations["{WATTS}"])', *, name="power", app="web", **spec):
    limit = {"topologyKey": RACK, "max": most} | ({"amount": amount} if amount else {})
    spec = {"podSelector": {"matchLabels": {"app": app}}, "limit": limit, **spec}
    return manifest("moorage.dev/v1alpha1", "PlacementRule", name, spec=spec)


def node_metrics(name, *, cpu, memory=0, at=NOW, window=15):
    usage = {"cpu": str(cpu), "memory": str(memory)}
    return manifest(METRICS, "NodeMetrics", name, timestamp=timestamp(at), window=f"{window}s", usage=usage)


def pod_metrics(name, *, cpu, memory=0, at=NOW, window=15):
    containers = [{"name": "main", "usage": {"cpu": str(cpu), "memory": str(memory)}}]
    return manifest(
        METRICS, "PodMetrics", name, timestamp=timestamp(at), window=f"{window}s", containers=containers
    )


def sized(requests=None, limits=None):
    """The part of a pod's spec that has one container of this size."""
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"containers": [{"name": "main", "image": "example.com/app", "resources": resources}]}


ONE_OF_TWO = sized({"cpu": "1"}, {"cpu": "2"})
"""Estimated at 1.7 CPUs."""
