"""A PodGroup together with its pods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.queues import ADMISSIONS, POD_GROUPS, PODS_OF_JOB, PodGroup


@dataclass(frozen=True)
class Job:
    group: PodGroup
    pods: tuple[Pod, ...] = ()
    admitted: bool = False
    """Whether it has an admission on record."""

    @classmethod
    def find(cls, key: str, cluster: Cluster) -> "Job | None":
        admission = cluster.all(ADMISSIONS).get(key)
        group = cluster.all(POD_GROUPS).get(key) or (admission.group if admission else None)
        return None if group is None else cls.of(group, cluster)

    @classmethod
    def of(cls, group: PodGroup, cluster: Cluster) -> "Job":
        admission = cluster.all(ADMISSIONS).get(group.key)
        admitted = (
            admission is not None
            and admission.group.is_same(group)
            and not admission.is_over(cluster, cluster.now)
        )
        if admitted and admission and not admission.group.labels.keys() <= group.labels.keys():
            group = admission.group  # It has the labels of pods that the watch may not have shown.
        return cls(group, tuple(cluster.find(PODS_OF_JOB, group.key)), admitted)

    @cached_property
    def placed(self) -> list[Pod]:
        """Bound and not finished. A terminating pod still has its resources."""
        return [pod for pod in self.pods if pod.node and not pod.finished]

    @cached_property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.pending]

    def label(self, key: str) -> str | None:
        """The PodGroup's, or else its pods': Volcano copies few labels to the groups that it makes."""
        if key in self.group.labels:
            return self.group.labels[key]
        return min((pod.labels[key] for pod in self.pods if key in pod.labels), default=None)

    def lacks(self, in_flight: Sequence[Pod] = ()) -> int:
        """How many more pods its gang needs."""
        done = sum(pod.phase == "Succeeded" for pod in self.pods)
        return max(0, self.group.min_member - done - sum(pod.active for pod in self.placed) - len(in_flight))
