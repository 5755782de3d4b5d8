"""Helpers to test a plugin: builders for pods and nodes, and Moorage's own pipeline without any server."""

import time
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

import msgspec

from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.reading.node import reduce_node
from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.config import Config
from moorage.framework.engine import Engine
from moorage.framework.guard import Guarded
from moorage.framework.holds import attempt_changes
from moorage.framework.pipeline import decide, preemptible
from moorage.framework.policy import NodePolicy

__all__ = ["Offer", "Scheduler", "node", "pod"]

Texts = Mapping[str, str] | None
Quantities = Mapping[str, str | int] | None


def pod(
    name: str,
    *,
    namespace: str = "default",
    labels: Texts = None,
    annotations: Texts = None,
    requests: Quantities = None,
    priority: int = 0,
    node: str = "",
) -> Pod:
    """A pod with one container. It is bound if `node` is given."""
    names = {"name": name, "namespace": namespace, "uid": f"{namespace}.{name}"}
    containers = [{"name": "main", "resources": {"requests": requests or {}}}]
    manifest = {
        "metadata": names | {"labels": labels or {}, "annotations": annotations or {}},
        "spec": {"nodeName": node, "priority": priority, "containers": containers},
    }
    return reduce_pod(msgspec.json.encode(manifest))


def node(
    name: str, *, labels: Texts = None, annotations: Texts = None, allocatable: Quantities = None
) -> Node:
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return reduce_node(
        msgspec.json.encode({"metadata": metadata, "status": {"allocatable": allocatable or {}}})
    )


class Offer(NamedTuple):
    nodes: set[str]
    """The candidates that passed."""
    rejected: dict[str, Rejection]
    """Why each other candidate did not, by node name."""


class Scheduler:
    """Runs one policy as the workers do: with the cache, the counter and holds, and with exceptions caught.

    It does not run kube-scheduler's own filters, so a node's free CPU limits nothing here.
    """

    def __init__(self, policy: NodePolicy[Any], *objects: Node | Pod) -> None:
        self.cluster = Cluster()
        self._engine = Engine(Config(), [Guarded(policy, type(policy).__name__, 1, audit=False)])
        self._stamps = count(1)
        self.add(*objects)

    def add(self, *objects: Node | Pod) -> None:
        """Add nodes and pods, or replace those of the same name."""
        for each in objects:
            if isinstance(each, Node):
                self.cluster.put(NODES, each.name, each)
            else:
                self.cluster.put(PODS, each.key, each)

    def filter(self, pod: Pod, candidates: Iterable[str] | None = None) -> Offer:
        """Filter these nodes, or all. The pod holds those that pass until it is bound or deleted."""
        self.add(pod)
        nodes = set(self.cluster.nodes if candidates is None else candidates)
        result = decide(self._engine.attempt(pod, self.cluster), nodes, next(self._stamps), time.time())
        offer = Offer(set(result.nodes), {name: why for _, name, why in result.details()})
        for change in attempt_changes(pod.uid, result.record):
            self.cluster.put(*change)
        return offer

    def scores(self, pod: Pod) -> dict[str, float]:
        scores = self._engine.attempt(pod, self.cluster).scores(self.cluster.nodes.keys())
        return {name: scores.get(name, 0) for name in self.cluster.nodes}

    def fits_without(self, pod: Pod, node: str, *victims: Pod) -> bool:
        """Whether preempting these pods on the node would let the pod in."""
        attempt = self._engine.attempt(pod, self.cluster)
        return bool(preemptible(attempt, {node: {each.uid for each in victims}}, time.time()))

    def bind(self, pod: Pod, node: str) -> None:
        self.add(msgspec.structs.replace(pod, node=node))

    def delete(self, pod: Pod) -> None:
        self.cluster.put(PODS, pod.key, None)
