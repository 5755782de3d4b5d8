"""The device manager."""

from collections.abc import Sequence

from moorage.features.topology.numa.kubelet.topology_manager import ResourceHints
from moorage.features.topology.numa.machine import Machine, Mask

Counts = tuple[int, ...]
"""An amount of one resource for each zone."""


def narrowest(sizes: Sequence[int], request: int) -> int:
    """How many zones an empty machine needs for the request, or 0 if it is too small."""
    for width, size in enumerate(sorted(sizes, reverse=True), 1):
        request -= size
        if request <= 0:
            return width
    return 0


def preferred_width(machine: Machine, position: int, request: int) -> int:
    """Unhealthy devices count here. Those in unknown zones may all be in the largest ones."""
    sizes = [zone[position] for zone in machine.sizes]
    return narrowest(sizes, request - machine.unlocated_devices[position])


def hints(machine: Machine, position: int, request: int, free: Counts, reusable: Counts) -> ResourceHints:
    """A hint must include every device that an init container has left to reuse."""
    tied = {zone for zone, count in enumerate(reusable) if count}
    missing = request - sum(reusable)
    width = preferred_width(machine, position, request)
    return ResourceHints(
        lambda mask: tied.issubset(mask) and sum([free[zone] for zone in mask]) >= missing,
        (width,) if width else (),
    )


def allocate(
    request: int, affinity: Mask | None, free: Counts, reusable: Counts, *, lasts: bool
) -> set[tuple[Counts, Counts]]:
    """What may be free and reusable afterwards. Reusable devices go first, then those in the affinity.

    This never fails: kube-scheduler has counted the node's devices, those without a zone included.
    """
    everywhere = tuple(range(len(free)))
    outcomes = set()
    for unused in take_from_any(reusable, everywhere, request):
        missing = request - (sum(reusable) - sum(unused))
        for rest in take_from_any(free, affinity or everywhere, missing):
            for left in take_from_any(rest, everywhere, missing - (sum(free) - sum(rest))):
                grown = tuple(old + was - now for old, was, now in zip(reusable, free, left, strict=True))
                outcomes.add((left, unused if lasts else grown))
    return outcomes


def take_from_any(counts: Counts, mask: Mask, request: int) -> set[Counts]:
    """What is left if up to `request` are taken from the zones in no known order.

    Of all the ways, these are the worst for whatever comes next: each zone emptied first, or all levelled.
    """
    zones = [zone for zone in mask if counts[zone]]
    if not request or not zones:
        return {counts}
    outcomes = set()
    for first in range(len(zones)):
        left, missing = list(counts), request
        for zone in zones[first:] + zones[:first]:
            left[zone], missing = max(0, left[zone] - missing), max(0, missing - left[zone])
        outcomes.add(tuple(left))
    if len(outcomes) > 1:
        left, missing = list(counts), request
        while missing:
            zones.sort(key=left.__getitem__, reverse=True)
            taken = min(max(1, missing // len(zones) // 2), left[zones[0]])
            left[zones[0]] -= taken
            missing -= taken
        outcomes.add(tuple(left))
    return outcomes
