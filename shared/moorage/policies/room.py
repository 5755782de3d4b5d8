"""An estimate of the scheduler's own checks: resources, taints and node affinity.

It never rejects a node. It tells "this group is full" from "the sample missed this group", and
whether waking or evicting a pod could help. Pod affinity, ports and volumes are not modelled, so
it errs towards "there is room".
"""

from collections.abc import Mapping
from dataclasses import dataclass

from moorage.model.cluster import Cluster
from moorage.model.pod import NodeTerm, Pod, Toleration
from moorage.model.policy import NodePolicy, NodeView, Rejection
from moorage.model.quantity import show_amount
from moorage.model.selector import matches

NO_POD_SLOT = Rejection("node has no room for another pod")
TOO_FULL = Rejection("node has too little free capacity")


@dataclass(frozen=True)
class Needs:
    requests: tuple[tuple[str, int], ...]
    node_terms: tuple[NodeTerm, ...] | None
    tolerations: tuple[Toleration, ...]


class Room(NodePolicy[Needs]):
    name = "scheduler"

    def demand(self, pod: Pod, cluster: Cluster) -> Needs:
        return Needs(tuple(sorted(pod.requests.items())), pod.node_terms, pod.tolerations)

    def filter(self, demand: Needs, node: NodeView[Needs]) -> Rejection | None:
        if not all(any(each.tolerates(taint) for each in demand.tolerations) for taint in node.taints):
            return Rejection("node has a taint that the pod does not tolerate")
        if not suits(demand.node_terms, node.name, node.labels):
            return Rejection("node does not match the pod's node selector or affinity")
        if "pods" in node.allocatable and len(node.pods) >= node.allocatable["pods"]:
            return NO_POD_SLOT
        for resource, wanted in demand.requests:
            free = node.allocatable.get(resource, 0) - node.requested.get(resource, 0)
            if wanted and wanted > free:
                needs, left = show_amount(resource, wanted), show_amount(resource, free)
                detail = f"needs {needs} of {resource}, free is {left}"
                return Rejection(TOO_FULL.reason, detail, 1 - free / wanted)
        return None


def suits(terms: tuple[NodeTerm, ...] | None, name: str, labels: Mapping[str, str]) -> bool:
    """Whether a node meets a pod's node selector and required affinity."""
    return terms is None or any(
        matches(term.labels, labels) and matches(term.fields, {"metadata.name": name}) for term in terms
    )
