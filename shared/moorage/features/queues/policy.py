"""Queue limits at placement: quotas per node class, and the limits of jobs that were never voted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import NODES
from moorage.cluster.pod import Pod, suits
from moorage.cluster.quantity import Resources, add, peak
from moorage.cluster.rejection import Rejection, Unseen
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import Rule, accounts, invalid_policy
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.usage import (
    ANY_NODE,
    Account,
    Books,
    Flight,
    by_job,
    pods_under,
    pool_name,
    requested,
)
from moorage.framework.policy import Census, NodeView, Quota, QuotaPolicy

UNSEEN_JOB = Unseen("Moorage has not seen the pod's PodGroup yet")
MOVED_JOB = Rejection("the job has pods running under other queue limits than its PodGroup has now")

Classes = tuple[Rule, ...]
"""The rules by node class that the pod would count under."""


@dataclass(frozen=True)
class QueueLimits(QuotaPolicy[Classes]):
    name: str = "queues"
    audit: bool = False

    remedy = "Let a job under the same limit end, ask for less, or raise the limit in the QueuePolicy."

    def demand(self, pod: Pod, cluster: Cluster) -> Classes | Rejection | None:
        policies = cluster.all(QUEUE_POLICIES).values()
        if not policies or not pod.job or all((each.mode == "Audit") != self.audit for each in policies):
            return None
        job = _job_with(pod, cluster)
        if job is None:
            return UNSEEN_JOB
        if invalid := invalid_policy(job.group.queue, cluster, audit=self.audit):
            return invalid
        if _has_moved(job, cluster, audit=self.audit):
            return MOVED_JOB
        applying = [
            rule
            for rule, _ in accounts(job, cluster, audit=self.audit)
            if not rule.by_class or _uses(pod, rule)
        ]
        return tuple(rule for rule in applying if rule.by_class) if applying else None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        """A pod does not name its queue. Its PodGroup does, so any pod of a PodGroup could be limited."""
        policies = cluster.all(QUEUE_POLICIES).values()
        has_limits = any(each.mode == "Enforce" and (each.limits or each.error) for each in policies)
        return [PodScope(in_pod_group=True)] if has_limits else []

    def pool(self, demand: Classes, node: NodeView[Classes]) -> str:
        return pool_name(rule for rule in demand if rule.covers_node(node.labels))

    def quota(self, demand: Classes, pod: Pod, census: Census) -> Quota:
        cluster = census.cluster
        job = _job_with(pod, cluster)
        assert job is not None
        job = replace(
            job, pods=tuple(each for each in job.pods if each.uid not in census.without or each is pod)
        )
        flights = by_job(census.in_flight)
        breaches = {
            account[0]: breach
            for account in accounts(job, cluster, audit=self.audit)
            if (account[0] in demand or not account[0].by_class)
            and (breach := _breach(account, job, pod, flights, cluster))
        }
        closed: dict[str | None, Rejection] = {}
        for pool in census.pools:
            under = (
                breach for rule, breach in breaches.items() if not rule.by_class or rule.id in pool.split()
            )
            if breach := next(under, None):
                closed[pool] = breach
        # A pod that could run anywhere leaves scarce quota to those that cannot.
        return Quota(
            sorted(set(census.pools) - closed.keys(), key=lambda pool: (pool != ANY_NODE, pool)), closed
        )


def _job_with(pod: Pod, cluster: Cluster) -> Job | None:
    """With the pod as the scheduler has it, whatever the watch has shown."""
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


def _uses(pod: Pod, rule: Rule) -> bool:
    resources = rule.limit.resources
    return rule.limit.max_running_jobs is not None or any(
        name == "pods" or pod.requests.get(name) for name in resources
    )


def _breach(
    account: Account, job: Job, pod: Pod, flights: Mapping[str, Sequence[Flight]], cluster: Cluster
) -> Rejection | None:
    rule, subject = account
    own = flights.get(job.group.key, ())
    counted = [each for each in pods_under(rule, job, own, cluster) if each is not pod]
    # The rest of the gang is counted now, or the limit could stop it half placed.
    whole_gang = not rule.by_class or _is_confined(pod, rule, cluster)
    more = _gang_needs(job, pod, own, rule) if whole_gang else requested([pod])
    if not rule.by_class and not counted:
        more = peak(more, job.group.min_resources or {})
    others = Books().others(account, job, flights, cluster)
    starts = not counted and not rule.has_admitted(job)
    return rule.breach(
        subject, others.jobs + 1 if starts else 0, add(others.resources, requested(counted)), more
    )


def _gang_needs(job: Job, pod: Pod, own: Sequence[Flight], rule: Rule) -> Resources:
    """The pod and the cheapest others that would complete its gang."""
    on_their_way = {pod.uid, *(each.uid for each, _ in own)}
    rest = [each for each in job.pending if each.uid not in on_their_way]
    if rule.by_class:
        # Pods that may run elsewhere complete the gang at no cost to this class.
        rest = [each if each.node_terms == pod.node_terms else Pod("", "", "") for each in rest]
    count = job.lacks([pod, *(each for each, _ in own)])
    needs = {
        name: pod.requests.get(name, 0) + sum(sorted(each.requests.get(name, 0) for each in rest)[:count])
        for name in rule.limit.resources
    }
    return needs | {"pods": 1 if rule.by_class else 1 + count}


def _is_confined(pod: Pod, rule: Rule, cluster: Cluster) -> bool:
    """Whether no node outside the rule's class could ever run the pod."""
    known = cluster.derived(_nothing_known, NODES, QUEUE_POLICIES)
    wanted = tuple(name for name, value in pod.requests.items() if value)
    key = (rule, pod.node_terms, wanted)
    if key not in known:
        if len(known) > 1000:
            known.clear()
        known[key] = all(
            rule.covers_node(node.labels)
            for node in cluster.nodes.values()
            if all(node.allocatable.get(name) for name in wanted)
            and suits(pod.node_terms, node.name, node.labels)
        )
    return known[key]


def _nothing_known(_: Cluster) -> dict[object, bool]:
    return {}
