"""All of the scheduler's own hard rules for one pod, as far as Moorage knows them.

They serve `explain` and the estimate of room. The filter never rejects a node by them.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property

from moorage.cluster.kinds import NOMINATED_PODS, TERMINATING_PODS
from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.framework.claims import new_volumes, unusable_claim, volume_obstacles
from moorage.framework.neighbours import Neighbours
from moorage.framework.policy import NodeView
from moorage.framework.room import Needs


class SchedulerChecks:
    """Valid until the cluster next changes."""

    def __init__(self, pod: Pod, cluster: Cluster) -> None:
        self._pod, self._cluster = pod, cluster
        self.needs = Needs.of(pod, cluster)
        self.unusable_claim = unusable_claim(pod, cluster)
        self._new_volumes = new_volumes(pod, cluster)

    @property
    def key(self) -> Hashable:
        """Pods of one workload with equal keys get the same answers."""
        return self.needs, self._pod.rules, self.unusable_claim, self._new_volumes

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self._pod, self._cluster)

    @property
    def go_beyond_the_node(self) -> bool:
        """Whether anything but `needs` could rule out a node."""
        return bool(self._new_volumes) or self.neighbours.restricts

    def beyond_the_node(self, node: Node) -> Iterator[Rejection]:
        """The obstacles that depend on volumes and on other nodes' pods, and so are not cached by node."""
        yield from volume_obstacles(self._new_volumes, node, self._cluster)
        yield from self.neighbours.obstacles(node)


def obstacles_now(pod: Pod, cluster: Cluster) -> dict[str, list[Rejection]]:
    """All of each node's obstacles at this moment, so with terminating and nominated pods."""
    checks, nominated = SchedulerChecks(pod, cluster), dict[str, Resources]()
    for other in cluster.find(TERMINATING_PODS):
        if other.node in cluster.nodes:
            checks.neighbours.add(other, cluster.nodes[other.node])
    for other in cluster.find(NOMINATED_PODS):
        if other.priority >= pod.priority and other.uid != pod.uid and other.nominated in cluster.nodes:
            nominated[other.nominated] = add(nominated.get(other.nominated, {}), other.requests, {"pods": 1})
            checks.neighbours.add(other, cluster.nodes[other.nominated])
    return {
        name: [
            *([checks.unusable_claim] if checks.unusable_claim else ()),
            *checks.needs.obstacles(NodeView(node, cluster), nominated.get(name, {})),
            *checks.beyond_the_node(node),
        ]
        for name, node in cluster.nodes.items()
    }
