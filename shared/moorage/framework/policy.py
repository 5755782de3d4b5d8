"""The base classes of policies, and the view of a node that they are given.

A policy is pure. It reduces a pod to a hashable demand, then judges one node at a time for that
demand. The framework caches each answer until that node changes, so an answer may depend only on the
demand and on the node's view.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property, wraps
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, cast

from moorage.cluster.kind import Index, R
from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster

D = TypeVar("D", bound=Hashable)
T = TypeVar("T")
P = ParamSpec("P")

MAX_SCORE = 10


class NodeKey(NamedTuple):
    """Tells which nodes a policy would judge alike: those for which `read(context, node)` is equal.

    The keys are cached until a node changes, and all demands with the same `context` share them. So `read`
    must not look at `node.held` or `node.used`.
    """

    read: "Callable[[Any, NodeView[Any]], Hashable]"
    context: Hashable = None


class Policy(ABC, Generic[D]):
    name: str
    weight: float = 1
    """The policy's share in a node's score."""
    audit: bool = False
    """An audited policy rejects nothing. The filter only counts and logs what it would have rejected."""
    remedy: str = ""
    """What would make a rejected pod fit, for `explain`."""

    @abstractmethod
    def demand(self, pod: Pod, cluster: Cluster) -> D | Rejection | None:
        """What the pod asks for. None means that it is not the policy's concern. A rejection is final."""

    def scopes(self, cluster: Cluster) -> Iterable[PodScope]:
        """Sets of pods that together cover every pod that has a demand. By default, all pods.

        While no worker answers, the gateway rejects these pods and passes the others.
        """
        return (PodScope(),)

    def concerns(self, cluster: Cluster) -> Iterable[PodScope]:
        """The gateway passes the pods outside these by itself.

        Override it if `scopes` leaves out pods that have a demand, but need not wait during an outage.
        """
        return self.scopes(cluster)

    def assumed_pods(self, cluster: Cluster) -> Iterable[tuple[Pod, str]]:
        """Unbound pods whose node is decided already. Every policy charges them there, hold or no hold."""
        return ()

    def node_key(self, demand: D, held: Sequence[D]) -> NodeKey | None:
        """Optional, for speed: the policy is then asked about one of the nodes whose keys are equal."""
        return None

    def charges_version(self, cluster: Cluster) -> int:
        """A number that changes when bound pods count differently although their nodes have not changed."""
        return 0

    def prepare(self, node: "NodeView[D]") -> None:
        """Optional, for speed: fill this node's `@cached_by_node` results between calls."""
        return

    def is_current(self, demand: D, cluster: Cluster) -> bool:
        """Whether cached answers for this demand are still worth refreshing in the background."""
        return True


class NodePolicy(Policy[D]):
    """Judges each node on its own. Override `filter`, `score` or both."""

    counts: bool = False
    """Whether pods use something up. If so they take holds, and `node.held` shows the others'."""
    scores_held: bool = False
    """Whether `score` reads `node.held`. There it shows only the pods that hold no other node."""

    def charge(self, pod: Pod, cluster: Cluster) -> D | None:
        """What another pod, bound or held, counts as."""
        demand = self.demand(pod, cluster)
        return None if isinstance(demand, Rejection) else demand

    def usage(self, demand: D, node: "NodeView[D]") -> Mapping[Hashable, int]:
        """What the pod would use on this node of limits that span nodes, such as `{"rack-7": 400}`.

        The counter sums this over all other pods, and `node.used` has the sums for these keys.
        """
        return {}

    def shared_charges(self, pod: Pod, cluster: Cluster) -> Iterable[tuple[Set[str], D]]:
        """What a held pod takes from resources that cannot be summed from pods, such as a zone's pool.

        Each item is the nodes that share one resource, and the demand that `node.held` shows on them.
        """
        return ()

    def filter(self, demand: D, node: "NodeView[D]") -> Rejection | None:
        return None

    def score(self, demand: D, node: "NodeView[D]") -> float:
        """Score the node from 0 to `MAX_SCORE`. NaN counts as 0 and is not cached."""
        return 0

    @property
    def filters(self) -> bool:
        return type(self).filter is not NodePolicy.filter

    @property
    def has_usage(self) -> bool:
        return type(self).usage is not NodePolicy.usage

    @property
    def scores(self) -> bool:
        return type(self).score is not NodePolicy.score


class NodeView(Generic[D]):
    """A node and what is on it, for one policy."""

    def __init__(
        self,
        node: Node,
        cluster: Cluster,
        policy: Policy[D] | None = None,
        held: Sequence[D] = (),
        used: Iterable[tuple[Hashable, int]] = (),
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
        self.without = without
        """The UIDs of a preemption's victims."""
        self.cluster = cluster
        self._policy = policy
        self._used = used

    def find(self, index: Index[R]) -> Collection[R]:
        """This node's records in an index by node."""
        return self.cluster.find(index, self.name)

    @property
    def used(self) -> Mapping[Hashable, int]:
        """What the other pods use, on whichever node, under each key of this pod's `usage` here."""
        return dict(self._used)

    @cached_property
    def pods(self) -> list[Pod]:
        """The node's bound pods that have not finished, less a preemption's victims."""
        pods = self.find(PODS_ON_NODE)
        return [pod for pod in pods if pod.uid not in self.without] if self.without else list(pods)

    @cached_property
    def requested(self) -> Resources:
        return add(*(pod.requests for pod in self.pods))

    @cached_property
    def charges(self) -> list[D]:
        """The demands of all pods that are here or could land here."""
        assert isinstance(self._policy, NodePolicy)
        bound = (self._policy.charge(pod, self.cluster) for pod in self.pods)
        return [*(each for each in bound if each is not None), *self.held]


def cached_by_node(
    compute: Callable[Concatenate[NodeView[Any], P], T],
) -> Callable[Concatenate[NodeView[Any], P], T]:
    """Cache a function of a node, for all demands, until the node or the other arguments change.

    The function must not read `node.held` or `node.used`.
    """

    @wraps(compute)
    def get(node: NodeView[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        known = {} if node.without else node.cluster.cached_by_node.setdefault(node.name, {})
        found = known.get(compute)
        if found is None or found[0] != args:
            found = known[compute] = args, compute(node, *args, **kwargs)
        return cast(T, found[1])

    return get
