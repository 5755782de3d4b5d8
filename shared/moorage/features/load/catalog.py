"""LoadPolicies, for the catalog."""

from collections.abc import Iterable, Iterator
from functools import partial

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.metrics import NODE_SAMPLES
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import matches
from moorage.cluster.state import Cluster
from moorage.features.load.estimates import Amounts, as_percent, estimate, load_of, total
from moorage.features.load.policy import NAMES, selecting
from moorage.features.load.records import LOAD_POLICIES, LoadPolicy
from moorage.framework.catalog import PolicyInfo, PolicySource
from moorage.framework.config import Config
from moorage.framework.policy import NodeView
from moorage.framework.replay import Replay


class LoadReplay(Replay[Amounts]):
    """A pod that leaves a node is taken to lower its load by the pod's estimate."""

    def __init__(self, policy: LoadPolicy, cluster: Cluster, config: Config) -> None:
        self._policy, self._cluster, self._config = policy, cluster, config
        self._used: dict[str, Amounts] = {}

    def demand(self, pod: Pod) -> Amounts:
        return estimate(pod)

    def admit(self, demand: Amounts, node: Node, *, overflow: bool) -> Rejection | None:
        if not (self._cluster.all(NODE_SAMPLES) and matches(self._policy.node_selector, node.labels)):
            return None
        view = NodeView[None](node, self._cluster)
        load = load_of(view)
        if node.name not in self._used:
            own = total(estimate(pod) for pod in view.pods if self._selects(pod))
            self._used[node.name] = Amounts(load.used.cpu - own.cpu, load.used.memory - own.memory)
        after = total((self._used[node.name], demand))
        for name, ceiling in self._policy.ceilings:
            if as_percent(after.of(name), load.size.of(name)) > ceiling:
                return Rejection(f"node is over the {NAMES[name]} ceiling", f"it is {ceiling}%")
        self._used[node.name] = after
        return None

    def peers(self, pod: Pod) -> Iterable[Pod]:
        return self._cluster.find(PODS_ON_NODE, pod.node)

    def _selects(self, pod: Pod) -> bool:
        policies = _selecting(pod, self._cluster) if pod.active and not self._config.exempts(pod) else ()
        return any(each.name == self._policy.name for each in policies)


def _all(cluster: Cluster) -> Iterator[PolicyInfo]:
    for each in cluster.all(LOAD_POLICIES).values():
        yield PolicyInfo(
            each, each.error, each.mode, rejects=bool(each.ceilings), replay=partial(LoadReplay, each)
        )


def _selecting(pod: Pod, cluster: Cluster) -> Iterator[LoadPolicy]:
    return (each for audit in (False, True) for each in selecting(pod, cluster, audit=audit))


LOAD_SOURCE = PolicySource([LOAD_POLICIES], _all, _selecting, ("load-audit",))
