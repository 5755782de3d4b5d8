"""The two policies that PlacementRules make. They are apart so that a rule without a score dilutes none."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Postponed, Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.features.rules.budget import TimeBudget
from moorage.features.rules.compiled import CompiledRule, compiled_rules, scopes_with, selecting
from moorage.features.rules.expression import Expression, Input, decode_input
from moorage.framework.policy import MAX_SCORE, NodeKey, NodePolicy, NodeView

MAX_DETAIL = 300


class RuleCheck(NamedTuple):
    """An expression that applies to a pod, with what it reads of that pod."""

    compiled: CompiledRule
    expression: Expression
    pod: Input


@dataclass(frozen=True)
class RuleDemand:
    checks: tuple[RuleCheck, ...]
    account: Hashable = field(compare=False)
    """Whose time the checks spend. Pods of other namespaces, or under other rules, have their own."""


@dataclass(frozen=True)
class _ByInputs(NodePolicy[RuleDemand]):
    """Reads nothing of a node but what the expressions do."""

    budget: TimeBudget = field(default_factory=TimeBudget)

    def node_key(self, demand: RuleDemand, held: Sequence[RuleDemand]) -> NodeKey:
        return NodeKey(_inputs, tuple(check.expression for check in demand.checks))

    def is_current(self, demand: RuleDemand, cluster: Cluster) -> bool:
        """Work between calls stops at half of the account's time, and when a rule changes or goes."""
        self.budget.repay()
        rules = compiled_rules(cluster)
        return self.budget.used(demand.account) < 0.5 and all(
            each.compiled in rules for each in demand.checks
        )

    def _demand(self, pod: Pod, expressions: Sequence[tuple[CompiledRule, Expression]]) -> RuleDemand | None:
        if not expressions:
            return None
        self.budget.repay()
        checks = tuple(RuleCheck(rule, each, each.input("pod", pod)) for rule, each in expressions)
        return RuleDemand(checks, (pod.namespace, *(check.expression for check in checks)))

    def _value(self, check: RuleCheck, node: Input, account: Hashable) -> Any:
        """Evaluate a check. Gives None if the value is not cached and the account has no time left."""
        value = check.expression.known(check.pod, node)
        if value is None and self.budget.used(account) < 1:
            clock = self.budget.cpu_clock
            start = clock()
            value = check.expression.evaluate(check.pod, node, clock)
            self.budget.charge(account, check.compiled.rule.name, clock() - start)
        return value


@dataclass(frozen=True)
class RuleRequirements(_ByInputs):
    name: str = "rules"
    audit: bool = False

    remedy = "Change the labels or annotations that the PlacementRule reads, or the rule."

    def demand(self, pod: Pod, cluster: Cluster) -> RuleDemand | Rejection | None:
        rules = selecting(pod, cluster, audit=self.audit)
        if broken := next((each for each in rules if each.error), None):
            return Rejection("a PlacementRule of the pod is invalid", f"{broken.rule.name}: {broken.error}")
        return self._demand(pod, [(each, each.require) for each in rules if each.require])

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return scopes_with(cluster, self.audit, "require")

    def filter(self, demand: RuleDemand, node: NodeView[RuleDemand]) -> Rejection | None:
        for check in demand.checks:
            rule, inputs = check.compiled.rule, check.expression.input("node", node)
            value, title = self._value(check, inputs, demand.account), f"PlacementRule {rule.name}"
            if value is None:
                costly = self.budget.costliest_rule(demand.account)
                return Postponed(f"Moorage has not had time to check PlacementRule {costly} on the node")
            if isinstance(value, Rejection):
                return Rejection(f"{title} {value}")
            if not value:
                detail = title + _described("pod", check.pod) + _described("node", inputs)
                return Rejection(rule.reason or f"node does not meet {title}", detail[:MAX_DETAIL])
        return None


@dataclass(frozen=True)
class RuleScores(_ByInputs):
    name: str = "rule-scores"
    weight: float = 1

    def demand(self, pod: Pod, cluster: Cluster) -> RuleDemand | None:
        rules = selecting(pod, cluster, audit=False)
        return self._demand(pod, [(each, each.score) for each in rules if each.score])

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return scopes_with(cluster, False, "score")

    def score(self, demand: RuleDemand, node: NodeView[RuleDemand]) -> float:
        """The mean. An expression that fails, or gives NaN, counts as 0."""
        total = 0.0
        for check in demand.checks:
            value = self._value(check, check.expression.input("node", node), demand.account)
            if value is None:
                return math.nan
            if not isinstance(value, Rejection) and value > 0:
                total += min(value, MAX_SCORE)
        return total / len(demand.checks)


def _inputs(expressions: tuple[Expression, ...], node: NodeView[RuleDemand]) -> tuple[Input, ...]:
    return tuple(expression.input("node", node) for expression in expressions)


@lru_cache(maxsize=16)  # Every node that rejects a pod describes that same pod.
def _described(variable: str, inputs: Input) -> str:
    return "".join(
        f", {variable} {key} is {item}"
        for name, value in decode_input(inputs).items()
        for key, item in (value if isinstance(value, dict) else {name: value}).items()
    )[:MAX_DETAIL]
