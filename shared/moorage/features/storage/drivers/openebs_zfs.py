"""OpenEBS LocalPV ZFS."""

from moorage.features.storage.drivers.base import ClassSettings, Driver, Parameters
from moorage.features.storage.drivers.openebs import in_any_case, rounded_size
from moorage.features.storage.records import backing_of


class OpenEbsZfs(Driver):
    def read_class(self, name: str, parameters: Parameters) -> ClassSettings:
        read = in_any_case(parameters, "poolname", "thinprovision", "fstype")
        # `poolname` may name a dataset, such as tank/k8s. The driver still publishes the whole zpool.
        zpool = read.get("poolname", "").partition("/")[0]
        # A dataset reserves its space only when told to. A zvol reserves it unless told not to.
        thin = read.get("thinprovision")
        is_thin = thin != "no" if read.get("fstype") == "zfs" else thin == "yes"
        return ClassSettings(backing_of(self.name, zpool), {}, is_thin)

    def volume_size(self, requested: int, parameters: Parameters, *, is_block: bool) -> int:
        return rounded_size(requested)
