"""A node's fixed NUMA layout, and the steps in which its kubelet would admit a pod."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, islice
from operator import ge
from typing import NamedTuple

from moorage.model.topology.pinning import Pins, at_once
from moorage.model.topology.report import Report, Scope, TopologyPolicy, is_memory

Vector = tuple[int, ...]
"""An amount of each of a machine's resources."""
Zones = tuple[Vector, ...]
"""A vector for each zone."""
Mask = tuple[int, ...]
"""Some zones, by position."""

MOST_MASKS = 1024
"""Of one width. That is all of them up to 12 zones, and a kubelet refuses more than 8 by default."""


class Step(NamedTuple):
    """What the kubelet aligns in one go: a container, or a whole pod."""

    need: Vector
    width: int
    """How many zones it must get. 0 if the kubelet would refuse it even with no other pod."""
    lasts: bool = True
    leads: bool = False
    """An init container whose CPUs or devices later containers reuse."""
    follows: bool = False
    """It reuses them, so its zones must include that container's."""


class Machine(NamedTuple):
    policy: TopologyPolicy
    scope: Scope
    resources: tuple[str, ...]
    """Those that the kubelet aligns."""
    sizes: Zones
    """As the kubelet measures an empty machine: reserved CPUs count, and reserved memory does not."""
    memory: tuple[int, ...]
    """The positions of memory and huge pages in a vector."""


def machine_of(report: Report) -> Machine:
    resources = tuple(report.aligned())
    memory = tuple(position for position, name in enumerate(resources) if is_memory(name))
    sizes = tuple(
        tuple(
            (zone.allocatable if each in memory else zone.capacity).get(name, 0)
            for each, name in enumerate(resources)
        )
        for zone in report.zones
    )
    return Machine(report.policy, report.scope, resources, sizes, memory)


def vector(resources: Sequence[str], amounts: Mapping[str, int]) -> Vector:
    return tuple(amounts.get(resource, 0) for resource in resources)


def plan(machine: Machine, containers: tuple[Pins, ...]) -> tuple[Step, ...]:
    """Empty if this kubelet aligns nothing that the pod asks for."""
    steps = _narrow_steps(machine.resources, machine.scope, containers)
    for step in steps:
        if not one_holds(machine.sizes, step.need):
            return tuple([Step(each.need, _width(machine, each.need), *each[2:]) for each in steps])
    return steps


@lru_cache(maxsize=8192)
def _narrow_steps(resources: tuple[str, ...], scope: Scope, containers: tuple[Pins, ...]) -> tuple[Step, ...]:
    """As if one zone held each. Most nodes share these, although no two have quite the same memory."""
    if scope == "pod":
        containers = (Pins(tuple(at_once(containers).items())),)
    steps = []
    reusable = {position: 0 for position, name in enumerate(resources) if not is_memory(name)}
    for pins in containers:
        need = vector(resources, dict(pins.amounts))
        if any(need):
            leads = not pins.lasts and any(need[each] for each in reusable)
            follows = any(need[each] and left for each, left in reusable.items())
            steps.append(Step(need, 1, pins.lasts, leads, follows))
            for each, left in reusable.items():
                reusable[each] = max(0, left - need[each]) if pins.lasts else max(left, need[each])
    return tuple(steps)


@lru_cache(maxsize=256)
def masks(zones: int, width: int) -> Sequence[Mask]:
    """In the kubelet's order of preference, which is that of their bits read as a number."""
    return sorted(islice(combinations(range(zones), width), MOST_MASKS), key=lambda mask: mask[::-1])


def holds(zones: Zones, mask: Mask, need: Vector) -> bool:
    if len(mask) == 1:
        return all(map(ge, zones[mask[0]], need))
    return all(map(ge, map(sum, zip(*(zones[each] for each in mask), strict=True)), need))


def one_holds(zones: Zones, need: Vector) -> bool:
    for zone in zones:  # noqa: SIM110  A generator would double the cost of the most frequent check.
        if all(map(ge, zone, need)):
            return True
    return False


def fewest_zones(zones: Zones, need: Vector) -> int:
    """0 if all together are too few."""
    count = len(zones)
    if not count or not holds(zones, tuple(range(count)), need):
        return 0
    return next(
        width
        for width in range(1, count + 1)
        if any(holds(zones, mask, need) for mask in masks(count, width))
    )


def widths(machine: Machine, need: Vector) -> set[int]:
    """The fewest zones of the empty machine that each of the kubelet's managers would settle for."""
    return {fewest_zones(machine.sizes, part) for part in _by_manager(machine.memory, need)}


def _width(machine: Machine, need: Vector) -> int:
    if machine.policy == "single-numa-node":
        return int(all(one_holds(machine.sizes, part) for part in _by_manager(machine.memory, need)))
    if machine.policy != "restricted":
        return fewest_zones(machine.sizes, need)
    # One set of zones has to be the narrowest possible for every manager.
    width, *others = widths(machine, need)
    return 0 if others else width


@lru_cache(maxsize=1024)
def _by_manager(memory: tuple[int, ...], need: Vector) -> Sequence[Vector]:
    """Memory and huge pages are judged together, and every other resource alone."""
    positions = range(len(need))
    return [
        tuple(need[each] if each in group else 0 for each in positions)
        for group in (memory, *((each,) for each in positions if each not in memory))
        if any(need[each] for each in group)
    ]
