"""Keeps each PlacementRule's status."""

from dataclasses import dataclass

from moorage.cluster.state import Cluster
from moorage.features.rules.compiled import compiled_rules
from moorage.features.rules.records import PLACEMENT_RULES
from moorage.features.rules.views import fullest, sums_by_rule
from moorage.framework.controller.conditions import conditions, ready
from moorage.framework.controller.statuses import Reporting, StatusUpdate


@dataclass
class RuleReporting(Reporting):
    kinds = (PLACEMENT_RULES,)

    async def reports(self, cluster: Cluster) -> list[StatusUpdate]:
        reports, sums = [], sums_by_rule(cluster)
        for each in compiled_rules(cluster):
            state = {"Ready": ready(each.error, audit=each.rule.mode == "Audit")}
            status = {"observedGeneration": each.rule.generation, "conditions": conditions(each.rule, state)}
            status["fullest"] = fullest(sums[each.rule.name]) if each.rule.name in sums else None
            reports.append(StatusUpdate(PLACEMENT_RULES, each.rule, status, each.error))
        return reports
