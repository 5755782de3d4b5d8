"""Volcano's objects, as narrow as they can be. A pod stays raw until it is known to matter."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from moorage.cluster.jobs import PodGroup
from moorage.cluster.pod import JOB_ANNOTATION, Pod
from moorage.cluster.quantity import Quantity
from moorage.cluster.reading.jobs import PodGroupObject, PodGroupSpec, PodGroupStatus
from moorage.cluster.reading.meta import Metadata
from moorage.cluster.reading.pod import reduce_pod
from moorage.protocol import NULL, NodeSnapshot

PENDING, ALLOCATED, PIPELINED, BINDING, BOUND = 1, 2, 4, 8, 16
TENTATIVE = (ALLOCATED, PIPELINED)
MAYBE_UNWATCHED = (*TENTATIVE, BINDING, BOUND)


class Object(msgspec.Struct, frozen=True, rename="pascal", gc=False):
    pass


class VolcanoResource(Object, frozen=True):
    milli_cpu: float = msgspec.field(name="MilliCPU", default=0)
    memory: float = 0
    scalar_resources: dict[str, float] | None = None

    def exceeds(self, idle: "VolcanoResource") -> bool:
        """More tolerant than Volcano: a task that it could bind must never seem not to fit."""
        scalars, free = self.scalar_resources or {}, idle.scalar_resources or {}
        pairs = [(self.milli_cpu, idle.milli_cpu), (self.memory, idle.memory)]
        pairs += [(wanted, free.get(name, 0)) for name, wanted in scalars.items() if name != "pods"]
        return any(wanted > max(0, left) + 1 for wanted, left in pairs)


class Task(Object, frozen=True):
    uid: str = msgspec.field(name="UID", default="")
    job: str = ""
    node_name: str = ""
    status: int = PENDING
    pod: msgspec.Raw = NULL

    def reduce(self) -> Pod:
        """Unbound: Volcano writes a tentative node into the pod itself."""
        if self.pod == NULL:
            raise ValueError("a task has no Pod")
        pod = reduce_pod(self.pod)
        job = self.job.rpartition("/")[2]
        annotations = pod.annotations | {JOB_ANNOTATION: job} if job else pod.annotations
        return replace(pod, uid=self.uid or pod.uid, annotations=annotations, node="")


class AskingTask(Task, frozen=True):
    task_role: str | None = None
    """Present, even if empty, from v1.10. It tells the two shapes of a rejection apart."""
    init_resreq: VolcanoResource | None = None


class VolcanoNode(Object, frozen=True):
    name: str
    idle: VolcanoResource | None = None
    tasks: dict[str, Task] | None = None

    def reduce(self) -> "ReducedNode":
        tasks = (self.tasks or {}).values()
        tentative = tuple([task.reduce() for task in tasks if task.status in MAYBE_UNWATCHED])
        return ReducedNode(
            NodeSnapshot(self.name, frozenset([task.uid for task in tasks]), tentative), self.idle
        )


class ReducedNode(NamedTuple):
    snapshot: NodeSnapshot
    idle: VolcanoResource | None

    def seen_by(self, wanted: VolcanoResource | None) -> NodeSnapshot:
        is_busy = wanted is not None and self.idle is not None and wanted.exceeds(self.idle)
        return replace(self.snapshot, is_busy=True) if is_busy else self.snapshot


class OldSpec(Object, frozen=True):
    min_member: int = 0
    min_resources: dict[str, Quantity] | None = None


class OldStatus(Object, frozen=True):
    phase: str = ""


class VolcanoPodGroup(Metadata, frozen=True):
    """Up to v1.13 the metadata is flattened and the rest is capitalised. From v1.14 it is as in the CRD."""

    old_spec: OldSpec | None = msgspec.field(name="Spec", default=None)
    old_status: OldStatus = msgspec.field(name="Status", default=OldStatus())
    metadata: Metadata | None = None
    spec: PodGroupSpec = PodGroupSpec()
    status: PodGroupStatus = PodGroupStatus()

    def reduce(self) -> PodGroup:
        old = self.old_spec
        spec = PodGroupSpec("", old.min_member, old.min_resources) if old else self.spec
        status = PodGroupStatus(self.old_status.phase) if old else self.status
        return PodGroupObject(self.metadata or self, spec, status).reduce()


class VolcanoJob(Object, frozen=True):
    name: str
    namespace: str
    queue: str = ""
    pod_group: VolcanoPodGroup | None = None
    tasks: dict[str, Task] | None = None

    def first_pod(self) -> Pod | None:
        return next((task.reduce() for task in (self.tasks or {}).values()), None)

    def reduce(self, pod: Pod | None) -> PodGroup:
        """The job's PodGroup, with one pod's labels under its own, as a limit per label would find them."""
        group = (self.pod_group or VolcanoPodGroup()).reduce()
        labels = (pod.labels if pod else {}) | group.labels
        return replace(
            group, namespace=self.namespace, name=self.name, queue=self.queue or "default", labels=labels
        )

    def tentative(self) -> tuple[Pod, ...]:
        tasks = (self.tasks or {}).values()
        return tuple(
            replace(task.reduce(), node=task.node_name) for task in tasks if task.status in TENTATIVE
        )


class VolcanoQueue(Object, frozen=True):
    name: str
