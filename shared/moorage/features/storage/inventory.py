"""Every node's storage, cached until that node changes."""

from collections.abc import Collection
from typing import Any

from moorage.cluster.caching import cached
from moorage.cluster.state import Cluster
from moorage.cluster.volumes import STORAGE_CLASSES
from moorage.features.storage.node_storage import NodeStorage, read_node_storage
from moorage.features.storage.records import CSI_DRIVERS, SNAPSHOT_CLASSES, SNAPSHOTS
from moorage.features.storage.segments import segments_version
from moorage.framework.policy import NodeView, cached_by_node

Version = tuple[int, int, int]


class ChangedNodes:
    """Follows which nodes' storage may have changed."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._tick = cluster.journal.tick
        self._shared: Version | None = None

    def take(self) -> Collection[str] | None:
        """The nodes since the last call, or None for all of them."""
        cluster = self.cluster
        shared, changed = shared_version(cluster), None
        if shared == self._shared:
            changed = cluster.journal.changed_since(self._tick)
        self._shared, self._tick = shared, cluster.journal.tick
        return changed


def storage_of(node: str, cluster: Cluster, lag: float, version: Version | None = None) -> NodeStorage:
    """An existing node's storage. A caller that asks about many nodes passes `shared_version`."""
    return _storage(NodeView(cluster.nodes[node], cluster), lag, version or shared_version(cluster))


@cached_by_node
def _storage(node: NodeView[Any], lag: float, _version: Version) -> NodeStorage:
    cluster = node.cluster
    return read_node_storage(cluster.nodes[node.name], node.pods, cluster, cluster.now, lag)


def shared_version(cluster: Cluster) -> Version:
    """Changes with whatever can alter a node's storage without marking its node as changed."""
    snapshots = _read_only_snapshots(cluster)
    return cluster.version(STORAGE_CLASSES, CSI_DRIVERS), snapshots, segments_version(cluster)


@cached(SNAPSHOTS, SNAPSHOT_CLASSES)
def _read_only_snapshots(cluster: Cluster) -> int:
    """A digest, so that a backup that takes a thousand ordinary snapshots drops nothing."""
    classes = {name for name, each in cluster.all(SNAPSHOT_CLASSES).items() if each.read_only}
    snapshots = cluster.all(SNAPSHOTS).items() if classes else ()
    return hash(frozenset(each for each in snapshots if each[1].snapshot_class in classes))
