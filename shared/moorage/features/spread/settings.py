"""Settings of weighted spread."""

from dataclasses import replace

from moorage.cluster.duration import Duration
from moorage.features.spread.policy import Spread
from moorage.framework.config import Clocks, FeatureSettings
from moorage.service.settings import Weight


class SpreadSettings(FeatureSettings, frozen=True):
    weight: Weight = 1
    overflow_after: Duration = Duration(10)
    rebalance_interval: Duration = Duration(10)

    def policies(self, clocks: Clocks | None) -> list[Spread]:
        spread = Spread(weight=self.weight, overflow_after=self.overflow_after)
        return [spread, replace(spread, name="spread-audit", audit=True)]
