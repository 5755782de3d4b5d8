"""Decides which pods may be evicted, under a minimum runtime and a budget of evictions per queue."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from moorage.cluster.jobs import POD_GROUPS, is_system_pod
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import policies_of
from moorage.features.queues.records import EVICTIONS, EVICTIONS_OF_QUEUE, QUEUE_POLICIES, Preemption

OFFER_SECONDS = 5
"""How long one charge lets Volcano evict a pod."""

TOO_YOUNG = "the pod has not had its minimum runtime"
OVER_BUDGET = "the queue's eviction budget is used up"
SYSTEM_POD = "the eviction budget is not spent on system pods"
UNKNOWN = "the pod's PodGroup is unseen, or its queue's policy is invalid"


@dataclass
class VictimChoice:
    protected: dict[str, str] = field(default_factory=dict)
    """Reasons by UID."""
    charged: list[tuple[Pod, str, float]] = field(default_factory=list)
    """Pods to charge to a budget, each with its queue and the budget's window."""
    is_spent: bool = False


def rule_on(
    evictees: Sequence[Pod],
    cluster: Cluster,
    now: float,
    *,
    resting: Set[str] = frozenset(),
    reclaiming: bool = False,
    audit: bool = False,
) -> VictimChoice:
    """Volcano never says whom it evicted, so no more are let go than the budget could pay for.

    `resting` pods were let go in vain, and now leave the budget to others.
    """
    choice, planned = VictimChoice(), Counter[str]()
    if all((policy.mode == "Audit") != audit for policy in cluster.all(QUEUE_POLICIES).values()):
        return choice
    # If the budget covers only some, it goes to those that Volcano would pick first.
    first = _surplus(evictees, cluster) if reclaiming else set()
    for pod in sorted(evictees, key=lambda pod: (pod.uid not in first, pod.priority, -_started(pod, now))):
        group = cluster.all(POD_GROUPS).get(pod.job)
        policies = policies_of(group.queue, cluster, audit=audit) if group else []
        budgets = [policy.preemption for policy in policies if policy.preemption.max_evictions is not None]
        if (pod.job and group is None) or any(policy.error for policy in policies):
            choice.protected[pod.uid] = UNKNOWN
        elif any(max(0, now - _started(pod, now)) < policy.preemption.min_runtime for policy in policies):
            choice.protected[pod.uid] = TOO_YOUNG
        elif budgets and is_system_pod(pod):
            # Conformance spares it in one tier only, so an abstention could let it go uncounted.
            choice.protected[pod.uid] = SYSTEM_POD
        elif budgets and group:
            offer = cluster.all(EVICTIONS).get(pod.uid)
            is_spent = any(
                planned[group.queue] >= remaining(group.queue, each, cluster, now) for each in budgets
            )
            # An offer is renewed only while there is budget for others too, or it could keep that for ever.
            if not (offer and now - offer.at < OFFER_SECONDS) and (is_spent or pod.uid in resting):
                choice.protected[pod.uid] = OVER_BUDGET
                choice.is_spent |= is_spent
            elif offer is None or now - offer.at >= OFFER_SECONDS:
                planned[group.queue] += offer is None
                choice.charged.append((pod, group.queue, max(each.window for each in budgets)))
    return choice


def spent(queue: str, budget: Preemption, cluster: Cluster, now: float) -> int:
    return sum(now - eviction.at < budget.window for eviction in cluster.find(EVICTIONS_OF_QUEUE, queue))


def remaining(queue: str, budget: Preemption, cluster: Cluster, now: float) -> int:
    return (budget.max_evictions or 0) - spent(queue, budget, cluster, now)


def _surplus(evictees: Sequence[Pod], cluster: Cluster) -> set[str]:
    """The UIDs that Volcano's gang plugin lets go: a job's first pods, down to its `minMember`."""
    spare: dict[str, int] = {}
    found = set()
    for pod in evictees:
        if pod.job not in spare:
            job = Job.find(pod.job, cluster)
            spare[pod.job] = sum(each.active for each in job.placed) - job.group.min_member if job else 0
        if spare[pod.job] > 0:
            spare[pod.job] -= 1
            found.add(pod.uid)
    return found


def _started(pod: Pod, now: float) -> float:
    return unix_time(pod.started) or unix_time(pod.created) or now
