"""Volcano's queues and jobs."""

from collections.abc import Collection, Mapping

from msgspec import field

from moorage.cluster.kind import Index, Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources
from moorage.cluster.record import Record, object_key


class Queue(Record, frozen=True):
    name: str


class PodGroup(Record, frozen=True):
    """A job, as Volcano schedules it."""

    namespace: str
    name: str
    uid: str = ""
    created: float = 0
    labels: dict[str, str] = field(default_factory=dict)
    queue: str = "default"
    min_member: int = 0
    min_resources: Resources | None = None
    """Volcano admits a job that has none without asking."""
    phase: str = "Pending"

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    def is_same(self, other: "PodGroup") -> bool:
        """Volcano before v1.9 and hand-written files may leave out the UID."""
        return self.key == other.key and (self.uid == other.uid or not self.uid or not other.uid)


def job_label(key: str, of_group: Mapping[str, str], pods: Collection[Pod]) -> str:
    """The PodGroup's value, or else its pods': Volcano copies few labels to the groups that it makes."""
    return of_group.get(key) or min(filter(None, (pod.labels.get(key) for pod in pods)), default="")


def job_labels(of_group: Mapping[str, str], pods: Collection[Pod]) -> dict[str, str]:
    """`job_label` for every key, in one pass."""
    of_pods = sorted({label for pod in pods for label in pod.labels.items()}, reverse=True)
    return {key: value for key, value in (*of_pods, *of_group.items()) if value}


QUEUES = Kind("queues", Queue)
POD_GROUPS = Kind("podgroups", PodGroup)
PODS_OF_JOB = Index(PODS, lambda pod: pod.job or None)
PLACED_PODS_OF_JOB = Index(PODS, lambda pod: (pod.job or None) if pod.node and not pod.finished else None)
PENDING_PODS_OF_JOB = Index(PODS, lambda pod: (pod.job or None) if pod.pending else None)
JOBS_IN_PHASE = Index(POD_GROUPS, lambda group: group.phase)


def is_system_pod(pod: Pod) -> bool:
    """Whether Volcano's conformance plugin spares the pod from eviction."""
    return pod.namespace == "kube-system" or pod.critical
