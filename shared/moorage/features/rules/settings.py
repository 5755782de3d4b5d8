"""Settings of PlacementRules."""

from moorage.config.section import Section, Weight
from moorage.features.rules.budget import TimeBudget
from moorage.features.rules.policy import Requirements, Scores
from moorage.framework.policy import AnyPolicy


class RuleSettings(Section, frozen=True):
    weight: Weight = 1

    def policies(self, budget: TimeBudget | None = None) -> list[AnyPolicy]:
        budget = budget or TimeBudget()
        return [
            Requirements(budget),
            Requirements(budget, name="rules-audit", audit=True),
            Scores(budget, weight=self.weight),
        ]
