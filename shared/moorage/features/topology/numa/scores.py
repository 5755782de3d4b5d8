"""Scores from 0 to 100, by the formulas of scheduler-plugins' NodeResourceTopologyMatch."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import sub
from typing import Literal

from moorage.features.topology.numa.ledger import NumaUsage
from moorage.features.topology.numa.machine import (
    Mask,
    Vector,
    Zones,
    distances_of,
    fewest_zones,
    holds,
    masks,
    total_distance,
)
from moorage.features.topology.numa.plan import AdmissionStep

Strategy = Literal["leastAllocated", "mostAllocated", "balanced", "fewestZones"]

FULL_MARKS = 100

Weights = tuple[tuple[str, int], ...]
"""Each resource's weight."""
Asked = Sequence[tuple[int, int, int]]
"""Each requested resource's position in a vector, its request, and its weight."""


def _least_allocated(asked: Asked, free: Vector) -> int:
    total = weights = 0
    for each, need, weight in asked:
        weights += weight
        if need <= free[each]:
            total += weight * ((free[each] - need) * FULL_MARKS // free[each])
    return total // weights


def _most_allocated(asked: Asked, free: Vector) -> int:
    total = weights = 0
    for each, need, weight in asked:
        weights += weight
        if need <= free[each]:
            total += weight * (need * FULL_MARKS // free[each])
    return total // weights


def _balanced(asked: Asked, free: Vector) -> int:
    shares = [need / free[each] if free[each] else 1 for each, need, _ in asked]
    if max(shares) > 1:
        return 0
    mean = sum(shares) / len(shares)
    variance = sum((share - mean) ** 2 for share in shares) / max(1, len(shares) - 1)
    return int((1 - variance) * FULL_MARKS)


_BY_ZONE: dict[Strategy, Callable[[Asked, Vector], int]] = {
    "leastAllocated": _least_allocated,
    "mostAllocated": _most_allocated,
    "balanced": _balanced,
}


def score(strategy: Strategy, weights: Weights, ledger: NumaUsage, steps: Sequence[AdmissionStep]) -> int:
    if strategy == "fewestZones":
        return _fewest_zones(ledger, steps)
    if not ledger.report.requires_alignment:
        return 0
    total = 0
    for step in steps:
        of_zone, worst = _zone_scorer(strategy, weights, ledger.machine.resources, step.need), 0
        # The kubelet picks the zone, so only the worst can be promised.
        for marks in map(of_zone, ledger.likely.free):
            if marks and (marks < worst or not worst):
                worst = marks
        total += worst
    return total // len(steps)


@lru_cache(maxsize=16)
def _zone_scorer(
    strategy: Strategy, weights: Weights, resources: tuple[str, ...], needs: Vector
) -> Callable[[Vector], int]:
    """A function that scores a zone. It caches, since far more zones are alike than whole nodes."""
    weight_of = dict(weights)
    asked = [(each, need, weight_of.get(resources[each], 1)) for each, need in enumerate(needs) if need]
    return lru_cache(maxsize=1024)(partial(_BY_ZONE[strategy], asked))


def _fewest_zones(ledger: NumaUsage, steps: Sequence[AdmissionStep]) -> int:
    report, free = ledger.report, ledger.likely.free
    distances, widest, closest = distances_of(report), 0, True
    for step in steps:
        width = fewest_zones(free, step.need)
        if not width:
            return 0
        spans = {mask: total_distance(distances, mask) for mask in masks(len(free), width)}
        best = min((mask for mask in spans if holds(free, mask, step.need)), key=spans.__getitem__)
        widest, closest = max(widest, width), closest and spans[best] == min(spans.values())
        if step.lasts:
            free = _fill_in_turn(free, best, step.need)
    per_zone = FULL_MARKS // max(report.most_zones, len(free))
    return FULL_MARKS - widest * per_zone + (per_zone // 2 if closest else 0)


def _fill_in_turn(free: Zones, mask: Mask, need: Vector) -> Zones:
    zones = list(free)
    for zone in mask:
        share = tuple(map(min, free[zone], need))
        zones[zone], need = tuple(map(sub, free[zone], share)), tuple(map(sub, need, share))
    return tuple(zones)
