"""Settings of NUMA-aware placement and overcommit."""

from typing import Annotated, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.cluster.selector import match_labels
from moorage.features.topology.numa.policy import Numa, WhenStale
from moorage.features.topology.numa.scores import Strategy
from moorage.features.topology.overcommit.policy import Overcommit, OvercommitRatio
from moorage.framework.config import Clocks, FeatureSettings
from moorage.framework.quota import AnyPolicy
from moorage.service.settings import Weight

Mode = Literal["Enforce", "Audit", "Off"]


class NumaSettings(FeatureSettings, frozen=True):
    mode: Mode = "Enforce"
    weight: Weight = 1
    strategy: Strategy = "leastAllocated"
    resource_weights: dict[str, Annotated[int, msgspec.Meta(ge=1, le=100)]] = msgspec.field(
        default_factory=dict
    )
    stale_after: Duration = Duration(300)
    when_stale: WhenStale = "use"
    avoid_for: Duration = Duration(300)
    require_report_on: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.stale_after <= 0:
            raise ValueError(
                "staleAfter must be above zero; with whenStale: use, a report's age does not matter"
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


class OvercommitSettings(FeatureSettings, frozen=True):
    mode: Mode = "Enforce"
    measured: bool | Literal["Audit"] = False

    @property
    def lowers_ratios(self) -> bool:
        """Under Audit, ratios are measured and shown, but not written."""
        return self.measured is True and self.mode != "Audit"

    def policies(self, clocks: Clocks | None) -> list[AnyPolicy]:
        audit = self.mode == "Audit"
        return [] if self.mode == "Off" else [OvercommitRatio(audit=audit), Overcommit(audit=audit)]
