"""Queue limits at placement: quotas per node class, and the limits of jobs that were never voted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.cluster.caching import cached
from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import NODES
from moorage.cluster.pod import NodeTerm, Pod, suits
from moorage.cluster.quantity import Resources, add, peak
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.features.queues.budgets.balance import spent_budget
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import REMEDY, QueueLimit, accounts, invalid_policy
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.usage import (
    ANY_NODE,
    Account,
    JobAccounting,
    by_job,
    node_group_name,
    pods_under,
    requested,
)
from moorage.framework.policy import NodeView
from moorage.framework.quota import GroupCounts, Placement, Quota, QuotaPolicy

UNSEEN_JOB = Unseen("Moorage has not seen the pod's PodGroup yet")
MOVED_JOB = Rejection("the job has pods running under other queue limits than its PodGroup has now")

Classes = tuple[QueueLimit, ...]
"""The limits by node class that the pod would count under."""


@dataclass(frozen=True)
class QueueQuota(QuotaPolicy[Classes]):
    name: str = "queues"
    audit: bool = False

    remedy = REMEDY

    def demand(self, pod: Pod, cluster: Cluster) -> Classes | Rejection | None:
        policies = (each for each in cluster.all(QUEUE_POLICIES).values() if not each.selects_pods)
        if not pod.job or all((each.mode == "Audit") != self.audit for each in policies):
            return None
        job = _job_with(pod, cluster)
        if job is None:
            return UNSEEN_JOB
        if invalid := invalid_policy(job.group.queue, cluster, audit=self.audit):
            return invalid
        if _has_moved(job, cluster, audit=self.audit):
            return MOVED_JOB
        applying = [
            limit
            for limit, _ in accounts(job, cluster, audit=self.audit)
            if not limit.by_class or limit.counts(pod.requests)
        ]
        return tuple(limit for limit in applying if limit.by_class) if applying else None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        """A pod does not name its queue. Its PodGroup does, so any pod of a PodGroup could be limited."""
        policies = cluster.all(QUEUE_POLICIES).values()
        has_limits = any(
            (each.mode == "Audit") == self.audit and (each.limits or each.error) and not each.selects_pods
            for each in policies
        )
        return [PodScope(in_pod_group=True)] if has_limits else []

    def group(self, demand: Classes, node: NodeView[Classes]) -> str:
        return node_group_name(limit for limit in demand if limit.covers_node(node.labels))

    def quota(self, demand: Classes, pod: Pod, counts: GroupCounts) -> Quota:
        cluster = counts.cluster
        job = _job_with(pod, cluster)
        assert job is not None
        job = replace(
            job, pods=tuple(each for each in job.pods if each.uid not in counts.without or each is pod)
        )
        in_flight = by_job(counts.in_flight)
        breaches = {
            account[0]: breach
            for account in accounts(job, cluster, audit=self.audit)
            if (account[0] in demand or not account[0].by_class)
            and (breach := _breach(account, job, pod, in_flight, cluster))
        }
        closed: dict[str | None, Rejection] = {}
        for node_group in counts.groups:
            under = (
                breach
                for limit, breach in breaches.items()
                if not limit.by_class or limit.id in node_group.split()
            )
            if breach := next(under, None):
                closed[node_group] = breach
        # A pod that could run anywhere leaves scarce quota to those that cannot.
        return Quota(
            sorted(
                set(counts.groups) - closed.keys(),
                key=lambda node_group: (node_group != ANY_NODE, node_group),
            ),
            closed,
        )


def _job_with(pod: Pod, cluster: Cluster) -> Job | None:
    """The pod's job, with the pod as the scheduler has it, whatever the watch has shown."""
    job = Job.find(pod.job, cluster)
    return (
        None if job is None else replace(job, pods=(pod, *(each for each in job.pods if each.uid != pod.uid)))
    )


def _has_moved(job: Job, cluster: Cluster, *, audit: bool) -> bool:
    """A started job is charged to the accounts that it started in. More pods would escape any others."""
    group, started = cluster.all(POD_GROUPS).get(job.group.key), job.granted
    if not (job.has_started and group and started) or (
        started.is_same(group) and started.queue == group.queue
    ):
        return False
    return accounts(Job(group, job.pods), cluster, audit=audit) != accounts(job, cluster, audit=audit)


def _breach(
    account: Account, job: Job, pod: Pod, in_flight: Mapping[str, Sequence[Placement]], cluster: Cluster
) -> Rejection | None:
    limit, subject = account
    own = in_flight.get(job.group.key, ())
    counted = [each for each in pods_under(limit, job, own, cluster) if each is not pod]
    # The rest of the gang is counted now, or the limit could stop it half placed.
    wanted = tuple(name for name, value in pod.requests.items() if value)
    whole_gang = not limit.by_class or _is_confined(cluster, limit, pod.node_terms, wanted)
    more = _gang_needs(job, pod, own, limit) if whole_gang else requested([pod])
    if not limit.by_class and not counted:
        more = peak(more, job.group.min_resources or {})
    others = JobAccounting().others(account, job, in_flight, cluster)
    starts = not counted and not limit.has_admitted(job)
    is_new = starts and job.group.phase != "Running"
    return (
        spent_budget(limit, subject, add(more, pod.requests), cluster) if is_new else None
    ) or limit.breach(
        subject, others.jobs + 1 if starts else 0, add(others.resources, requested(counted)), more
    )


def _gang_needs(job: Job, pod: Pod, own: Sequence[Placement], limit: QueueLimit) -> Resources:
    """The pod and the cheapest others that would complete its gang."""
    on_their_way = {pod.uid, *(each.uid for each, _ in own)}
    rest = [each for each in job.pending if each.uid not in on_their_way]
    if limit.by_class:
        # Pods that may run elsewhere complete the gang at no cost to this class.
        rest = [each if each.node_terms == pod.node_terms else Pod("", "", "") for each in rest]
    count = job.lacks([pod, *(each for each, _ in own)])
    needs = {
        name: pod.requests.get(name, 0) + sum(sorted(each.requests.get(name, 0) for each in rest)[:count])
        for name in limit.spec.resources
    }
    return needs | {"pods": 1 if limit.by_class else 1 + count}


@cached(NODES, QUEUE_POLICIES)
def _is_confined(
    cluster: Cluster, limit: QueueLimit, terms: tuple[NodeTerm, ...] | None, resources: tuple[str, ...]
) -> bool:
    """Whether no node outside the limit's class could ever run a pod with these terms and requests."""
    return all(
        limit.covers_node(node.labels)
        for node in cluster.nodes.values()
        if all(map(node.allocatable.get, resources)) and suits(terms, node.name, node.labels)
    )
