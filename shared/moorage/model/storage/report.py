"""What the agents of open-local and OpenEBS report about a node's storage."""

from typing import Literal

from moorage.cluster.record import Record

PoolType = Literal["LVM", "Device", "MountPoint", "CSI"]
"""open-local's three volume types, and the space of any driver that publishes its capacity."""
OPEN_LOCAL_TYPES: tuple[PoolType, ...] = ("LVM", "Device", "MountPoint")
WHOLE_TYPES: tuple[PoolType, ...] = ("Device", "MountPoint")
"""One claim takes such a pool whole."""


class ReportedPool(Record, frozen=True):
    type: PoolType
    name: str
    size: int
    """For a volume group of an SPDK node, the free space."""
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
    """None if the group has no thin pool."""


class LvmNode(Record, frozen=True):
    """OpenEBS's LVMNode. It has the name of its node."""

    name: str
    groups: tuple[VolumeGroup, ...] = ()
