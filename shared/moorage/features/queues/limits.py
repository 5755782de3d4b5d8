"""Each limit of each QueuePolicy, and whom it applies to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from moorage.cluster.caching import cached
from moorage.cluster.quantity import format_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import ANY, Summary
from moorage.cluster.selector import matches
from moorage.cluster.state import Cluster
from moorage.features.queues.jobs import Job
from moorage.features.queues.records import QUEUE_POLICIES, Limit, QueuePolicy

TOO_MANY_JOBS = "a queue limit on running jobs is reached"
TOO_MUCH = "a queue limit on resources is reached"
CLASS_IS_FULL = "the queue's quota for this class of node is used up"


@dataclass(frozen=True, eq=False)
class QueueLimit:
    """Compared by identity: rules are compiled once per change, and serve as keys."""

    policy: QueuePolicy
    index: int
    spec: Limit

    @property
    def id(self) -> str:
        return f"{self.policy.name}/{self.index}"

    @property
    def by_class(self) -> bool:
        return self.spec.node_selector is not None

    def subject(self, job: Job) -> str | None:
        """The queue, namespace or label value whose account the job is on. None if the rule passes it by."""
        if not self.policy.covers(job.group.queue):
            return None
        if self.spec.per == "Label":
            # No label value has a slash, so no job can name this account.
            return job.label(self.spec.label) or f"{job.group.namespace}/(unlabelled)"
        return job.group.queue if self.spec.per == "Queue" else job.group.namespace

    def has_admitted(self, job: Job) -> bool:
        """An admission is for one account. A job that gets another label or queue is checked again."""
        return (
            self.id in job.admitted
            and job.granted is not None
            and self.subject(Job(job.granted)) == self.subject(job)
        )

    def covers_node(self, labels: Mapping[str, str]) -> bool:
        return matches(self.spec.node_selector or (), labels)

    def breach(
        self, subject: str, jobs: int, used: Mapping[str, int], more: Mapping[str, int]
    ) -> Rejection | None:
        """Whether `more` passes the limit. `jobs` counts one that starts now, and is 0 if none does."""
        spec = self.spec
        allows = f"QueuePolicy {self.policy.name} allows {spec.label or spec.per.lower()} {subject}"
        if spec.max_running_jobs is not None and jobs > spec.max_running_jobs:
            detail = f"{allows} {spec.max_running_jobs} running jobs, and it has {jobs - 1}"
            return Rejection(CLASS_IS_FULL if self.by_class else TOO_MANY_JOBS, detail)
        for resource, most in spec.resources.items():
            if more.get(resource, 0) > 0 and used.get(resource, 0) + more[resource] > most:
                amounts = (most, used.get(resource, 0), more[resource])
                allowed, taken, asked = (format_amount(resource, each) for each in amounts)
                detail = f"{allows} {allowed} of {resource}; {taken} is taken, and the job needs {asked} more"
                return Rejection(CLASS_IS_FULL if self.by_class else TOO_MUCH, detail)
        return None


def policies_of(queue: str, cluster: Cluster, *, audit: bool) -> list[QueuePolicy]:
    policies = cluster.all(QUEUE_POLICIES)
    return [
        policy
        for _, policy in sorted(policies.items())
        if policy.covers(queue) and (policy.mode == "Audit") == audit
    ]


def accounts(job: Job, cluster: Cluster, *, audit: bool) -> list[tuple[QueueLimit, str]]:
    """Every rule that applies to the job, with the job's subject under it."""
    mine = (
        (limit, limit.subject(job))
        for limit in queue_limits(cluster)
        if (limit.policy.mode == "Audit") == audit
    )
    return [(limit, subject) for limit, subject in mine if subject is not None]


def invalid_policy(queue: str, cluster: Cluster, *, audit: bool) -> Rejection | None:
    broken = next((policy for policy in policies_of(queue, cluster, audit=audit) if policy.error), None)
    return (
        None
        if broken is None
        else Rejection("the queue's policy is invalid", f"QueuePolicy {broken.name}: {broken.error}")
    )


@cached(QUEUE_POLICIES)
def queue_limits(cluster: Cluster) -> Sequence[QueueLimit]:
    policies = sorted(cluster.all(QUEUE_POLICIES).items())
    return [
        QueueLimit(policy, index, spec) for _, policy in policies for index, spec in enumerate(policy.limits)
    ]


def with_limited_queues(summary: Summary, cluster: Cluster) -> Summary:
    """Tell the gateway which jobs to hold, and whether to protect victims, while no worker answers."""
    policies = [each for each in cluster.all(QUEUE_POLICIES).values() if each.mode == "Enforce"]
    limited = {
        queue
        for each in policies
        if (each.limits or each.error) and each.queues is not None
        for queue in each.queues or (ANY,)
    }
    protects = any(
        each.error or each.preemption.min_runtime or each.preemption.max_evictions is not None
        for each in policies
    )
    return Summary(summary.pods, tuple(sorted(limited)), protects)
