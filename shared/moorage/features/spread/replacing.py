"""Overflow for pinned pods. Affinity cannot be widened again, so a pod that finds no node is replaced."""

import time
from dataclasses import dataclass, field
from functools import cached_property

import structlog

from moorage.cluster.kinds import PODS, UNSCHEDULABLE_PODS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.spread.lookup import Governed, governing
from moorage.features.spread.pins import avoidance_key, pinned_group, replacement_of
from moorage.features.spread.records import AVOIDED_GROUPS, AvoidedGroup
from moorage.features.spread.surplus import MOVABLE_KINDS
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.quota import GROUP_ANNOTATION, Quota
from moorage.slices import in_slices
from moorage.store.transaction import Transactions, Write

log = structlog.get_logger()


def quota_of_replacement(reconciler: Reconciler, pod: Pod, cluster: Cluster) -> Quota | None:
    """What the policy would say at the gate about a pod that takes this one's place."""
    result = reconciler.engine.gate_attempt(replacement_of(pod), cluster).filter(frozenset())
    return next((quota for quota, _ in result.quotas.values()), None)


@dataclass
class Replacing(Reconciler):
    pause = 0.5

    _stuck_since: dict[str, float] = field(default_factory=dict)
    """When each pinned pod was first seen unschedulable. A new leader starts again, which only delays."""
    _told: set[str] = field(default_factory=set)

    @cached_property
    def _transactions(self) -> Transactions:
        return Transactions(self.replica, "wait")

    async def act(self, cluster: Cluster) -> None:
        now = time.monotonic()
        unschedulable = cluster.find(UNSCHEDULABLE_PODS)
        stuck = [pod for pod in unschedulable if pinned_group(pod) and not pod.gates and not pod.nominated]
        self._stuck_since = {pod.uid: self._stuck_since.get(pod.uid, now) for pod in stuck}
        self._told.intersection_update(self._stuck_since)
        staying: set[object] = set()
        async for pod in in_slices(stuck):
            found, shape = (
                governing(pod, cluster),
                (pod.namespace, pod.owner or pod.uid, pod.node_terms, pod.claims),
            )
            if not isinstance(found, Governed) or not found.plan.at_admission or shape in staying:
                continue
            is_due = now - self._stuck_since[pod.uid] >= found.plan.overflow_after(0)
            if is_due and not await self._overflow(pod, found):
                staying.add(shape)

    async def _overflow(self, pod: Pod, found: Governed) -> bool:
        """Have the workload avoid the pod's group, and replace the pod if that sends it elsewhere."""
        group, quota = pinned_group(pod), quota_of_replacement(self, pod, self.replica.cluster)
        if quota is None or not quota.fallback or not await self._avoid(found, group):
            return False
        quota = quota_of_replacement(self, pod, self.replica.cluster)
        other = quota.pinning.annotations[GROUP_ANNOTATION] if quota and quota.pinning else group
        if other == group or avoidance_key(found.cohort, other) in self.replica.cluster.all(AVOIDED_GROUPS):
            return False
        if not (found.cohort.kind in MOVABLE_KINDS and found.cohort.has_controller):
            if pod.uid not in self._told:
                self._told.add(pod.uid)
                message = (
                    f"Group {group} has no room. Moorage does not delete this pod, since it might not come "
                    f"back, or would count as failed. If you delete it, a new pod goes to {other}."
                )
                await self.writer.event(PODS, pod, "Warning", "CannotOverflow", message)
            return True
        # Exact, so that a pod which has just been bound stays.
        if await self.writer.evict(pod, exact=True):
            log.info("replaced a pod whose group has no room", pod=pod.key, group=group)
            await self.writer.event(
                PODS, pod, "Normal", "Overflowed", f"Replaced, since group {group} has no room"
            )
        return True

    async def _avoid(self, found: Governed, group: str) -> bool:
        """The record outlasts a try of every other group, so that no pod is moved in circles."""
        key, now, plan = avoidance_key(found.cohort, group), time.time(), found.plan
        seconds = self.engine.config.admission.avoid_for + (len(plan.shares) - 1) * plan.overflow_after(0)
        record = AvoidedGroup(int(now * 1e6), now + seconds)

        def decide(cluster: Cluster) -> bool | Write[bool]:
            is_known = key in cluster.all(AVOIDED_GROUPS)
            return is_known or Write(True, [(AVOIDED_GROUPS, key, record)], takes_room=False)

        return await self._transactions.transact(record.stamp, decide, lambda _: False)
