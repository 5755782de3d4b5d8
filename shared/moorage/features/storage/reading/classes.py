"""StorageClass, CSIDriver, VolumeSnapshotClass and VolumeSnapshot."""

import msgspec

from moorage.cluster.pod import NodeTerm
from moorage.cluster.reading.meta import Identity, Part
from moorage.cluster.selector import Requirement
from moorage.cluster.volumes import StorageClass
from moorage.features.storage.drivers import driver_of
from moorage.features.storage.reading.fields import READ_ONLY
from moorage.features.storage.records import CsiDriver, Snapshot, SnapshotClass


class TopologyValues(Part, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class AllowedTopology(Part, frozen=True):
    match_label_expressions: list[TopologyValues] | None = None

    def reduce(self) -> NodeTerm:
        expressions = self.match_label_expressions or ()
        return NodeTerm(tuple(Requirement(each.key, "In", each.values) for each in expressions))


class StorageClassObject(Part, frozen=True):
    metadata: Identity
    provisioner: str
    parameters: dict[str, str] | None = None
    volume_binding_mode: str = "Immediate"
    allowed_topologies: list[AllowedTopology] | None = None


class DriverSpec(Part, frozen=True):
    storage_capacity: bool | None = None


class DriverObject(Part, frozen=True):
    spec: DriverSpec = DriverSpec()


class SnapshotSource(Part, frozen=True):
    persistent_volume_claim_name: str | None = None


class SnapshotSpec(Part, frozen=True):
    source: SnapshotSource = SnapshotSource()
    volume_snapshot_class_name: str | None = None


class SnapshotObject(Part, frozen=True):
    spec: SnapshotSpec = SnapshotSpec()


class SnapshotClassObject(Part, frozen=True):
    parameters: dict[str, str] | None = None


def reduce_storage_class(raw: bytes | msgspec.Raw) -> StorageClass:
    found = msgspec.json.decode(raw, type=StorageClassObject)
    settings = driver_of(found.provisioner).read_class(found.metadata.name, found.parameters or {})
    return StorageClass(
        name=found.metadata.name,
        provisioner=found.provisioner,
        waits=found.volume_binding_mode == "WaitForFirstConsumer",
        parameters=settings.parameters,
        backing=settings.backing,
        thin=settings.thin,
        topology_key=settings.topology_key,
        node_terms=tuple(each.reduce() for each in found.allowed_topologies or ()) or None,
    )


def reduce_csi_driver(raw: bytes | msgspec.Raw) -> CsiDriver:
    return CsiDriver(bool(msgspec.json.decode(raw, type=DriverObject).spec.storage_capacity))


def reduce_snapshot(raw: bytes | msgspec.Raw) -> Snapshot:
    spec = msgspec.json.decode(raw, type=SnapshotObject).spec
    return Snapshot(spec.volume_snapshot_class_name or "", spec.source.persistent_volume_claim_name or "")


def reduce_snapshot_class(raw: bytes | msgspec.Raw) -> SnapshotClass:
    parameters = msgspec.json.decode(raw, type=SnapshotClassObject).parameters or {}
    return SnapshotClass(parameters.get(READ_ONLY) == "true")
