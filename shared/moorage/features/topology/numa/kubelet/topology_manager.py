"""The topology manager, which merges the other managers' hints into one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from moorage.features.topology.numa.machine import Machine, Mask, all_masks, masks, total_distance

MAX_MERGED_HINTS = 255
"""Each resource gives at most so many hints to a merge without a preferred hint: all up to 8 zones."""


class Hint(NamedTuple):
    affinity: Mask | None
    """None leaves the choice of zones to each manager."""
    preferred: bool


class ResourceHints(NamedTuple):
    """The hints that a manager gives for one resource, as tests on a mask."""

    fits: Callable[[Mask], bool]
    preferred_widths: Sequence[int]
    prefers: Callable[[Mask], bool] | None = None
    """A further condition for a mask of such a width to be preferred."""


def admissible_hints(machine: Machine, resources: Sequence[ResourceHints]) -> Iterator[Hint]:
    """The kubelet's choice, then the others that are as good. There is none if the policy fails the pod."""
    zones, single = len(machine.sizes), machine.policy == "single-numa-node"
    if machine.policy == "none" or not resources:
        affinity = None if single or machine.policy == "none" else tuple(range(zones))
        yield Hint(affinity, machine.policy != "none")
        return
    for width in resources[0].preferred_widths:
        if (single and width > 1) or not all(width in each.preferred_widths for each in resources):
            continue
        found = False
        for mask in _by_preference(machine, masks(zones, width)):
            if all(each.fits(mask) and (each.prefers is None or each.prefers(mask)) for each in resources):
                found = True
                yield Hint(None if single and zones == 1 else mask, True)
        if found:
            return
    if machine.policy == "best-effort":
        yield from (Hint(mask, False) for mask in _best_unpreferred(machine, resources))


def _by_preference(machine: Machine, candidates: Sequence[Mask]) -> Sequence[Mask]:
    if not machine.distances or machine.policy == "single-numa-node":
        return candidates
    return sorted(candidates, key=lambda mask: total_distance(machine.distances, mask))


def _best_unpreferred(machine: Machine, resources: Sequence[ResourceHints]) -> Sequence[Mask]:
    """The kubelet intersects one hint of each resource, in every combination.

    It aims for the width of the resource that needs the most zones. If no intersection has that width, it
    takes the widest that is narrower, or else the narrowest.
    """
    zones = len(machine.sizes)
    merged, goal = {(1 << zones) - 1}, 0
    for each in resources:
        if hints := list(islice(filter(each.fits, all_masks(zones)), MAX_MERGED_HINTS)):
            goal = max(goal, len(hints[0]))
            bits = [sum(1 << zone for zone in mask) for mask in hints]
            merged = {one & other for one in merged for other in bits} - {0}
    if not merged:
        return [tuple(range(zones))]
    width = min((each.bit_count() for each in merged), key=lambda width: (width > goal, abs(width - goal)))
    best = sorted(each for each in merged if each.bit_count() == width)
    return _by_preference(
        machine, [tuple(zone for zone in range(zones) if each >> zone & 1) for each in best]
    )
