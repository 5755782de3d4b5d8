"""Describes the pods and jobs that the policies could reject, in a form that needs no cluster state.

The gateway keeps the workers' latest summary. While no worker answers, it rejects what the summary
covers and passes the rest. While workers do answer, it passes the pods that no policy concerns by itself.
So a summary may cover too much, and must never cover too little.
"""

from collections.abc import Iterable

from moorage.cluster.pinning import pins_of
from moorage.cluster.pod import Pod
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector, matches
from moorage.cluster.selector_index import SelectorIndex

ANY = "*"
"""Stands for every queue, or for every resource."""


class PodScope(Record, frozen=True):
    """A set of pods. Each field that is set narrows it, so `PodScope()` covers every pod."""

    namespace: str = ""
    selector: Selector = ()
    except_owners: tuple[str, ...] = ()
    """Leaves out the pods whose controller is of one of these kinds."""
    in_pod_group: bool = False
    with_claims: bool = False
    inline_drivers: tuple[str, ...] = ()
    """Covers only pods with an inline volume of one of these CSI drivers."""
    requesting: tuple[str, ...] = ()
    """Covers only pods that request one of these resources."""
    annotated: tuple[str, ...] = ()
    """Covers only pods that have one of these annotations."""
    pinning: tuple[str, ...] = ()
    """Covers only pods for which a kubelet could pin one of these resources."""
    unless_annotated: str = ""
    """Leaves out the pods that have a value in this annotation."""
    except_namespaces: tuple[str, ...] = ()

    def covers(self, pod: Pod) -> bool:
        return (
            self.namespace in ("", pod.namespace)
            and pod.namespace not in self.except_namespaces
            and matches(self.selector, pod.labels)
            and not (pod.owner and pod.owner.kind in self.except_owners)
            and not pod.annotations.get(self.unless_annotated)
            and (not self.in_pod_group or bool(pod.job))
            and (not self.with_claims or bool(pod.claims))
            and _overlap(self.inline_drivers, {volume.driver for volume in pod.inline_volumes})
            and _overlap(self.requesting, {name for name, amount in pod.requests.items() if amount})
            and _overlap(self.annotated, set(pod.annotations))
            and _overlap(self.pinning, {name for pins in pins_of(pod) for name, _ in pins.amounts})
        )


def _overlap(wanted: tuple[str, ...], found: set[str]) -> bool:
    """An empty `wanted` sets no condition."""
    return not wanted or (bool(found) and (ANY in wanted or not found.isdisjoint(wanted)))


class Summary(Record, frozen=True):
    pods: tuple[PodScope, ...] = ()
    limited_queues: tuple[str, ...] = ()
    """The Volcano queues whose jobs a QueuePolicy could hold."""
    protects_victims: bool = False
    """Whether a QueuePolicy could protect some pod from eviction."""
    concerned: tuple[PodScope, ...] | None = None
    """The pods that any policy may reject, score or audit. None if the gateway must not go by that."""

    def covers_pod(self, pod: Pod) -> bool:
        return any(scope.covers(pod) for scope in self.pods)

    def covers_queue(self, queue: str) -> bool:
        return ANY in self.limited_queues or queue in self.limited_queues


class ScopeIndex:
    """Tells whether any of many scopes covers a pod."""

    def __init__(self, scopes: Iterable[PodScope]) -> None:
        by_namespace: dict[str, list[tuple[Selector, PodScope]]] = {}
        for scope in scopes:
            by_namespace.setdefault(scope.namespace, []).append((scope.selector, scope))
        self._indexes = {namespace: SelectorIndex(each) for namespace, each in by_namespace.items()}

    def covers(self, pod: Pod) -> bool:
        indexes = (self._indexes[each] for each in ("", pod.namespace) if each in self._indexes)
        return any(scope.covers(pod) for index in indexes for scope in index.matching(pod.labels))
