"""What a policy is, and what it is shown.

A policy is pure. It reduces a pod to a hashable demand, then judges one node at a time for that
demand. The engine caches each answer until that node changes, so an answer may depend only on the
demand and on the node's view.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from moorage.cluster.kind import Index, Kind, R
from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster

D = TypeVar("D", bound=Hashable)
T = TypeVar("T")

MAX_SCORE = 10


class Policy(ABC, Generic[D]):
    name: str
    weight: float = 1
    """Its share in a node's score."""
    audit: bool = False
    """Only count and log what it would have done."""
    remedy: str = ""
    """What would make a rejected pod fit, for `explain`."""
    depends_on: tuple[Kind[Any], ...] = ()
    """Kinds that it reads through `node.cluster`, not by node. A change to one drops all its answers."""

    @abstractmethod
    def demand(self, pod: Pod, cluster: Cluster) -> D | Rejection | None:
        """None if the pod is not this policy's concern; a rejection if no node could do."""

    def scopes(self, cluster: Cluster) -> Iterable[PodScope]:
        """Sets of pods that together cover every pod that has a demand. By default, all pods.

        While no worker answers, the gateway rejects these pods and passes the others.
        """
        return (PodScope(),)

    def assumed_pods(self, cluster: Cluster) -> Iterable[tuple[Pod, str]]:
        """Unbound pods whose node is decided already. Every policy charges them there, hold or no hold."""
        return ()

    def lens(self, demand: D, held: Sequence[D]) -> Hashable | None:
        """The part of a demand that decides what is read of a node. None: judge every node on its own."""
        return None

    def likeness(self, lens: Any, node: "NodeView[D]") -> Hashable:
        """All that an answer can depend on. A new demand is tried on one of the nodes that are alike.

        It is cached until the node changes, and must not read `held`.
        """
        return node.name

    def is_current(self, demand: D, cluster: Cluster) -> bool:
        """Between calls, a policy with a lens is asked about changed nodes for its last demand, if so."""
        return True


class NodePolicy(Policy[D]):
    """Judges each node on its own. Override `filter`, `score` or both."""

    counts: bool = False
    """Whether pods use something up. If so they take holds, and `node.held` shows the others'."""

    def charge(self, pod: Pod, cluster: Cluster) -> D | None:
        """What another pod, bound or held, counts as."""
        demand = self.demand(pod, cluster)
        return None if isinstance(demand, Rejection) else demand

    def shared_charges(self, pod: Pod, nodes: Set[str], cluster: Cluster) -> Iterable[tuple[Set[str], D]]:
        """What a pod that holds `nodes` takes from resources that other nodes share, such as a zone's pool.

        Each item is the nodes that share one resource, and what the pod counts as on those it does not hold.
        """
        return ()

    def filter(self, demand: D, node: "NodeView[D]") -> Rejection | None:
        return None

    def score(self, demand: D, node: "NodeView[D]") -> float:
        """From 0 to `MAX_SCORE`. NaN counts as 0 and is not cached, like a `Postponed` rejection."""
        return 0

    @property
    def filters(self) -> bool:
        return type(self).filter is not NodePolicy.filter

    @property
    def scores(self) -> bool:
        return type(self).score is not NodePolicy.score


class NodeView(Generic[D]):
    """A node and what is on it, for one policy."""

    def __init__(
        self,
        node: Node,
        cluster: Cluster,
        policy: Policy[D],
        held: Sequence[D] = (),
        without: Set[str] = frozenset(),
        brief: bool = False,
    ) -> None:
        self.name = node.name
        self.labels: Mapping[str, str] = node.labels
        self.annotations: Mapping[str, str] = node.annotations
        self.allocatable: Mapping[str, int] = node.allocatable
        self.taints = node.taints
        self.brief = brief
        """Nobody will read a rejection's detail, so one that is costly to write may be left out."""
        self.held = held
        """The demands of pods that are not bound yet, but could land here."""
        self.cluster = cluster
        self._policy = policy
        self._without = without

    def find(self, index: Index[R]) -> Collection[R]:
        """This node's records in an index by node."""
        return self.cluster.find(index, self.name)

    def derived(self, compute: Callable[["NodeView[Any]"], T]) -> T:
        """`compute(node)`, shared by all demands until the node changes. It must not read `held`."""
        if self._without:
            return compute(self)
        return self._once(compute, self.cluster.derived_by_node)

    def fixed(self, compute: Callable[["NodeView[Any]"], T]) -> T:
        """The same for what does not read its pods either, and so outlasts their coming and going."""
        return self._once(compute, self.cluster.fixed_by_node)

    def _once(self, compute: Callable[["NodeView[Any]"], T], by_node: dict[str, dict[Any, Any]]) -> T:
        known: dict[object, T] = by_node.setdefault(self.name, {})
        if compute not in known:
            known[compute] = compute(self)
        return known[compute]

    @cached_property
    def pods(self) -> list[Pod]:
        """Bound and not finished. When preemption is judged, the victims are left out."""
        pods = self.find(PODS_ON_NODE)
        return [pod for pod in pods if pod.uid not in self._without] if self._without else list(pods)

    @cached_property
    def requested(self) -> Resources:
        return add(*(pod.requests for pod in self.pods))

    @cached_property
    def charges(self) -> list[D]:
        """The demands of all pods that are here or could land here."""
        assert isinstance(self._policy, NodePolicy)
        bound = (self._policy.charge(pod, self.cluster) for pod in self.pods)
        return [*(each for each in bound if each is not None), *self.held]


@dataclass(frozen=True)
class Census:
    """What a quota has to count."""

    cluster: Cluster
    group_of: Mapping[str, str | None]
    """By node name."""
    groups: Collection[str]
    """Those that have a node."""
    in_flight: Sequence[tuple[Pod, Sequence[str]]] = ()
    """Pods that are not bound yet, each with the pools it could land in."""
    without: Set[str] = frozenset()
    """UIDs of pods to leave out: the one being placed, and the victims of a preemption."""
    nodes_of: Callable[[str | None], Iterable[str]] = lambda _: ()
    """The names of a pool's nodes."""
    assumed_node: Callable[[str], str] = lambda _: ""
    """From the UID of a pod in flight to its node, or to "" unless only one is left."""


@dataclass(frozen=True)
class Quota:
    """Which pools may take one more pod."""

    open: Sequence[str]
    """Best first."""
    closed: Mapping[str | None, Rejection]
    """Every other pool, and None for nodes that are in no pool."""
    scores: Mapping[str, float] | None = None
    fallback: Sequence[str] = ()
    """Closed pools that may be used, best first, once the open ones have been full for `overflow_after`."""
    overflow_after: float = 0
    ahead_of_watch: bool = False
    """The counts include pods that the watch has not shown, and are in doubt until it has."""


class QuotaPolicy(Policy[D]):
    """Limits pods per pool of nodes. A pod is offered the nodes of one pool, and holds that pool."""

    @abstractmethod
    def group(self, demand: D, node: NodeView[D]) -> str | None: ...

    @abstractmethod
    def quota(self, demand: D, pod: Pod, census: Census) -> Quota: ...


AnyPolicy = NodePolicy[Any] | QuotaPolicy[Any]
