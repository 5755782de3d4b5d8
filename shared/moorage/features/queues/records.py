"""Volcano's queues and jobs, the limits on them, and what the queue-policy worker grants."""

from collections.abc import Iterator
from typing import Literal

from msgspec import field

from moorage.cluster.grant import Grant
from moorage.cluster.jobs import (
    PENDING_PODS_OF_JOB,
    PLACED_PODS_OF_JOB,
    POD_GROUPS,
    PODS_OF_JOB,
    PodGroup,
)
from moorage.cluster.kind import Index, Kind
from moorage.cluster.pod import Pod
from moorage.cluster.policy_object import PodPolicy
from moorage.cluster.quantity import Resources
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster

Period = Literal["Day", "Week", "Month"]
Hours = dict[str, float]
"""Resource-hours by resource name: of cores for CPU, and of whole units for anything else."""


class Budget(Record, frozen=True):
    period: Period
    hours: Hours


class Limit(Record, frozen=True):
    per: Literal["Queue", "Namespace", "Label"]
    label: str = ""
    node_selector: Selector | None = None
    max_running_jobs: int | None = None
    resources: Resources = field(default_factory=dict)
    budget: Budget | None = None


class Preemption(Record, frozen=True):
    min_runtime: float = 0
    max_evictions: int | None = None
    window: float = 3600


class QueuePolicy(PodPolicy, frozen=True):
    queues: tuple[str, ...] | None = None
    """None if the list could not be read."""
    limits: tuple[Limit, ...] = ()
    preemption: Preemption = Preemption()
    mode: Literal["Enforce", "Audit"] = "Enforce"
    pod_selector: Selector | None = None
    """None if the policy has neither selector, and so is only for Volcano's queues."""
    namespace_selector: Selector = ()
    enforce_at: Literal["Scheduling", "Admission"] = "Scheduling"

    @property
    def selects_pods(self) -> bool:
        return self.pod_selector is not None

    @property
    def gates_pods(self) -> bool:
        return self.enforce_at == "Admission" and self.mode == "Enforce" and bool(self.limits)

    def covers(self, queue: str) -> bool:
        """A policy that names no queue covers all of them, unless it selects pods instead."""
        return self.queues is not None and (queue in self.queues or not (self.queues or self.selects_pods))


class Admission(Grant, frozen=True):
    """A job's share of its limits, from Moorage's vote until its pods take the charge over."""

    group: PodGroup
    expires: float
    """If Volcano has not enqueued the job by then, another plugin has refused it."""
    lapses: float
    """If the job has not started by then, it gives way to others."""
    rules: frozenset[str] = frozenset()
    """The limits that it was checked against. Pods that come later can bring it under more."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        watched = cluster.all(POD_GROUPS).get(self.group.key)
        current_at = cluster.source.current_at if cluster.source else 0
        if watched is None or not watched.is_same(self.group):
            return cluster.was_deleted(self.group.uid) or current_at >= self.expires
        if watched.phase == "Completed" or cluster.find(PLACED_PODS_OF_JOB, watched.key):
            return True
        has_finished = any(pod.finished for pod in cluster.find(PODS_OF_JOB, watched.key))
        return current_at >= self.lapses or (
            has_finished and not cluster.find(PENDING_PODS_OF_JOB, watched.key)
        )

    def was_refused(self, cluster: Cluster) -> bool:
        """Whether Volcano did not enqueue the job in time. The record stays so that others get their turn."""
        watched, source = cluster.all(POD_GROUPS).get(self.group.key), cluster.source
        return bool(watched and watched.phase == "Pending" and source and source.current_at >= self.expires)


class StartedJob(Grant, frozen=True):
    """A job as it was at its first bound pod. Its owner may have edited its objects since."""

    group: PodGroup
    pods: dict[str, str]
    """The UIDs of its bound pods, by key."""

    def placed(self, cluster: Cluster) -> Iterator[Pod]:
        found = (cluster.pod(key, uid) for key, uid in self.pods.items())
        return (pod for pod in found if pod and pod.node and not pod.finished)

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return not any(self.placed(cluster))


class Eviction(Grant, frozen=True):
    """A pod that Volcano was allowed to evict. It counts against the budget unless it stays."""

    queue: str
    pod: str
    """`namespace/name`."""
    uid: str
    at: float
    decided_by: float
    kept_until: float

    def is_over(self, cluster: Cluster, now: float) -> bool:
        current_at = cluster.source.current_at if cluster.source else 0
        pod = cluster.pod(self.pod, self.uid)
        return now >= self.kept_until or (pod is not None and pod.active and current_at >= self.decided_by)


QUEUE_POLICIES = Kind("queuepolicies", QueuePolicy)
ADMISSIONS = Kind("admissions", Admission)
STARTED_JOBS = Kind("startedjobs", StartedJob)
EVICTIONS = Kind("evictions", Eviction)
EVICTIONS_OF_QUEUE = Index(EVICTIONS, lambda eviction: eviction.queue)
