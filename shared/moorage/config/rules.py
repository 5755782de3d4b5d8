"""Settings of PlacementRules."""

from moorage.config.section import Section, Weight
from moorage.framework.policy import AnyPolicy
from moorage.policies.rules.budget import TimeBudget
from moorage.policies.rules.policy import Requirements, Scores


class RuleSettings(Section, frozen=True):
    weight: Weight = 1

    def policies(self, budget: TimeBudget | None = None) -> list[AnyPolicy]:
        budget = budget or TimeBudget()
        return [
            Requirements(budget),
            Requirements(budget, name="rules-audit", audit=True),
            Scores(budget, weight=self.weight),
        ]
