"""`rounding: AcrossWorkloads`: the pods that rounding leaves over even out among a policy's workloads.

At 3:7 a workload of one pod has shares of 0.3 and 0.7. Rounded on its own it always goes to the second group.
Here each workload gets its shares rounded down, and each pod that is left goes to the group that is furthest
behind over all of the policy's pods.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from moorage.cluster.kinds import PODS_OF_OWNER
from moorage.cluster.pod import Pod
from moorage.features.spread.cohort import Cohort
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.lookup import selecting
from moorage.features.spread.plan import Plan
from moorage.features.spread.webster import Share
from moorage.framework.pinned import pinned_group
from moorage.framework.quota import GroupCounts

PARTS = 1000
"""Shares are worked out in this many parts of a pod."""


def bounds(plan: Plan, seats: int, limits: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
    """Each group's exact share, rounded down and rounded up."""
    parts = _parts(plan, seats, limits)
    return {name: n // PARTS for name, n in parts.items()}, {
        name: -(-n // PARTS) for name, n in parts.items()
    }


def _parts(plan: Plan, seats: int, limits: Mapping[str, int]) -> Mapping[str, int]:
    shares = tuple(
        Share(each.name, each.weight, each.min * PARTS, None if each.max is None else each.max * PARTS)
        for each in plan.shares
    )
    return replace(plan, shares=shares).wanted(seats * PARTS, {name: n * PARTS for name, n in limits.items()})


def wanted_across(
    plan: Plan,
    seats: int,
    limits: Mapping[str, int],
    own: Mapping[str, int],
    elsewhere: Callable[[], Mapping[str, int]],
) -> dict[str, int]:
    """Pods per group for one workload, which has `own` already. `elsewhere` counts the other workloads."""
    wanted, ceilings = bounds(plan, seats, limits)
    # Counting the others is costly, and matters only for a workload's last few pods.
    is_near_the_end = seats - sum(own.values()) <= 2 * len(plan.shares)
    for _ in range(min(seats, sum(ceilings.values())) - sum(wanted.values())):
        open_shares = [each for each in plan.shares if wanted[each.name] < ceilings[each.name]]
        taken = [each for each in open_shares if own.get(each.name, 0) > wanted[each.name]]
        others = elsewhere() if is_near_the_end and not taken else {}
        best = min(
            taken or open_shares,
            key=lambda each: plan.division.turn(
                replace(each, min=0), others.get(each.name, 0) + wanted[each.name]
            ),
        )
        wanted[best.name] += 1
    return wanted


def pods_elsewhere(demand: SpreadDemand, cohort: Cohort, counts: GroupCounts) -> Counter[str]:
    """The pods of the policy's other workloads, per group."""
    cluster, plan = counts.cluster, demand.plan

    def includes(pod: Pod) -> bool:
        return not cohort.includes(pod) and selecting(pod, cluster, audit=plan.audit) is plan

    watched = (
        pod
        for (namespace, *_), pods in cluster.grouped(PODS_OF_OWNER).items()
        if plan.policy.namespace in ("", namespace)
        for pod in pods.values()
        if pod.active and includes(pod)
    )
    total = Counter[str]()
    for pod, subgroups in counts.placements(watched, includes):
        total.update(set(map(demand.group_of, subgroups)) or {pinned_group(pod)})
    return total


def evened_out(
    plan: Plan, workloads: Sequence[tuple[int, Mapping[str, int], Mapping[str, int]]]
) -> list[dict[str, int]]:
    """Round workloads the other way until no group is a whole pod ahead while another is one behind.

    Each workload is given as its replicas, its limits and its present rounding.
    """
    wanted = [dict(each) for _, _, each in workloads]
    ahead = Counter[str]()
    for (seats, limits, _), own in zip(workloads, wanted, strict=True):
        ahead.update({name: own[name] * PARTS - n for name, n in _parts(plan, seats, limits).items()})
    for (seats, limits, _), own in zip(workloads, wanted, strict=True):
        floors, ceilings = bounds(plan, seats, limits)
        giver = max((name for name in own if own[name] > floors[name]), key=ahead.__getitem__, default=None)
        taker = min((name for name in own if own[name] < ceilings[name]), key=ahead.__getitem__, default=None)
        if giver and taker and ahead[giver] >= PARTS and ahead[taker] <= -PARTS:
            own[giver], own[taker] = own[giver] - 1, own[taker] + 1
            ahead.update({giver: -PARTS, taker: PARTS})
    return wanted


def seat_order(plan: Plan, pods: Mapping[str, int], fleet: dict[int, Counter[str]]) -> list[str]:
    """The groups of a workload's pods, in the order in which they should outlast a scale-down.

    `fleet` has, for each size, what the workloads before this one would keep at that size. This one is added.
    """
    order, held = [], Counter[str]()
    for size in range(1, sum(pods.values()) + 1):
        (floors, ceilings), others = bounds(plan, size, {}), fleet.setdefault(size, Counter())
        ranks = {
            each.name: (
                held[each.name] >= floors[each.name],
                held[each.name] >= ceilings[each.name],
                plan.division.turn(replace(each, min=0), others[each.name] + held[each.name]),
            )
            for each in plan.shares
            if held[each.name] < pods.get(each.name, 0)
        }
        order.append(min(ranks, key=ranks.__getitem__))
        held[order[-1]] += 1
        others.update(held)
    return order
