"""Kubernetes' own storage objects, cut down to what placement depends on. Sizes are bytes."""

from moorage.cluster.record import Record
from moorage.cluster.selector import Selector

OPEN_LOCAL_DRIVERS = ("local.csi.aliyun.com", "yodaplugin.csi.alibabacloud.com")
BLOCK = "Block"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def backing_of(driver: str, pool: str) -> str:
    """For a driver whose classes choose among a node's pools. An empty `pool` is the driver's default."""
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
