"""What CSI drivers publish about their capacity, and the indexes over claims and volumes. Sizes are bytes."""

from typing import Literal

from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector
from moorage.cluster.volumes import CLAIMS, VOLUMES

OPEN_LOCAL_DRIVERS = ("local.csi.aliyun.com", "yodaplugin.csi.alibabacloud.com")
BLOCK = "Block"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def backing_of(driver: str, pool: str) -> str:
    """Name a pool of a driver whose classes choose among pools. An empty `pool` is the driver's default."""
    return f"{driver}:{pool or 'default'}"


class CsiDriver(Record, frozen=True):
    publishes_capacity: bool = False


class Capacity(Record, frozen=True):
    """A CSIStorageCapacity: free space, published some time after it changed."""

    storage_class: str
    topology: Selector | None = None
    """None matches no node."""
    anchors: tuple[str, ...] = ()
    """A matching node has one of these as a label value. The empty string stands for any."""
    per_node: bool = False
    """Whether the topology's key is of the sort that tells nodes apart."""
    free: int | None = None
    largest: int | None = None
    published: float = 0
    """When it was last written, to the second, if that is known."""

    @property
    def limit(self) -> int | None:
        """What kube-scheduler compares a claim with. With neither number, no claim fits."""
        return self.free if self.largest is None else self.largest


class Snapshot(Record, frozen=True):
    snapshot_class: str = ""
    source_claim: str = ""


class SnapshotClass(Record, frozen=True):
    read_only: bool = False


PoolType = Literal["LVM", "Device", "MountPoint", "CSI"]
"""open-local's three volume types, and the space of any driver that publishes its capacity."""
OPEN_LOCAL_TYPES: tuple[PoolType, ...] = ("LVM", "Device", "MountPoint")
WHOLE_TYPES: tuple[PoolType, ...] = ("Device", "MountPoint")
"""One claim takes such a pool whole."""


class ReportedPool(Record, frozen=True):
    type: PoolType
    name: str
    size: int
    """The pool's size. For a volume group of an SPDK node, it is the free space."""
    media: str = ""


class StorageReport(Record, frozen=True):
    """A NodeLocalStorage, with only the usable pools. A heartbeat changes nothing here."""

    name: str
    pools: tuple[ReportedPool, ...] = ()
    spdk: bool = False


class VolumeGroup(Record, frozen=True):
    name: str
    free: int = 0
    thin_pool_free: int | None = None
    """The thin pool's free space, or None if the group has no thin pool."""


class LvmNode(Record, frozen=True):
    """OpenEBS's LVMNode. It has the name of its node."""

    name: str
    groups: tuple[VolumeGroup, ...] = ()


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
"""The capacities whose topology has no key that names a node, so they may cover several."""
LVM_NODES_BY_NAME = Index(LVM_NODES, lambda report: report.name, by_node=True)


PENDING_PODS_OF_CLAIM = Index(
    PODS, lambda pod: [(pod.namespace, claim) for claim in pod.claims] if pod.pending else None, many=True
)
STARTING_PODS_WITH_CLAIMS = Index(
    PODS, lambda pod: True if pod.claims and pod.node and pod.phase == "Pending" else None
)
