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


def selecting(pod: Pod, cluster: Cluster, *, audit: bool) -> Iterator[CompiledRule]:
    for each in compiled_rules(cluster):
        selector = each.rule.pod_selector
        if (each.rule.mode == "Audit") == audit and selector is not None and matches(selector, pod.labels):
            yield each
