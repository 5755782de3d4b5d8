"""What the filter records about a pod that is not bound yet: a hold if it passed, a wait if not."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Any

from msgspec import Raw, ValidationError, field, json

from moorage.cluster.grant import Grant, GrantChange
from moorage.cluster.kind import Kind
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster

FAILURE_GRACE_SECONDS = 1
"""A scheduler can retry a pod before its own cache shows the last failure. That failure then looks
newer than the version filtered, although the pod is about to be bound. This outlasts the binding."""

MAX_PERMIT_SECONDS = 15 * 60
"""kube-scheduler lets no pod wait longer at Permit."""

_NO_NODES = Raw(b"[]")
_decode_names = json.Decoder(frozenset[str]).decode


def listed(nodes: Iterable[str]) -> Raw:
    """Encode node names for `Hold.listed`."""
    names = list(nodes)
    return Raw(json.encode(names)) if names else _NO_NODES


class AttemptRecord(Grant, frozen=True):
    pod: Pod
    """The version that was filtered, which the watch may not have shown yet."""
    at: float
    """The Unix time of the decision."""

    def changes(self, kind: Kind[Any], key: str) -> list[GrantChange]:
        return attempt_changes(key, self)

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return cluster.is_settled(self.pod)

    def is_overdue(self, cluster: Cluster, now: float, ttl: float) -> bool:
        """Whether it expires, provided that the watch is not hiding a change to its pod."""
        return now - self.at >= ttl and cluster.watched(self.pod) is None


class Stage(StrEnum):
    """How far Volcano is with a task."""

    OPEN = "open"
    """Volcano is asking about nodes."""
    CHOSEN = "chosen"
    """Scores have steered it."""
    PLACED = "placed"
    """Volcano has shown the task on a node."""


class Hold(AttemptRecord, frozen=True, dict=True, gc=True):
    """A charge against everywhere the pod could land, until the watch shows where it did."""

    listed: Raw = field(default=_NO_NODES, name="nodes")
    """The held nodes, as JSON. There can be thousands, and most holds end before a replica needs them."""
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict, name="pools")
    """The groups that the pod is charged to, by policy name."""
    stage: Stage | None = None
    """How far Volcano is with the task. This and the fields below are unset for other schedulers."""
    node: str = ""
    """The node, once only one is left."""
    overflow: bool = False
    expires: float = 0
    """The hold's end, set when the cycle closes. Binds come after that, so the hold stays a little."""

    @cached_property
    def nodes(self) -> frozenset[str]:
        """The held nodes. There are none if the pod uses nothing that is counted per node."""
        try:
            return _decode_names(self.listed)
        except ValidationError:  # Like any unreadable record, it must not fail other pods' calls.
            return frozenset()

    @property
    def widest(self) -> "Hold":
        """The hold whose nodes count under limits that span nodes."""
        return self

    def is_over(self, cluster: Cluster, now: float) -> bool:
        # Volcano reports a cycle's failures while it may be binding the pod in the next.
        has_failed = (
            self.stage is None and now - self.at >= FAILURE_GRACE_SECONDS and self._has_failed(cluster)
        )
        return has_failed or cluster.is_settled(self.pod)

    def is_overdue(self, cluster: Cluster, now: float, ttl: float) -> bool:
        if self.stage is None and self.pod.waits_at_permit:
            ttl += MAX_PERMIT_SECONDS
        return now - self.at >= ttl or 0 < self.expires <= now

    def _has_failed(self, cluster: Cluster) -> bool:
        """A retried pod still carries its old condition, and being woken gives it a new version."""
        pod = cluster.watched(self.pod)
        return (
            pod is not None
            and pod.is_newer_than(self.pod)
            and pod.unschedulable not in ("", self.pod.unschedulable)
        )


class UnseenPeer(Hold, frozen=True):
    """Stands for a Volcano task's wide hold in memory. It charges no single node."""

    whole: Hold | None = None

    @property
    def widest(self) -> Hold:
        return self.whole or self


class Pin(Hold, frozen=True):
    """The hold of a gated pod, until the watch shows the pod's group in its annotation.

    It is kept apart from other holds, so that an extender's call about the same pod cannot end it early.
    """

    def changes(self, kind: Kind[Any], key: str) -> list[GrantChange]:
        return [(kind, key, self)]

    def is_over(self, cluster: Cluster, now: float) -> bool:
        watched = cluster.watched(self.pod)
        return watched is None or not (watched.gated and watched.pending)


class Obstacle(StrEnum):
    """Why no candidate was offered."""

    FULL = "full"
    """No acceptable node can take the pod."""
    HOLDS = "holds"
    """The pod would fit but for other pods' holds."""
    SAMPLE = "sample"
    """An acceptable node seems to have room, but the scheduler's sample left it out."""
    UNSEEN = "unseen"
    """The call came before the watch showed something that the answer depends on."""
    UNCHECKED = "unchecked"
    """A costly rule has not been checked on every candidate yet."""
    INVALID = "invalid"
    """The pod or its policy has to be corrected."""


class Wait(AttemptRecord, frozen=True):
    """A pod that Moorage turned away, so that it can be woken."""

    obstacle: Obstacle
    since: float
    """When it was first turned away."""
    full_since: float | None = None
    """When it was first turned away by something other than holds or sampling."""
    reason: str = ""
    """The one given for most nodes."""


HOLDS = Kind("holds", Hold)
WAITS = Kind("waits", Wait)
PINS = Kind("pins", Pin)
ATTEMPT_KINDS: tuple[Kind[Any], ...] = (HOLDS, WAITS)
"""A pod has a hold or a wait, under its UID."""


def open_holds(cluster: Cluster) -> list[Hold]:
    """A hold stops counting with the very change that binds its pod: no gap, and no double count."""
    return [hold for hold in cluster.all(HOLDS).values() if not cluster.is_settled(hold.pod)]


def attempt_changes(uid: str, result: AttemptRecord | None) -> list[GrantChange]:
    """A pod has a hold, a wait or neither, so writing one removes the other."""
    return [(kind, uid, result if isinstance(result, kind.type) else None) for kind in ATTEMPT_KINDS]
