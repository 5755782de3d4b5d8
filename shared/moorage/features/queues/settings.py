"""Settings of queue limits."""

from moorage.cluster.duration import Duration
from moorage.features.queues.policy import QueueQuota
from moorage.features.queues.selection.policy import AdmittedPods
from moorage.framework.config import Clocks, FeatureSettings
from moorage.framework.quota import AnyPolicy


class QueueSettings(FeatureSettings, frozen=True):
    start_timeout: Duration = Duration(300)

    def policies(self, clocks: Clocks | None) -> list[AnyPolicy]:
        return [AdmittedPods(), QueueQuota(), QueueQuota(name="queues-audit", audit=True)]
