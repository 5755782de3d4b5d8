"""What differs by CSI driver. To add a driver, subclass `Driver` and list it here."""

from moorage.features.storage.drivers.base import Driver
from moorage.features.storage.drivers.longhorn import Longhorn
from moorage.features.storage.drivers.open_local import OpenLocal
from moorage.features.storage.drivers.openebs_lvm import OpenEbsLvm
from moorage.features.storage.drivers.openebs_zfs import OpenEbsZfs
from moorage.features.storage.drivers.topolvm import TopoLvm
from moorage.features.storage.records import OPEN_LOCAL_DRIVERS

DRIVERS: dict[str, Driver] = {
    driver.name: driver
    for driver in (
        OpenEbsLvm("local.csi.openebs.io"),
        OpenEbsZfs("zfs.csi.openebs.io"),
        TopoLvm("topolvm.io"),
        TopoLvm("topolvm.cybozu.com"),
        Longhorn("driver.longhorn.io"),
        *map(OpenLocal, OPEN_LOCAL_DRIVERS),
    )
}

_UNKNOWN = Driver("")


def driver_of(provisioner: str) -> Driver:
    return DRIVERS.get(provisioner, _UNKNOWN)
