"""A PodGroup together with its pods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from moorage.cluster.jobs import POD_GROUPS, PODS_OF_JOB, PodGroup, job_label, job_labels
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, peak
from moorage.cluster.state import Cluster
from moorage.features.queues.records import ADMISSIONS
from moorage.features.queues.started_jobs import started_jobs


@dataclass(frozen=True)
class Job:
    group: PodGroup
    pods: tuple[Pod, ...] = ()
    admitted: frozenset[str] = frozenset()
    """The ids of the rules that its admission was checked against. See `Rule.has_admitted`."""
    granted: PodGroup | None = None
    """The job's PodGroup as it was when the job started, or else when it was admitted."""
    has_started: bool = False
    """Whether a pod was bound. The job's queue and labels are then those that it started with."""

    @classmethod
    def find(cls, key: str, cluster: Cluster) -> "Job | None":
        admission = cluster.all(ADMISSIONS).get(key)
        group = cluster.all(POD_GROUPS).get(key) or (admission.group if admission else None)
        return None if group is None else cls.of(group, cluster)

    @classmethod
    def of(cls, group: PodGroup, cluster: Cluster) -> "Job":
        pods = tuple(cluster.find(PODS_OF_JOB, group.key))
        if started := started_jobs(cluster).get(group.key):
            group = replace(group, queue=started.queue, labels=started.labels)
            return cls(group, pods, granted=started, has_started=True)
        admission = cluster.all(ADMISSIONS).get(group.key)
        if admission is None or not admission.group.is_same(group):
            return cls(group, pods)
        if admission.is_over(cluster, cluster.now) or admission.was_refused(cluster):
            return cls(group, pods)
        # The admission has the labels of pods that the watch may not have shown.
        group = replace(group, labels=admission.group.labels | group.labels)
        return cls(group, pods, admission.rules, admission.group)

    @cached_property
    def placed(self) -> list[Pod]:
        """Bound and not finished. A terminating pod still has its resources."""
        return [pod for pod in self.pods if pod.node and not pod.finished]

    @cached_property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.pending]

    @property
    def labels(self) -> dict[str, str]:
        return job_labels(self.group.labels, () if self.has_started else self.pods)

    def label(self, key: str) -> str:
        return job_label(key, self.group.labels, () if self.has_started else self.pods)

    @property
    def reserved(self) -> Resources:
        """What is kept for it until its gang is whole. Raising that after the check reserves no more."""
        asked, checked = (
            peak({"pods": group.min_member}, group.min_resources or {})
            for group in (self.group, self.granted or self.group)
        )
        return {name: min(amount, checked.get(name, 0)) for name, amount in asked.items()}

    def lacks(self, in_flight: Sequence[Pod] = ()) -> int:
        """How many more pods its gang needs."""
        done = sum(pod.phase == "Succeeded" for pod in self.pods)
        return max(0, self.group.min_member - done - sum(pod.active for pod in self.placed) - len(in_flight))
