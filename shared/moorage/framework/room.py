"""An estimate of the scheduler's own checks of one node: resources, taints, node affinity and volumes.

Moorage rejects no node by it. It tells a full group from one that the scheduler's sample missed or that
a pod can never use, and whether waking or evicting a pod could help. `neighbours` has the checks that
involve other pods. What neither models, such as DRA devices and attach limits, counts as room.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from moorage.cluster.devices import CLASSES_OF_RESOURCE, IMPLICIT_RESOURCE_PREFIX
from moorage.cluster.node import Node, Taint
from moorage.cluster.pod import NodeTerm, Pod, Toleration, suits
from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from moorage.framework.policy import NodePolicy, NodeView, cached_by_node

NO_POD_SLOT = Rejection("node has no room for another pod")
TOO_FULL = Rejection("node has too little free capacity")
TOO_SMALL = "node is too small for the pod"
TAINTED = "node has a taint that the pod does not tolerate"
NOT_SELECTED = Rejection("node does not match the pod's node selector or affinity")
OUT_OF_VOLUMES_REACH = Rejection("node cannot reach one of the pod's volumes")

STARTING_TAINT_PREFIXES = (
    "node.kubernetes.io/not-ready",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/unregistered",
)
STARTING_TAINT_SUFFIX = "/agent-not-ready"
"""Cilium and several CSI drivers remove such a taint once they run on the node."""
LEAVING_TAINT_PREFIXES = (
    "node.kubernetes.io/",  # Cordons, pressure, and nodes that are unreachable.
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
)


def is_starting(taint: Taint) -> bool:
    return taint.key.startswith(STARTING_TAINT_PREFIXES) or taint.key.endswith(STARTING_TAINT_SUFFIX)


def is_passing(taint: Taint) -> bool:
    """Whether the taint marks a node that is starting, unhealthy, cordoned or about to be replaced."""
    return is_starting(taint) or taint.key.startswith(LEAVING_TAINT_PREFIXES)


@dataclass(frozen=True)
class Needs:
    """What the scheduler asks of a node for one pod."""

    requests: tuple[tuple[str, int], ...]
    node_terms: tuple[NodeTerm, ...] | None
    tolerations: tuple[Toleration, ...]
    volume_terms: tuple[tuple[NodeTerm, ...], ...] = ()
    """One entry for each volume that only some nodes can use."""
    from_dra: frozenset[str] = frozenset()
    """The requested resources that a DeviceClass serves on nodes that do not list them as allocatable."""

    @classmethod
    def of(cls, pod: Pod, cluster: Cluster) -> "Needs":
        return cls(
            tuple(sorted(pod.requests.items())),
            pod.node_terms,
            pod.tolerations,
            tuple(dict.fromkeys(_volume_terms(pod, cluster))),
            frozenset(
                name
                for name in pod.requests
                if name.startswith(IMPLICIT_RESOURCE_PREFIX) or cluster.find(CLASSES_OF_RESOURCE, name)
            ),
        )

    def tolerating(self, more: tuple[Toleration, ...]) -> "Needs":
        return replace(self, tolerations=self.tolerations + more) if more else self

    def untolerated(self, taints: tuple[Taint, ...]) -> list[Taint]:
        return [taint for taint in taints if not any(each.tolerates(taint) for each in self.tolerations)]

    def counted(self, allocatable: Mapping[str, int]) -> Iterator[tuple[str, int]]:
        """The requests that the scheduler compares with this node's allocatable resources."""
        for resource, wanted in self.requests:
            if wanted and (allocatable.get(resource) or resource not in self.from_dra):
                yield resource, wanted

    def mismatch(self, name: str, labels: Mapping[str, str]) -> Rejection | None:
        if not suits(self.node_terms, name, labels):
            return NOT_SELECTED
        if not all(suits(terms, name, labels) for terms in self.volume_terms):
            return OUT_OF_VOLUMES_REACH
        return None

    def lasting_obstacle(self, node: Node) -> Rejection | None:
        """Why the pod could not use the node even if it were empty, healthy and uncordoned."""
        if mismatch := self.mismatch(node.name, node.labels):
            return mismatch
        if lasting := [taint for taint in self.untolerated(node.taints) if not is_passing(taint)]:
            return _tainted(lasting[0])
        for resource, wanted in self.counted(node.allocatable) if node.allocatable else ():
            if wanted > node.allocatable.get(resource, 0):
                return Rejection(TOO_SMALL, f"needs {show_amount(resource, wanted)} of {resource}")
        return None

    def may_yet_report(self, node: Node) -> bool:
        """Whether the node is starting, and lists none of a resource that the pod needs, such as GPUs."""
        needed = (resource for resource, _ in self.counted(node.allocatable))
        return any(map(is_starting, node.taints)) and not all(map(node.allocatable.get, needed))

    def copies_that_fit(self, node: NodeView["Needs"], most: int) -> int:
        """How many such pods the node has room for now, up to `most`."""
        if self.untolerated(node.taints) or self.mismatch(node.name, node.labels):
            return 0
        copies = min(most, node.allocatable.get("pods", most + len(node.pods)) - len(node.pods))
        for resource, wanted in self.counted(node.allocatable):
            copies = min(copies, _free(node, resource) // wanted)
        return max(0, copies)


class Room(NodePolicy[Needs]):
    name = "scheduler"

    def demand(self, pod: Pod, cluster: Cluster) -> Needs:
        return Needs.of(pod, cluster)

    def filter(self, demand: Needs, node: NodeView[Needs]) -> Rejection | None:
        if taints := demand.untolerated(node.taints):
            return _tainted(taints[0])
        if mismatch := demand.mismatch(node.name, node.labels):
            return mismatch
        if "pods" in node.allocatable and len(node.pods) >= node.allocatable["pods"]:
            return NO_POD_SLOT
        for resource, wanted in demand.counted(node.allocatable):
            if wanted > (free := _free(node, resource)):
                needs, left = show_amount(resource, wanted), show_amount(resource, free)
                detail = f"needs {needs} of {resource}, free is {left}"
                return Rejection(TOO_FULL.reason, detail, 1 - free / wanted)
        return None


def _tainted(taint: Taint) -> Rejection:
    value = f"={taint.value}" if taint.value else ""
    return Rejection(TAINTED, f"{taint.key}{value}:{taint.effect}")


def _free(node: NodeView[Needs], resource: str) -> int:
    return node.allocatable.get(resource, 0) - _requested(node).get(resource, 0)


@cached_by_node
def _requested(node: NodeView[Needs]) -> Mapping[str, int]:
    return node.requested


def _volume_terms(pod: Pod, cluster: Cluster) -> Iterator[tuple[NodeTerm, ...]]:
    """A bound claim goes by its volume, and any other by its class's allowed topologies."""
    for name in pod.claims:
        if claim := cluster.get(CLAIMS, pod.namespace, name):
            source = (
                cluster.all(VOLUMES).get(claim.volume)
                if claim.volume
                else cluster.all(STORAGE_CLASSES).get(claim.storage_class)
            )
            if source and source.node_terms is not None:
                yield source.node_terms
