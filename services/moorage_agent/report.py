"""Builds a CustomNodeResource's contents from what was read. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moorage.model.quantity import Resources, format_amount
from moorage.model.topology import keys
from moorage.model.topology.report import PINNING, is_memory
from moorage_agent.messages import Device, Holdings
from moorage_agent.settings import ReadingError
from moorage_agent.sysfs import NumaNode

Zone = dict[str, Any]


@dataclass(frozen=True)
class Reading:
    nodes: Sequence[NumaNode]
    allocatable: Holdings
    consumers: Mapping[str, Holdings]
    managers: Mapping[str, str]
    topology_policy: str | None = None
    """None if it is not reported."""

    def pins(self, resource: str) -> bool:
        return self.managers[resource] == PINNING[resource]


def validate(reading: Reading, required: Iterable[str]) -> None:
    """Raises ReadingError if the kubelet has yet to offer something that it should."""
    offered = {each.resource for each in reading.allocatable.memory}
    offered |= {each.resource for each in reading.allocatable.devices} | (
        {"cpu"} if reading.allocatable.cpus else set()
    )
    for resource in required:
        manager = "memory" if is_memory(resource) else resource
        if resource not in offered and (manager not in PINNING or reading.pins(manager)):
            raise ReadingError(
                f"the kubelet has no allocatable {resource}, which --need-validation-resources names"
            )
    pinnable = reading.allocatable.cpus.union(*(holdings.cpus for holdings in reading.consumers.values()))
    if unknown := pinnable.difference(*(node.cpus for node in reading.nodes)):
        raise ReadingError(
            f"the kubelet names CPU {min(unknown)}, which is in none of the NUMA nodes in sysfs"
        )


def annotations_of(reading: Reading) -> dict[str, str]:
    pinned = frozenset().union(*(holdings.cpus for holdings in reading.consumers.values()))
    managers = {keys.MANAGER.format(resource): policy for resource, policy in reading.managers.items()}
    return managers | {keys.GUARANTEED_CPUS: str(len(pinned))}


def zones_of(reading: Reading, zone_types: Mapping[str, str]) -> list[Zone]:
    sockets: dict[int, list[Zone]] = {}
    for node in reading.nodes:
        sockets.setdefault(node.socket, []).append(_numa_zone(node, reading, zone_types))
    return _sorted(
        {"type": "Socket", "name": str(socket), "children": _sorted(zones)}
        for socket, zones in sockets.items()
    )


def _numa_zone(node: NumaNode, reading: Reading, zone_types: Mapping[str, str]) -> Zone:
    offered = _on_node(reading.allocatable, node)
    devices = {name: count for name, count in offered.items() if name != "cpu" and not is_memory(name)}
    capacity = {"cpu": 1000 * len(node.cpus), **node.memory, **devices}
    allocatable = dict(capacity)
    for name in capacity:
        if name not in devices and reading.pins("cpu" if name == "cpu" else "memory"):
            allocatable[name] = offered.get(name, 0)
    # A block over several nodes comes with no split, so each is charged all of it, up to what it has.
    allocations = {
        consumer: {
            name: min(value, allocatable.get(name, value)) if is_memory(name) else value
            for name, value in _on_node(holdings, node).items()
        }
        for consumer, holdings in reading.consumers.items()
    }
    known = [each.id for each in reading.nodes]
    children = [
        _device_zone(device, zone_types[device.resource], reading)
        for device in reading.allocatable.devices
        if device.resource in zone_types
        and next((each for each in device.nodes if each in known), None) == node.id
    ]
    distances = ",".join(f"{to}={distance}" for to, distance in node.distances.items() if to in known)
    return _zone("Numa", str(node.id), capacity, allocatable, allocations) | _present(
        attributes=[{"name": keys.DISTANCES, "value": distances}] if distances else [],
        children=_sorted(children),
    )


def _device_zone(device: Device, zone_type: str, reading: Reading) -> Zone:
    one = {device.resource: 1}
    users = {
        consumer: one
        for consumer, holdings in reading.consumers.items()
        if any((each.resource, each.id) == (device.resource, device.id) for each in holdings.devices)
    }
    return _zone(zone_type, device.id, one, one, users)


def _on_node(holdings: Holdings, node: NumaNode) -> Resources:
    """Like the kubelet, this passes over a NUMA node that a device plugin names but the machine lacks."""
    amounts = Counter(device.resource for device in holdings.devices if node.id in device.nodes)
    amounts["cpu"] = 1000 * len(holdings.cpus & node.cpus)
    for block in holdings.memory:
        if node.id in block.nodes:
            amounts[block.resource] += block.size
    return dict(+amounts)


def _zone(
    kind: str, name: str, capacity: Resources, allocatable: Resources, allocations: Mapping[str, Resources]
) -> Zone:
    held = [
        {"consumer": who, "requests": _quantities(what)} for who, what in sorted(allocations.items()) if what
    ]
    resources = {"capacity": _quantities(capacity), "allocatable": _quantities(allocatable)}
    return {"type": kind, "name": name, "resources": resources} | _present(allocations=held)


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_amount(name, value) for name, value in sorted(amounts.items())}


def _present(**fields: list[Any]) -> Zone:
    return {name: value for name, value in fields.items() if value}


def _sorted(zones: Iterable[Zone]) -> list[Zone]:
    return sorted(zones, key=lambda zone: (zone["type"], zone["name"]))
