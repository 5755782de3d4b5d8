"""What a policy would do to the pods that are placed already, if they had to be placed again.

Each bound pod is first offered its own node, oldest first. The others would move, or be stranded if no
node that has room takes them. A policy is judged alone, as if no other existed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from moorage.cluster.kinds import WORKLOAD_KINDS
from moorage.cluster.node import Node
from moorage.cluster.pod import PER_NODE_OWNERS, Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.catalog import Catalog, PolicyInfo
from moorage.framework.config import Config
from moorage.framework.neighbours import Neighbours
from moorage.framework.policy import NodeView
from moorage.framework.replay import Replay
from moorage.framework.room import Needs

INVALID = "the policy is invalid"


class WorkloadName(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, pod: Pod, cluster: Cluster) -> "WorkloadName":
        """The pod's controller, or the Deployment or Rollout above that. A bare pod stands for itself."""
        owner = pod.owner
        if owner and owner.kind == "ReplicaSet" and (found := cluster.workload(pod.namespace, owner)):
            owner = (
                found.owner
                if found.owner and (found.owner.group, found.owner.kind) in WORKLOAD_KINDS
                else owner
            )
        return cls(owner.kind, pod.namespace, owner.name) if owner else cls("Pod", pod.namespace, pod.name)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass
class Impact:
    policy: PolicyInfo
    workload: WorkloadName
    pods: int = 0
    move: int = 0
    strand: int = 0
    reason: str = ""


def audit_impacts(catalog: Catalog, cluster: Cluster, config: Config) -> Iterator[Impact | None]:
    """The workloads that each audited policy would change. The cluster may change at each None."""
    if any(each.mode == "Audit" for each in catalog.all(cluster).values()):
        yield from impacts_of(catalog, cluster, config, lambda policy: policy.mode == "Audit")


def impacts_of(
    catalog: Catalog, cluster: Cluster, config: Config, is_judged: Callable[[PolicyInfo], bool]
) -> Iterator[Impact | None]:
    selected: dict[str, tuple[PolicyInfo, list[Pod]]] = {}
    for policies, pods in catalog.selections(cluster, config):
        for each in filter(is_judged, policies):
            selected.setdefault(each.address, (each, []))[1].extend(pod for pod in pods if pod.node)
        yield None
    for policy, pods in selected.values():
        yield from _impacts(policy, pods, cluster, config)


def breach(
    policy: PolicyInfo, pod: Pod, catalog: Catalog, cluster: Cluster, config: Config
) -> Rejection | None:
    """Why the policy would not put a bound pod on its node, with all other pods where they are."""
    replay = _replay_of(policy, cluster, config)
    peers = replay.peers(pod)
    if peers is None:
        peers = chain(*(pods for found, pods in catalog.selections(cluster, config) if policy in found))
    else:
        peers = (each for each in peers if each.active and policy in catalog.selecting(each, cluster, config))
    for other in _oldest_first(each for each in peers if each.uid != pod.uid):
        _stay(replay, other, cluster, overflow=True)
    return _stay(replay, pod, cluster, overflow=True)


def _impacts(
    policy: PolicyInfo, pods: Sequence[Pod], cluster: Cluster, config: Config
) -> Iterator[Impact | None]:
    replay, impacts, displaced = _replay_of(policy, cluster, config), dict[WorkloadName, Impact](), []
    for pod in _oldest_first(pods):
        name = WorkloadName.of(pod, cluster)
        impact = impacts.setdefault(name, Impact(policy, name))
        impact.pods += 1
        if why := _stay(replay, pod, cluster, overflow=False):
            impact.reason = impact.reason or str(why)
            displaced.append((pod, impact))
        yield None
    search = _Search(replay, [pod for pod, _ in displaced], cluster)
    for overflow in (False, True):
        left = []
        for pod, impact in displaced:
            if overflow and search.stay(pod):
                continue
            if search.move(pod, overflow=overflow):
                impact.move += 1
            else:
                left.append((pod, impact))
            yield None
        displaced = left
    for _, impact in displaced:
        impact.strand += 1
    yield from (each for each in impacts.values() if each.move or each.strand)


class _Search:
    """Finds other nodes for the displaced pods, which have all left their own."""

    def __init__(self, replay: Replay[Any], displaced: Sequence[Pod], cluster: Cluster) -> None:
        self._replay, self._cluster = replay, cluster
        self._gone = {pod.uid for pod in displaced}
        self._added: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._untried: dict[Hashable, list[Node]] = {}
        """Nodes only fill up, so one that has refused a pod refuses all pods like it."""
        self._neighbours: dict[Hashable, Neighbours] = {}
        for pod in displaced:
            self._added[pod.node].subtract(_takes(pod))

    def stay(self, pod: Pod) -> bool:
        stays = _stay(self._replay, pod, self._cluster, overflow=True) is None
        self._added[pod.node].update(_takes(pod) if stays else {})
        return stays

    def move(self, pod: Pod, *, overflow: bool) -> bool:
        demand, cluster = self._replay.demand(pod), self._cluster
        is_tied = pod.owner is not None and pod.owner.kind in PER_NODE_OWNERS
        if isinstance(demand, Rejection) or is_tied or not self._replay.depends_on_node:
            return False
        needs, family = Needs.of(pod, cluster), (pod.namespace, pod.owner or pod.uid)
        if family not in self._neighbours:
            self._neighbours[family] = Neighbours(pod, cluster, self._gone)
        neighbours = self._neighbours[family]
        shape = (overflow, demand, needs, neighbours.restricts and family)
        if shape not in self._untried:
            self._untried[shape] = list(cluster.nodes.values())
        nodes = self._untried[shape]
        while nodes:
            node = nodes[-1]
            has_room = self._has_room(needs, node) and not neighbours.conflict(node)
            if has_room and self._replay.admit(demand, node, overflow=overflow) is None:
                self._added[node.name].update(_takes(pod))
                neighbours.add(pod, node)
                return True
            nodes.pop()
        return False

    def _has_room(self, needs: Needs, node: Node) -> bool:
        view: NodeView[Needs] = NodeView(node, self._cluster, brief=True)
        return not any(needs.obstacles(view, self._added.get(node.name, {})))


class _Refusing(Replay[None]):
    def __init__(self, why: Rejection) -> None:
        self._why = why

    def demand(self, pod: Pod) -> Rejection:
        return self._why

    def admit(self, demand: None, node: Node, *, overflow: bool) -> Rejection:
        return self._why

    def peers(self, pod: Pod) -> Iterable[Pod]:
        return ()


def _replay_of(policy: PolicyInfo, cluster: Cluster, config: Config) -> Replay[Any]:
    if policy.error or policy.replay is None:
        return _Refusing(Rejection(INVALID, policy.error, remedy=f"Correct {policy.title}."))
    return policy.replay(cluster, config)


def _stay(replay: Replay[Any], pod: Pod, cluster: Cluster, *, overflow: bool) -> Rejection | None:
    demand, node = replay.demand(pod), cluster.nodes.get(pod.node)
    if isinstance(demand, Rejection):
        return demand
    return replay.admit(demand, node, overflow=overflow) if node else None


def _oldest_first(pods: Iterable[Pod]) -> list[Pod]:
    return sorted((pod for pod in pods if pod.node), key=lambda pod: (pod.created, pod.key))


def _takes(pod: Pod) -> dict[str, int]:
    return pod.requests | {"pods": 1}
