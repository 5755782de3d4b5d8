"""The storage of node n1 under each known driver, and pods that ask for volumes there."""

from moorage_cli.sandbox.storage import made_up_volume
from tests.unit.storage.builders import GI, capacity, claim, csi_driver, node, pod, storage_class

LVM, ZFS = "local.csi.openebs.io", "zfs.csi.openebs.io"
TOPOLVM, LONGHORN, UNKNOWN = "topolvm.io", "driver.longhorn.io", "san.example.com"
ZONE = "topology.kubernetes.io/zone"
STRICT_LOCAL = {"numberOfReplicas": "1", "dataLocality": "strict-local"}


def published(driver, name, free, largest=None, **parameters):
    """A class of that driver, with its CSIStorageCapacity for n1."""
    limit = {} if largest is None else {"maximumVolumeSize": f"{largest}Gi"}
    return [
        csi_driver(driver),
        storage_class(name, driver, **parameters),
        capacity("n1", free, name, **limit),
    ]


def topolvm(default, **device_classes):
    """A class for each device class, and the class "unnamed"."""
    annotated = node("n1")
    annotated["metadata"]["annotations"] = {
        f"capacity.topolvm.io/{name}": str(free * GI)
        for name, free in {"00default": default, **device_classes}.items()
    }
    made = [annotated, *published(TOPOLVM, "unnamed", default)]
    for name, free in device_classes.items():
        made += published(TOPOLVM, name, free, **{"topolvm.io/device-class": name})
    return made


def zones(**free):
    """n1 and n2 are in the zone east, and n3 and n4 in west. The class "san" has a pool in each."""
    nodes = {"n1": "east", "n2": "east", "n3": "west", "n4": "west"}
    return [
        *(node(name, **{ZONE: zone}) for name, zone in nodes.items()),
        csi_driver(UNKNOWN),
        storage_class("san", UNKNOWN),
        *(capacity(zone, size, "san", key=ZONE) for zone, size in free.items()),
    ]


def asking(*volumes, name="new", on=""):
    """A pod, last, after a claim for each (class, size)."""
    claims = [claim(f"{name}-{at}", size, of, on=on) for at, (of, size) in enumerate(volumes)]
    return [*claims, pod(name, *(each["metadata"]["name"] for each in claims))]


def provisioned(name, size, of, driver, *, on="n1", affinity=None, **attributes):
    """A bound claim and its volume. `affinity` is a label and its value, or () for none."""
    bound = claim(name, size, of, on=on, bound=True)
    volume = made_up_volume(bound, on, driver, attributes) | {"status": {"phase": "Bound"}}
    if affinity:
        requirement = {"key": affinity[0], "operator": "In", "values": [affinity[1]]}
        volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = [
            {"matchExpressions": [requirement]}
        ]
    elif affinity is not None:
        del volume["spec"]["nodeAffinity"]
    return [bound, volume]
