"""The storage kinds that the watcher publishes, and how they are indexed."""

from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.volumes import CLAIMS, VOLUMES
from moorage.model.storage.objects import Capacity, CsiDriver, Snapshot, SnapshotClass
from moorage.model.storage.report import LvmNode, StorageReport

CSI_DRIVERS = Kind("csidrivers", CsiDriver)
CAPACITIES = Kind("csistoragecapacities", Capacity)
SNAPSHOTS = Kind("volumesnapshots", Snapshot)
SNAPSHOT_CLASSES = Kind("volumesnapshotclasses", SnapshotClass)
REPORTS = Kind("nodelocalstorages", StorageReport, per_node=True)
LVM_NODES = Kind("lvmnodes", LvmNode)


CLAIMS_ON_NODE = Index(CLAIMS, lambda claim: claim.selected_node or None, by_node=True)
CLAIMS_IN_FLIGHT = Index(CLAIMS, lambda claim: True if claim.selected_node and claim.unbound else None)
"""A scheduler has chosen their node, and they have no volume yet."""
RECORDED_CLAIMS = Index(CLAIMS, lambda claim: True if claim.recorded and claim.unbound else None)
VOLUMES_ON_NODE = Index(VOLUMES, lambda volume: volume.node or None, by_node=True)
CAPACITIES_OF_ANCHOR = Index(CAPACITIES, lambda capacity: capacity.anchors, by_node=True, many=True)
CAPACITIES_OF_CLASS = Index(CAPACITIES, lambda capacity: capacity.storage_class)
WIDE_CAPACITIES = Index(
    CAPACITIES, lambda capacity: True if capacity.anchors and not capacity.per_node else None
)
"""Their topology has no key that names a node, so they may cover several."""
LVM_NODES_BY_NAME = Index(LVM_NODES, lambda report: report.name, by_node=True)


PENDING_PODS_OF_CLAIM = Index(
    PODS, lambda pod: [(pod.namespace, claim) for claim in pod.claims] if pod.pending else None, many=True
)
STARTING_PODS_WITH_CLAIMS = Index(
    PODS, lambda pod: True if pod.claims and pod.node and pod.phase == "Pending" else None
)
