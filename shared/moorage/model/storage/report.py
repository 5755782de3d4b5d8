"""What open-local's agent reports about a node."""

from typing import Literal

from moorage.model.record import Record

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
