"""Each of Volcano's request bodies, read once into what the workers need.

These functions also run in another process, for large bodies, so their results hold no view of the body.
"""

from dataclasses import dataclass

import msgspec

from moorage.cluster.jobs import PodGroup
from moorage.cluster.pod import Pod
from moorage.protocol import NodeSnapshot
from moorage_gateway.reading import check_candidates
from moorage_gateway.volcano.wire import AskingTask, Task, VolcanoJob, VolcanoNode, VolcanoQueue

Body = bytes | memoryview


@dataclass(frozen=True, slots=True)
class PlacementQuestion:
    pod: Pod
    snapshots: list[NodeSnapshot]
    modern: bool
    """v1.10 or later."""


@dataclass(frozen=True)
class TaskEvent:
    pod: Pod
    node: str
    status: int


@dataclass(frozen=True)
class JobQuestion:
    group: PodGroup
    tentative: tuple[Pod, ...]
    first_pod: Pod | None


@dataclass(frozen=True)
class QueueQuestion:
    queue: str


@dataclass(frozen=True)
class VictimsQuestion:
    evictor: Pod
    evictees: list[tuple[Pod, bytes]]
    """Each pod with its task exactly as it came. Volcano works on what is sent back, and crashes on less."""


class _Prioritize(msgspec.Struct):
    task: AskingTask
    nodes: list[VolcanoNode] | None = None


class _Event(msgspec.Struct):
    task: Task


class _Question(msgspec.Struct):
    job: VolcanoJob | None = None
    queue: VolcanoQueue | None = None
    evictor: Task | None = None
    evictees: list[msgspec.Raw] | None = None


_decode_task = msgspec.json.Decoder(Task).decode


def read_prioritize(body: Body) -> PlacementQuestion:
    request = msgspec.json.decode(body, type=_Prioritize)
    check_candidates(len(request.nodes or ()))
    snapshots = [node.reduce().seen_by(request.task.init_resreq) for node in request.nodes or ()]
    return PlacementQuestion(request.task.reduce(), snapshots, request.task.task_role is not None)


def read_event(body: Body) -> TaskEvent:
    task = msgspec.json.decode(body, type=_Event).task
    return TaskEvent(task.reduce(), task.node_name, task.status)


def read_question(body: Body) -> JobQuestion | QueueQuestion | VictimsQuestion:
    """Told apart by their keys, since v1.7 posts all three to the reclaimable path."""
    request = msgspec.json.decode(body, type=_Question)
    if request.evictor:
        evictees = [(_decode_task(raw).reduce(), bytes(raw)) for raw in request.evictees or ()]
        return VictimsQuestion(request.evictor.reduce(), evictees)
    if request.job:
        pod = request.job.first_pod()
        return JobQuestion(request.job.reduce(pod), request.job.tentative(), pod)
    if request.queue:
        return QueueQuestion(request.queue.name)
    raise ValueError("it has no job, queue or evictor")
