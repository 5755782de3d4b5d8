"""Each PlacementRule, compiled once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from moorage.cluster.caching import cached
from moorage.cluster.state import Cluster
from moorage.features.rules.expression import Expression
from moorage.features.rules.records import PLACEMENT_RULES, PlacementRule


@dataclass(frozen=True, eq=False)
class CompiledRule:
    rule: PlacementRule
    require: Expression | None = None
    score: Expression | None = None
    error: str = ""


@cached(PLACEMENT_RULES)
def compiled_rules(cluster: Cluster) -> Sequence[CompiledRule]:
    return [_compile(rule) for _, rule in sorted(cluster.all(PLACEMENT_RULES).items())]


@lru_cache(maxsize=1024)
def _compile(rule: PlacementRule) -> CompiledRule:
    expressions: list[Expression | None] = []
    for field, source in (("require", rule.require), ("score", rule.score)):
        try:
            expressions.append(Expression(source, is_condition=field == "require") if source else None)
        except ValueError as error:
            return CompiledRule(rule, error=f"spec.{field}: {error}")
    require, score = expressions
    return CompiledRule(rule, require, score, rule.error)


def invalid_rules(cluster: Cluster) -> dict[str, str]:
    return {f"PlacementRule {each.rule.name}": each.error for each in compiled_rules(cluster) if each.error}
