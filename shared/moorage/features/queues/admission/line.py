"""One pass over all jobs: keep the running ones' shares right, and admit the others in their order."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from moorage.cluster.quantity import add, peak
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.accounts import Accounts
from moorage.features.queues.admission.allocation import Allocation, Allocator, Shares
from moorage.features.queues.admission.decision import Held, JobDecision
from moorage.features.queues.admission.grouping import queued_jobs
from moorage.features.queues.admission.lifecycle import (
    has_started,
    is_over,
    is_overdue,
    is_pausing,
    is_running,
)
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.admission.shares import affinities, as_running, settled_pods, taken_by
from moorage.features.queues.admission.turn import JobTurn
from moorage.features.queues.budgets.balance import SPENT
from moorage.features.queues.selection.records import Reservation
from moorage.features.queues.settings import QueueSettings
from moorage.features.queues.usage import Account, requested
from moorage.framework.config import Config

GAVE_WAY = Held(Rejection("the job found no nodes within queues.startTimeout, and gives way to others"))

_CURRENT_USE = re.compile(r"; \S+ is taken.*|, and it has \d+")


class Line:
    """Pure. Any first few of `decisions` keep every limit too, since room is freed before it is given."""

    def __init__(self, cluster: Cluster, config: Config, now: float) -> None:
        self.accounts = Accounts(config.exempts)
        self.decisions: dict[str, JobDecision] = {}
        self._blocked: dict[Account, list[QueuedJob]] = {}
        """The jobs that wait, by the account that stops them."""
        self._timeout, self._now = config.section(QueueSettings).start_timeout, now
        jobs = sorted(queued_jobs(cluster, config).values(), key=self._order)
        running = {job.key: job for job in jobs if is_running(job)}
        for job in jobs:
            taken = taken_by(job, settled_pods(job))
            self.accounts.set_shares(job, _with_reserved(job, taken) if job.key in running else taken)
        for job in running.values():
            self._keep_running(job)
        for job in jobs:
            if job.key not in running:
                self._consider(job)
        if overdue := self._who_gives_way(jobs):
            self._give_way(overdue)

    def _order(self, job: QueuedJob) -> tuple[int, float, float, str]:
        """Creation times are in whole seconds, so the time of Moorage's first look breaks a tie."""
        known = self._base(job)
        if known.priority is not None:
            return -known.priority, known.gave_way_at, 0, job.key
        return -job.priority, job.created, known.queued_at, job.key

    def _keep_running(self, job: QueuedJob) -> None:
        """Its share follows its size. It grows pod by pod, ahead of jobs that have not started."""
        known, settled, before = self._base(job), settled_pods(job), dict(self.accounts.shares(job))
        reservation = replace(
            known,
            admitted_at=known.admitted_at or self._now,
            has_started=has_started(job),
            empty_since=0 if job.pods else known.empty_since or self._now,
        )
        if is_over(job, reservation, self._now):
            self._decide(JobDecision(job, None), {})
            return
        allocator = Allocator(
            job.enforced_limits, partial(self.accounts.objection, job), job.cluster, frozenset(before)
        )
        found = allocator.allocate(
            as_running(job, taken_by(job, settled)), () if job.invalid else job.needed(settled)
        )
        decision = JobDecision(job, reservation, found.affinities | affinities(job, settled))
        if any(pod.uid not in decision.affinities for pod in job.waiting):
            decision.held = Held(job.invalid) if job.invalid else self._wait_to_grow(decision, found)
        self._decide(decision, found.shares if job.shows_its_size else _larger(found.shares, before))

    def _wait_to_grow(self, decision: JobDecision, found: Allocation) -> Held | None:
        """Keep room for its next pod, if other jobs' ends could ever make enough."""
        if found.obstacle is None:
            return None
        job, (limit, why) = decision.job, found.obstacle
        need = requested([next(pod for pod in job.waiting if pod.uid not in decision.affinities)])
        if not limit.exceeded_by("", add(found.shares.get(limit, {}), need)) and why.reason != SPENT:
            self.accounts.line_up(job, {limit: need})
        return Held(why, job.account(limit))

    def _consider(self, job: QueuedJob) -> None:
        known, settled = self._base(job), settled_pods(job)
        decision = JobDecision(job, replace(known, admitted_at=0), affinities(job, settled))
        taken, is_coming_back = taken_by(job, settled), known.gave_way_at and (job.pods or job.wants_pods)
        if not job.policies or not (job.wants_to_start or is_coming_back):
            decision = JobDecision(job, None)
        elif is_pausing(known, self._timeout, self._now) or not job.wants_to_start:
            decision.held = GAVE_WAY
        elif isinstance(found := JobTurn(job, self.accounts, taken, settled).take(), Held):
            decision.held = found
            if found.account and found.place:
                self._blocked.setdefault(found.account, []).append(job)
        else:
            decision.reservation = replace(known, admitted_at=self._now, empty_since=0)
            decision.affinities |= found.affinities
            taken = as_running(job, found.shares)
        self._decide(decision, taken)

    def _who_gives_way(self, jobs: Sequence[QueuedJob]) -> QueuedJob | None:
        """The last overdue job that keeps others from their limit, or nodes from another overdue job."""
        reservations = ((job, self.decisions[job.key].reservation) for job in jobs)
        overdue = [
            job for job, each in reservations if each and is_overdue(job, each, self._timeout, self._now)
        ]
        for job in reversed(overdue):
            if self._kept_waiting_by(job) or (len(overdue) > 1 and any(pod.node for pod in job.pods)):
                return job
        return None

    def _kept_waiting_by(self, job: QueuedJob) -> list[QueuedJob]:
        accounts = map(job.account, self.accounts.shares(job))
        return [each for account in accounts for each in self._blocked.get(account, ())]

    def _give_way(self, job: QueuedJob) -> None:
        """It keeps only what its pods have, until the controller has taken those back."""
        priority = min(each.priority for each in (job, *self._kept_waiting_by(job)))
        reservation = replace(self._base(job), admitted_at=0, gave_way_at=self._now, priority=priority)
        settled = list(filter(job.is_beyond_recall, job.pods))
        self._decide(
            JobDecision(job, reservation, affinities(job, settled), GAVE_WAY), taken_by(job, settled)
        )

    def _decide(self, decision: JobDecision, shares: Shares) -> None:
        job, known = decision.job, decision.reservation
        self.accounts.set_shares(job, shares if known else {})
        self.decisions[job.key] = decision
        if not job.enforced_limits and not job.invalid:
            decision.affinities = {}  # Or the pods would pass once the policy is enforced.
        if known:
            why = decision.held.why if decision.held else Rejection("")
            decision.reservation = replace(
                known,
                labels=dict(job.charge.labels),
                queue=job.charge.queue,
                shares={limit.key: share for limit, share in shares.items()},
                checked=tuple(limit.key for limit in job.enforced_limits) if known.admitted_at else (),
                has_pods=bool(shares) and (known.has_pods or bool(decision.affinities)),
                reason=why.reason,
                detail=_CURRENT_USE.sub("", why.detail),  # Or each start would rewrite every waiting job.
            )

    def _base(self, job: QueuedJob) -> Reservation:
        return job.reservation or Reservation(0, job.namespace, job.owner, self._now)


def _with_reserved(job: QueuedJob, taken: Shares) -> Shares:
    """What was noted under a limit that only audited was never checked, and so is no promise."""
    known = job.reservation
    recorded = {key: share for key, share in known.shares.items() if key in known.checked} if known else {}
    return as_running(
        job, _larger(taken, {each: recorded[each.key] for each in job.limits if each.key in recorded})
    )


def _larger(one: Shares, other: Shares) -> Shares:
    return {limit: peak(one.get(limit, {}), other.get(limit, {})) for limit in one | other}
