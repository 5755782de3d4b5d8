"""Replaces pinned pods that find no node, since their affinity cannot be widened again."""

import time
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

import structlog
from msgspec.structs import replace

from moorage.cluster.kinds import PODS, UNSCHEDULABLE_PODS
from moorage.cluster.node_lookup import nodes_matching
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.state import Cluster
from moorage.features.spread.cohort import lineage
from moorage.features.spread.demand import OUTSIDE
from moorage.features.spread.lookup import Governed, governing
from moorage.features.spread.pins import avoidance_key, reachable_groups, replacement_of
from moorage.features.spread.policy import Spread
from moorage.features.spread.records import AVOIDED_GROUPS, AvoidedGroup
from moorage.features.spread.surplus import MOVABLE_KINDS
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.pinned import added_affinity, pinned_group, unpinned
from moorage.framework.quota import GROUP_ANNOTATION, Pinning, Quota
from moorage.slices import in_slices
from moorage.store.transaction import Transactions, Write

log = structlog.get_logger()


def quota_of_replacement(reconciler: Reconciler, pod: Pod, cluster: Cluster) -> Quota | None:
    """What the policy would say at the gate about a pod that takes this one's place."""
    result = reconciler.engine.gate_attempt(replacement_of(pod), cluster).filter(frozenset())
    return result.quotas[Spread.name][0] if Spread.name in result.quotas else None


def room_for_replacement(reconciler: Reconciler, pod: Pod, cluster: Cluster) -> tuple[Set[str], Set[str]]:
    """The nodes that the pod's replacement would be pinned to, and those of them that have room."""
    quota = quota_of_replacement(reconciler, pod, cluster)
    if quota is None or not quota.open:
        return set(), set()
    pinning = quota.pinning or Pinning(OUTSIDE)
    moved = replace(unpinned(pod), tolerations=pod.tolerations + pinning.tolerations)
    offered = nodes_matching(cluster, pinning.requirements)
    return offered, reconciler.engine.attempt(moved, cluster).with_room(offered)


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
            found = governing(pod, cluster)
            if not isinstance(found, Governed) or not found.plan.at_admission or found.plan.error:
                continue
            shape = (found.plan, pod.namespace, pod.owner or pod.uid, pod.node_terms, pod.claims)
            is_due = now - self._stuck_since[pod.uid] >= found.plan.overflow_after(0)
            if not reachable_groups(found.plan, added_affinity(pod)):
                await self._replace(pod, found, "Repinned", "its group is no longer in the policy")
            elif is_due and shape not in staying and not await self._move(pod, found):
                staying.add(shape)

    async def _move(self, pod: Pod, found: Governed) -> bool:
        """A choice can turn out wrong, as when its zone is gone. Overflow is for a group that is full."""
        cluster = self.replica.cluster
        with_room = room_for_replacement(self, pod, cluster)[1]
        if with_room and not self.engine.attempt(pod, cluster).with_room(with_room):
            await self._replace(pod, found, "Repinned", "the policy now sends it to nodes that have room")
        elif await self._overflows(pod, found):
            await self._replace(pod, found, "Overflowed", f"group {pinned_group(pod)} has no room")
        else:
            return False
        return True

    async def _overflows(self, pod: Pod, found: Governed) -> bool:
        """Have the workload avoid the pod's group, and say whether that sends a new pod elsewhere."""
        group, quota = pinned_group(pod), quota_of_replacement(self, pod, self.replica.cluster)
        if quota is None or not quota.fallback or not await self._avoid(found, group):
            return False
        quota = quota_of_replacement(self, pod, self.replica.cluster)
        other = quota.pinning.annotations.get(GROUP_ANNOTATION, group) if quota and quota.pinning else group
        return other != group and avoidance_key(found.cohort, other) not in self.replica.cluster.all(
            AVOIDED_GROUPS
        )

    async def _replace(self, pod: Pod, found: Governed, reason: str, cause: str) -> None:
        above = lineage(pod, self.replica.cluster)
        if isinstance(above, Unseen) or any(each.deleting for each in above):
            return
        if found.cohort.kind in MOVABLE_KINDS and found.cohort.has_controller:
            if await self.writer.evict(
                pod, exact=True
            ):  # Exact, so that a pod which has just been bound stays.
                log.info("replaced a pinned pod", pod=pod.key, cause=cause)
                await self.writer.event(PODS, pod, "Normal", reason, f"Replaced, since {cause}")
        elif pod.uid not in self._told:
            self._told.add(pod.uid)
            message = (
                f"Moorage does not delete this pod, which might not come back, or would count as failed. "
                f"If you delete it, a new pod goes elsewhere, since {cause}."
            )
            await self.writer.event(PODS, pod, "Warning", "CannotOverflow", message)

    async def _avoid(self, found: Governed, group: str) -> bool:
        """The record outlasts a try of every other group, so that no pod is moved in circles."""
        key, now, plan = avoidance_key(found.cohort, group), time.time(), found.plan
        seconds = self.engine.config.admission.avoid_for + (len(plan.shares) - 1) * plan.overflow_after(0)
        record = AvoidedGroup(int(now * 1e6), now + seconds)

        def decide(cluster: Cluster) -> bool | Write[bool]:
            is_known = key in cluster.all(AVOIDED_GROUPS)
            return is_known or Write(True, [(AVOIDED_GROUPS, key, record)], takes_room=False)

        return await self._transactions.transact(record.stamp, decide, lambda _: False)
