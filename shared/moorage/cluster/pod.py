"""Pods, cut down to what placement depends on. No environment, command or image is kept."""

from collections.abc import Mapping
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from moorage.cluster.node import Taint
from moorage.cluster.pod_rules import NO_RULES, PodRules
from moorage.cluster.quantity import Resources
from moorage.cluster.record import Record, object_key
from moorage.cluster.selector import Selector, matches

GATE = "moorage.dev/placement"
"""Moorage's scheduling gate."""
JOB_ANNOTATION = "scheduling.k8s.io/group-name"
POD_GROUP_LABELS = (
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io/name",
    "pod-group.scheduling.sigs.k8s.io",
)
"""The labels by which the Coscheduling plugin finds a pod's gang."""
PER_NODE_OWNERS = ("DaemonSet", "Node")
"""The owners whose pods belong to one node each, and so are neither spread nor queued."""
SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
"""The built-in priority classes. No other class may have a value this high."""


class Owner(Record, frozen=True):
    """The controller of an object. Hand-written files may leave out the UID."""

    group: str
    kind: str
    name: str
    uid: str = ""

    def has_uid(self, uid: str) -> bool:
        return self.uid == uid or not self.uid or not uid


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeTerm(Record, frozen=True):
    """One alternative of a pod's node selector and required node affinity."""

    labels: Selector = ()
    fields: Selector = ()


def suits(terms: tuple[NodeTerm, ...] | None, name: str, labels: Mapping[str, str]) -> bool:
    """Whether a node matches one of the terms. None matches every node."""
    return terms is None or any(
        matches(term.labels, labels) and matches(term.fields, {"metadata.name": name}) for term in terms
    )


class Container(Record, frozen=True):
    name: str
    requests: Resources = field(default_factory=dict)
    role: Literal["app", "init", "sidecar"] = "app"


class InlineVolume(Record, frozen=True):
    """A CSI volume that lives and dies with the pod."""

    name: str
    driver: str
    attributes: dict[str, str] = field(default_factory=dict)
    """The attributes that say what the volume needs. Others can be secret."""


class Pod(Record, frozen=True):
    namespace: str
    name: str
    uid: str
    version: str = ""
    created: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner: Owner | None = None
    priority: int = 0
    requests: Resources = field(default_factory=dict)
    """The effective request: containers, sidecars, init containers and overhead."""
    node_terms: tuple[NodeTerm, ...] | None = None
    """A node must match one. None: any node will do."""
    tolerations: tuple[Toleration, ...] = ()
    rules: PodRules = NO_RULES
    gang: str = ""
    """The name of its native scheduling group."""
    guaranteed: bool = False
    """Whether that is its QoS class."""
    pod_level_resources: bool = False
    """Whether it sets `spec.resources`. The kubelet pins no CPUs or memory for such a pod."""
    containers: tuple[Container, ...] = ()
    """The containers in starting order, kept only if a kubelet might pin CPUs, memory or devices."""
    overhead: Resources = field(default_factory=dict)
    claims: tuple[str, ...] = ()
    """Each once, those of generic ephemeral volumes included."""
    inline_volumes: tuple[InlineVolume, ...] = ()
    empty_dirs: tuple[str, ...] = ()
    """The names of its emptyDir volumes."""
    scheduler: str = "default-scheduler"
    node: str = ""
    nominated: str = ""
    phase: str = "Pending"
    reason: str = ""
    """Why it failed."""
    started: str = ""
    bound: str = ""
    """When it got its node. It is kept only until `started` is known."""
    ended: str = ""
    """When its last container ended, if it has finished."""
    ready: bool = False
    deleting: bool = False
    unschedulable: str = ""
    """The time and message of a false PodScheduled condition, unless a gate is its reason."""
    gates: tuple[str, ...] = ()
    limits: Resources = field(default_factory=dict)
    """How far its CPU and memory may grow, where that is beyond `requests`. Without a limit, a container
    counts as its request."""
    startup_seconds: int = 0
    """How long after `started` its last container began to run, as after pulling an image or a restart."""

    @property
    def gated(self) -> bool:
        """Whether the pod has Moorage's gate."""
        return GATE in self.gates

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def job(self) -> str:
        """The key of its Volcano PodGroup, if it has one."""
        name = self.annotations.get(JOB_ANNOTATION)
        return object_key(self.namespace, name) if name else ""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        """Whether its controller counts it as one of the replicas."""
        return not self.deleting and self.phase not in ("Succeeded", "Failed")

    @property
    def pending(self) -> bool:
        """Whether a scheduler still has to place it."""
        return not self.node and self.active

    @property
    def critical(self) -> bool:
        """Whether it has one of the system-critical priority classes."""
        return self.priority >= SYSTEM_PRIORITIES["system-cluster-critical"]

    @property
    def waits_at_permit(self) -> bool:
        """Whether kube-scheduler keeps it between filtering and binding until its gang is placed."""
        return bool(self.gang) or any(label in self.labels for label in POD_GROUP_LABELS)

    def is_newer_than(self, other: "Pod") -> bool:
        if self.version.isdecimal() and other.version.isdecimal():
            return int(self.version) > int(other.version)
        return self.version != other.version


def confined_to(pod: Pod, selector: Selector) -> Pod:
    """The pod with these requirements added to each of its node terms."""
    if not selector:
        return pod
    terms = (NodeTerm(),) if pod.node_terms is None else pod.node_terms
    return replace(pod, node_terms=tuple(NodeTerm(each.labels + selector, each.fields) for each in terms))
