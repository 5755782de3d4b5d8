"""The record of which schedulers call Moorage.

Nothing in the API says whether a scheduler has the extender, so the filter notes the calls that it gets.
"""

from moorage.model.cluster import Cluster
from moorage.model.grant import Grant
from moorage.model.kind import Kind
from moorage.model.pod import Pod

RESOLUTION_SECONDS = 2
"""The record is rewritten only for a pod that is this much newer than the last one."""
KEPT_SECONDS = 90 * 24 * 3600


class SchedulerCall(Grant, frozen=True):
    created: int
    """The creation time of the newest pod that the scheduler has asked about, by the API server's clock."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return now - self.attempt / 1e6 > KEPT_SECONDS


SCHEDULER_CALLS = Kind("schedulers", SchedulerCall)
"""By `call_keys`."""


def call_keys(pod: Pod) -> list[str]:
    """The keys under which a call shows that the scheduler asks about pods like this one.

    An extender with `managedResources` is called only for pods that request one of them. So a call about
    a pod with no extended resource speaks for every pod of its scheduler, and has the scheduler's name as
    its key. Any other call speaks only for pods with the same extended resources.
    """
    extended = sorted(name for name in pod.requests if "/" in name)
    return [pod.scheduler, ",".join([pod.scheduler, *extended])] if extended else [pod.scheduler]
