"""The other pods that are not bound yet, but are charged somewhere already."""

from collections.abc import Sequence
from functools import cached_property

from moorage.cluster.kinds import NOMINATED_PODS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.framework.holds import PINS, Hold, listed, open_holds
from moorage.framework.quota import AnyPolicy


class InFlight:
    def __init__(self, pod: Pod, policies: Sequence[AnyPolicy], cluster: Cluster) -> None:
        self._pod = pod
        self._policies = policies
        self._cluster = cluster

    @cached_property
    def holds(self) -> list[Hold]:
        """Other pods' open holds, except where the pod is assumed on one of the held nodes already."""

        def is_assumed(hold: Hold) -> bool:
            # A node outside the hold is left from an earlier attempt, so both count for now.
            assumed = self._assumed.get(hold.pod.uid)
            return assumed is not None and (not hold.nodes or assumed.nodes <= hold.nodes)

        return [
            hold
            for hold in open_holds(self._cluster)
            if hold.pod.uid != self._pod.uid and not is_assumed(hold)
        ]

    @cached_property
    def decided(self) -> list[Hold]:
        """The pinned, assumed and nominated pods. Waiting would end none of these charges."""
        charged = {self._pod.uid, *self._assumed, *(hold.pod.uid for hold in self.holds)}
        # A node that was cleared for a pod is charged against pods that could not have preempted it.
        nominated = [
            Hold(0, pod, 0, listed([pod.nominated]))
            for pod in self._cluster.find(NOMINATED_PODS)
            if pod.priority >= self._pod.priority and pod.uid not in charged
        ]
        pins = self._cluster.all(PINS).values() if self._pod.gated else ()
        open_pins = [
            pin for pin in pins if pin.pod.uid != self._pod.uid and not pin.is_over(self._cluster, 0)
        ]
        return [*open_pins, *self._assumed.values(), *nominated]

    @cached_property
    def _assumed(self) -> dict[str, Hold]:
        return {
            pod.uid: Hold(0, pod, 0, listed([node]))
            for policy in self._policies
            for pod, node in policy.assumed_pods(self._cluster)
            if pod.uid != self._pod.uid
        }
