"""Settings of queue limits."""

from moorage.cluster.duration import Duration
from moorage.features.queues.policy import QueueLimits
from moorage.framework.config import Clocks, FeatureSettings


class QueueSettings(FeatureSettings, frozen=True):
    start_timeout: Duration = Duration(300)

    def policies(self, clocks: Clocks | None) -> list[QueueLimits]:
        return [QueueLimits(), QueueLimits(name="queues-audit", audit=True)]
