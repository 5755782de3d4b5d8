"""Takes back the pods of a job that gives way, without making the job count them as failed."""

import asyncio
import time
from dataclasses import dataclass

from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import timestamp
from moorage.cluster.workload import SUSPENDED_AT, Workload
from moorage.features.queues.admission.grouping import queued_jobs
from moorage.features.queues.admission.lifecycle import LONGEST_PAUSE_SECONDS, is_running
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.owners.chain import job_key, watched_owner
from moorage.features.queues.owners.kinds import OWNER_KINDS, SUSPENDED, suspension
from moorage.features.queues.selection.records import RESERVATIONS
from moorage.framework.controller.reconciler import Reconciler


@dataclass
class GivingWay(Reconciler):
    """A job is suspended, which deletes its pods, and resumed once they are gone. Its new pods then wait."""

    pause = 0.2

    async def act(self, cluster: Cluster) -> None:
        suspended = [each for index in SUSPENDED for each in cluster.find(index)]
        leaving = [
            key
            for key, each in cluster.all(RESERVATIONS).items()
            if each.gave_way_at and not each.admitted_at
        ]
        if not suspended and not leaving:
            return
        jobs = queued_jobs(cluster, self.engine.config)
        await asyncio.gather(
            *(self._take_back(jobs[key]) for key in leaving if not is_running(jobs[key])),
            *(self._resume(each, jobs.get(job_key(each.namespace, each.as_owner))) for each in suspended),
        )

    async def _take_back(self, job: QueuedJob) -> None:
        owner, pods = watched_owner(job.namespace, job.owner, job.cluster), pods_in_the_way(job)
        if owner is None or owner.deleting or owner.suspended_at or not pods:
            return
        if owner.can_suspend:
            if await self._patch("suspend", owner, timestamp(time.time())):
                message = "Suspended for a moment, since its pods found no nodes within queues.startTimeout"
                await self.writer.event(
                    OWNER_KINDS[owner.group, owner.kind], owner, "Warning", "GaveWay", message
                )
        elif owner.roles is None:  # Replicas come back. Those that have a node are of use on their own.
            await asyncio.gather(*(self.writer.evict(pod, exact=True) for pod in pods if not pod.node))

    async def _resume(self, owner: Workload, job: QueuedJob | None) -> None:
        is_late = time.time() - owner.suspended_at > LONGEST_PAUSE_SECONDS
        if is_late or job is None or not any(pod.active for pod in job.pods):
            await self._patch("resume", owner, None)

    async def _patch(self, action: str, owner: Workload, suspended_at: str | None) -> bool:
        path = self.writer.resources[OWNER_KINDS[owner.group, owner.kind]].path(owner.namespace, owner.name)
        changes = {
            "metadata": {"uid": owner.uid, "annotations": {SUSPENDED_AT: suspended_at}},
            "spec": suspension(owner, suspend=suspended_at is not None),
        }
        return await self.writer.patch(action, path, changes)


def pods_in_the_way(job: QueuedJob) -> list[Pod]:
    """One that is only being filtered is about to be bound or to fail, and the next pass sees which."""
    return [pod for pod in job.pods if pod.active and (pod.node or not job.can_stop(pod))]
