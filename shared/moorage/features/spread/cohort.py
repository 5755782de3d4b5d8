"""Finds a pod's cohort: the pods, normally one workload's, among which the weights apply."""

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.cluster.kinds import PODS_OF_OWNER, REPLICA_SETS_OF_OWNER, WORKLOAD_KINDS, family
from moorage.cluster.pod import Owner, Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.selector import Selector, matches
from moorage.cluster.state import Cluster
from moorage.cluster.workload import Workload

UNSEEN_OWNER = Unseen("Moorage has not seen the pod's owner yet")
ROLLING_KINDS = ("Deployment", "Rollout")
"""The kinds that keep a ReplicaSet for each revision, and decide the replica count of them all."""


def lineage(pod: Pod, cluster: Cluster) -> list[Workload] | Unseen:
    """The workloads above a pod, nearest first: its ReplicaSet and Deployment, say."""
    found: list[Workload] = []
    owner = pod.owner
    while owner and (owner.group, owner.kind) in WORKLOAD_KINDS:
        workload = cluster.workload(pod.namespace, owner)
        if workload is None:
            return UNSEEN_OWNER
        found.append(workload)
        above = workload.owner
        owner = above if workload.kind == "ReplicaSet" and above and above.kind in ROLLING_KINDS else None
    return found


def revision(pod: Pod) -> str:
    """Tells the revisions within a cohort apart."""
    if pod.owner and pod.owner.kind == "ReplicaSet":
        return pod.owner.name
    return pod.labels.get("controller-revision-hash", "")


@dataclass(frozen=True)
class Cohort:
    """One workload's pods, of every revision; or the ownerless pods that one policy selects."""

    namespace: str
    kind: str
    name: str
    owners: tuple[Owner | None, ...]
    """The direct owners of its pods, oldest first."""
    selector: Selector = ()
    replicas: int | None = None
    """The wanted number of pods. If it is unknown, pods follow the ratio as they arrive."""
    surge: int = 0
    first_ordinal: int | None = None
    """A StatefulSet's first ordinal, and None for any other workload."""

    @classmethod
    def of_workload(cls, workload: Workload, cluster: Cluster) -> "Cohort":
        owners = [workload]
        if workload.kind in ROLLING_KINDS:
            children = cluster.find(REPLICA_SETS_OF_OWNER, family(workload.namespace, workload.as_owner))
            owners = sorted(
                (child for child in children if child.owner and child.owner.has_uid(workload.uid)),
                key=lambda child: (child.revision, child.name),
            )
        return cls(
            workload.namespace,
            workload.kind,
            workload.name,
            owners=tuple(owner.as_owner for owner in owners),
            replicas=workload.replicas,
            surge=workload.surge,
            first_ordinal=workload.first_ordinal if workload.kind == "StatefulSet" else None,
        )

    @classmethod
    def as_they_arrive(cls, pod: Pod, selector: Selector = ()) -> "Cohort":
        kind, name = (pod.owner.kind, pod.owner.name) if pod.owner else ("Pod", "")
        return cls(pod.namespace, kind, name, (pod.owner,), selector)

    @property
    def has_controller(self) -> bool:
        """Whether a known controller keeps it at `replicas`."""
        return self.replicas is not None and None not in self.owners

    @property
    def newest_revision(self) -> str:
        """The newest revision of a Deployment, Rollout or ReplicaSet."""
        return self.owners[-1].name if self.owners and self.owners[-1] else ""

    def includes(self, pod: Pod) -> bool:
        key = family(pod.namespace, pod.owner)
        return any(
            key == family(self.namespace, owner) and self._is_child(pod, owner) for owner in self.owners
        )

    def pods(self, cluster: Cluster) -> Iterator[Pod]:
        """The cohort's pods that have not finished, bound or not."""
        for owner in self.owners:
            for pod in cluster.find(PODS_OF_OWNER, family(self.namespace, owner)):
                if self._is_child(pod, owner):
                    yield pod

    def _is_child(self, pod: Pod, owner: Owner | None) -> bool:
        if owner and pod.owner and not pod.owner.has_uid(owner.uid):
            return False
        return not self.selector or matches(self.selector, pod.labels)
