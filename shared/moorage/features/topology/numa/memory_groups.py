"""Works out which zones the kubelet's memory manager has grouped, and their free memory."""

from collections.abc import Iterator

from moorage.cluster.pinning import pins_of
from moorage.features.topology.numa.kubelet.admit import preferred_widths
from moorage.features.topology.numa.machine import (
    Machine,
    Mask,
    NodeState,
    Vector,
    Zones,
    holds,
    masks,
    only,
    vector,
)
from moorage.features.topology.numa.usage import ZoneUsage, kept_by
from moorage.features.topology.report import Report


def with_memory_groups(report: Report, machine: Machine, usage: ZoneUsage, free: Zones) -> NodeState:
    """Moorage's agent reports the groups. For another reporter they are worked out from the pods."""
    if not machine.memory:
        return NodeState(free, ((),) * len(free))
    positions = {zone.id: position for position, zone in enumerate(report.zones)}
    names = [machine.resources[each] for each in machine.memory]
    groups: list[Mask] = []
    for position, (zone, amounts) in enumerate(zip(report.zones, usage.amounts, strict=True)):
        group = tuple(
            sorted({position, *(positions[each] for each in zone.memory_group if each in positions)})
        )
        # A zone stays in its group although a block has taken nothing from it.
        in_use = any(amounts.get(name) or (zone.memory_group and name in amounts) for name in names)
        groups.append(group if in_use else ())
    if report.threads_per_core or machine.policy == "single-numa-node":
        return NodeState(free, tuple(groups))
    used = tuple(only(vector(machine.resources, amounts), machine.memory) for amounts in usage.amounts)
    for need, width in _wide_containers(machine, usage):
        for mask in masks(len(free), width):
            if all(groups[zone] == (zone,) and _shows(machine, used, zone, need) for zone in mask):
                groups = [mask if zone in mask else group for zone, group in enumerate(groups)]
                free = _counted_once(machine, usage, used, free, mask)
                break
    return NodeState(free, tuple(groups))


def _wide_containers(machine: Machine, usage: ZoneUsage) -> Iterator[tuple[Vector, int]]:
    """The memory of each container that was given several zones, and how many."""
    for pod, _ in usage.reported:
        needs = [vector(machine.resources, dict(pins.amounts)) for pins in pins_of(pod) if pins.lasts]
        for need in [vector(machine.resources, kept_by(pod))] if machine.scope == "pod" else needs:
            memory = only(need, machine.memory)
            width = max(preferred_widths(machine, memory if machine.policy == "none" else need), default=0)
            if width > 1 and any(memory):
                yield memory, width


def _shows(machine: Machine, used: Zones, zone: int, need: Vector) -> bool:
    """Reporters charge a block in full to each of its zones, up to what the zone has."""
    return holds(used, (zone,), tuple(map(min, need, machine.sizes[zone])))


def _counted_once(machine: Machine, usage: ZoneUsage, used: Zones, free: Zones, group: Mask) -> Zones:
    """What is free once the group's blocks are charged to its zones in turn, as the kubelet does."""
    zones = [list(zone) for zone in free]
    for each in machine.memory:
        taken = max(used[zone][each] for zone in group)
        if all(used[zone][each] >= machine.sizes[zone][each] for zone in group):
            # Every zone shows as full, so the group has what the pods hold and no other zone shows.
            total = sum(kept_by(pod).get(machine.resources[each], 0) for pod, _ in usage.reported)
            elsewhere = sum(
                amounts[each] for zone, amounts in enumerate(used) if zone not in group and free[zone][each]
            )
            taken = max(taken, total - elsewhere)
        for zone in group:
            size = machine.sizes[zone][each]
            zones[zone][each], taken = max(0, size - taken), max(0, taken - size)
    return tuple(map(tuple, zones))
