"""Settings of queue limits."""

from moorage.cluster.duration import Duration
from moorage.features.queues.policy import QueueQuota
from moorage.framework.config import Clocks, FeatureSettings


class QueueSettings(FeatureSettings, frozen=True):
    start_timeout: Duration = Duration(300)

    def policies(self, clocks: Clocks | None) -> list[QueueQuota]:
        return [QueueQuota(), QueueQuota(name="queues-audit", audit=True)]
