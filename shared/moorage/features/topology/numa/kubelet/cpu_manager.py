"""The CPU manager's `static` policy. Amounts here are whole CPUs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorage.features.topology.numa.kubelet.device_manager import narrowest, take_from_any
from moorage.features.topology.numa.kubelet.topology_manager import ResourceHints
from moorage.features.topology.numa.machine import MILLICORES, Machine, Mask

Threads = tuple[tuple[int, ...], ...]
"""The free threads of each core of each zone. Cores are in the order of their IDs."""


class CpuPool(NamedTuple):
    """The CPUs that the pod's next container can get."""

    available: Threads
    """The free CPUs and the reusable ones."""
    reusable: Threads
    """The CPUs of the pod's init containers that no lasting container has taken. They stay with the pod."""

    def free(self) -> Threads:
        return tuple(
            tuple([threads - held for threads, held in zip(*zone, strict=True) if threads > held])
            for zone in zip(self.available, self.reusable, strict=True)
        )


def pool_of(free: Threads) -> CpuPool:
    return CpuPool(free, tuple((0,) * len(zone) for zone in free))


def zone_sizes(machine: Machine) -> list[int]:
    assert machine.cpu is not None
    return [zone[machine.cpu] // MILLICORES for zone in machine.sizes]


def hints(machine: Machine, request: int, pool: CpuPool) -> ResourceHints:
    """A hint must include every reusable CPU, and has only zones with CPUs."""
    sizes, available = zone_sizes(machine), list(map(sum, pool.available))
    tied = {zone for zone, cores in enumerate(pool.reusable) if any(cores)}
    width = narrowest(sizes, request)

    def fits(mask: Mask) -> bool:
        enough = sum([available[zone] for zone in mask]) >= request
        return enough and tied.issubset(mask) and all(sizes[zone] for zone in mask)

    if not width or "align-by-socket" not in machine.options:
        return ResourceHints(fits, (width,) if width else ())
    sockets = [socket for socket, size in zip(machine.sockets, sizes, strict=True) if size]
    fewest_sockets = -(-width // (len(sockets) // len(set(sockets))))
    return ResourceHints(
        fits,
        range(width, len(sockets) + 1),
        lambda mask: len(mask) == width or len({machine.sockets[zone] for zone in mask}) == fewest_sockets,
    )


def splits_a_core(machine: Machine, request: int) -> bool:
    """Whether the request always ends in an SMTAlignmentError."""
    return "full-pcpus-only" in machine.options and request % max(1, machine.threads_per_core) > 0


def in_whole_cores(machine: Machine, free: Threads) -> int:
    return sum(threads for zone in free for threads in zone if threads >= machine.threads_per_core)


def allocate(
    machine: Machine, request: int, affinity: Mask | None, pool: CpuPool, *, lasts: bool
) -> Iterator[CpuPool]:
    """What the pool may be afterwards. There is no outcome if the allocation fails."""
    if request > sum(map(sum, pool.available)) or splits_a_core(machine, request):
        return
    # The kubelet leaves the reusable CPUs out of this check.
    if "full-pcpus-only" in machine.options and request > in_whole_cores(machine, pool.free()):
        return
    aligned = affinity or tuple(range(len(pool.available)))
    if "align-by-socket" in machine.options:
        sockets = {machine.sockets[zone] for zone in aligned}
        aligned = tuple(zone for zone, socket in enumerate(machine.sockets) if socket in sockets)
    for taken in _choices(machine, request, aligned, pool):
        if lasts:
            yield CpuPool(_minus(pool.available, taken), _minus(pool.reusable, taken))
        else:
            held = zip(pool.reusable, taken, strict=True)
            yield CpuPool(pool.available, tuple(tuple(map(max, *zone)) for zone in held))


def _choices(machine: Machine, request: int, aligned: Mask, pool: CpuPool) -> Iterator[Threads]:
    """The CPUs that the container may get. Without a policy option, there is one answer."""
    left = [list(zone) for zone in pool.available]
    missing = _take_packed(machine, left, aligned, request)
    if missing:
        _take_packed(machine, left, range(len(left)), missing)
    yield _minus(pool.available, left)
    if "distribute-cpus-across-numa" in machine.options and not missing and len(aligned) > 1:
        before = tuple(map(sum, pool.available))
        for after in take_from_any(before, aligned, request):
            left = [list(zone) for zone in pool.available]
            for zone in aligned:
                _take_packed(machine, left, (zone,), before[zone] - after[zone])
            yield _minus(pool.available, left)
    if "prefer-align-cpus-by-uncorecache" in machine.options and any(map(any, pool.reusable)):
        # Reports show no caches, and the container may get another cache than the init container did.
        untouched = _minus(
            pool.available, [[held and machine.threads_per_core for held in zone] for zone in pool.reusable]
        )
        left = [list(zone) for zone in untouched]
        if not _take_packed(machine, left, aligned, request):
            yield _minus(untouched, left)


def _take_packed(machine: Machine, left: list[list[int]], zones: Sequence[int], request: int) -> int:
    """Takes whole sockets, whole zones, whole cores, then single threads. Returns how many were missing."""
    if len(zones) > 1:
        request = _take_whole_zones(machine, left, zones, request)
    threads, spread = max(1, machine.threads_per_core), "distribute-cpus-across-cores" in machine.options
    for zone in () if spread else _fullest_first(machine, left, zones):
        for core, free in enumerate(left[zone]):
            if request < threads:
                break
            if free == threads:
                left[zone][core], request = 0, request - threads
    for zone in _fullest_first(machine, left, zones) if request else ():
        cores = left[zone]
        for core in range(len(cores)) if spread else sorted(range(len(cores)), key=cores.__getitem__):
            cores[core], request = max(0, cores[core] - request), max(0, request - cores[core])
    return request


def _take_whole_zones(machine: Machine, left: list[list[int]], zones: Sequence[int], request: int) -> int:
    sizes = zone_sizes(machine)
    for whole_sockets in (True, False):
        for zone in _fullest_first(machine, left, zones):
            peers = [each for each, socket in enumerate(machine.sockets) if socket == machine.sockets[zone]]
            unit = peers if whole_sockets else [zone]
            size = sum(sizes[each] for each in unit)
            if request >= size == sum(sum(left[each]) for each in unit if each in zones):
                request -= size
                for each in unit:
                    left[each] = [0] * len(left[each])
    return request


def _fullest_first(machine: Machine, left: list[list[int]], zones: Sequence[int]) -> Sequence[int]:
    """The zones of the socket with the fewest CPUs left come first, and of those the one with the fewest."""
    if len(zones) == 1:
        return zones
    free, sockets = {zone: sum(left[zone]) for zone in zones}, machine.sockets
    in_socket = {one: sum(free[each] for each in zones if sockets[each] == sockets[one]) for one in zones}
    return sorted(zones, key=lambda zone: (in_socket[zone], sockets.index(sockets[zone]), free[zone]))


def _minus(threads: Threads, taken: Sequence[Sequence[int]]) -> Threads:
    return tuple(
        tuple([count - gone if count > gone else 0 for count, gone in zip(*zone, strict=True)])
        for zone in zip(threads, taken, strict=True)
    )
