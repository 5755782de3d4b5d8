"""Nodes. Heartbeats are left out, so they change no record and drop nothing from a cache."""

import msgspec

from moorage.cluster.node import CORDON, Node, Taint
from moorage.cluster.quantity import Quantity, parse_resources
from moorage.cluster.reading.meta import Metadata, Part


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class NodeStatus(Part, frozen=True):
    allocatable: dict[str, Quantity] | None = None
    capacity: dict[str, Quantity] | None = None


class NodeObject(Part, frozen=True):
    metadata: Metadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


def reduce_node(raw: bytes | msgspec.Raw) -> Node:
    node = msgspec.json.decode(raw, type=NodeObject)
    taints = [taint for taint in node.spec.taints or () if taint.effect != "PreferNoSchedule"]
    if node.spec.unschedulable and CORDON not in taints:
        taints.append(CORDON)
    allocatable = parse_resources(node.status.allocatable or node.status.capacity)
    devices = parse_resources(
        {name: each for name, each in (node.status.capacity or {}).items() if "/" in name}
    )
    return Node(
        name=node.metadata.name,
        labels=node.metadata.labels or {},
        annotations=node.metadata.small_annotations(),
        allocatable=allocatable,
        taints=tuple(taints),
        unhealthy_devices={
            name: missing
            for name, count in devices.items()
            if (missing := count - allocatable.get(name, 0)) > 0
        },
    )
