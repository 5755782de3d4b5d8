"""Each PlacementRule, compiled once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from moorage.cluster.caching import cached
from moorage.cluster.pod import Pod
from moorage.cluster.selector import matches
from moorage.cluster.state import Cluster
from moorage.features.rules.expression import Expression
from moorage.features.rules.records import PLACEMENT_RULES, PlacementRule


@dataclass(frozen=True, eq=False)
class CompiledRule:
    rule: PlacementRule
    require: Expression | None = None
    score: Expression | None = None
    amount: Expression | None = None
    error: str = ""


@cached(PLACEMENT_RULES)
def compiled_rules(cluster: Cluster) -> Sequence[CompiledRule]:
    return [_compile(rule) for _, rule in sorted(cluster.all(PLACEMENT_RULES).items())]


@lru_cache(maxsize=1024)
def _compile(rule: PlacementRule) -> CompiledRule:
    expressions: list[Expression | None] = []
    sources = {"require": rule.require, "score": rule.score, "limit.amount": rule.limit and rule.limit.amount}
    for field, source in sources.items():
        try:
            expression = Expression(source, is_condition=field == "require") if source else None
            if expression and field == "limit.amount":
                expression.check_is_simple()
            expressions.append(expression)
        except ValueError as error:
            return CompiledRule(rule, error=f"spec.{field}: {error}")
    require, score, amount = expressions
    return CompiledRule(rule, require, score, amount, rule.error)


def selecting(pod: Pod, cluster: Cluster, *, audit: bool) -> Iterator[CompiledRule]:
    for each in compiled_rules(cluster):
        selector = each.rule.pod_selector
        if (each.rule.mode == "Audit") == audit and selector is not None and matches(selector, pod.labels):
            yield each


def invalid_rules(cluster: Cluster) -> dict[str, str]:
    return {f"PlacementRule {each.rule.name}": each.error for each in compiled_rules(cluster) if each.error}
