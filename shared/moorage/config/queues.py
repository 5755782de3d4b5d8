"""Settings of queue limits."""

from moorage.config.section import Section
from moorage.model.duration import Duration
from moorage.policies.queues.placement import QueueLimits


class QueueSettings(Section, frozen=True):
    start_timeout: Duration = Duration(300)

    def policies(self) -> list[QueueLimits]:
        return [QueueLimits(), QueueLimits(name="queues-audit", audit=True)]
