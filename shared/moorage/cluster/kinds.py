"""The kinds of record that every feature shares, and their indexes."""

from moorage.cluster.kind import Index, Kind
from moorage.cluster.node import Node
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.source import SourceStatus
from moorage.cluster.workload import Workload


def family(namespace: str, owner: Owner | None) -> tuple[str, str, str]:
    """The index key of an owner's children, or of a namespace's ownerless pods."""
    return (namespace, owner.kind, owner.name) if owner else (namespace, "", "")


NODES = Kind("nodes", Node, per_node=True)
PODS = Kind("pods", Pod)
DEPLOYMENTS = Kind("deployments", Workload)
REPLICA_SETS = Kind("replicasets", Workload)
STATEFUL_SETS = Kind("statefulsets", Workload)
JOBS = Kind("jobs", Workload)
ROLLOUTS = Kind("rollouts", Workload)
"""Argo Rollouts' stand-in for a Deployment."""

SOURCE = Kind("source", SourceStatus)
SOURCE_KEY = "status"

WORKLOAD_KINDS = {
    ("apps", "Deployment"): DEPLOYMENTS,
    ("apps", "ReplicaSet"): REPLICA_SETS,
    ("apps", "StatefulSet"): STATEFUL_SETS,
    ("batch", "Job"): JOBS,
    ("argoproj.io", "Rollout"): ROLLOUTS,
}


PODS_ON_NODE = Index(PODS, lambda pod: pod.node if pod.node and not pod.finished else None, by_node=True)
PODS_OF_OWNER = Index(PODS, lambda pod: None if pod.finished else family(pod.namespace, pod.owner))
BOUND_PODS_IN_NAMESPACE = Index(PODS, lambda pod: pod.namespace if pod.node and pod.active else None)
BOUND_PODS_WITH_ANTI_AFFINITY = Index(
    PODS,
    lambda pod: (
        {key for term in pod.rules.anti_affinity for key in term.index_keys()}
        if pod.rules.anti_affinity and pod.node and pod.active
        else None
    ),
    many=True,
)
TERMINATING_PODS = Index(PODS, lambda pod: True if pod.deleting and pod.node and not pod.finished else None)
NOMINATED_PODS = Index(PODS, lambda pod: True if pod.nominated and pod.pending else None)
UNSCHEDULABLE_PODS = Index(PODS, lambda pod: True if pod.unschedulable and pod.pending else None)
UNTRIED_PODS = Index(PODS, lambda pod: True if pod.pending and not (pod.unschedulable or pod.gates) else None)
"""The pods that are a scheduler's to place, and on which none has reported yet."""
GATED_PODS = Index(PODS, lambda pod: True if pod.gates and pod.pending else None)
"""The pods that have any scheduling gate."""
REPLICA_SETS_OF_OWNER = Index(
    REPLICA_SETS, lambda replica_set: family(replica_set.namespace, replica_set.owner)
)
