"""PersistentVolumeClaims."""

import uuid

import msgspec

from moorage.cluster.quantity import Quantity
from moorage.cluster.reading.meta import MALFORMED, Metadata, Part
from moorage.cluster.reading.requests import ResourceRequirements
from moorage.cluster.volumes import Claim, Recorded
from moorage.features.storage.reading.fields import modes, storage_bytes
from moorage.features.storage.records import SELECTED_NODE

ALLOCATION = "moorage.dev/allocation"
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_INFEASIBLE = ("ControllerResizeInfeasible", "ControllerResizeFailed")
"""Kubernetes has used both names."""


class DataSource(Part, frozen=True):
    kind: str = ""
    name: str = ""


class ClaimSpec(Part, frozen=True):
    storage_class_name: str | None = None
    resources: ResourceRequirements = ResourceRequirements()
    volume_name: str = ""
    volume_mode: str | None = None
    access_modes: list[str] | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None


class ClaimStatus(Part, frozen=True):
    phase: str = "Pending"
    capacity: dict[str, Quantity] | None = None
    allocated_resources: dict[str, Quantity] | None = None
    allocated_resource_statuses: dict[str, str] | None = None

    def refuses_expansion_to(self, size: int) -> bool:
        """The resizer tries again if the claim's owner asks for another size than the one that failed."""
        status = (self.allocated_resource_statuses or {}).get("storage")
        return status in _INFEASIBLE and storage_bytes(self.allocated_resources) in (0, size)


class ClaimObject(Part, frozen=True):
    metadata: Metadata
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


_decode = msgspec.json.Decoder(ClaimObject).decode


def reduce_claim(raw: bytes | msgspec.Raw) -> Claim:
    claim = _decode(raw)
    meta, spec, annotations = claim.metadata, claim.spec, claim.metadata.annotations or {}
    namespace = meta.namespace or "default"
    size = storage_bytes(spec.resources.requests) or storage_bytes(spec.resources.limits)
    return Claim(
        namespace=namespace,
        name=meta.name,
        uid=meta.uid or str(uuid.uuid5(uuid.NAMESPACE_URL, f"claim:{namespace}/{meta.name}")),
        version=meta.resource_version,
        storage_class=annotations.get(_BETA_CLASS) or spec.storage_class_name or "",
        size=size,
        phase=claim.status.phase,
        volume=spec.volume_name,
        selected_node=annotations.get(SELECTED_NODE, ""),
        snapshot=spec.data_source.name
        if spec.data_source and spec.data_source.kind == "VolumeSnapshot"
        else "",
        has_source=bool(spec.data_source or spec.data_source_ref),
        modes=modes(spec.volume_mode, spec.access_modes),
        recorded=_recorded(annotations.get(ALLOCATION)),
        deleting=meta.deletion_timestamp is not None,
        capacity=storage_bytes(claim.status.capacity),
        expansion_refused=claim.status.refuses_expansion_to(size),
    )


def _recorded(annotation: str | None) -> Recorded | None:
    try:
        return msgspec.json.decode(annotation, type=Recorded) if annotation else None
    except MALFORMED:
        return None
