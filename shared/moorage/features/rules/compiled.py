"""Each PlacementRule, compiled once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from moorage.cluster.caching import cached
from moorage.cluster.pod import Pod
from moorage.cluster.scopes import PodScope
from moorage.cluster.selector_index import SelectorIndex
from moorage.cluster.state import Cluster
from moorage.features.rules.expression import Expression
from moorage.features.rules.records import PLACEMENT_RULES, PlacementRule


@dataclass(frozen=True, eq=False)
class CompiledRule:
    rule: PlacementRule
    require: Expression | None = None
    score: Expression | None = None
    amount: Expression | None = None
    faults: tuple[str, ...] = ()

    @property
    def error(self) -> str:
        return "; ".join(self.faults)


@cached(PLACEMENT_RULES)
def compiled_rules(cluster: Cluster) -> Sequence[CompiledRule]:
    return [compile_rule(rule) for _, rule in sorted(cluster.all(PLACEMENT_RULES).items())]


@lru_cache(maxsize=1024)
def compile_rule(rule: PlacementRule) -> CompiledRule:
    sources = {"require": rule.require, "score": rule.score, "limit.amount": rule.limit and rule.limit.amount}
    require, score, amount = found = [
        _compile(rule.uid, field, source) if source else None for field, source in sources.items()
    ]
    if isinstance(require, str) or isinstance(score, str) or isinstance(amount, str):
        return CompiledRule(rule, faults=tuple(each for each in found if isinstance(each, str)))
    return CompiledRule(rule, require, score, amount, (rule.error,) if rule.error else ())


@lru_cache(maxsize=1024)
def _compile(_uid: str, field: str, source: str) -> Expression | str:
    """The expression, or what is wrong with it. Its answers outlast any other change to its rule."""
    try:
        expression = Expression(source, is_condition=field == "require")
        if field == "limit.amount":
            expression.check_is_simple()
    except ValueError as error:
        return f"spec.{field}: {error}"
    return expression


def selecting(pod: Pod, cluster: Cluster, *, audit: bool) -> list[CompiledRule]:
    return _index(cluster, audit).matching(pod.labels)


@cached(PLACEMENT_RULES)
def _index(cluster: Cluster, audit: bool) -> SelectorIndex[CompiledRule]:
    rules = (each for each in compiled_rules(cluster) if (each.rule.mode == "Audit") == audit)
    return SelectorIndex((each.rule.pod_selector, each) for each in rules)


@cached(PLACEMENT_RULES)
def scopes_with(cluster: Cluster, audit: bool, part: Literal["require", "score", "limit"]) -> list[PodScope]:
    """The pods of the rules that have this part. An invalid rule rejects its pods as a requirement does."""
    return [
        PodScope(selector=each.rule.pod_selector)
        for each in compiled_rules(cluster)
        if (each.rule.mode == "Audit") == audit and each.rule.pod_selector is not None
        if getattr(each.rule, part) or (each.error and part == "require")
    ]
