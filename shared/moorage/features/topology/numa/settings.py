"""Settings of NUMA-aware placement."""

from typing import Annotated, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.selector import match_labels
from moorage.features.topology.numa.policy import Numa, WhenStale
from moorage.features.topology.numa.scores import Strategy
from moorage.framework.config import Clocks, FeatureSettings
from moorage.service.settings import Bound, Weight


class NumaSettings(FeatureSettings, frozen=True):
    mode: Literal["Enforce", "Audit", "Off"] = "Enforce"
    weight: Weight = 1
    strategy: Strategy = "leastAllocated"
    resource_weights: dict[str, Annotated[int, msgspec.Meta(ge=1, le=100)]] = msgspec.field(
        default_factory=dict
    )
    stale_after: Duration = Duration(300)
    when_stale: WhenStale = "use"
    avoid_for: Duration = Duration(300)
    require_report_on: dict[str, str] = msgspec.field(default_factory=dict)

    bounds = (
        Bound(
            "stale_after",
            "gt",
            0,
            "staleAfter must be above zero; with whenStale: use, a report's age does not matter",
        ),
    )

    def policies(self, clocks: Clocks | None) -> list[Numa]:
        policy = Numa(
            weight=self.weight,
            audit=self.mode == "Audit",
            strategy=self.strategy,
            resource_weights=self.resource_weights,
            stale_after=self.stale_after,
            when_stale=self.when_stale,
            avoid_for=self.avoid_for,
            require_report_on=match_labels(self.require_report_on),
        )
        return [] if self.mode == "Off" else [policy]
