"""Policies that limit pods per group of nodes, such as weighted spread."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from moorage.cluster.pod import Pod, Toleration
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster
from moorage.framework.policy import D, NodePolicy, NodeView, Policy

GROUP_ANNOTATION = "moorage.dev/group"
AFFINITY_ANNOTATION = "moorage.dev/added-affinity"
PIN_ANNOTATIONS = (GROUP_ANNOTATION, AFFINITY_ANNOTATION)

Placement = tuple[Pod, Sequence[str]]
"""A pod, with the group that it is in or every group where it could land."""


@dataclass(frozen=True)
class GroupCounts:
    """What the counter tells a quota policy: where the other pods are, in terms of that policy's groups."""

    cluster: Cluster
    group_of: Mapping[str, str | None]
    """Each node's group, by node name."""
    groups: Collection[str]
    """The groups that have a node."""
    nodes_of: Callable[[str | None], Iterable[str]]
    """Gives the names of a group's nodes."""
    in_flight: Sequence[Placement]
    """The held and assumed pods."""
    assumed_node: Callable[[str], str]
    """Gives the node of such a pod by its UID, or "" if it could still land on several."""
    without: Set[str]
    """The UIDs of pods that do not count: the one being placed, and a preemption's victims."""

    def placements(self, watched: Iterable[Pod], includes: Callable[[Pod], bool]) -> Iterator[Placement]:
        """Yield each pod of a set once. A pod that still waits has no group.

        `watched` has the members that the watch has shown, and `includes` recognises those in flight.
        """
        seen = set(self.without)
        for pod, groups in self.in_flight:
            if any(groups) and pod.uid not in seen and includes(pod):
                seen.add(pod.uid)
                yield pod, groups
        for pod in watched:
            if pod.uid in seen:
                continue
            if not pod.node:
                yield pod, ()
            elif group := self.group_of.get(pod.node):
                yield pod, (group,)


@dataclass(frozen=True)
class Pinning:
    """What a gated pod is given so that any scheduler puts it into one group."""

    group: str
    requirements: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    annotations: Mapping[str, str] = field(default_factory=dict)

    def then(self, other: "Pinning") -> "Pinning":
        """What satisfies two policies."""
        return Pinning(
            other.group,
            self.requirements + other.requirements,
            self.tolerations + other.tolerations,
            {**self.annotations, **other.annotations},
        )


@dataclass(frozen=True)
class Quota:
    """A quota policy's answer: which groups may take one more pod."""

    open: Sequence[str]
    """The groups that may, best first."""
    closed: Mapping[str | None, Rejection]
    """Every other group, and None for the nodes that are in no group."""
    scores: Mapping[str, float] | None = None
    fallback: Sequence[str] = ()
    """Closed groups that may be used, best first, once the open ones have been full for `overflow_after`."""
    overflow_after: float = 0
    ahead_of_watch: bool = False
    """The counts include pods that the watch has not shown, and are in doubt until it has."""
    pinning: Pinning | None = None
    """For a gated pod: how to pin it to the best open group. None leaves it free to go anywhere."""


class QuotaPolicy(Policy[D]):
    """Limits pods per group of nodes. A pod is offered the nodes of one group, and holds that group."""

    handles_gates: bool = False
    """Whether the controller asks it about gated pods."""

    def confines(self, demand: D) -> Selector:
        """The nodes that the pod must stay on. Later quota policies take that for the pod's own affinity."""
        return ()

    @abstractmethod
    def group(self, demand: D, node: NodeView[D]) -> str | None: ...

    @abstractmethod
    def quota(self, demand: D, pod: Pod, counts: GroupCounts) -> Quota: ...


AnyPolicy = NodePolicy[Any] | QuotaPolicy[Any]
