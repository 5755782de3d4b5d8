"""The storage kinds that the watcher publishes, and how they are indexed."""

from moorage.model.kind import Index, Kind
from moorage.model.storage.objects import (
    Capacity,
    Claim,
    CsiDriver,
    Snapshot,
    SnapshotClass,
    StorageClass,
    Volume,
)
from moorage.model.storage.report import LvmNode, StorageReport

CLAIMS_ON_NODE = Index[Claim](lambda claim: claim.selected_node or None, by_node=True)
CLAIMS_IN_FLIGHT = Index[Claim](lambda claim: True if claim.selected_node and claim.unbound else None)
"""A scheduler has chosen their node, and they have no volume yet."""
RECORDED_CLAIMS = Index[Claim](lambda claim: True if claim.recorded and claim.unbound else None)
VOLUMES_ON_NODE = Index[Volume](lambda volume: volume.node or None, by_node=True)
CAPACITIES_OF_ANCHOR = Index[Capacity](lambda capacity: capacity.anchors, by_node=True, many=True)
CAPACITIES_OF_CLASS = Index[Capacity](lambda capacity: capacity.storage_class)
WIDE_CAPACITIES = Index[Capacity](
    lambda capacity: True if capacity.anchors and not capacity.per_node else None
)
"""Their topology has no key that names a node, so they may cover several."""
LVM_NODES_BY_NAME = Index[LvmNode](lambda report: report.name, by_node=True)

STORAGE_CLASSES = Kind("storageclasses", StorageClass)
CSI_DRIVERS = Kind("csidrivers", CsiDriver)
CLAIMS = Kind("persistentvolumeclaims", Claim, (CLAIMS_ON_NODE, CLAIMS_IN_FLIGHT, RECORDED_CLAIMS))
VOLUMES = Kind("persistentvolumes", Volume, (VOLUMES_ON_NODE,))
CAPACITIES = Kind(
    "csistoragecapacities", Capacity, (CAPACITIES_OF_ANCHOR, CAPACITIES_OF_CLASS, WIDE_CAPACITIES)
)
SNAPSHOTS = Kind("volumesnapshots", Snapshot)
SNAPSHOT_CLASSES = Kind("volumesnapshotclasses", SnapshotClass)
REPORTS = Kind(
    "nodelocalstorages", StorageReport, (Index[StorageReport](lambda report: report.name, by_node=True),)
)
LVM_NODES = Kind("lvmnodes", LvmNode, (LVM_NODES_BY_NAME,))
