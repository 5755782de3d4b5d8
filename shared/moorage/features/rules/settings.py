"""Settings of PlacementRules."""

import math

from moorage.features.rules.budget import TimeBudget
from moorage.features.rules.limits import AUDITED_LIMITS, ENFORCED_LIMITS
from moorage.features.rules.policy import RuleRequirements, RuleScores
from moorage.framework.config import Clocks, FeatureSettings
from moorage.framework.quota import AnyPolicy
from moorage.service.settings import Weight


class RuleSettings(FeatureSettings, frozen=True):
    weight: Weight = 1

    def policies(self, clocks: Clocks | None) -> list[AnyPolicy]:
        budget = TimeBudget()
        if clocks:
            budget = TimeBudget(
                clocks.cpu, clocks.wall, burst=budget.burst if clocks.delays_other_calls else math.inf
            )
        return [
            RuleRequirements(budget),
            RuleRequirements(budget, name="rules-audit", audit=True),
            ENFORCED_LIMITS,
            AUDITED_LIMITS,
            RuleScores(budget, weight=self.weight),
        ]
