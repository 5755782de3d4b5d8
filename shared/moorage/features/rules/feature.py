"""The parts of this feature."""

from moorage.features.rules.catalog import RULE_SOURCE
from moorage.features.rules.reading import RULE_RESOURCE
from moorage.features.rules.reporting import RuleReporting
from moorage.features.rules.settings import RuleSettings
from moorage.features.rules.views import LIMITS_TABLE
from moorage.framework.feature import Feature

FEATURE = Feature(
    resources=[RULE_RESOURCE],
    settings={"rules": RuleSettings},
    reconcilers=[RuleReporting],
    tables=[LIMITS_TABLE],
    policy_objects=RULE_SOURCE,
)
