"""The Kubernetes resources that local storage watches."""

from moorage.cluster.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from moorage.features.storage.reading.capacity import reduce_capacity
from moorage.features.storage.reading.claim import reduce_claim
from moorage.features.storage.reading.classes import (
    reduce_csi_driver,
    reduce_snapshot,
    reduce_snapshot_class,
    reduce_storage_class,
)
from moorage.features.storage.reading.lvm_node import reduce_lvm_node
from moorage.features.storage.reading.report import reduce_report
from moorage.features.storage.reading.volume import reduce_volume
from moorage.features.storage.records import (
    CAPACITIES,
    CSI_DRIVERS,
    LVM_NODES,
    REPORTS,
    SNAPSHOT_CLASSES,
    SNAPSHOTS,
)
from moorage.kube.resource import Resource

_STORAGE = "storage.k8s.io/v1"
_SNAPSHOT = "snapshot.storage.k8s.io/v1"

STORAGE_RESOURCES: tuple[Resource, ...] = (
    Resource(STORAGE_CLASSES, _STORAGE, "StorageClass", reduce_storage_class, namespaced=False),
    Resource(CSI_DRIVERS, _STORAGE, "CSIDriver", reduce_csi_driver, namespaced=False),
    Resource(CLAIMS, "v1", "PersistentVolumeClaim", reduce_claim),
    Resource(VOLUMES, "v1", "PersistentVolume", reduce_volume, namespaced=False),
    # Optional because Kubernetes serves this version only from 1.24.
    Resource(CAPACITIES, _STORAGE, "CSIStorageCapacity", reduce_capacity, optional=True),
    Resource(SNAPSHOTS, _SNAPSHOT, "VolumeSnapshot", reduce_snapshot, optional=True),
    Resource(
        SNAPSHOT_CLASSES,
        _SNAPSHOT,
        "VolumeSnapshotClass",
        reduce_snapshot_class,
        namespaced=False,
        optional=True,
    ),
    Resource(
        REPORTS,
        "csi.aliyun.com/v1alpha1",
        "NodeLocalStorage",
        reduce_report,
        namespaced=False,
        optional=True,
    ),
    Resource(LVM_NODES, "local.openebs.io/v1alpha1", "LVMNode", reduce_lvm_node, optional=True),
)
