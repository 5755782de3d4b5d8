"""The record of which schedulers call Moorage.

Nothing in the API says whether a scheduler has the extender, so the filter notes the calls that it gets.
"""

from collections import deque
from collections.abc import Collection, Set
from functools import cached_property
from math import inf

from moorage.cluster.grant import Grant
from moorage.cluster.jobs import POD_GROUPS, QUEUES
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS, WORKLOAD_KINDS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster, Tracker
from moorage.cluster.timestamp import unix_time
from moorage.framework.config import Config

RESOLUTION_SECONDS = 2
"""The record is rewritten only for a pod that is this much newer than the last one."""
KEPT_SECONDS = 90 * 24 * 3600
RECORDING_SECONDS = 3
"""The filter does not wait for its record of a call, so the pod's binding can show first."""
MAX_TRACKED = 256
REACHABLE = "/reachable"
"""The key of a record that is no call. Its `created` is the time since which calls could reach a filter."""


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


def has_volcano(cluster: Cluster) -> bool:
    """Volcano makes the queue `default` when it starts. Its CRDs alone say nothing."""
    return bool(cluster.all(QUEUES)) or bool(cluster.all(POD_GROUPS))


def came_unbound(pod: Pod) -> bool:
    """Whether a bound pod has met a scheduler. Pods of other owners often come with a `nodeName`."""
    return bool(pod.job) or (pod.owner is not None and (pod.owner.group, pod.owner.kind) in WORKLOAD_KINDS)


class Bindings(Tracker):
    """The newest pods that each scheduler has bound."""

    kinds = (PODS,)

    def __init__(self) -> None:
        self.newest: dict[tuple[str, str], deque[tuple[int, float]]] = {}
        """By call key and namespace: rising creation times, each with the time when the binding showed."""

    def changed(self, old: Pod | None, new: Pod | None, cluster: Cluster) -> None:
        if new is None or not new.node or (old and old.node and old.uid == new.uid):
            return
        if came_unbound(new) or (old and old.uid == new.uid):
            times = self.newest.setdefault((call_keys(new)[-1], new.namespace), deque(maxlen=8))
            if not times or unix_time(new.created) > times[-1][0]:
                times.append((unix_time(new.created), cluster.now))
            if len(self.newest) > MAX_TRACKED:
                del self.newest[min(self.newest, key=lambda key: self.newest[key][-1])]


class Schedulers:
    """Valid until the cluster next changes."""

    def __init__(self, cluster: Cluster, config: Config) -> None:
        self._cluster = cluster
        self._config = config
        self._calls = cluster.all(SCHEDULER_CALLS)

    @property
    def callers(self) -> Set[str]:
        return self._calls.keys() - {REACHABLE}

    def ask_about(self, pod: Pod) -> bool:
        """Whether this pod, or its replacement, would be filtered by Moorage.

        That takes a call from its scheduler, and no newer pod that the scheduler has bound without one.
        Such a pod means that the extender has been taken out of the scheduler's configuration.
        """
        return not self._config.exempts(pod) and any(
            key in self._calls
            and self._newest_bound.get(key, 0) < self._calls[key].created + RESOLUTION_SECONDS
            for key in call_keys(pod)
        )

    def ask_about_all(self, pods: Collection[Pod], namespace: str) -> bool:
        """Whether Moorage is asked about all these pods or, if there are none, about any in the namespace."""
        is_exempt = namespace in self._config.exempt_namespaces
        return bool(self.callers) and not is_exempt and all(map(self.ask_about, pods))

    def is_unasked(self, key: str, created: int, since: float = 0) -> bool:
        """Whether a bound pod of this age is newer than `since`, and than its scheduler's last call."""
        source = self._cluster.source
        if not (source and source.live and source.opened_at):
            return False
        calls = (self._calls[each].created for each in (key, key.partition(",")[0]) if each in self._calls)
        return created >= max(source.opened_at, since, *calls) + RESOLUTION_SECONDS

    @cached_property
    def suspects(self) -> Set[str]:
        """The keys of the schedulers that have bound a pod unasked. In an outage even a wired one does."""
        return {key for key, created in self._bound_a_while_ago.items() if self.is_unasked(key, created)}

    @cached_property
    def unwired(self) -> Set[str]:
        """Those of them that did so while a call would have reached a filter."""
        since = self._calls[REACHABLE].created if REACHABLE in self._calls else 0
        return {key for key in self.suspects if self.is_unasked(key, self._bound_a_while_ago[key], since)}

    def key_of(self, pod: Pod) -> str:
        """The narrowest of the pod's keys of which something is known."""
        known = (key for key in reversed(call_keys(pod)) if key in self._calls or key in self.suspects)
        return next(known, pod.scheduler)

    @cached_property
    def _newest_bound(self) -> dict[str, int]:
        return self._newest_shown_by(inf)

    @cached_property
    def _bound_a_while_ago(self) -> dict[str, int]:
        return self._newest_shown_by(self._cluster.now - RECORDING_SECONDS)

    def _newest_shown_by(self, moment: float) -> dict[str, int]:
        """Creation times by key."""
        newest: dict[str, int] = {}
        for (key, namespace), times in self._cluster.tracker(Bindings).newest.items():
            for created, shown_at in () if namespace in self._config.exempt_namespaces else times:
                if shown_at <= moment:
                    newest[key] = max(newest.get(key, 0), created)
        return newest
