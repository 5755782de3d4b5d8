"""open-local. It publishes no CSIStorageCapacity: a node's NodeLocalStorage lists the pools."""

from moorage.features.storage.drivers.base import (
    LVM_EXTENT,
    ClassSettings,
    Driver,
    Parameters,
    only,
    round_up,
)


class OpenLocal(Driver):
    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        return ClassSettings(name, only(parameters, "volumeType", "vgName", "mediaType", "spdk"))

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        """The PersistentVolume shows the requested size, though LVM has taken whole extents."""
        return round_up(requested, LVM_EXTENT) if parameters.get("volumeType") == "LVM" else requested
