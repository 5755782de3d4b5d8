"""Tries to admit a job that has not started."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from moorage.cluster.pod import Pod
from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.features.queues.admission.accounts import Accounts
from moorage.features.queues.admission.allocation import Allocation, Allocator, Check, Shares, times
from moorage.features.queues.admission.decision import Held
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.admission.node_classes import node_classes
from moorage.features.queues.admission.sizes import PodSet
from moorage.features.queues.limits import QueueLimit
from moorage.framework.room import Needs

BEHIND = "an earlier job is first in line"

_BREADTH = {"Label": 0, "Namespace": 1, "Queue": 2}


@dataclass(frozen=True)
class JobTurn:
    job: QueuedJob
    accounts: Accounts
    taken: Shares
    settled: Sequence[Pod]

    @cached_property
    def sets(self) -> Sequence[PodSet]:
        return self.job.needed(self.settled, minimum=True)

    def take(self) -> Allocation | Held:
        """The job goes through its accounts from the narrowest to the broadest, up to the first that is full.

        It waits in all of those. So it cannot lose one while it waits for the next, and yet a user who is at
        their own limit does not hold up their team.
        """
        job, limits = self.job, self.job.enforced_limits
        if job.invalid:
            return Held(job.invalid)
        if self._shape in self.accounts.refusals:
            return self._line_up(*self.accounts.refusals[self._shape])
        for check in (self._too_large, partial(self.accounts.spent, job)):
            if lasting := self._allocate(limits, check, {}).obstacle:
                return Held(lasting[1], job.account(lasting[0]))
        # A job that kept pods when it gave way must not wait for jobs that wait for those very pods.
        holds_room = any(pod.active and job.is_beyond_recall(pod) for pod in job.pods)
        in_line = partial(self.accounts.objection, job, in_line=not holds_room)
        found, passed = self._allocate((), in_line, self.taken), list[QueueLimit]()
        for _, level in groupby(sorted(limits, key=_breadth), _breadth):
            is_narrowest = not passed
            passed += level
            if (found := self._allocate(passed, in_line, self.taken)).obstacle:
                refusal = self._why(passed, found.obstacle[0]), self._needs(passed)
                if is_narrowest and not self.taken:
                    self.accounts.refusals[self._shape] = refusal
                return self._line_up(*refusal)
        self.accounts.refusals.clear()
        return found

    @cached_property
    def _shape(self) -> Hashable:
        """Jobs of one shape get the same answer. A long line is mostly a few shapes."""
        job = self.job
        pods = (
            (each.count, *each.each.items(), each.sample and Needs.of(each.sample, job.cluster))
            for each in self.sets
        )
        return (*map(job.account, job.enforced_limits), *pods, job.has_made_progress, bool(self.taken))

    def _why(self, limits: Sequence[QueueLimit], full: QueueLimit) -> Held:
        alone = self._allocate(limits, partial(self.accounts.objection, self.job), self.taken).obstacle
        account = self.job.account(alone[0] if alone else full)
        ahead = self.accounts.lines[account]
        behind = f"{ahead[0].title} waits for the same limit" if ahead else ""
        return Held(alone[1] if alone else Rejection(BEHIND, behind), account)

    def _needs(self, limits: Sequence[QueueLimit]) -> Shares:
        needs: Shares = {}
        for pods in self.sets:
            classes = node_classes(pods.sample, limits, self.job.cluster)
            for limit in limits:
                if not limit.by_class or any(limit in each.limits for each in classes):
                    needs[limit] = add(needs.get(limit, {}), times(pods.each, pods.count))
        return needs

    def _line_up(self, held: Held, needs: Shares) -> Held:
        assert held.account is not None
        place = len(self.accounts.lines[held.account]) + 1
        self.accounts.line_up(self.job, needs)
        return Held(held.why, held.account, place)

    def _too_large(self, limit: QueueLimit, size: Resources) -> Rejection | None:
        return limit.exceeded_by(self.job.charge.account(limit), size)

    def _allocate(self, limits: Sequence[QueueLimit], check: Check, taken: Shares) -> Allocation:
        return Allocator(limits, check, self.job.cluster, frozenset(taken)).allocate(taken, self.sets)


def _breadth(limit: QueueLimit) -> tuple[int, bool]:
    return _BREADTH[limit.spec.per], not limit.by_class
