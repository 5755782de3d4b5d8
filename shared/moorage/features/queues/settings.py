"""Settings of queue limits."""

from moorage.cluster.duration import Duration
from moorage.config.section import Section
from moorage.features.queues.policy import QueueLimits


class QueueSettings(Section, frozen=True):
    start_timeout: Duration = Duration(300)

    def policies(self) -> list[QueueLimits]:
        return [QueueLimits(), QueueLimits(name="queues-audit", audit=True)]
