"""What the gateway and the workers say to each other, as JSON over HTTP.

Lists of node names stay raw JSON from the scheduler's request to the worker and back, so the
gateway never has to build them.
"""

from collections.abc import Sequence

import msgspec
from msgspec import Raw, field

from moorage.cluster.jobs import PodGroup
from moorage.cluster.pod import Pod
from moorage.cluster.record import Record

REQUEST_ID = "X-Request-Id"

SUMMARY = "/v1/summary"
"""A GET route on every worker and on the gateway. It answers with a `Summary`."""
SUMMARY_WATCH = "watch"
"""With this in the query, a worker catches up, then holds its answer until the summary changes."""
SUMMARY_HOLD_SECONDS = 0.15
SUMMARY_CURRENT = "X-Summary-Current"
"""The header by which the worker then says that it has every change from before the call."""
SUMMARY_VALID_SECONDS = 0.4
"""For so long after that call, the gateway passes the pods that the summary does not concern.

The controller waits as long before a policy's status shows a new generation.
"""
NO_WORKER = "Moorage's filter is unreachable, and a policy may apply to this pod"
"""The gateway's own reason for a rejection. The controller finds the pods to wake by it."""

FILTER = "/v1/filter"
PREEMPT = "/v1/preempt"
PRIORITIZE = "/v1/prioritize"
RANK = "/v1/rank"

# Volcano's placement verbs, for the filter worker.
JUDGE = "/v1/judge"
CHOOSE = "/v1/choose"
TRACK = "/v1/track"

# For the queue-policy worker.
ADMIT = "/v1/admit"
ENQUEUED = "/v1/enqueued"
READY = "/v1/ready"
OVERUSED = "/v1/overused"
VICTIMS = "/v1/victims"
CYCLE_ENDED = "/v1/cycle-ended"

# open-local's verbs, for the filter worker.
ALLOCATE = "/v1/allocate"
STORAGE_GAUGES = "/v1/storage-gauges"

NULL = msgspec.Raw(b"null")

GATE_ROUTE = "/mutate/pods"
"""The webhook's route that adds the gate."""
PROBE_LABEL = "moorage.dev/webhook-probe"
"""Marks the Event whose dry run tests the webhook. The webhook answers by setting the label to `PROBED`."""
PROBED = "answered"


class NodeSnapshot(Record, frozen=True):
    node: str
    tasks: frozenset[str] = frozenset()
    """The UIDs of all pods that Volcano has on the node."""
    tentative: tuple[Pod, ...] = ()
    """The tasks among them that no watch may have shown there yet."""
    is_busy: bool = False
    """The task fits only once other pods have left, so it cannot be bound here in this cycle."""


class AdvanceAnswers(Record, frozen=True):
    """What one task would be told about other nodes, provided that they show nothing new."""

    answers: Sequence[tuple[str, Raw]] = ()
    """Reasons, each with a JSON list of nodes. The empty reason passes them, and the task holds those."""
    peers: frozenset[str] = frozenset()
    """The UIDs of the scheduler's other tasks that have a hold."""
    placed: dict[str, set[str]] = field(default_factory=dict)
    """The tasks that are known to be on each node."""

    def applies_to(self, snapshot: NodeSnapshot) -> bool:
        shown = self.peers & snapshot.tasks
        return shown == self.placed.get(snapshot.node, set()) and all(
            pod.uid in shown for pod in snapshot.tentative
        )


class FilterRequest(Record, frozen=True):
    pod: Pod
    nodes: msgspec.Raw
    stamp: int = msgspec.field(default=0, name="attempt")
    dry_run: bool = False
    is_retry: bool = False
    """Whether another replica was asked first, and may still be at work on the call."""


class FilterAnswer(Record, frozen=True):
    nodes: msgspec.Raw = NULL
    """Null if every candidate passed."""
    rejected: dict[str, msgspec.Raw] = msgspec.field(default_factory=dict)
    """The nodes of each reason."""
    scored: bool = False
    """Whether any policy has a score for this pod."""
    even: bool = False
    """Whether the offer is large and all its nodes score the same, so that scores would only cost time."""


class PrioritizeRequest(Record, frozen=True):
    pod: Pod
    nodes: msgspec.Raw


class PrioritizeAnswer(Record, frozen=True):
    scores: dict[str, float]
    """Each node's score from 0 to 10. Zeros are left out."""


class RankAnswer(Record, frozen=True):
    nodes: dict[int, msgspec.Raw]
    """The nodes of each whole score, from 10 to 1."""


class PreemptRequest(Record, frozen=True):
    pod: Pod
    victims: dict[str, frozenset[str]]
    """UIDs by node name."""


class PreemptAnswer(Record, frozen=True):
    nodes: list[str]


class TaskRequest(Record, frozen=True):
    pod: Pod
    snapshots: list[NodeSnapshot] = msgspec.field(name="sightings")
    stamp: int = msgspec.field(default=0, name="attempt")
    dry_run: bool = False
    informed: bool = False
    """Whether the gateway has this task's `advance`."""


class JudgeAnswer(Record, frozen=True):
    rejected: dict[str, str]
    """Reasons by node name."""
    concerned: bool = False
    """Whether any policy, audited ones included, applies to the task."""
    advance: AdvanceAnswers | None = msgspec.field(default=None, name="standing")
    """Answers for the nodes yet to be asked about, or None if the last ones are still good."""


class ChooseAnswer(Record, frozen=True):
    nodes: list[str] | None = None
    """Where the task has to go. None if it takes no hold, and may go anywhere."""
    scored: bool = False


class TrackRequest(Record, frozen=True):
    pod: Pod
    node: str
    placed: bool
    """Whether the task was put on the node. If not, a tentative placement was undone."""
    stamp: int = msgspec.field(name="attempt")


class JobRequest(Record, frozen=True):
    group: PodGroup
    tentative: tuple[Pod, ...] = ()
    """The job's tentatively placed pods, each with its `node`."""
    stamp: int = msgspec.field(default=0, name="attempt")
    dry_run: bool = False


class QueueRequest(Record, frozen=True):
    queue: str


class CycleRequest(Record, frozen=True):
    stamp: int = msgspec.field(name="attempt")


class Vote(Record, frozen=True):
    objection: str = ""
    """Why Moorage objects, or "" if it does not."""


class VictimsRequest(Record, frozen=True):
    evictees: list[Pod]
    """The candidates for eviction, in Volcano's order."""
    stamp: int = msgspec.field(default=0, name="attempt")
    dry_run: bool = False
    preemptor_priority: int | None = None
    """None in `reclaim`, where priorities do not count."""


class VictimsAnswer(Record, frozen=True):
    protected: frozenset[str] = frozenset()
    """UIDs."""


decode_names = msgspec.json.Decoder(list[str]).decode


def as_raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


class AllocateRequest(Record, frozen=True):
    claim: str
    """The claim, as namespace/name."""
    node: str
    stamp: int = msgspec.field(name="attempt")


class AllocateAnswer(Record, frozen=True):
    type: str = ""
    pool: str = ""
    refusal: str = ""
    lacks_space: bool = False


class GaugesRequest(Record, frozen=True):
    pass


class GaugesAnswer(Record, frozen=True):
    text: str
    """The gauges in Prometheus' text format."""
