"""Usage against each limit, derived from current objects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from moorage.cluster.caching import cached
from moorage.cluster.jobs import JOBS_IN_PHASE, PLACED_PODS_OF_JOB, POD_GROUPS
from moorage.cluster.kinds import NODES, PODS, SOURCE
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add, peak
from moorage.cluster.state import Cluster
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import QueueLimit, accounts, queue_limits
from moorage.features.queues.records import ADMISSIONS, QUEUE_POLICIES, STARTED_JOBS
from moorage.features.queues.started_jobs import started_jobs
from moorage.framework.quota import Placement

Account = tuple[QueueLimit, str]

ANY_NODE = "any"
"""The group of nodes in no limited class. Any other group is named by the ids of its limits."""


def node_group_name(covering: Iterable[QueueLimit]) -> str:
    return " ".join(limit.id for limit in covering) or ANY_NODE


@dataclass(frozen=True)
class Usage:
    jobs: int = 0
    resources: Resources = field(default_factory=dict)

    def plus(self, share: Resources | None, sign: int = 1) -> "Usage":
        if share is None:
            return self
        return Usage(
            self.jobs + sign, add(self.resources, {name: sign * value for name, value in share.items()})
        )


def requested(pods: Sequence[Pod]) -> Resources:
    return add(*(pod.requests for pod in pods), {"pods": len(pods)})


def pods_under(limit: QueueLimit, job: Job, in_flight: Sequence[Placement], cluster: Cluster) -> list[Pod]:
    """The job's pods that count under a rule: bound, or on their way."""
    if not limit.by_class:
        return [*job.placed, *(pod for pod, _ in in_flight)]
    nodes = cluster.nodes
    return [
        *(pod for pod in job.placed if pod.node in nodes and limit.covers_node(nodes[pod.node].labels)),
        *(
            pod
            for pod, node_groups in in_flight
            if any(limit.id in node_group.split() for node_group in node_groups)
        ),
    ]


def share(
    limit: QueueLimit, job: Job, in_flight: Sequence[Placement], cluster: Cluster, *, promised: bool
) -> Resources | None:
    """What a job takes of a limit, or None if it is not running there.

    A job with no pod placed counts if it is admitted, or `promised`. Until its gang is whole, a job counts as
    at least its `minResources`, so that others cannot take what it still needs.
    """
    pods = pods_under(limit, job, in_flight, cluster)
    if not pods and (limit.by_class or not (promised or limit.has_admitted(job))):
        return None
    total = requested(pods)
    is_forming = not limit.by_class and (not pods or job.lacks([pod for pod, _ in in_flight]))
    if is_forming and _could_be_granted(job, cluster):
        total = peak(total, job.reserved)
    return {name: total[name] for name in limit.spec.resources if name in total}


def _could_be_granted(job: Job, cluster: Cluster) -> bool:
    """Whether the job's minimum fits its limits while nothing else runs.

    A job can count without a vote, by its phase or by a pod that names its node. Reserving a minimum that
    can never fit would close the queue to everyone else.
    """
    return not any(
        limit.breach(subject, 0, {}, job.reserved)
        for limit, subject in accounts(job, cluster, audit=False)
        if not limit.by_class
    )


@dataclass(frozen=True)
class JobAccounting:
    """Decides which jobs count although they have neither a pod placed nor an admission."""

    enqueued_for: float | None = None
    """Also count, for this long, jobs that Volcano enqueued without an admission of ours. That suits
    the vote on another job. At placement it would let all of them wait for each other."""
    live: bool = False
    """Count bound pods and nothing else."""

    def promises(self, job: Job, cluster: Cluster) -> bool:
        group = job.group
        if group.phase == "Running" and not job.pods:
            return True
        return (
            self.enqueued_for is not None
            and group.phase == "Inqueue"
            and group.min_resources is not None
            and (bool(job.pending) or not job.pods)
            and (not group.created or cluster.now - group.created < self.enqueued_for)
        )

    def totals(self, cluster: Cluster) -> Mapping[Account, Usage]:
        """Each account's usage, without the pods that are still being placed."""
        return _totals(cluster, self)

    def others(
        self, account: Account, job: Job, in_flight: Mapping[str, Sequence[Placement]], cluster: Cluster
    ) -> Usage:
        """The usage of every job but this one. `in_flight` is by job."""
        limit, subject = account
        usage = self.totals(cluster).get(account, Usage())
        for key in {job.group.key, *in_flight}:
            other = Job.find(key, cluster)
            if other is not None and limit.subject(other) == subject:
                promised = self.promises(other, cluster)
                usage = usage.plus(share(limit, other, (), cluster, promised=promised), -1)
                if key != job.group.key:
                    usage = usage.plus(share(limit, other, in_flight[key], cluster, promised=promised))
        return usage


def usage_by_subject(limit: QueueLimit, totals: Mapping[Account, Usage]) -> dict[str, Usage]:
    """A queue that the policy names is there even if it is idle."""
    named = (limit.policy.name,) if limit.policy.selects_pods else limit.policy.queues or ()
    idle = dict.fromkeys(named if limit.spec.per == "Queue" else (), Usage())
    return idle | {subject: usage for (each, subject), usage in totals.items() if each is limit}


def by_job(in_flight: Iterable[Placement]) -> dict[str, list[Placement]]:
    grouped: dict[str, dict[str, Placement]] = {}
    for pod, node_groups in in_flight:
        if pod.job:
            grouped.setdefault(pod.job, {})[pod.uid] = (pod, node_groups)
    return {key: list(each.values()) for key, each in grouped.items()}


Shares = list[tuple[Account, Resources]]


@cached(PODS, POD_GROUPS, ADMISSIONS, STARTED_JOBS, QUEUE_POLICIES, NODES, SOURCE)
def _totals(cluster: Cluster, accounting: JobAccounting) -> Mapping[Account, Usage]:
    kept = _last_shares(cluster, accounting)
    before, totals = dict(kept), dict[Account, Usage]()
    kept.clear()
    for job in _running(cluster):
        promised, known = accounting.promises(job, cluster), before.get(job.group.key)
        if known is None or known[:2] != (job, promised):
            known = job, promised, _shares(job, promised, accounting.live, cluster)
        kept[job.group.key] = known
        for account, taken in known[2]:
            totals[account] = totals.get(account, Usage()).plus(taken)
    return totals


@cached(QUEUE_POLICIES, NODES)
def _last_shares(cluster: Cluster, accounting: JobAccounting) -> dict[str, tuple[Job, bool, Shares]]:
    """Pods change all the time and few jobs with them, so each job's shares are kept until it changes."""
    return {}


def _running(cluster: Cluster) -> Iterator[Job]:
    """Yield every job that could count, and perhaps a few more."""
    keys = {*cluster.grouped(PLACED_PODS_OF_JOB), *cluster.all(ADMISSIONS)}
    keys.update(group.key for phase in ("Inqueue", "Running") for group in cluster.find(JOBS_IN_PHASE, phase))
    for key in keys:
        if job := Job.find(key, cluster):
            yield job
        elif gone := started_jobs(cluster).get(key):
            yield Job.of(gone, cluster)


def _shares(job: Job, promised: bool, live: bool, cluster: Cluster) -> Shares:
    shares = []
    for limit in queue_limits(cluster):
        if (subject := limit.subject(job)) is not None:
            if live:
                taken = requested(pods) if (pods := pods_under(limit, job, (), cluster)) else None
            else:
                taken = share(limit, job, (), cluster, promised=promised)
            if taken is not None:
                shares.append(((limit, subject), taken))
    return shares
