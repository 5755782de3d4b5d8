"""A node's fixed NUMA layout, and the steps in which its kubelet would admit a pod."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, eq=False)
class Machine:
    """Nodes that are alike share one, and so share the plans made for it."""

    policy: TopologyPolicy
    scope: Scope
    resources: tuple[str, ...]
    """Those that the kubelet aligns."""
    sizes: Zones
    """As the kubelet measures an empty machine: reserved CPUs count, and reserved memory does not."""
    memory: tuple[int, ...]
    """The positions of memory and huge pages in a vector."""

    def vector(self, amounts: Mapping[str, int]) -> Vector:
        return tuple(amounts.get(resource, 0) for resource in self.resources)


def machine_of(report: Report) -> Machine:
    resources = tuple(report.aligned())
    sizes = tuple(
        tuple((zone.allocatable if is_memory(name) else zone.capacity).get(name, 0) for name in resources)
        for zone in report.zones
    )
    return _shared(report.policy, report.scope, resources, sizes)


@lru_cache(maxsize=8192)
def _shared(policy: TopologyPolicy, scope: Scope, resources: tuple[str, ...], sizes: Zones) -> Machine:
    memory = tuple(position for position, name in enumerate(resources) if is_memory(name))
    return Machine(policy, scope, resources, sizes, memory)


@lru_cache(maxsize=32768)
def plan(machine: Machine, containers: tuple[Pins, ...]) -> tuple[Step, ...]:
    """Empty if this kubelet aligns nothing that the pod asks for."""
    if machine.scope == "pod":
        containers = (Pins(tuple(at_once(containers).items())),)
    steps = []
    reusable = dict.fromkeys(set(range(len(machine.resources))).difference(machine.memory), 0)
    for pins in containers:
        need = machine.vector(dict(pins.amounts))
        if any(need):
            leads = not pins.lasts and any(need[each] for each in reusable)
            follows = any(need[each] and left for each, left in reusable.items())
            steps.append(Step(need, _width(machine, need), pins.lasts, leads, follows))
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
    return {fewest_zones(machine.sizes, part) for part in _by_manager(machine, need)}


def _width(machine: Machine, need: Vector) -> int:
    if machine.policy not in ("restricted", "single-numa-node"):
        return fewest_zones(machine.sizes, need)
    # One set of zones has to be the narrowest possible for every manager.
    width, *others = widths(machine, need)
    return 0 if others or (width > 1 and machine.policy == "single-numa-node") else width


def _by_manager(machine: Machine, need: Vector) -> Iterator[Vector]:
    """Memory and huge pages are judged together, and every other resource alone."""
    positions = range(len(need))
    for group in (machine.memory, *((each,) for each in positions if each not in machine.memory)):
        if any(need[each] for each in group):
            yield tuple(need[each] if each in group else 0 for each in positions)
