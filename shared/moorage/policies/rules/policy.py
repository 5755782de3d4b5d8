"""The two policies that PlacementRules make. They are apart so that a rule without a score dilutes none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.policy import MAX_SCORE, NodePolicy, NodeView, Rejection
from moorage.model.selector import matches
from moorage.model.summary import PodScope
from moorage.policies.rules.compiled import CompiledRule, compiled_rules
from moorage.policies.rules.expression import Expression, Input

Demand = tuple[tuple[CompiledRule, Expression, Input], ...]
"""Each expression that applies, with what it reads of the pod."""


class _ByInputs(NodePolicy[Demand]):
    """Reads nothing of a node but what the expressions do."""

    def lens(self, demand: Demand, held: Sequence[Demand]) -> tuple[Expression, ...]:
        return tuple(expression for _, expression, _ in demand)

    def likeness(self, lens: tuple[Expression, ...], node: NodeView[Demand]) -> tuple[Input, ...]:
        return tuple(expression.input("node", node) for expression in lens)


@dataclass(frozen=True)
class Requirements(_ByInputs):
    name: str = "rules"
    audit: bool = False

    remedy = "Change the labels or annotations that the PlacementRule reads, or the rule."

    def demand(self, pod: Pod, cluster: Cluster) -> Demand | Rejection | None:
        demand = []
        for each in _selecting(pod, cluster, audit=self.audit):
            if each.error:
                return Rejection("a PlacementRule of the pod is invalid", f"{each.rule.name}: {each.error}")
            if each.require:
                demand.append((each, each.require, each.require.input("pod", pod)))
        return tuple(demand) or None

    def scopes(self, cluster: Cluster) -> list[PodScope]:
        return [
            PodScope(selector=each.rule.pod_selector)
            for each in compiled_rules(cluster)
            if each.rule.mode == "Enforce"
            and each.rule.pod_selector is not None
            and (each.require or each.error)
        ]

    def filter(self, demand: Demand, node: NodeView[Demand]) -> Rejection | None:
        for compiled, expression, pod in demand:
            inputs = expression.input("node", node)
            value, title = expression.evaluate(pod, inputs), f"PlacementRule {compiled.rule.name}"
            if isinstance(value, Rejection):
                return Rejection(f"{title} {value}")
            if not value:
                detail = ", ".join([title, *_described("pod", pod), *_described("node", inputs)])
                return Rejection(compiled.rule.reason or f"node does not meet {title}", detail[:300])
        return None


@dataclass(frozen=True)
class Scores(_ByInputs):
    name: str = "rule-scores"
    weight: float = 1

    def demand(self, pod: Pod, cluster: Cluster) -> Demand | None:
        rules = _selecting(pod, cluster, audit=False)
        return tuple((each, each.score, each.score.input("pod", pod)) for each in rules if each.score) or None

    def score(self, demand: Demand, node: NodeView[Demand]) -> float:
        """The mean. An expression that fails, or gives NaN, counts as 0."""
        values = (expression.evaluate(pod, expression.input("node", node)) for _, expression, pod in demand)
        scores: list[float] = [
            min(value, MAX_SCORE) for value in values if not isinstance(value, Rejection) and value > 0
        ]
        return sum(scores) / len(demand)


def _selecting(pod: Pod, cluster: Cluster, *, audit: bool) -> Iterator[CompiledRule]:
    for each in compiled_rules(cluster):
        selector = each.rule.pod_selector
        if (each.rule.mode == "Audit") == audit and selector is not None and matches(selector, pod.labels):
            yield each


def _described(variable: str, inputs: Input) -> Iterator[str]:
    for field, value in inputs:
        for key, item in value if isinstance(value, tuple) else ((field, value),):
            yield f"{variable} {key} is {item}"
