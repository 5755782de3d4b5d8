"""Every kind of record, and how each is indexed. A kind's name is also the name of its Redis hash."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from moorage.model.holds import Hold, Wait
from moorage.model.node import Node
from moorage.model.pod import Owner, Pod
from moorage.model.record import Record
from moorage.model.source import SourceStatus
from moorage.model.spread import NodeGroup, PropagationPolicy, SpreadPolicy
from moorage.model.workload import Workload

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Index(Generic[R]):
    key: Callable[[R], Hashable | None]
    """None leaves the record out."""
    by_node: bool = False
    """The key is a node's name, and a change to the record drops what is cached about that node."""


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    type: type[R]
    indexes: tuple[Index[R], ...] = ()


def family(namespace: str, owner: Owner | None) -> tuple[str, str, str]:
    """The index key of an owner's children, or of a namespace's ownerless pods."""
    return (namespace, owner.kind, owner.name) if owner else (namespace, "", "")


PODS_ON_NODE = Index[Pod](lambda pod: pod.node if pod.node and not pod.finished else None, by_node=True)
PODS_OF_OWNER = Index[Pod](lambda pod: None if pod.finished else family(pod.namespace, pod.owner))
NOMINATED_PODS = Index[Pod](lambda pod: True if pod.nominated and pod.pending else None)
UNSCHEDULABLE_PODS = Index[Pod](lambda pod: True if pod.unschedulable and pod.pending else None)
REPLICA_SETS_OF_OWNER = Index[Workload](lambda replica_set: family(replica_set.namespace, replica_set.owner))

NODES = Kind("nodes", Node, (Index[Node](lambda node: node.name, by_node=True),))
PODS = Kind("pods", Pod, (PODS_ON_NODE, PODS_OF_OWNER, NOMINATED_PODS, UNSCHEDULABLE_PODS))
DEPLOYMENTS = Kind("deployments", Workload)
REPLICA_SETS = Kind("replicasets", Workload, (REPLICA_SETS_OF_OWNER,))
STATEFUL_SETS = Kind("statefulsets", Workload)
JOBS = Kind("jobs", Workload)
SPREAD_POLICIES = Kind("spreadpolicies", SpreadPolicy)
NODE_GROUPS = Kind("nodegroups", NodeGroup)
PROPAGATION_POLICIES = Kind("propagationpolicies", PropagationPolicy)

HOLDS = Kind("holds", Hold)
WAITS = Kind("waits", Wait)
SOURCE = Kind("source", SourceStatus)
SOURCE_KEY = "status"

WORKLOAD_KINDS = {
    ("apps", "Deployment"): DEPLOYMENTS,
    ("apps", "ReplicaSet"): REPLICA_SETS,
    ("apps", "StatefulSet"): STATEFUL_SETS,
    ("batch", "Job"): JOBS,
}

WORKER_KINDS: tuple[Kind[Any], ...] = (HOLDS, WAITS)
"""Written by workers. No listing can bring these back, so workers do after Redis is lost."""

_CLUSTER_KINDS: tuple[Kind[Any], ...] = (
    NODES,
    PODS,
    *WORKLOAD_KINDS.values(),
    SPREAD_POLICIES,
    NODE_GROUPS,
    PROPAGATION_POLICIES,
    SOURCE,
)

KINDS = {kind.name: kind for kind in _CLUSTER_KINDS + WORKER_KINDS}
