"""Every node's stock, taken again only when that node changes."""

from collections.abc import Collection
from typing import Any

from moorage.model.cluster import Cluster
from moorage.model.kind import Kind
from moorage.model.kinds import PODS_ON_NODE
from moorage.model.storage.watched import CSI_DRIVERS, SNAPSHOT_CLASSES, SNAPSHOTS, STORAGE_CLASSES
from moorage.policies.storage.figures import unanchored
from moorage.policies.storage.stock import Stock, take_stock

CLUSTER_WIDE: tuple[Kind[Any], ...] = (STORAGE_CLASSES, CSI_DRIVERS, SNAPSHOTS, SNAPSHOT_CLASSES)
"""Any node's stock may depend on these."""


class Changes:
    """Follows which nodes' stock may have changed."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._tick = cluster.journal.tick
        self._shared: tuple[int, int] | None = None

    def take(self) -> Collection[str] | None:
        """The nodes since the last call, or None for all of them."""
        cluster = self.cluster
        shared, changed = _shared_version(cluster), None
        if shared == self._shared:
            changed = cluster.journal.changed_since(self._tick)
        self._shared, self._tick = shared, cluster.journal.tick
        return changed


def stock_of(node: str, cluster: Cluster, lag: float) -> Stock:
    """For a node that is in the cluster."""
    known, terms = cluster.derived_by_node.setdefault(node, {}), (_shared_version(cluster), lag)
    found: tuple[object, Stock] | None = known.get(take_stock)
    if found is None or found[0] != terms:
        pods = cluster.find(PODS_ON_NODE, node)
        found = known[take_stock] = terms, take_stock(cluster.nodes[node], pods, cluster, cluster.now, lag)
    return found[1]


def _shared_version(cluster: Cluster) -> tuple[int, int]:
    return cluster.version(*CLUSTER_WIDE), unanchored(cluster)
