"""CSIStorageCapacity."""

import msgspec

from moorage.cluster.quantity import Quantity, amount
from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.selector import tells_nodes_apart
from moorage.cluster.timestamp import unix_time
from moorage.features.storage.reading.fields import narrowest
from moorage.features.storage.records import Capacity


class CapacityWrite(Part, frozen=True):
    time: str | None = None


class History(Part, frozen=True):
    managed_fields: list[CapacityWrite] | None = None


class CapacityObject(Part, frozen=True):
    storage_class_name: str
    metadata: History = History()
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


_decode = msgspec.json.Decoder(CapacityObject).decode


def reduce_capacity(raw: bytes | msgspec.Raw) -> Capacity:
    found = _decode(raw)
    if found.node_topology is None:
        return Capacity(found.storage_class_name)
    topology = found.node_topology.reduce()
    where = narrowest(topology)
    return Capacity(
        storage_class=found.storage_class_name,
        topology=topology,
        anchors=where.values if where else ("",),
        per_node=where is not None and tells_nodes_apart(where),
        free=_bytes(found.capacity),
        largest=_bytes(found.maximum_volume_size),
        published=max((unix_time(write.time) for write in found.metadata.managed_fields or ()), default=0),
    )


def _bytes(quantity: Quantity | None) -> int | None:
    return None if quantity is None else max(0, amount("storage", quantity))
