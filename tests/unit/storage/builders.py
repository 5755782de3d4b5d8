"""Storage objects for tests. Sizes are in Gi, but a claim's may be a quantity such as "1200Mi"."""

from moorage.features.storage.records import SELECTED_NODE
from moorage_cli.sandbox.provisioner import CAPACITY_DRIVER
from moorage_cli.sandbox.storage import HOSTNAME, made_up_volume
from tests.e2e import builders
from tests.e2e.builders import manifest

GI = 2**30
OPEN_LOCAL = "local.csi.aliyun.com"


def node(name, **labels):
    made = manifest("v1", "Node", name)
    made["metadata"]["labels"] = {HOSTNAME: name, **labels}
    return made


def storage_class(name, driver=OPEN_LOCAL, mode="WaitForFirstConsumer", **parameters):
    fields = {"provisioner": driver, "volumeBindingMode": mode, "parameters": parameters}
    return manifest("storage.k8s.io/v1", "StorageClass", name, **fields)


def csi_driver(name=CAPACITY_DRIVER, publishes=True):
    return manifest("storage.k8s.io/v1", "CSIDriver", name, spec={"storageCapacity": publishes})


CLASSES = [
    storage_class("lvm", volumeType="LVM"),
    storage_class("named", volumeType="LVM", vgName="a"),
    storage_class("spdk", volumeType="LVM", spdk="true"),
    storage_class("ssd", volumeType="Device", mediaType="ssd"),
    storage_class("hdd", volumeType="Device", mediaType="hdd"),
    storage_class("mount", volumeType="MountPoint", mediaType="ssd"),
    storage_class("csi", CAPACITY_DRIVER),
    csi_driver(),
]


def report(name, *, ssd=(), hdd=(), mounts=(), spdk=False, **groups):
    """`report("n1", a=100, ssd=[50])` has the volume group a and the device /dev/ssd0."""
    devices = {
        media: [
            {"name": f"/dev/{media}{at}", "total": size * GI, "mediaType": media}
            for at, size in enumerate(sizes)
        ]
        for media, sizes in (("ssd", ssd), ("hdd", hdd))
    }
    usable = devices["ssd"] + devices["hdd"]
    mounted = [
        {"name": f"/mnt/{at}", "total": size * GI, "fsType": "ext4", "device": "/dev/under"}
        for at, size in enumerate(mounts)
    ]
    status = {
        "nodeStorageInfo": {
            "volumeGroups": [{"name": group, "allocatable": size * GI} for group, size in groups.items()],
            "deviceInfo": [*usable, {"name": "/dev/under", "total": 999 * GI, "mediaType": "ssd"}],
            "mountPoints": mounted,
        },
        "filteredStorageInfo": {
            "volumeGroups": list(groups),
            "devices": [each["name"] for each in usable],
            "mountPoints": [each["name"] for each in mounted],
        },
    }
    spec = {"spdkConfig": {"deviceType": "virtio"}} if spdk else {}
    return manifest("csi.aliyun.com/v1alpha1", "NodeLocalStorage", name, spec=spec, status=status)


def capacity(on, free, of="csi", key=HOSTNAME, **fields):
    fields = {
        "storageClassName": of,
        "nodeTopology": {"matchLabels": {key: on}},
        "capacity": f"{free}Gi",
    } | fields
    made = manifest("storage.k8s.io/v1", "CSIStorageCapacity", f"{of}.{on}", **fields)
    made["metadata"]["namespace"] = "default"
    return made


def lvm_node(name, *, thin=None, **groups):
    """`lvm_node("n1", data=20, thin={"data": 80})` has 20Gi free beside a thin pool with 80Gi free."""
    listed = [{"name": group, "free": f"{free}Gi"} for group, free in groups.items()]
    for group in listed:
        if group["name"] in (thin or {}):
            group["thinPools"] = [{"name": f"{group['name']}_thinpool", "free": f"{thin[group['name']]}Gi"}]
    made = manifest("local.openebs.io/v1alpha1", "LVMNode", name, volumeGroups=listed)
    made["metadata"]["namespace"] = "default"
    return made


def new_claim(name, size, of="lvm", *, on="", **spec):
    """As a user would create it."""
    resources = {"requests": {"storage": size if isinstance(size, str) else f"{size}Gi"}}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": of, "resources": resources} | spec
    made = manifest("v1", "PersistentVolumeClaim", name, spec=spec)
    made["metadata"]["annotations"] = {SELECTED_NODE: on} if on else {}
    return made


def claim(name, size, of="lvm", *, uid="", bound=False, annotations=None, **options):
    made = new_claim(name, size, of, **options)
    made["metadata"] |= {"namespace": "default", "uid": uid or name}
    made["metadata"]["annotations"] |= annotations or {}
    if bound:
        made["spec"]["volumeName"], made["status"] = f"pvc-{uid or name}", {"phase": "Bound"}
    return made


def volume(name, size, on="n1", of="lvm", *, phase="Bound", uid="", attributes=None, **spec):
    """The volume of the claim with that name. By default it is in the volume group a."""
    is_csi = of not in ("lvm", "named", "spdk", "ssd", "hdd", "mount")
    attributes = attributes or {"volumeType": "LVM", "vgName": "a"}
    made = made_up_volume(
        claim(name, size, of, uid=uid), on, CAPACITY_DRIVER if is_csi else OPEN_LOCAL, attributes
    )
    return made | {"spec": made["spec"] | spec, "status": {"phase": phase}}


def inline(size, group="a", **attributes):
    attributes = {"vgName": group, "size": size and f"{size}Gi"} | attributes
    return {
        "csi": {
            "driver": OPEN_LOCAL,
            "volumeAttributes": {key: text for key, text in attributes.items() if text},
        }
    }


def new_pod(name, *volumes, **spec):
    """Each volume is a claim's name, or a volume's source."""
    sources = [
        {"persistentVolumeClaim": {"claimName": each}} if isinstance(each, str) else each for each in volumes
    ]
    return builders.pod(
        name, volumes=[{"name": f"v{at}"} | source for at, source in enumerate(sources)], **spec
    )


def pod(name, *volumes, on="", phase="Pending"):
    made = new_pod(name, *volumes, nodeName=on)
    made["metadata"]["uid"] = name
    return made | {"status": {"phase": phase}}


def snapshot(name, source, read_only=True):
    version, parameters = "snapshot.storage.k8s.io/v1", {"csi.aliyun.com/readonly": str(read_only).lower()}
    spec = {"volumeSnapshotClassName": name, "source": {"persistentVolumeClaimName": source}}
    return [
        manifest(version, "VolumeSnapshotClass", name, parameters=parameters),
        manifest(version, "VolumeSnapshot", name, spec=spec),
    ]


def restore(name, size, source, of="lvm", **options):
    return claim(name, size, of, dataSource={"kind": "VolumeSnapshot", "name": source}, **options)
