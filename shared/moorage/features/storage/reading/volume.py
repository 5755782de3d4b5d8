"""PersistentVolumes."""

import msgspec

from moorage.cluster.pod import NodeTerm
from moorage.cluster.quantity import Quantity
from moorage.cluster.reading.meta import MALFORMED, Identity, Metadata, Part
from moorage.cluster.reading.pod import CsiSource, NodeSelector
from moorage.cluster.record import object_key
from moorage.cluster.selector import Requirement
from moorage.cluster.timestamp import unix_time
from moorage.cluster.volumes import Volume
from moorage.features.storage.drivers import driver_of
from moorage.features.storage.reading.fields import READ_ONLY, modes, narrowest, storage_bytes
from moorage.features.storage.records import OPEN_LOCAL_DRIVERS

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_ALLOCATED = "csi.aliyun.com/pv-allocated"


class AllocatedAnnotation(Part, frozen=True):
    """Written by open-local's scheduler plugin, for volumes whose attributes name no pool."""

    vg_name: str = ""
    device_name: str = ""
    volume_type: str = ""


class VolumeNodeAffinity(Part, frozen=True):
    required: NodeSelector = NodeSelector()


class VolumeSpec(Part, frozen=True):
    capacity: dict[str, Quantity] | None = None
    storage_class_name: str = ""
    volume_mode: str | None = None
    access_modes: list[str] | None = None
    claim_ref: Identity | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    persistent_volume_reclaim_policy: str = "Retain"


class VolumeStatus(Part, frozen=True):
    phase: str = ""


class VolumeObject(Part, frozen=True):
    metadata: Metadata
    spec: VolumeSpec = VolumeSpec()
    status: VolumeStatus = VolumeStatus()

    def node_terms(self) -> tuple[NodeTerm, ...] | None:
        """A volume that is replicated over zones lists them in one label, as in `east__west`."""
        labels = self.metadata.labels or {}
        zones = tuple(
            Requirement(key, "In", tuple(labels[key].split("__"))) for key in _ZONE_LABELS if key in labels
        )
        return self.spec.node_affinity.required.reduce(zones) or ((NodeTerm(zones),) if zones else None)


_decode = msgspec.json.Decoder(VolumeObject).decode


def reduce_volume(raw: bytes | msgspec.Raw) -> Volume:
    volume = _decode(raw)
    meta, spec = volume.metadata, volume.spec
    terms = spec.node_affinity.required.node_selector_terms
    where = narrowest(terms[0].match_expressions or ()) if terms and spec.csi else None
    csi = spec.csi or CsiSource("")
    of_driver = csi.volume_attributes or {}
    attributes = of_driver if csi.driver in OPEN_LOCAL_DRIVERS else {}
    allocated = _allocated((meta.annotations or {}).get(_ALLOCATED) if spec.csi else None)
    volume_type = attributes.get("volumeType") or allocated.volume_type
    pools = {
        "LVM": allocated.vg_name or attributes.get("vgName"),
        "Device": allocated.device_name or attributes.get("Device"),
        "MountPoint": attributes.get("MountPoint"),
    }
    claim = spec.claim_ref
    return Volume(
        name=meta.name,
        size=storage_bytes(spec.capacity),
        node=where.values[0] if where else "",
        storage_class=spec.storage_class_name,
        type=volume_type,
        pool=pools.get(volume_type) or of_driver.get(driver_of(csi.driver).pool_attribute, ""),
        read_only=attributes.get(READ_ONLY) == "true",
        modes=modes(spec.volume_mode, spec.access_modes),
        claim=object_key(claim.namespace or "default", claim.name) if claim else "",
        claim_uid=claim.uid if claim else "",
        created=unix_time(meta.creation_timestamp),
        phase=volume.status.phase,
        released=volume.status.phase in ("Released", "Failed") or meta.deletion_timestamp is not None,
        retained=spec.persistent_volume_reclaim_policy != "Delete",
        node_terms=volume.node_terms(),
    )


def _allocated(annotation: str | None) -> AllocatedAnnotation:
    try:
        return msgspec.json.decode(annotation or "{}", type=AllocatedAnnotation)
    except MALFORMED:
        return AllocatedAnnotation()
