"""PlacementRule."""

from typing import Annotated

import msgspec

from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.reading.policy_object import Mode, SelectedPods, WithSpec, read_spec
from moorage.features.rules.records import PLACEMENT_RULES, PlacementRule
from moorage.kube.resource import Resource


class RuleSpec(Part, frozen=True):
    pod_selector: LabelSelector
    require: str = ""
    reason: Annotated[str, msgspec.Meta(max_length=200)] = ""
    score: str = ""
    mode: Mode = "Enforce"

    def __post_init__(self) -> None:
        if not self.require and not self.score:
            raise ValueError("it needs require or score")


def reduce_rule(raw: bytes | msgspec.Raw) -> PlacementRule:
    spec, common = read_spec(raw, WithSpec[RuleSpec])
    if spec is None:
        return PlacementRule(**common, **SelectedPods.of(raw))
    selector = spec.pod_selector.reduce()
    return PlacementRule(
        **common,
        pod_selector=selector,
        require=spec.require,
        reason=spec.reason,
        score=spec.score,
        mode=spec.mode,
    )


RULE_RESOURCE = Resource(
    PLACEMENT_RULES,
    "moorage.dev/v1alpha1",
    "PlacementRule",
    reduce_rule,
    namespaced=False,
    optional=True,
    has_status=True,
    spec=RuleSpec,
)
