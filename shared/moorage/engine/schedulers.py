"""Tells which pods Moorage places, from the calls that the filter has noted."""

from collections.abc import Collection
from functools import cached_property

from moorage.config import Config
from moorage.model.cluster import Cluster
from moorage.model.kinds import PODS, WORKLOAD_KINDS
from moorage.model.pod import Pod
from moorage.model.schedulers import RESOLUTION_SECONDS, SCHEDULER_CALLS, call_keys
from moorage.model.timestamp import unix_time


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
        """With no pods, whether a pod that comes to this namespace later could be filtered by Moorage."""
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
