"""Settings of PlacementRules."""

from moorage.config.section import Section, Weight
from moorage.model.policy import AnyPolicy
from moorage.policies.rules.policy import Requirements, Scores


class RuleSettings(Section, frozen=True):
    weight: Weight = 1

    def policies(self) -> list[AnyPolicy]:
        return [Requirements(), Requirements(name="rules-audit", audit=True), Scores(weight=self.weight)]
