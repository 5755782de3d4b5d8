"""PlacementRule."""

from typing import Annotated

import msgspec

from moorage.cluster.quantity import LARGEST
from moorage.cluster.reading.meta import LabelSelector, Part
from moorage.cluster.reading.policy_object import Mode, SelectedPods, WithSpec, read_policy
from moorage.features.rules.records import PLACEMENT_RULES, Limit, PlacementRule
from moorage.kube.resource import Resource


class LimitSpec(Part, frozen=True):
    topology_key: Annotated[str, msgspec.Meta(min_length=1, max_length=317)]
    max: Annotated[int, msgspec.Meta(ge=0, le=LARGEST)]
    amount: str = ""


class RuleSpec(Part, frozen=True):
    pod_selector: LabelSelector
    require: str = ""
    reason: Annotated[str, msgspec.Meta(max_length=200)] = ""
    score: str = ""
    limit: LimitSpec | None = None
    mode: Mode = "Enforce"

    def __post_init__(self) -> None:
        if not (self.require or self.score or self.limit):
            raise ValueError("it needs require, score or limit")


def reduce_rule(raw: bytes | msgspec.Raw) -> PlacementRule:
    spec, common = read_policy(raw, WithSpec[RuleSpec])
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
        limit=Limit(spec.limit.topology_key, spec.limit.max, spec.limit.amount) if spec.limit else None,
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
