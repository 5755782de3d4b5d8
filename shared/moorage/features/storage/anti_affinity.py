"""Keeps pods away from nodes whose local storage they would leave unused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.storage.demand import requests_of
from moorage.features.storage.inventory import Version, shared_version, storage_of
from moorage.features.storage.records import PoolType
from moorage.framework.policy import NodeKey, NodePolicy, NodeView

Weights = tuple[tuple[PoolType, int], ...]


class Unwanted(NamedTuple):
    weights: Weights
    """The weights of the storage types that the pod does not ask for."""
    version: Version


@dataclass(frozen=True)
class StorageAntiAffinity(NodePolicy[Unwanted]):
    name: str = "storage-anti-affinity"
    weight: float = 1
    audit: bool = False
    weights: Weights = ()
    """Each storage type's weight, from 1 to 10."""
    capacity_lag: float = 120

    def demand(self, pod: Pod, cluster: Cluster) -> Unwanted | None:
        requests = requests_of(pod, cluster)
        if isinstance(requests, Rejection):
            return None
        asked = {request.type for request in requests}
        weights = tuple((each, weight) for each, weight in self.weights if each not in asked)
        return Unwanted(weights, shared_version(cluster)) if weights else None

    def score(self, demand: Unwanted, node: NodeView[Unwanted]) -> float:
        spare = self._spare_types(demand.version, node)
        return sum(weight for each, weight in demand.weights if each not in spare) / len(demand.weights)

    def node_key(self, demand: Unwanted, held: Sequence[Unwanted]) -> NodeKey:
        return NodeKey(self._spare_types, demand.version)

    def _spare_types(self, version: Version, node: NodeView[Unwanted]) -> frozenset[PoolType]:
        """The types of storage that the node has to spare."""
        storage = storage_of(node.name, node.cluster, self.capacity_lag, version)
        return frozenset(pool.type for pool in storage.pools if pool.free > 0)

    def is_current(self, demand: Unwanted, cluster: Cluster) -> bool:
        return demand.version == shared_version(cluster)
