"""What each account has given out, and what the jobs at the head of its line are waiting for."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from moorage.cluster.quantity import Resources, add
from moorage.cluster.rejection import Rejection
from moorage.features.queues.admission.allocation import Shares, size_of
from moorage.features.queues.admission.decision import Held
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.budgets.balance import Exempts, spent_budget
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.usage import Account, Usage, requested


class Accounts:
    def __init__(self, exempts: Exempts) -> None:
        self._exempts = exempts
        self.totals: defaultdict[Account, Usage] = defaultdict(Usage)
        self.users: defaultdict[Account, dict[str, Resources]] = defaultdict(dict)
        """Each job's share, by the job's key."""
        self.lines: defaultdict[Account, list[QueuedJob]] = defaultdict(list)
        """The jobs that wait for an account, in their order."""
        self.refusals: dict[Hashable, tuple[Held, Shares]] = {}
        """By a job's shape: why its narrowest accounts refuse it, and what it waits for in them."""
        self._awaited: defaultdict[Account, Usage] = defaultdict(Usage)
        self._shares: dict[str, Shares] = {}

    def shares(self, job: QueuedJob) -> Mapping[QueueLimit, Resources]:
        return self._shares.get(job.key, {})

    def set_shares(self, job: QueuedJob, shares: Shares) -> None:
        for limit, share in self.shares(job).items():
            account = job.account(limit)
            self.totals[account] = self.totals[account].plus(share, -1)
            del self.users[account][job.key]
        for limit, share in shares.items():
            account = job.account(limit)
            self.totals[account] = self.totals[account].plus(share)
            self.users[account][job.key] = share
        self._shares[job.key] = shares

    def line_up(self, job: QueuedJob, needs: Shares) -> None:
        """Later jobs may take only what is left beyond this, so small ones cannot starve a large one."""
        for limit, share in needs.items():
            account = job.account(limit)
            awaited, is_new = self._awaited[account], limit not in self.shares(job)
            self._awaited[account] = Usage(awaited.jobs + is_new, add(awaited.resources, share))
            self.lines[account].append(job)

    def objection(
        self, job: QueuedJob, limit: QueueLimit, total: Resources, *, in_line: bool = False
    ) -> Rejection | None:
        """Why the job may not have this much in all. What it has already is its own, even past the limit."""
        account, own = job.account(limit), self.shares(job).get(limit)
        used, awaited = self.totals[account], self._awaited[account] if in_line else Usage()
        more = {name: amount - (own or {}).get(name, 0) for name, amount in total.items()}
        jobs = 0 if own is not None else used.jobs + awaited.jobs + 1
        taken = add(used.resources, awaited.resources)
        return self.spent(job, limit, total) or limit.breach(account[1], jobs, taken, more)

    def spent(self, job: QueuedJob, limit: QueueLimit, total: Resources) -> Rejection | None:
        """A budget never cuts short a job that has a share under it, or has done part of its work."""
        if limit.spec.budget is None or limit in self.shares(job) or job.has_made_progress:
            return None
        return spent_budget(limit, job.charge.account(limit), total, job.cluster, self._exempts)

    def audit(self, job: QueuedJob) -> Iterator[Rejection]:
        """What the audited limits would have said of a job that has just got its shares."""
        for limit, share in self.shares(job).items():
            if not limit.is_enforced:
                subject, used = job.charge.account(limit), self.totals[job.account(limit)]
                size = share if limit.by_class else add(requested(job.pods), size_of(job.missing))
                spent = spent_budget(limit, subject, size, job.cluster, self._exempts)
                if why := spent or limit.breach(subject, used.jobs, used.plus(share, -1).resources, size):
                    yield why
