"""Says in an Event why a job is held, and keeps each QueuePolicy's status."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prometheus_client import Gauge

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.state import Cluster
from moorage.features.queues.account_report import AccountReport
from moorage.features.queues.admission.line import Line
from moorage.features.queues.held_jobs import held_jobs
from moorage.features.queues.limits import policies_of, queue_limits
from moorage.features.queues.owners.chain import watched_owner
from moorage.features.queues.owners.kinds import OWNER_KINDS
from moorage.features.queues.records import QUEUE_POLICIES, QueuePolicy
from moorage.features.queues.status import policy_status
from moorage.framework.controller.statuses import Reporting, StatusUpdate
from moorage.framework.controller.writer import Subject
from moorage.slices import in_slices

REPEAT_SECONDS = 1800
"""The API server drops an Event after an hour."""

HELD_JOBS = Gauge("moorage_queue_held_jobs", "Jobs that a QueuePolicy holds.", ["policy"])
BUDGET_USED = Gauge(
    "moorage_queue_budget_used_ratio", "The largest part of a budget that one account has used.", ["policy"]
)


class HeldJob(NamedTuple):
    kind: Kind[Any]
    subject: Subject
    reason: str
    message: str
    policies: list[QueuePolicy]


@dataclass
class QueueReporting(Reporting):
    kinds = (QUEUE_POLICIES,)

    _told: dict[str, tuple[str, float]] = field(default_factory=dict)
    """The reason last given to each job and its time, by UID."""

    async def reports(self, cluster: Cluster) -> list[StatusUpdate]:
        held: list[HeldJob] = []
        async for group, why in in_slices(
            held_jobs(cluster, self.engine) if cluster.all(QUEUE_POLICIES) else ()
        ):
            if why:
                policies = policies_of(group.queue, cluster, audit=False)
                held.append(HeldJob(POD_GROUPS, group, why.reason, str(why), policies))
        accounts = AccountReport(cluster, self.engine.config, time.time())
        held += _held_selected_jobs(accounts.line)
        HELD_JOBS.clear()
        BUDGET_USED.clear()
        updates = [
            self._report(policy, sum(policy in each.policies for each in held), accounts)
            for policy in cluster.all(QUEUE_POLICIES).values()
            if not (policy.gates_pods and self.webhook.is_registering(policy))
        ]
        uids = {each.subject.uid for each in held}
        self._told = {uid: told for uid, told in self._told.items() if uid in uids}
        await asyncio.gather(*map(self._tell, held))
        return updates

    def _report(self, policy: QueuePolicy, held: int, accounts: AccountReport) -> StatusUpdate:
        HELD_JOBS.labels(policy.name).set(held)
        if limits := [
            each for each in queue_limits(accounts.cluster) if each.policy is policy and each.spec.budget
        ]:
            parts = (
                accounts.part_spent(limit, account) for limit in limits for account in accounts.usage(limit)
            )
            BUDGET_USED.labels(policy.name).set(max(parts, default=0))
        status = policy_status(policy, held, accounts, time.time(), self.webhook.problem)
        return StatusUpdate(QUEUE_POLICIES, policy, status, policy.error)

    async def _tell(self, job: HeldJob) -> None:
        reason, at = self._told.get(job.subject.uid, ("", 0))
        is_due = reason != job.reason or time.monotonic() - at > REPEAT_SECONDS
        if is_due and await self.writer.event(
            job.kind, job.subject, "Warning", "HeldByQueuePolicy", job.message
        ):
            self._told[job.subject.uid] = (job.reason, time.monotonic())


def _held_selected_jobs(line: Line) -> Iterator[HeldJob]:
    """The Event goes on the job, or on one of its pods if Moorage does not watch the job's kind."""
    for decision in line.decisions.values():
        job, held = decision.job, decision.held
        if held is None:
            continue
        about = held.why.reason, str(held), [each for each in job.policies if each.mode == "Enforce"]
        if job.pod_group:
            yield HeldJob(POD_GROUPS, job.pod_group, *about)
        elif owner := watched_owner(job.namespace, job.owner, job.cluster):
            yield HeldJob(OWNER_KINDS[owner.group, owner.kind], owner, *about)
        elif job.waiting:
            yield HeldJob(PODS, min(job.waiting, key=lambda pod: pod.name), *about)
