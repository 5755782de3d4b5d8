"""Made-up storage objects, as open-local's agent and CSI drivers would write them."""

from collections.abc import Mapping

from moorage_cli.sandbox.client import Client, Object

HOSTNAME = "kubernetes.io/hostname"


async def report_volume_groups(client: Client, node: str, groups: Mapping[str, int]) -> None:
    """Create a node's NodeLocalStorage with these volume groups, each with its size in bytes."""
    report = {"apiVersion": "csi.aliyun.com/v1alpha1", "kind": "NodeLocalStorage", "metadata": {"name": node}}
    await client.create(report | {"spec": {"nodeName": node}})
    details = [{"name": name, "allocatable": size} for name, size in groups.items()]
    status = {
        "nodeStorageInfo": {"volumeGroups": details},
        "filteredStorageInfo": {"volumeGroups": list(groups)},
    }
    await client.patch("NodeLocalStorage", f"{node}/status", {"status": status})


def made_up_volume(claim: Object, node: str, driver: str, attributes: Mapping[str, str]) -> Object:
    """Return the PersistentVolume that a provisioner makes for a claim."""
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    on_node = {"key": HOSTNAME, "operator": "In", "values": [node]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": driver}},
        "spec": {
            "accessModes": spec["accessModes"],
            "volumeMode": spec.get("volumeMode", "Filesystem"),
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": driver, "volumeHandle": name, "volumeAttributes": dict(attributes)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }
