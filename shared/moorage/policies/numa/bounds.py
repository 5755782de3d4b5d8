"""Counting arguments which show that steps fit in any order and any zones, without trying each case."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import ge

from moorage.policies.numa.machine import Step, Vector, Zones


def surely_fit(free: Zones, coming: Sequence[Step], earlier: Sequence[Step]) -> bool:
    """False only means that counting cannot tell."""
    steps = [*coming, *earlier]
    if any(step.width != 1 for step in steps) or any(step.follows for step in coming):
        return False
    if _seats(free, [step.need for step in steps]) >= len(steps):
        return True
    for step in dict.fromkeys(coming):
        others = list(steps)
        others.remove(step)
        if not _keeps_a_zone(free, step.need, [other.need for other in others if other.lasts]):
            return False
    return True


def _seats(free: Zones, needs: Sequence[Vector]) -> int:
    """How many steps fit if each is as large as the largest. Exact for replicas of one container."""
    largest = [max(column) for column in zip(*needs, strict=True)]
    return sum(min(left // need for left, need in zip(zone, largest, strict=True) if need) for zone in free)


def _keeps_a_zone(free: Zones, need: Vector, others: Sequence[Vector]) -> bool:
    """Whether more zones have room than the others could spoil, resource by resource."""
    roomy = [zone for zone in free if all(map(ge, zone, need))]
    spoilable = 0
    for each, wanted in enumerate(need):
        if wanted:
            spoilable += _most_spoilt(
                sorted(zone[each] - wanted for zone in roomy), [other[each] for other in others]
            )
    return spoilable < len(roomy)


def _most_spoilt(slacks: Sequence[int], amounts: Sequence[int]) -> int:
    """A zone is spoilt by more than its slack, which takes both an amount and a number of steps."""
    taking = [amount for amount in amounts if amount]
    if not taking:
        return 0
    largest = max(taking)
    by_amount = bisect_right(list(accumulate(slack + 1 for slack in slacks)), sum(taking))
    by_number = bisect_right(list(accumulate(slack // largest + 1 for slack in slacks)), len(taking))
    return min(by_amount, by_number)
