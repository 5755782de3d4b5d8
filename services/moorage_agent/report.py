"""Builds a CustomNodeResource's contents from what was read. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from moorage.cluster.quantity import Resources, format_amount, is_memory
from moorage.features.topology import keys
from moorage_agent.attributes import attributes_of
from moorage_agent.messages import Device, Holdings
from moorage_agent.reading import Reading
from moorage_agent.sysfs import NumaNode

Zone = dict[str, Any]


def annotations_of(reading: Reading) -> dict[str, str | None]:
    """None removes an annotation."""
    pinned = frozenset().union(*(holdings.cpus for holdings in reading.consumers.values()))
    managers = {keys.MANAGER.format(resource): policy for resource, policy in reading.managers.items()}
    return {
        **managers,
        keys.GUARANTEED_CPUS: str(len(pinned)),
        keys.THREADS_PER_CORE: str(reading.threads_per_core),
        keys.POLICY_OPTIONS: ",".join(reading.policy_options) or None,
        keys.CHECKPOINTS: ",".join(reading.checkpoints) or None,
    }


def zones_of(reading: Reading, zone_types: Mapping[str, str]) -> list[Zone]:
    sockets: dict[int, list[Zone]] = {}
    for node in reading.nodes:
        # Some machines have dozens of NUMA nodes with nothing that the kubelet could assign.
        if node.cpus or _on_node(reading.allocatable, node):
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
    for name, count in _on_node(Holdings(devices=tuple(reading.unhealthy_devices)), node).items():
        capacity[name], allocatable[name] = capacity.get(name, 0) + count, allocatable.get(name, 0)
    allocations = {
        consumer: _allocation(holdings, node, allocatable, reading.unhealthy_devices)
        for consumer, holdings in reading.consumers.items()
    }
    known = [each.id for each in reading.nodes]
    children = [
        _device_zone(device, zone_types[device.resource], reading)
        for device in reading.allocatable.devices
        if device.resource in zone_types
        and next((each for each in device.nodes if each in known), None) == node.id
    ]
    return _zone("Numa", str(node.id), capacity, allocatable, allocations) | _present(
        attributes=attributes_of(node, reading),
        children=_sorted(children),
    )


def _allocation(
    holdings: Holdings, node: NumaNode, allocatable: Resources, unhealthy: Sequence[Device]
) -> Resources:
    """What one consumer takes from the node's allocatable amounts, which leave out unhealthy devices."""
    # A block over several nodes comes with no split, so each is charged all of it, up to what it has.
    amounts = {
        name: min(value, allocatable.get(name, value)) if is_memory(name) else value
        for name, value in _on_node(holdings, node).items()
    }
    broken = {(device.resource, device.id) for device in unhealthy}
    for device in holdings.devices:
        if node.id in device.nodes and (device.resource, device.id) in broken:
            amounts[device.resource] -= 1
    return amounts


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
