"""Every kind of record, and how the core ones are indexed."""

from typing import Any

from moorage.model.devices import DEVICE_CLASSES
from moorage.model.grant import Grant
from moorage.model.holds import Hold, Wait
from moorage.model.kind import Index, Kind
from moorage.model.node import Node
from moorage.model.pod import Owner, Pod
from moorage.model.queues import JOB_INDEXES, QUEUE_KINDS
from moorage.model.rules import PLACEMENT_RULES
from moorage.model.schedulers import SCHEDULER_CALLS
from moorage.model.source import SourceStatus
from moorage.model.spread import OUR_COST, NodeGroup, PropagationPolicy, SpreadPolicy
from moorage.model.storage.kinds import STORAGE_KINDS
from moorage.model.topology.kinds import OVERCOMMITTED_NODES, TOPOLOGY_KINDS
from moorage.model.workload import Workload


def family(namespace: str, owner: Owner | None) -> tuple[str, str, str]:
    """The index key of an owner's children, or of a namespace's ownerless pods."""
    return (namespace, owner.kind, owner.name) if owner else (namespace, "", "")


PODS_ON_NODE = Index[Pod](lambda pod: pod.node if pod.node and not pod.finished else None, by_node=True)
PODS_OF_OWNER = Index[Pod](lambda pod: None if pod.finished else family(pod.namespace, pod.owner))
BOUND_PODS_IN_NAMESPACE = Index[Pod](lambda pod: pod.namespace if pod.node and pod.active else None)
BOUND_PODS_WITH_ANTI_AFFINITY = Index[Pod](
    lambda pod: (
        {key for term in pod.rules.anti_affinity for key in term.index_keys()}
        if pod.rules.anti_affinity and pod.node and pod.active
        else None
    ),
    many=True,
)
NOMINATED_PODS = Index[Pod](lambda pod: True if pod.nominated and pod.pending else None)
UNSCHEDULABLE_PODS = Index[Pod](lambda pod: True if pod.unschedulable and pod.pending else None)
PRICED_PODS = Index[Pod](lambda pod: True if OUR_COST in pod.annotations and pod.active else None)
FAILED_PODS = Index[Pod](lambda pod: pod.reason if pod.phase == "Failed" and pod.node else None)
"""By reason."""
PENDING_PODS_OF_CLAIM = Index[Pod](
    lambda pod: [(pod.namespace, claim) for claim in pod.claims] if pod.pending else None, many=True
)
STARTING_PODS_WITH_CLAIMS = Index[Pod](
    lambda pod: True if pod.claims and pod.node and pod.phase == "Pending" else None
)
REPLICA_SETS_OF_OWNER = Index[Workload](lambda replica_set: family(replica_set.namespace, replica_set.owner))

NODES = Kind("nodes", Node, (Index[Node](lambda node: node.name, by_node=True), OVERCOMMITTED_NODES))
PODS = Kind(
    "pods",
    Pod,
    (
        PODS_ON_NODE,
        PODS_OF_OWNER,
        BOUND_PODS_IN_NAMESPACE,
        BOUND_PODS_WITH_ANTI_AFFINITY,
        NOMINATED_PODS,
        UNSCHEDULABLE_PODS,
        PRICED_PODS,
        FAILED_PODS,
        PENDING_PODS_OF_CLAIM,
        STARTING_PODS_WITH_CLAIMS,
        *JOB_INDEXES,
    ),
)
DEPLOYMENTS = Kind("deployments", Workload)
REPLICA_SETS = Kind("replicasets", Workload, (REPLICA_SETS_OF_OWNER,))
STATEFUL_SETS = Kind("statefulsets", Workload)
JOBS = Kind("jobs", Workload)
ROLLOUTS = Kind("rollouts", Workload)
"""Argo Rollouts' stand-in for a Deployment."""
SPREAD_POLICIES = Kind("spreadpolicies", SpreadPolicy)
NODE_GROUPS = Kind("nodegroups", NodeGroup)
PROPAGATION_POLICIES = Kind("propagationpolicies", PropagationPolicy)

HOLDS = Kind("holds", Hold)
WAITS = Kind("waits", Wait)
ATTEMPT_KINDS: tuple[Kind[Any], ...] = (HOLDS, WAITS)
"""Keyed by the pod's UID. A pod has one or the other."""
SOURCE = Kind("source", SourceStatus)
SOURCE_KEY = "status"

WORKLOAD_KINDS = {
    ("apps", "Deployment"): DEPLOYMENTS,
    ("apps", "ReplicaSet"): REPLICA_SETS,
    ("apps", "StatefulSet"): STATEFUL_SETS,
    ("batch", "Job"): JOBS,
    ("argoproj.io", "Rollout"): ROLLOUTS,
}

_ALL: tuple[Kind[Any], ...] = (
    NODES,
    PODS,
    *WORKLOAD_KINDS.values(),
    SPREAD_POLICIES,
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    PLACEMENT_RULES,
    DEVICE_CLASSES,
    *QUEUE_KINDS,
    *STORAGE_KINDS,
    *TOPOLOGY_KINDS,
    HOLDS,
    WAITS,
    SCHEDULER_CALLS,
    SOURCE,
)

KINDS = {kind.name: kind for kind in _ALL}
GRANT_KINDS: tuple[Kind[Grant], ...] = tuple(kind for kind in _ALL if issubclass(kind.type, Grant))
