"""The memory manager's `Static` policy. Vectors here are 0 for everything but memory and huge pages."""

from collections.abc import Iterator, Mapping
from operator import sub
from typing import NamedTuple

from moorage.features.topology.numa.kubelet.topology_manager import Hint, ResourceHints
from moorage.features.topology.numa.machine import (
    Machine,
    Mask,
    Vector,
    Zones,
    all_masks,
    fewest_zones,
    holds,
)


class MemoryPool(NamedTuple):
    """The memory that the pod's next container can get."""

    free: Zones
    groups: tuple[Mask, ...]
    """Each zone's memory group, as in `NodeState.memory_groups`."""
    reusable: Mapping[Mask, Vector]
    """What the pod's init containers hold. Only a container with the same affinity can reuse it."""

    def fits(self, mask: Mask, need: Vector) -> bool:
        """A zone with pinned memory is offered only in the way that it is used: alone, or in its group."""
        if any(self.groups[zone] not in ((), mask) for zone in mask):
            return False
        reusable = self.reusable.get(mask)
        return holds(self.free, mask, tuple(map(sub, need, reusable)) if reusable else need)


def hints(machine: Machine, need: Vector, pool: MemoryPool) -> list[ResourceHints]:
    """The memory manager's hints, equal for each kind of memory. No hints mean no preference."""
    if not any(need) or not any(pool.fits(mask, need) for mask in all_masks(len(pool.free))):
        return []
    each = ResourceHints(lambda mask: pool.fits(mask, need), (fewest_zones(machine.sizes, need),))
    return [each for amount in need if amount]


def affinities(machine: Machine, need: Vector, hint: Hint, pool: MemoryPool) -> Iterator[Mask]:
    """The zones that the container gets, then others that are as good. There is none if allocation fails."""
    given = hint.affinity
    if given and holds(pool.free, given, need):
        if len(given) == 1 or all(pool.groups[zone] in ((), given) for zone in given):
            yield given
        return
    # The manager widens a hint that is too small, but it does not turn a preferred hint into another kind.
    width = fewest_zones(machine.sizes, need) if hint.preferred else None
    for mask in all_masks(len(pool.free)):
        if width is not None and len(mask) > width:
            return
        if set(given or ()).issubset(mask) and pool.fits(mask, need):
            width = len(mask)
            yield mask


def allocate(need: Vector, mask: Mask, pool: MemoryPool, *, lasts: bool) -> MemoryPool:
    """Memory comes from the init containers first, and then from each zone in turn."""
    reusable = pool.reusable.get(mask, (0,) * len(need))
    missing = _less(need, reusable)
    free, groups = list(pool.free), list(pool.groups)
    for zone in mask:
        free[zone], missing, groups[zone] = _less(free[zone], missing), _less(missing, free[zone]), mask
    still_reusable = _less(reusable, need) if lasts else tuple(map(max, reusable, need))
    return MemoryPool(tuple(free), tuple(groups), {**pool.reusable, mask: still_reusable})


def _less(amounts: Vector, taken: Vector) -> Vector:
    return tuple([max(0, amount - gone) for amount, gone in zip(amounts, taken, strict=True)])
