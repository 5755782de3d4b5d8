"""The messages of the kubelet's pod-resources API, with the fields that the agent reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from moorage.protobuf import message_class, message_pool

# The field numbers are the protocol's, and the names are ours.
_SCHEMA = {
    "Listing": {1: "pods Pod[]"},
    "Allocatable": {1: "devices Devices[]", 2: "cpus int[]", 3: "memory Memory[]"},
    "Pod": {1: "name string", 2: "namespace string", 3: "containers Container[]"},
    "Container": {2: "devices Devices[]", 3: "cpus int[]", 4: "memory Memory[]"},
    "Devices": {1: "resource string", 2: "ids string[]", 3: "topology Topology"},
    "Memory": {1: "resource string", 2: "size uint", 3: "topology Topology"},
    "Topology": {1: "nodes NumaNode[]"},
    "NumaNode": {1: "id int"},
}
_POOL = message_pool(_SCHEMA, "proto3")


@dataclass(frozen=True, order=True)
class Device:
    resource: str
    id: str
    nodes: tuple[int, ...]
    """The device's NUMA nodes. It may have none."""


@dataclass(frozen=True, order=True)
class MemoryBlock:
    resource: str
    size: int
    nodes: tuple[int, ...]


@dataclass(frozen=True)
class Holdings:
    """What a pod has, or the kubelet offers. It is sorted, since replies come in no fixed order."""

    cpus: frozenset[int] = frozenset()
    memory: tuple[MemoryBlock, ...] = ()
    devices: tuple[Device, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.cpus or self.memory or self.devices)


Listing = dict[tuple[str, str], Holdings]
"""Each pod's holdings, by namespace and name. The kubelet gives no UID."""


def decode_allocatable(reply: bytes) -> Holdings:
    """Raises protobuf's DecodeError."""
    return _holdings([message_class(_POOL, "Allocatable").FromString(reply)])


def decode_listing(reply: bytes) -> Listing:
    """Raises protobuf's DecodeError."""
    pods = message_class(_POOL, "Listing").FromString(reply).pods
    return {(pod.namespace, pod.name): _holdings(pod.containers) for pod in pods}


def _holdings(parts: list[Any]) -> Holdings:
    # A device has an entry for each of its NUMA nodes.
    devices: dict[tuple[str, str], set[int]] = {}
    for entry in (entry for part in parts for entry in part.devices):
        for device in entry.ids:
            devices.setdefault((entry.resource, device), set()).update(_nodes(entry))
    blocks = (block for part in parts for block in part.memory)
    return Holdings(
        frozenset(cpu for part in parts for cpu in part.cpus),
        tuple(
            sorted(MemoryBlock(block.resource, block.size, tuple(sorted(_nodes(block)))) for block in blocks)
        ),
        tuple(sorted(Device(*device, tuple(sorted(nodes))) for device, nodes in devices.items())),
    )


def _nodes(entry: Any) -> Iterator[int]:
    return (node.id for node in entry.topology.nodes)
