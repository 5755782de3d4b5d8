"""A node's NUMA layout and what is free in it, in the form that the model of the kubelet computes with."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, islice
from operator import ge
from typing import NamedTuple

from moorage.cluster.node import Node
from moorage.cluster.quantity import is_memory
from moorage.features.topology.report import Report, Scope, TopologyPolicy

Vector = tuple[int, ...]
"""An amount of each of a machine's resources."""
Zones = tuple[Vector, ...]
"""A vector for each zone."""
Mask = tuple[int, ...]
"""Some zones, by position. The kubelet calls this a NUMA affinity."""

MILLICORES = 1000
MAX_MASKS = 1024
"""The most masks of one width that are tried: all up to 12 zones. A kubelet allows 8 by default."""
UNKNOWN_DISTANCE = 255


class Machine(NamedTuple):
    """What does not change as pods come and go."""

    policy: TopologyPolicy
    scope: Scope
    resources: tuple[str, ...]
    """The resources that the kubelet aligns."""
    sizes: Zones
    """An empty machine as the kubelet measures it: with reserved CPUs, and without reserved memory."""
    cpu: int | None
    """The position of CPUs in a vector, if the CPU manager can fail a pod."""
    memory: tuple[int, ...]
    """The positions of memory and huge pages, if the memory manager can fail a pod."""
    devices: tuple[int, ...]
    """All other positions."""
    unlocated_devices: Vector
    """Unhealthy devices that the Node counts, and that the report puts in no zone."""
    threads_per_core: int
    """The number of threads in a core, or 0 if the report does not say."""
    options: tuple[str, ...]
    """The policy options of the CPU manager and the topology manager."""
    sockets: tuple[str, ...]
    """The socket of each zone."""
    distances: Zones
    """The distances between zones. They are kept only under `prefer-closest-numa-nodes`."""

    @property
    def requires_alignment(self) -> bool:
        return self.policy in ("restricted", "single-numa-node")


class NodeState(NamedTuple):
    """What the kubelet's managers have not assigned."""

    free: Zones
    memory_groups: tuple[Mask, ...]
    """The zones that each zone's pinned memory lies in: none, itself, or a group."""
    cores: tuple[tuple[int, ...], ...] = ()
    """The free threads of each zone's cores that have any. It is empty if a core has one thread."""


def machine_of(report: Report, node: Node) -> Machine:
    resources, enforced = tuple(report.aligned()), report.enforced()
    cpu = resources.index("cpu") if "cpu" in enforced else None
    memory = tuple(each for each, name in enumerate(resources) if is_memory(name) and name in enforced)
    columns = [_sizes(report, node, name) for name in resources]
    return Machine(
        policy=report.policy,
        scope="container" if report.policy == "none" else report.scope,
        resources=resources,
        sizes=tuple(tuple(sizes[zone] for sizes, _ in columns) for zone in range(len(report.zones))),
        cpu=cpu,
        memory=memory,
        devices=tuple(each for each in range(len(resources)) if each != cpu and each not in memory),
        unlocated_devices=tuple(unlocated for _, unlocated in columns),
        threads_per_core=report.threads_per_core,
        options=report.policy_options,
        sockets=tuple(zone.socket or f"of zone {zone.id}" for zone in report.zones),
        distances=distances_of(report) if "prefer-closest-numa-nodes" in report.policy_options else (),
    )


def _sizes(report: Report, node: Node, resource: str) -> tuple[list[int], int]:
    """Each zone's size in one resource, and how many unhealthy devices those sizes leave out."""
    capacity = [zone.capacity.get(resource, 0) for zone in report.zones]
    allocatable = [zone.allocatable.get(resource, 0) for zone in report.zones]
    if "/" not in resource:
        return allocatable if is_memory(resource) else capacity, 0
    unhealthy = node.unhealthy_devices.get(resource, 0)
    if resource in node.allocatable and sum(capacity) > node.allocatable[resource] + unhealthy:
        return allocatable, unhealthy  # The report still counts a device that its plugin has withdrawn.
    return capacity, max(0, unhealthy - (sum(capacity) - sum(allocatable)))


def distances_of(report: Report) -> Zones:
    zones = report.zones
    return tuple(tuple(one.distances.get(other.id, UNKNOWN_DISTANCE) for other in zones) for one in zones)


def total_distance(distances: Zones, mask: Mask) -> int:
    return sum(distances[one][other] for one in mask for other in mask)


def vector(resources: Sequence[str], amounts: Mapping[str, int]) -> Vector:
    return tuple(amounts.get(resource, 0) for resource in resources)


def only(need: Vector, positions: Sequence[int]) -> Vector:
    """The vector with 0 at every other position."""
    return tuple([amount if each in positions else 0 for each, amount in enumerate(need)])


@lru_cache(maxsize=256)
def masks(zones: int, width: int) -> Sequence[Mask]:
    """The sets of zones in the kubelet's order of preference, that of their bits read as a number."""
    return sorted(islice(combinations(range(zones), width), MAX_MASKS), key=lambda mask: mask[::-1])


def all_masks(zones: int) -> Iterator[Mask]:
    """The narrowest come first."""
    for width in range(1, zones + 1):
        yield from masks(zones, width)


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
    """How many zones it takes to hold `need`, or 0 if all of them together are too small."""
    if one_holds(zones, need):
        return 1
    if not zones or not holds(zones, tuple(range(len(zones))), need):
        return 0
    return next(len(mask) for mask in all_masks(len(zones)) if holds(zones, mask, need))
