"""A PodGroup together with its pods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.queues import ADMISSIONS, POD_GROUPS, PODS_OF_JOB, PodGroup


@dataclass(frozen=True)
class Job:
    group: PodGroup
    pods: tuple[Pod, ...] = ()
    admitted: frozenset[str] = frozenset()
    """The ids of the rules under which it has an admission that counts."""

    @classmethod
    def find(cls, key: str, cluster: Cluster) -> "Job | None":
        admission = cluster.all(ADMISSIONS).get(key)
        group = cluster.all(POD_GROUPS).get(key) or (admission.group if admission else None)
        return None if group is None else cls.of(group, cluster)

    @classmethod
    def of(cls, group: PodGroup, cluster: Cluster) -> "Job":
        admission = cluster.all(ADMISSIONS).get(group.key)
        pods = tuple(cluster.find(PODS_OF_JOB, group.key))
        if admission is None or not admission.group.is_same(group):
            return cls(group, pods)
        if admission.is_over(cluster, cluster.now) or admission.was_refused(cluster):
            return cls(group, pods)
        # The admission has the labels of pods that the watch may not have shown.
        return cls(replace(group, labels=admission.group.labels | group.labels), pods, admission.rules)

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
