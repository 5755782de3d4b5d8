"""Each limit of each QueuePolicy, and whom it applies to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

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
UNLABELLED = "/(unlabelled)"
NEVER_FITS = "the job is larger than a queue limit, and can never start"
REMEDY = "Let a job under the same limit end, ask for less, or raise the limit in the QueuePolicy."


@dataclass(frozen=True, eq=False)
class QueueLimit:
    """Compared by identity: rules are compiled once per change, and serve as keys."""

    policy: QueuePolicy
    index: int
    spec: Limit

    @property
    def id(self) -> str:
        return f"{self.policy.name}/{self.index}"

    @cached_property
    def scope(self) -> str:
        """What it counts by. That stays the same when its amounts or its place in the list change."""
        spec = self.spec
        nodes = sorted(
            f"{each.key} {each.operator} ({','.join(sorted(each.values))})"
            for each in spec.node_selector or ()
        )
        return " ".join(
            filter(None, ["per", spec.per, spec.label, f"on {', '.join(nodes)}" if nodes else ""])
        )

    @cached_property
    def key(self) -> str:
        """Tells it from the limits that count something else, in any version of the policy."""
        spec = self.spec
        counted = [
            *sorted(spec.resources),
            *["jobs"] * (spec.max_running_jobs is not None),
            *["hours"] * bool(spec.budget),
        ]
        return f"{self.policy.name}: {' and '.join(counted)} {self.scope}"

    @property
    def by_class(self) -> bool:
        return self.spec.node_selector is not None

    @property
    def is_enforced(self) -> bool:
        return self.policy.mode == "Enforce"

    def subject(self, job: Job) -> str | None:
        """The account of a job that Volcano asks about. None if this limit is not checked in those calls."""
        if self.policy.selects_pods or not self.policy.covers(job.group.queue):
            return None
        return self.account(
            job.group.namespace, job.group.queue, self.spec.label and job.label(self.spec.label)
        )

    def account(self, namespace: str, queue: str, label: str | None) -> str:
        """The queue, namespace or label value that a job is charged to. `label` is the job's value."""
        if self.spec.per == "Label":
            # No label value has a slash, so no job can name this account.
            return label or namespace + UNLABELLED
        if self.spec.per == "Namespace":
            return namespace
        return self.policy.name if self.policy.selects_pods else queue

    def title(self, subject: str) -> str:
        is_whole_policy = self.spec.per == "Queue" and self.policy.selects_pods
        whom = "its jobs" if is_whole_policy else f"{self.spec.label or self.spec.per.lower()} {subject}"
        return f"QueuePolicy {self.policy.name} allows {whom}"

    def counts(self, requests: Mapping[str, int]) -> bool:
        """Whether a pod with these requests takes anything under the limit."""
        spec = self.spec
        names = (*spec.resources, *(spec.budget.hours if spec.budget else ()))
        return spec.max_running_jobs is not None or any(
            name == "pods" or requests.get(name) for name in names
        )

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
        spec, allows = self.spec, self.title(subject)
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

    def exceeded_by(self, subject: str, size: Mapping[str, int]) -> Rejection | None:
        """Why a job of this size could not start even if nothing else ran."""
        if self.spec.max_running_jobs == 0:
            return Rejection(NEVER_FITS, f"{self.title(subject)} no running jobs")
        for resource, most in self.spec.resources.items():
            if size.get(resource, 0) > most:
                allowed, asked = (format_amount(resource, each) for each in (most, size[resource]))
                return Rejection(
                    NEVER_FITS, f"{self.title(subject)} {allowed} of {resource}, and the job needs {asked}"
                )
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
    return first_invalid(policies_of(queue, cluster, audit=audit))


def first_invalid(policies: Iterable[QueuePolicy]) -> Rejection | None:
    broken = next((policy for policy in policies if policy.error), None)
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
        for queue in ((ANY,) if each.selects_pods or not each.queues else each.queues)
    }
    protects = any(
        (each.error and (each.queues or not each.selects_pods))
        or each.preemption.min_runtime
        or each.preemption.max_evictions is not None
        for each in policies
    )
    return Summary(summary.pods, tuple(sorted(limited)), protects, summary.concerned)
