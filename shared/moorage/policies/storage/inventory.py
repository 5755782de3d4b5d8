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
        shared, changed = (cluster.version(*CLUSTER_WIDE), unanchored(cluster)), None
        if shared == self._shared:
            changed = cluster.journal.changed_since(self._tick)
        self._shared, self._tick = shared, cluster.journal.tick
        return changed


class Inventory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._changes = Changes(cluster)
        self._stocks: dict[tuple[str, float], Stock] = {}
        self._lags: set[float] = set()
        self._seen = (-1, -1)

    def stock(self, node: str, lag: float) -> Stock:
        cluster = self._cluster
        if self._seen != (seen := (cluster.journal.tick, cluster.version(*CLUSTER_WIDE))):
            self._seen = seen
            self._forget(self._changes.take())
        stock = self._stocks.get((node, lag))
        if stock is None:
            pods = cluster.find(PODS_ON_NODE, node)
            stock = self._stocks[node, lag] = take_stock(cluster.nodes[node], pods, cluster, cluster.now, lag)
            self._lags.add(lag)
        return stock

    def _forget(self, nodes: Collection[str] | None) -> None:
        if nodes is None:
            self._stocks.clear()
        for node in nodes or ():
            for lag in self._lags:
                self._stocks.pop((node, lag), None)


def stock_of(node: str, cluster: Cluster, lag: float) -> Stock:
    """For a node that is in the cluster."""
    return cluster.derived(Inventory).stock(node, lag)
