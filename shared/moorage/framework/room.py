"""An estimate of the scheduler's own checks of one node: resources, taints, node affinity and volumes.

Moorage rejects no node by it. It tells a full group from one that the scheduler's sample missed or that
a pod can never use, and whether waking or evicting a pod could help. `scheduler_checks` adds the checks
that involve other pods and claims. What none of them models, such as DRA devices and attach limits,
counts as room.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from moorage.cluster.devices import CLASSES_OF_RESOURCE, IMPLICIT_RESOURCE_PREFIX
from moorage.cluster.node import CORDON, Node, Taint
from moorage.cluster.pod import NodeTerm, Pod, Toleration, suits
from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import Selector, show_selector
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from moorage.framework.policy import NodePolicy, NodeView, cached_by_node

SCHEDULER = "scheduler"
"""Takes the place of a policy's name in a rejection that comes from this estimate."""
NO_POD_SLOT = "node has no room for another pod"
TOO_FULL = "node has too little free capacity"
TOO_SMALL = "node is too small for the pod"
CORDONED = "node is cordoned"
TAINTED = "node has a taint that the pod does not tolerate"
NOT_SELECTED = Rejection("node does not match the pod's node selector or affinity")
OUT_OF_VOLUMES_REACH = Rejection("node cannot reach one of the pod's volumes")
SHORTAGES = (NO_POD_SLOT, TOO_FULL, TOO_SMALL)
"""The reasons that are about room, and not about one of the scheduler's rules."""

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

    def obstacles(self, node: NodeView["Needs"], added: Mapping[str, int]) -> Iterator[Rejection]:
        """Everything that keeps the pod off the node now. `added` is taken beyond what its pods request."""
        yield from map(_tainted, self.untolerated(node.taints))
        if not suits(self.node_terms, node.name, node.labels):
            yield NOT_SELECTED if node.brief else _not_selected(self.node_terms or (), node)
        for terms in self.volume_terms:
            if not suits(terms, node.name, node.labels):
                unmet = "" if node.brief else show_selector(_unmet(terms, node))
                remedy = "give the pod a new claim, without its data, for a volume that this node can reach"
                yield replace(OUT_OF_VOLUMES_REACH, detail=f"needs {unmet}", short_by=1, remedy=remedy)
        most, pods = node.allocatable.get("pods"), len(node.pods) + added.get("pods", 0)
        if most is not None and pods >= most:
            remedy = f"remove {pods - most + 1} of its pods" if most else "raise the kubelet's maxPods"
            yield Rejection(NO_POD_SLOT, f"it has {pods} of {most}", remedy=remedy)
        for resource, wanted in self.counted(node.allocatable):
            free = _free(node, resource) - added.get(resource, 0)
            if wanted > free:
                yield _shortage(resource, wanted, free, node.allocatable.get(resource, 0))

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
    name = SCHEDULER

    def demand(self, pod: Pod, cluster: Cluster) -> Needs:
        return Needs.of(pod, cluster)

    def filter(self, demand: Needs, node: NodeView[Needs]) -> Rejection | None:
        return next(demand.obstacles(node, {}), None)


def _tainted(taint: Taint) -> Rejection:
    if taint == CORDON:
        return Rejection(CORDONED, remedy="uncordon it")
    shown = f"{taint.key}{f'={taint.value}' if taint.value else ''}:{taint.effect}"
    remedy = "wait until it is ready again, or repair it" if is_passing(taint) else ""
    return Rejection(TAINTED, shown, remedy=remedy or f"tolerate the taint {shown}, or remove it")


def _not_selected(terms: tuple[NodeTerm, ...], node: NodeView[Needs]) -> Rejection:
    """To change a label that the node has, such as its zone, is no remedy: other rules go by it too."""
    unmet = _unmet(terms, node)
    shown = show_selector(unmet) or "an affinity term that is not empty"
    if any(each.key in node.labels or each.key == "metadata.name" for each in unmet):
        remedy = f"take {shown} out of the pod's node selector or affinity"
    else:
        remedy = f"label it to match {shown}, or take that out of the pod's node selector or affinity"
    return replace(NOT_SELECTED, detail=f"needs {shown}", remedy=remedy)


def _unmet(terms: tuple[NodeTerm, ...], node: NodeView[Needs]) -> Selector:
    """The requirements that the node fails, in the term that it is nearest to."""
    failed = (
        (
            *(each for each in term.labels if not each.matches(node.labels)),
            *(each for each in term.fields if not each.matches({"metadata.name": node.name})),
        )
        for term in terms
    )
    return min(failed, key=len, default=())


def _shortage(resource: str, wanted: int, free: int, size: int) -> Rejection:
    needs, left, lacks = (show_amount(resource, each) for each in (wanted, max(0, free), wanted - free))
    lower = f"lower the pod's request for {resource} to {left}"
    if wanted > size:
        detail = f"needs {needs} of {resource}, the node has {show_amount(resource, size)}"
        remedy = f"{f'{lower}, or ' * (free > 0)}add a node like it that has {needs} of {resource}"
        return Rejection(TOO_SMALL, detail, 1 - free / wanted, remedy)
    remedy = f"remove pods that request {lacks} of {resource}{f', or {lower}' * (free > 0)}"
    return Rejection(TOO_FULL, f"needs {needs} of {resource}, free is {left}", 1 - free / wanted, remedy)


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
