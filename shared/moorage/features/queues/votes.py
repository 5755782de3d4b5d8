"""Moorage's votes on whole jobs and queues."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from moorage.cluster.jobs import JOBS_IN_PHASE, PENDING_PODS_OF_JOB, POD_GROUPS
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import add
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.budgets.balance import spent_budget
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import accounts, invalid_policy, queue_limits
from moorage.features.queues.policy import QueueQuota
from moorage.features.queues.records import ADMISSIONS
from moorage.features.queues.usage import JobAccounting, Usage, by_job, node_group_name, pods_under, requested
from moorage.framework.holds import Hold
from moorage.framework.quota import Placement


def in_flight_by_job(holds: Iterable[Hold]) -> Mapping[str, Sequence[Placement]]:
    return by_job((hold.pod, hold.groups.get(QueueQuota.name, ())) for hold in holds)


def admitting_limits(job: Job, cluster: Cluster) -> frozenset[str]:
    """The ids of the limits that admitting it takes a share of."""
    return frozenset(limit.id for limit, _ in accounts(job, cluster, audit=False) if not limit.by_class)


def is_admitted(job: Job, cluster: Cluster) -> bool:
    """Whether its admission covers every such limit."""
    return all(limit.by_class or limit.has_admitted(job) for limit, _ in accounts(job, cluster, audit=False))


def must_give_way(job: Job, holds: Sequence[Hold], cluster: Cluster, accounting: JobAccounting) -> bool:
    """Whether another plugin keeps refusing it, while a job that has not had its turn could be admitted.

    Volcano asks in the same order every cycle, so it would otherwise take the same place for ever.
    """
    admissions = cluster.all(ADMISSIONS)
    last = admissions.get(job.group.key)
    if last is None or not last.was_refused(cluster):
        return False
    rivals = (
        Job.of(group, cluster)
        for group in cluster.find(JOBS_IN_PHASE, "Pending")
        if group.queue == job.group.queue and group.min_resources is not None and group.key not in admissions
    )
    return any(
        admitting_limits(each, cluster) and not objection(each, holds, cluster, accounting) for each in rivals
    )


def objection(
    job: Job, holds: Iterable[Hold], cluster: Cluster, accounting: JobAccounting, *, audit: bool = False
) -> Rejection | None:
    """Why the job may not be enqueued. Node classes wait for placement, when the nodes are known."""
    if invalid := invalid_policy(job.group.queue, cluster, audit=audit):
        return invalid
    if job.placed:
        return None
    in_flight = in_flight_by_job(holds)
    for limit, subject in accounts(job, cluster, audit=audit):
        if not limit.by_class and not limit.has_admitted(job):
            others = accounting.others((limit, subject), job, in_flight, cluster)
            needs = replace(job, granted=None).reserved
            spent = spent_budget(limit, subject, needs, cluster)
            if breach := spent or limit.breach(subject, others.jobs + 1, others.resources, needs):
                return breach
    return None


def broken_limit(
    job: Job, tentative: Sequence[Pod], holds: Iterable[Hold], cluster: Cluster, *, audit: bool = False
) -> Rejection | None:
    """The limit that binding these pods, each on its `node`, would pass."""
    bound = {pod.uid for pod in job.placed}
    own = [(pod, _pools(pod.node, cluster)) for pod in tentative if pod.uid not in bound]
    in_flight = in_flight_by_job(holds)
    for limit, subject in accounts(job, cluster, audit=audit) if own else ():
        before, after = pods_under(limit, job, (), cluster), pods_under(limit, job, own, cluster)
        if len(after) > len(before):
            others = JobAccounting().others((limit, subject), job, in_flight, cluster)
            starts = not before and not limit.has_admitted(job)
            used = add(others.resources, requested(before))
            if breach := limit.breach(
                subject, others.jobs + 1 if starts else 0, used, requested(after[len(before) :])
            ):
                return breach
    return None


def exhausted(queue: str, cluster: Cluster, exempt_namespaces: Set[str] = frozenset()) -> str:
    """A resource of which bound pods have all that the queue may have, and that every waiting pod wants.

    Volcano skips an overused queue altogether. So admissions do not count, or admitted jobs could
    never start; and a queue out of GPUs is not overused while a pod waits that needs none.
    """
    limits = [
        limit
        for limit in queue_limits(cluster)
        if limit.spec.per == "Queue"
        and not limit.by_class
        and limit.is_enforced
        and not limit.policy.selects_pods
        and limit.policy.covers(queue)
    ]
    spent = [
        name
        for limit in limits
        for name, most in limit.spec.resources.items()
        if JobAccounting(live=True).totals(cluster).get((limit, queue), Usage()).resources.get(name, 0)
        >= most
    ]
    if not spent:
        return ""
    groups = cluster.all(POD_GROUPS)
    waiting = (
        pod
        for key, pods in cluster.grouped(PENDING_PODS_OF_JOB).items()
        if key in groups and groups[key].queue == queue
        for pod in pods.values()
    )

    def is_stopped(pod: Pod) -> bool:
        return pod.namespace not in exempt_namespaces and any(
            name == "pods" or pod.requests.get(name) for name in spent
        )

    return spent[0] if all(map(is_stopped, waiting)) else ""


def _pools(node: str, cluster: Cluster) -> tuple[str]:
    labels = cluster.nodes[node].labels if node in cluster.nodes else {}
    return (
        node_group_name(
            limit for limit in queue_limits(cluster) if limit.by_class and limit.covers_node(labels)
        ),
    )
