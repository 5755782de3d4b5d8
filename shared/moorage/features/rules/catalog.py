"""PlacementRules, for the catalog."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import partial

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.node import Node
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import match_labels
from moorage.cluster.state import Cluster
from moorage.features.rules.compiled import CompiledRule, compile_rule, compiled_rules, selecting
from moorage.features.rules.limits import AUDITED_LIMITS, Shares, share_of
from moorage.features.rules.policy import RuleCheck, RuleDemand, RuleRequirements
from moorage.features.rules.records import PLACEMENT_RULES, PlacementRule
from moorage.framework.catalog import PolicyInfo, PolicySource
from moorage.framework.config import Config
from moorage.framework.policy import NodeView
from moorage.framework.replay import Replay


class RuleReplay(Replay[tuple[RuleDemand, Shares]]):
    def __init__(self, compiled: CompiledRule, cluster: Cluster, config: Config) -> None:
        self._compiled, self._cluster = compiled, cluster
        self._requirements = RuleRequirements()
        self._used: Counter[Hashable] = Counter()

    def demand(self, pod: Pod) -> tuple[RuleDemand, Shares] | Rejection:
        compiled, require = self._compiled, self._compiled.require
        share = share_of(compiled, pod) if compiled.rule.limit else None
        if isinstance(share, Rejection):
            return share
        checks = (RuleCheck(compiled, require, require.input("pod", pod)),) if require else ()
        return RuleDemand(checks, None), (share,) if share else ()

    def admit(self, demand: tuple[RuleDemand, Shares], node: Node, *, overflow: bool) -> Rejection | None:
        checks, shares = demand
        usage = AUDITED_LIMITS.usage(shares, NodeView(node, self._cluster))
        used = [(key, self._used[key]) for key in usage]
        why = self._requirements.filter(checks, NodeView(node, self._cluster)) or AUDITED_LIMITS.filter(
            shares, NodeView(node, self._cluster, used=used)
        )
        self._used.update({} if why else usage)
        return why

    def peers(self, pod: Pod) -> Iterable[Pod]:
        limit, labels = self._compiled.rule.limit, self._cluster.nodes[pod.node].labels
        if limit is None or limit.topology_key not in labels:
            return ()
        nodes = nodes_matching(self._cluster, match_labels({limit.topology_key: labels[limit.topology_key]}))
        return (each for node in nodes for each in self._cluster.find(PODS_ON_NODE, node))


def _all(cluster: Cluster) -> Iterator[PolicyInfo]:
    for each in compiled_rules(cluster):
        rejects = bool(each.require or each.rule.limit)
        yield PolicyInfo(
            each.rule, each.error, each.rule.mode, rejects=rejects, replay=partial(RuleReplay, each)
        )


def _selecting(pod: Pod, cluster: Cluster) -> Iterator[PlacementRule]:
    return (each.rule for audit in (False, True) for each in selecting(pod, cluster, audit=audit))


RULE_SOURCE = PolicySource(
    [PLACEMENT_RULES],
    _all,
    _selecting,
    ("rules-audit", AUDITED_LIMITS.name),
    lambda rule: compile_rule(rule).faults,
)
