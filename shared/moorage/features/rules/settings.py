"""Settings of PlacementRules."""

from moorage.config.section import Section, Weight
from moorage.features.rules.budget import TimeBudget
from moorage.features.rules.policy import RuleRequirements, RuleScores
from moorage.framework.policy import AnyPolicy


class RuleSettings(Section, frozen=True):
    weight: Weight = 1

    def policies(self, budget: TimeBudget | None = None) -> list[AnyPolicy]:
        budget = budget or TimeBudget()
        return [
            RuleRequirements(budget),
            RuleRequirements(budget, name="rules-audit", audit=True),
            RuleScores(budget, weight=self.weight),
        ]
