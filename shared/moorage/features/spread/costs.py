"""Pod deletion costs that keep the ratio at every size.

A ReplicaSet never asks a scheduler which pod to remove: it takes the lowest cost. So each pod is
priced by its seat in Webster's sequence, the last seat cheapest. All costs are negative, so that a
positive cost set by a user still protects that pod.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache

from moorage.cluster.pod import Pod
from moorage.features.spread.cohort import revision
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import OUR_COST
from moorage.features.spread.rounding import seat_order
from moorage.features.spread.survey import WorkloadSpread
from moorage.features.spread.webster import Division, Share
from moorage.framework.pinned import pinned_group

COST = "controller.kubernetes.io/pod-deletion-cost"

MAX_PODS_IN_FLEET_ORDER = 100
"""In a larger workload, rounding decides too few of the pods to matter."""
SEATS = 1_000_000
NO_SEAT = -2 * SEATS
IN_NO_GROUP = -3 * SEATS
IN_THE_WAY = -4 * SEATS
"""Added for an old revision's pods in a full group."""


def is_users(pod: Pod) -> bool:
    return COST in pod.annotations and pod.annotations[COST] != pod.annotations.get(OUR_COST)


def cost_of(pod: Pod) -> int:
    try:
        return int(pod.annotations.get(COST, "0"))
    except ValueError:
        return 0


def is_in_rollout(spread: WorkloadSpread) -> bool:
    return any(revision(pod) != spread.cohort.newest_revision for pod in spread.pods)


def wanted_costs(
    spread: WorkloadSpread, full_groups: Set[str] = frozenset(), fleet: dict[int, Counter[str]] | None = None
) -> dict[str, int]:
    """The deletion cost of a ReplicaSet's bound and pinned pods, by UID, unless a user set one.

    In a rollout, old pods in `full_groups` go first. Were one of them the last old pod, its
    replacement would wait for its room while it waited for its replacement. `fleet` is as in
    `seat_order`, and is shared by the workloads of one policy.
    """
    parts: dict[tuple[str, str | None], list[Pod]] = {}
    for pod in spread.pods:
        pinned = pinned_group(pod) if spread.plan.at_admission else ""
        if (pod.node or pinned) and pod.owner and pod.owner.kind == "ReplicaSet":
            group = spread.group_of.get(pod.node) if pod.node else pinned
            parts.setdefault((revision(pod), group), []).append(pod)
    costs: dict[str, int] = {}
    newest = {
        group: len(pods) for (which, group), pods in parts.items() if which == spread.cohort.newest_revision
    }
    order = _order_in_fleet(spread.plan, newest, {} if fleet is None else fleet)
    for (which, group), pods in parts.items():
        seats = [
            seat
            for seat, each in enumerate(order)
            if each == group and which == spread.cohort.newest_revision
        ]
        prices = tuple(-1 - seat for seat in seats) or _prices(spread.plan.shares, group, len(pods))
        # Once moved forward they stay there: the group has room again whenever one has just left.
        moved = any(cost_of(pod) < IN_THE_WAY for pod in pods if not is_users(pod))
        if which != spread.cohort.newest_revision and (moved or group in full_groups):
            prices = tuple(price + IN_THE_WAY for price in prices)
        costs.update(_assign(pods, prices))
    return costs


def _order_in_fleet(plan: Plan, pods: Mapping[str | None, int], fleet: dict[int, Counter[str]]) -> list[str]:
    """Empty for a workload that is priced on its own."""
    in_groups = {share.name: pods.get(share.name, 0) for share in plan.shares}
    is_small = sum(in_groups.values()) <= MAX_PODS_IN_FLEET_ORDER
    return seat_order(plan, in_groups, fleet) if plan.rounds_across_workloads and is_small else []


def next_cost(shares: tuple[Share, ...], group: str, held: int) -> int:
    """The cost of a pod that joins a group which has this many."""
    return _price(shares, next(share for share in shares if share.name == group), held)


@lru_cache(maxsize=1024)
def _prices(shares: tuple[Share, ...], group: str | None, count: int) -> tuple[int, ...]:
    share = next((share for share in shares if share.name == group), None)
    if share is None:
        return (IN_NO_GROUP,) * count
    return tuple(_price(shares, share, held) for held in range(count))


@lru_cache(maxsize=16384)  # During a burst each pass has a new count, but few new seats.
def _price(shares: tuple[Share, ...], share: Share, held: int) -> int:
    seat = Division(shares).seat(share, held, SEATS)
    return NO_SEAT if seat is None else -1 - seat


def _assign(pods: Sequence[Pod], prices: Sequence[int]) -> Iterator[tuple[str, int]]:
    """A pod keeps its price if that is still on offer, so one change does not rewrite them all."""
    ours = [pod for pod in pods if not is_users(pod)]
    protected = sum(cost_of(pod) >= 0 for pod in pods if is_users(pod))
    free = Counter(prices[protected : protected + len(ours)])
    unpriced = []
    for pod in sorted(ours, key=lambda pod: (pod.created, pod.name)):
        if free[cost := cost_of(pod)] > 0:
            free[cost] -= 1
            yield pod.uid, cost
        else:
            unpriced.append(pod.uid)
    yield from zip(unpriced, free.elements(), strict=True)
