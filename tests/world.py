"""A cluster in memory, built from manifests as the watcher would see them, and a policy that counts."""

from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from moorage.cluster.kinds import PODS
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import reduce_manifest
from moorage.framework.engine import Engine
from moorage.framework.holds import attempt_changes
from moorage.framework.pipeline import assess, decide
from moorage.framework.policy import NodePolicy
from tests.e2e.builders import GROUP, manifest

NO_SLOT = Rejection("node has no free slot")


@dataclass(frozen=True)
class Slots(NodePolicy):
    """A node has as many slots as its `slots` label says, and a pod takes as many as its own says."""

    name: str = "slots"
    counts: bool = True

    def demand(self, pod, cluster):
        return int(pod.labels.get("slots", 0)) or None

    def filter(self, demand, node):
        return NO_SLOT if demand + sum(node.charges) > int(node.labels.get("slots", 0)) else None

    def score(self, demand, node):
        return int(node.labels.get("score", 0))


def node(name, *, room=110, **labels):
    """The name's first letter is its group."""
    made = manifest("v1", "Node", name, status={"allocatable": {"pods": room, "cpu": 64}})
    made["metadata"]["labels"] = {GROUP: name[0], **{key: str(value) for key, value in labels.items()}}
    return made


def owned(made, owner, api_version="apps/v1"):
    """`owner` is "Kind/name"."""
    kind, name = owner.split("/")
    reference = {"apiVersion": api_version, "kind": kind, "name": name, "uid": owner, "controller": True}
    return made | {"metadata": made["metadata"] | {"ownerReferences": [reference]}}


def workload(kind, name="web", **spec):
    made = manifest("batch/v1" if kind == "Job" else "apps/v1", kind, name, spec=spec)
    made["metadata"] |= {"uid": f"{kind}/{name}", "labels": {"app": "web"}}
    return made


def deployment(replicas, *, revisions=1, surge=1):
    """A Deployment, and its ReplicaSets web-1, web-2 and so on."""
    strategy = {"rollingUpdate": {"maxSurge": surge}}
    made = [
        workload("Deployment", replicas=replicas, strategy=strategy, selector={"matchLabels": {"app": "web"}})
    ]
    for number in range(1, revisions + 1):
        replica_set = owned(workload("ReplicaSet", f"web-{number}"), "Deployment/web")
        replica_set["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
        made.append(replica_set)
    return made


def pod_manifest(name, *, owner="ReplicaSet/web-1", on="", api_version="apps/v1", **labels):
    made = manifest("v1", "Pod", name, spec={"nodeName": on, "containers": [{"name": "main"}]})
    made["metadata"] |= {
        "uid": name,
        "resourceVersion": "1",
        "labels": {"app": "web", **{key: str(value) for key, value in labels.items()}},
    }
    return owned(made, owner, api_version) if owner else made


def pod(name="new", *, fields=None, **options):
    return replace(reduce_manifest(pod_manifest(name, **options))[2], **(fields or {}))


class World:
    def __init__(self, *manifests, config=None, policies=None):
        self.cluster = Cluster()
        self.engine = Engine(config or Config(), policies)
        self.now = 1000.0
        self._numbers = count()
        self.add(*manifests)

    def add(self, *manifests):
        for each in manifests:
            self.cluster.put(*reduce_manifest(each))

    def put(self, record):
        self.cluster.put(PODS, record.key, record)
        return record

    def run(self, fields=None, options=None, **counts):
        """`run(a1=2)` binds two pods to node a1."""
        for name, number in counts.items():
            for _ in range(number):
                self.put(pod(f"old-{next(self._numbers):03}", on=name, fields=fields, **(options or {})))

    def attempt(self, record):
        return self.engine.attempt(record, self.cluster)

    def fits(self, record=None, candidates=None):
        return assess(self.attempt(record or pod()), set(candidates or self.cluster.nodes), self.now).nodes

    def filter(self, record=None, candidates=None, shortlist=None):
        """Decide and record, as the filter worker does."""
        attempt, nodes = self.attempt(record or pod()), set(candidates or self.cluster.nodes)
        result = decide(attempt, nodes, next(self._numbers), self.now, shortlist)
        for change in attempt_changes(attempt.pod.uid, result.record):
            self.cluster.put(*change)
        return result

    def place(self, number=1, candidates=None, name=None, **options):
        """Filter and bind so many pods in turn. Returns their groups, with "-" for one that waits."""
        groups = ""
        for _ in range(number):
            record = self.put(pod(name or f"pod-{next(self._numbers):03}", **options))
            offered = self.filter(record, candidates).nodes
            if offered:
                self.put(replace(record, node=min(offered)))
            groups += min(offered)[0] if offered else "-"
        return groups

    def scores(self, record=None):
        return self.attempt(record or pod()).scores(set(self.cluster.nodes))


def reasons(verdict):
    return {rejection.reason for _, rejection in verdict.rejected}
