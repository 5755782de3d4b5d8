"""open-local's NodeLocalStorage."""

from collections.abc import Iterator

import msgspec

from moorage.cluster.reading.meta import Identity, Part
from moorage.features.storage.records import ReportedPool, StorageReport

FILE_SYSTEMS = ("ext3", "ext4", "xfs")


class Detail(Part, frozen=True):
    """An entry for a volume group, a device or a mount point."""

    name: str = ""
    total: int = 0
    allocatable: int = 0
    media_type: str = ""
    fs_type: str = ""
    device: str = ""


class StorageInfo(Part, frozen=True):
    volume_groups: list[Detail] | None = None
    device_info: list[Detail] | None = None
    mount_points: list[Detail] | None = None


class Usable(Part, frozen=True):
    volume_groups: frozenset[str] | None = None
    devices: frozenset[str] | None = None
    mount_points: frozenset[str] | None = None


class ReportStatus(Part, frozen=True):
    node_storage_info: StorageInfo = StorageInfo()
    filtered_storage_info: Usable = Usable()

    def pools(self) -> Iterator[ReportedPool]:
        details, usable = self.node_storage_info, self.filtered_storage_info
        media = {device.name: device.media_type for device in details.device_info or ()}
        for group in _listed(details.volume_groups, usable.volume_groups):
            yield ReportedPool("LVM", group.name, group.allocatable)
        for device in _listed(details.device_info, usable.devices):
            yield ReportedPool("Device", device.name, device.total, device.media_type)
        for mount in _listed(details.mount_points, usable.mount_points):
            if mount.fs_type in FILE_SYSTEMS:
                yield ReportedPool("MountPoint", mount.name, mount.total, media.get(mount.device, ""))


class SpdkConfig(Part, frozen=True):
    device_type: str = ""


class ReportSpec(Part, frozen=True):
    spdk_config: SpdkConfig = SpdkConfig()


class ReportObject(Part, frozen=True):
    metadata: Identity
    spec: ReportSpec = ReportSpec()
    status: ReportStatus = ReportStatus()


_decode = msgspec.json.Decoder(ReportObject).decode


def reduce_report(raw: bytes | msgspec.Raw) -> StorageReport:
    found = _decode(raw)
    return StorageReport(
        found.metadata.name, tuple(found.status.pools()), bool(found.spec.spdk_config.device_type)
    )


def _listed(details: list[Detail] | None, usable: frozenset[str] | None) -> list[Detail]:
    """Each once and by name, so that the order of a report decides nothing."""
    by_name = {detail.name: detail for detail in details or ()}
    return [by_name[name] for name in sorted(by_name.keys() & (usable or ())) if name]
