"""Fits a job's pods under its limits, and chooses a class of nodes for each."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.cluster.selector import Selector
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.node_classes import NodeClass, node_classes, room_in
from moorage.features.queues.admission.sizes import PodSet
from moorage.features.queues.limits import QueueLimit

Shares = dict[QueueLimit, Resources]
Check = Callable[[QueueLimit, Resources], Rejection | None]
"""Why the job may not have this much in all under a limit."""


@dataclass
class Allocation:
    shares: Shares
    affinities: dict[str, Selector] = field(default_factory=dict)
    """For each pod that fits, by UID."""
    obstacle: tuple[QueueLimit, Rejection] | None = None
    """What stops the first pod that does not."""


def times(each: Mapping[str, int], count: int) -> Resources:
    return {name: amount * count for name, amount in each.items()}


def size_of(sets: Iterable[PodSet]) -> Resources:
    return add(*(times(each.each, each.count) for each in sets))


@dataclass
class Allocator:
    limits: Sequence[QueueLimit]
    check: Check
    cluster: Cluster
    preferred: frozenset[QueueLimit] = frozenset()
    """The limits that the job has a share of already. Its pods stay in that class if they can."""

    def allocate(self, taken: Shares, sets: Sequence[PodSet]) -> Allocation:
        """Add as many of these pods as fit to what the job has taken."""
        found, size = Allocation(dict(taken)), size_of(sets)
        # Asked about the whole, so that the reason has the job's real need.
        found.obstacle = self._obstacle(found, self._everywhere, size)
        for each in sets:
            self._add(found, each)
        return found

    @property
    def _everywhere(self) -> list[QueueLimit]:
        return [limit for limit in self.limits if not limit.by_class]

    def _add(self, found: Allocation, pods: PodSet) -> None:
        classes = sorted(
            node_classes(pods.sample, self.limits, self.cluster),
            key=lambda each: self.preferred.isdisjoint(each.limits),
        )
        left, waiting = self._quota(found, self._everywhere, pods, pods.count), list(pods.pods)
        before = Allocation(dict(found.shares))
        for node_class, most in self._choose(found, classes, pods, left):
            if count := self._quota(found, node_class.limits, pods, min(most, left)):
                for limit in (*self._everywhere, *node_class.limits):
                    found.shares[limit] = add(found.shares.get(limit, {}), times(pods.each, count))
                found.affinities |= {pod.uid: node_class.affinity for pod in waiting[:count]}
                left, waiting = left - count, waiting[count:]
        if left and not found.obstacle:
            found.obstacle = self._obstacle(before, classes[0].limits, times(pods.each, pods.count))

    def _choose(
        self, found: Allocation, classes: Sequence[NodeClass], pods: PodSet, count: int
    ) -> list[tuple[NodeClass, int]]:
        """Classes whose nodes have room come before quota alone, and one class before several."""
        quotas = [(each, self._quota(found, each.limits, pods, count)) for each in classes]
        if len(classes) == 1 or pods.sample is None:
            return quotas
        with_room = [(each, room_in(each, pods.sample, quota, self.cluster)) for each, quota in quotas]
        for options in (with_room, quotas):
            if whole := [(each, most) for each, most in options if most >= count]:
                return whole[:1]
            if sum(most for _, most in options) >= count:
                return [*options, *quotas]
        return quotas

    def _quota(self, found: Allocation, limits: Sequence[QueueLimit], pods: PodSet, most: int) -> int:
        """How many of these pods, up to `most`, all these limits allow."""

        def is_too_many(count: int) -> bool:
            return self._obstacle(found, limits, times(pods.each, count)) is not None

        return bisect_left(range(1, most + 1), True, key=is_too_many) if most and is_too_many(most) else most

    def _obstacle(
        self, found: Allocation, limits: Iterable[QueueLimit], more: Resources
    ) -> tuple[QueueLimit, Rejection] | None:
        for limit in limits:
            if why := self.check(limit, add(found.shares.get(limit, {}), more)):
                return limit, why
        return None
