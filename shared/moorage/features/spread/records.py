"""The objects that ask for a weighted spread: Moorage's own, and nodes-grouping's."""

from typing import Literal

from moorage.cluster.grant import Grant
from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Toleration
from moorage.cluster.policy_object import PodPolicy, PolicyObject
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster

OUR_COST = "moorage.dev/deletion-cost"
"""A copy of the deletion cost that Moorage set. A cost that differs from it is the user's."""


class SpreadGroup(Record, frozen=True):
    name: str
    node_selector: Selector = ()
    weight: int = 1
    min: int = 0
    max: int | None = None
    tolerations: tuple[Toleration, ...] = ()


class SpreadPolicy(PodPolicy, frozen=True):
    pod_selector: Selector | None = None
    groups: tuple[SpreadGroup, ...] = ()
    when_full: Literal["Wait", "Overflow"] = "Wait"
    rebalance: bool = False
    mode: Literal["Enforce", "Audit"] = "Enforce"
    enforce_at: Literal["Scheduling", "Admission"] = "Scheduling"
    rounding: Literal["PerWorkload", "AcrossWorkloads"] = "PerWorkload"
    overflow_after: float | None = None
    excluded_owner_kinds: tuple[str, ...] = ()
    namespace_selector: Selector = ()


class ClusterSpreadPolicy(SpreadPolicy, frozen=True):
    """Its namespace is empty, and `namespace_selector` says where it applies."""


class AvoidedGroup(Grant, frozen=True):
    """A group in which a workload's pinned pod found no node in time. Its new pods go elsewhere."""

    until: float

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return now >= self.until


class NodeGroup(PolicyObject, frozen=True):
    """Members are the named nodes and those that match. Without labels, none matches."""

    selector: Selector | None = None
    nodes: tuple[str, ...] = ()


class ResourceSelector(Record, frozen=True):
    group: str
    kind: str
    namespace: str = ""
    name: str = ""
    labels: Selector = ()


class StaticWeight(Record, frozen=True):
    node_groups: tuple[str, ...]
    weight: int


class PropagationPolicy(PodPolicy, frozen=True):
    resources: tuple[ResourceSelector, ...] = ()
    weights: tuple[StaticWeight, ...] = ()


SPREAD_POLICIES = Kind("spreadpolicies", SpreadPolicy)
CLUSTER_SPREAD_POLICIES = Kind("clusterspreadpolicies", ClusterSpreadPolicy)
AVOIDED_GROUPS = Kind("avoidedgroups", AvoidedGroup)
NODE_GROUPS = Kind("nodegroups", NodeGroup)
PROPAGATION_POLICIES = Kind("propagationpolicies", PropagationPolicy)
PRICED_PODS = Index(PODS, lambda pod: True if OUR_COST in pod.annotations and pod.active else None)
