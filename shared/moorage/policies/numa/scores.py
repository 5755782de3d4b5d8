"""Scores from 0 to 100, by the formulas of scheduler-plugins' NodeResourceTopologyMatch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from moorage.model.topology.report import Report
from moorage.policies.numa.admission import take
from moorage.policies.numa.ledger import Ledger
from moorage.policies.numa.machine import Mask, Step, fewest_zones, holds, masks

Strategy = Literal["leastAllocated", "mostAllocated", "balanced", "fewestZones"]

FULL_MARKS = 100
UNKNOWN_DISTANCE = 255

Terms = Sequence[tuple[int, int, int]]
"""For each requested resource: the request, what the zone has free, and the weight."""


def _least_allocated(terms: Terms) -> int:
    scores = (weight * ((free - need) * FULL_MARKS // free) for need, free, weight in terms if need <= free)
    return sum(scores) // sum(weight for _, _, weight in terms)


def _most_allocated(terms: Terms) -> int:
    scores = (weight * (need * FULL_MARKS // free) for need, free, weight in terms if need <= free)
    return sum(scores) // sum(weight for _, _, weight in terms)


def _balanced(terms: Terms) -> int:
    shares = [need / free if free else 1 for need, free, _ in terms]
    if max(shares) > 1:
        return 0
    mean = sum(shares) / len(shares)
    variance = sum((share - mean) ** 2 for share in shares) / max(1, len(shares) - 1)
    return int((1 - variance) * FULL_MARKS)


_BY_ZONE: dict[Strategy, Callable[[Terms], int]] = {
    "leastAllocated": _least_allocated,
    "mostAllocated": _most_allocated,
    "balanced": _balanced,
}


def score(strategy: Strategy, weights: Mapping[str, int], ledger: Ledger, steps: Sequence[Step]) -> int:
    if strategy == "fewestZones":
        return _fewest_zones(ledger, steps)
    if not ledger.report.rejects:
        return 0
    of_zone, total = _BY_ZONE[strategy], 0
    for step in steps:
        asked = [
            (each, need, weights.get(ledger.machine.resources[each], 1))
            for each, need in enumerate(step.need)
            if need
        ]
        by_zone = (
            of_zone([(need, zone[each], weight) for each, need, weight in asked])
            for zone in ledger.likely_free
        )
        # The kubelet picks the zone, so only the worst can be promised.
        total += min(filter(None, by_zone), default=0)
    return total // len(steps)


def _fewest_zones(ledger: Ledger, steps: Sequence[Step]) -> int:
    report, free = ledger.report, ledger.likely_free
    widest, closest = 0, True
    for step in steps:
        width = fewest_zones(free, step.need)
        if not width:
            return 0
        spans = {mask: _span(report, mask) for mask in masks(len(free), width)}
        best = min((mask for mask in spans if holds(free, mask, step.need)), key=spans.__getitem__)
        widest, closest = max(widest, width), closest and spans[best] == min(spans.values())
        if step.lasts:
            free = take(ledger.machine, free, best, step.need, packed=True)
    per_zone = FULL_MARKS // max(report.most_zones, len(free))
    return FULL_MARKS - widest * per_zone + (per_zone // 2 if closest else 0)


def _span(report: Report, mask: Mask) -> int:
    zones = [report.zones[each] for each in mask]
    return sum(one.distances.get(other.id, UNKNOWN_DISTANCE) for one in zones for other in zones)
