"""The record of which schedulers call Moorage.

Nothing in the API says whether a scheduler has the extender, so the filter notes the calls that it gets.
"""

from collections.abc import Collection
from functools import cached_property

from moorage.cluster.grant import Grant
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS, WORKLOAD_KINDS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.config import Config

RESOLUTION_SECONDS = 2
"""The record is rewritten only for a pod that is this much newer than the last one."""
KEPT_SECONDS = 90 * 24 * 3600


class SchedulerCall(Grant, frozen=True):
    created: int
    """The creation time of the newest pod that the scheduler has asked about, by the API server's clock."""

    def is_over(self, cluster: Cluster, now: float) -> bool:
        return now - self.stamp / 1e6 > KEPT_SECONDS


SCHEDULER_CALLS = Kind("schedulers", SchedulerCall)
"""The newest call of each scheduler, under the keys that `call_keys` gives."""


def call_keys(pod: Pod) -> list[str]:
    """The keys under which a call shows that the scheduler asks about pods like this one.

    An extender with `managedResources` is called only for pods that request one of them. So a call about
    a pod with no extended resource speaks for every pod of its scheduler, and has the scheduler's name as
    its key. Any other call speaks only for pods with the same extended resources.
    """
    extended = sorted(name for name in pod.requests if "/" in name)
    return [pod.scheduler, ",".join([pod.scheduler, *extended])] if extended else [pod.scheduler]


class Schedulers:
    """Valid until the cluster next changes."""

    def __init__(self, cluster: Cluster, config: Config) -> None:
        self._cluster = cluster
        self._config = config

    def ask_about(self, pod: Pod) -> bool:
        """Whether this pod, or its replacement, would be filtered by Moorage.

        That takes a call from its scheduler, and no newer pod that the scheduler has bound without one.
        Such a pod means that the extender has been taken out of the scheduler's configuration.
        """
        calls = self._cluster.all(SCHEDULER_CALLS)
        return not self._config.exempts(pod) and any(
            key in calls and self._newest_bound.get(key, 0) < calls[key].created + RESOLUTION_SECONDS
            for key in call_keys(pod)
        )

    def ask_about_all(self, pods: Collection[Pod], namespace: str) -> bool:
        """Whether Moorage is asked about all these pods or, if there are none, about any in the namespace."""
        is_in_use = bool(self._cluster.all(SCHEDULER_CALLS))
        return (
            is_in_use and namespace not in self._config.exempt_namespaces and all(map(self.ask_about, pods))
        )

    @cached_property
    def _newest_bound(self) -> dict[str, int]:
        """Creation times by key. Only workloads' pods count, since others often come with a `nodeName`."""
        newest: dict[str, int] = {}
        for pod in self._cluster.all(PODS).values():
            is_of_workload = pod.owner and (pod.owner.group, pod.owner.kind) in WORKLOAD_KINDS
            if pod.node and is_of_workload and not self._config.exempts(pod):
                key = call_keys(pod)[-1]
                newest[key] = max(newest.get(key, 0), unix_time(pod.created))
        return newest
