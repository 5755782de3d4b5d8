"""Says why a job is held, which Volcano cannot, and keeps each QueuePolicy's status."""

import asyncio
import time
from dataclasses import dataclass, field

from moorage.cluster.jobs import POD_GROUPS, PodGroup
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.held_jobs import held_jobs
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.status import policy_status
from moorage.framework.controller.statuses import Reporting, StatusUpdate
from moorage.slices import in_slices

REPEAT_SECONDS = 1800
"""The API server drops an Event after an hour."""


@dataclass
class QueueReporting(Reporting):
    kinds = (QUEUE_POLICIES,)

    _told: dict[str, tuple[str, float]] = field(default_factory=dict)
    """The reason last given to each PodGroup and its time, by UID."""

    async def reports(self, cluster: Cluster) -> list[StatusUpdate]:
        held = []
        if cluster.all(QUEUE_POLICIES):
            held = [(group, why) async for group, why in in_slices(held_jobs(cluster, self.engine)) if why]
        self._told = {group.uid: self._told[group.uid] for group, _ in held if group.uid in self._told}
        await asyncio.gather(*(self._tell(group, why) for group, why in held))
        return [
            StatusUpdate(
                QUEUE_POLICIES,
                policy,
                policy_status(
                    policy,
                    sum(policy.mode == "Enforce" and policy.covers(group.queue) for group, _ in held),
                    cluster,
                    time.time(),
                ),
                policy.error,
            )
            for policy in cluster.all(QUEUE_POLICIES).values()
        ]

    async def _tell(self, group: PodGroup, why: Rejection) -> None:
        reason, at = self._told.get(group.uid, ("", 0))
        is_due = reason != why.reason or time.monotonic() - at > REPEAT_SECONDS
        if is_due and await self.writer.event(POD_GROUPS, group, "Warning", "HeldByQueuePolicy", str(why)):
            self._told[group.uid] = (why.reason, time.monotonic())
