"""Stands in for the storage drivers that the sandbox's provisioner does not know. They never run out."""

from contextlib import suppress

from moorage.cluster.volume_reach import NO_PROVISIONER
from moorage.features.storage.records import OPEN_LOCAL_DRIVERS, SELECTED_NODE
from moorage.kube.api import ApiError
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.provisioner import CAPACITY_DRIVER
from moorage_cli.sandbox.storage import HOSTNAME, made_up_volume
from moorage_cli.simulate.mirror import Mirror
from moorage_cli.simulate.objects import Name

_NOT_OURS = (*OPEN_LOCAL_DRIVERS, CAPACITY_DRIVER, NO_PROVISIONER)


async def provide_volumes(client: Client, mirror: Mirror) -> None:
    for claim in mirror.all("PersistentVolumeClaim"):
        if volume := volume_for(claim, mirror):
            with suppress(ApiError):  # It exists since the last call, and is about to be bound.
                await client.create(volume)


def volume_for(claim: Object, mirror: Mirror) -> Object | None:
    name = Name("StorageClass", "", claim["spec"].get("storageClassName", ""))
    storage_class = mirror.objects["StorageClass"].get(name)
    if claim["spec"].get("volumeName") or not storage_class or storage_class["provisioner"] in _NOT_OURS:
        return None
    selected = claim["metadata"].get("annotations", {}).get(SELECTED_NODE, "")
    if not selected and storage_class["volumeBindingMode"] != "Immediate":
        return None
    node = mirror.objects["Node"].get(Name("Node", "", selected))
    host = node["metadata"].get("labels", {}).get(HOSTNAME, "") if node else ""
    # A provisioner's name may have a slash, which a CSI driver's may not.
    volume = made_up_volume(claim, host, storage_class["provisioner"].replace("/", "."), {})
    if not host:
        del volume["spec"]["nodeAffinity"]
    return volume
