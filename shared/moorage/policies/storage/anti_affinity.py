"""Keeps pods away from nodes whose local storage they would leave unused."""

from dataclasses import dataclass

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.policy import NodePolicy, NodeView, Rejection
from moorage.model.storage.report import PoolType
from moorage.policies.storage.demand import wants_of
from moorage.policies.storage.inventory import CLUSTER_WIDE, stock_of

Weights = tuple[tuple[PoolType, int], ...]


@dataclass(frozen=True)
class StorageAntiAffinity(NodePolicy[Weights]):
    name: str = "storage-anti-affinity"
    weight: float = 1
    audit: bool = False
    weights: Weights = ()
    """From 1 to 10."""
    capacity_lag: float = 120

    depends_on = CLUSTER_WIDE

    def demand(self, pod: Pod, cluster: Cluster) -> Weights | None:
        """The weights of the types that the pod does not ask for."""
        wants = wants_of(pod, cluster)
        if isinstance(wants, Rejection):
            return None
        asked = {want.type for want in wants}
        return tuple((each, weight) for each, weight in self.weights if each not in asked) or None

    def score(self, demand: Weights, node: NodeView[Weights]) -> float:
        spare = {
            pool.type for pool in stock_of(node.name, node.cluster, self.capacity_lag).pools if pool.free > 0
        }
        return sum(weight for each, weight in demand if each not in spare) / len(demand)
