"""Which pods a job's owners have yet to make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.cluster.jobs import PODS_OF_JOB, PodGroup
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources
from moorage.cluster.state import Cluster
from moorage.cluster.workload import Role, Workload
from moorage.features.queues.owners.chain import (
    pods_below,
)
from moorage.features.queues.usage import requested

ROLE_LABELS = ("jobset.sigs.k8s.io/replicatedjob-name", "training.kubeflow.org/replica-type", "ray.io/group")
GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"


@dataclass(frozen=True)
class PodSet:
    """Alike pods that need room. Some may not exist yet."""

    count: int
    each: Resources
    sample: Pod | None
    """None if nothing says on which nodes they would run."""
    pods: Sequence[Pod] = ()

    @classmethod
    def like(cls, sample: Pod, count: int, pods: Sequence[Pod] = ()) -> "PodSet":
        return cls(count, requested([sample]), sample, pods)


def rest_of_workload(workload: Workload, own: Sequence[Pod], cluster: Cluster) -> Iterator[PodSet]:
    """`own` has its active pods that a policy selects. One of those stands for its role, if there is one,
    since admission may have added to its requests."""
    selected = {pod.uid for pod in own}
    for role in roles_of(workload):
        present = [pod for pod in own if role.name in (None, _role_of(pod))]
        others = () if role.name is None else pods_below(workload, cluster)
        unselected = sum(
            pod.active and pod.uid not in selected and _role_of(pod) == role.name for pod in others
        )
        sample, count = max(present, key=age, default=role.template), role.count - len(present) - unselected
        if sample and count > 0:
            yield PodSet.like(replace(sample, claims=()), count)  # A new pod may get volumes of its own.


def rest_of_labelled_group(active: Sequence[Pod]) -> Iterator[PodSet]:
    stated = active[0].annotations.get(GROUP_SIZE, "") if active else ""
    if stated.isdecimal() and len(stated) < 10 and int(stated) > len(active):
        yield PodSet.like(active[0], int(stated) - len(active))


def rest_of_gang(group: PodGroup, active: Sequence[Pod], cluster: Cluster) -> Iterator[PodSet]:
    done = sum(pod.phase == "Succeeded" for pod in cluster.find(PODS_OF_JOB, group.key))
    lacking = max(group.min_member, not active and not done) - done - len(active)
    if lacking <= 0 or group.phase == "Completed":
        return
    if active and (group.min_resources is None or done):
        yield PodSet.like(active[0], lacking)
    else:
        present = requested(active)
        rest = {
            name: max(0, each - present.get(name, 0)) for name, each in (group.min_resources or {}).items()
        }
        yield PodSet(1, rest | {"pods": lacking}, None)


def roles_of(workload: Workload) -> tuple[Role, ...]:
    return (Role(workload.replicas),) if workload.roles is None else workload.roles


def _role_of(pod: Pod) -> str:
    return next(filter(None, map(pod.labels.get, ROLE_LABELS)), "").lower()


def age(pod: Pod) -> tuple[str, int, str]:
    return pod.created, len(pod.name), pod.name
