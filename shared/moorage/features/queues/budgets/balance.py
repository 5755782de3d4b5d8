"""What each account has used of its budget: the saved history, and the time since it was saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date

from moorage.cluster.caching import cached
from moorage.cluster.kinds import SOURCE
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.budgets.history import (
    QUEUE_USAGES,
    USAGES_OF_SCOPE,
    QueueUsage,
    usage_name,
)
from moorage.features.queues.budgets.periods import (
    DAY_SECONDS,
    day_of,
    first_day,
    hours_by_day,
    last_period,
    midnight,
    next_period,
)
from moorage.features.queues.budgets.runs import budgeted_limits, known_until, runs
from moorage.features.queues.limits import UNLABELLED, QueueLimit
from moorage.features.queues.records import QUEUE_POLICIES, Hours, Period

SPENT = "a budget of resource-hours is spent"
UNKNOWN = "Moorage does not know how much of a budget is used"

Exempts = Callable[[Pod], bool]


@dataclass
class Balance:
    """One account under one limit."""

    saved: QueueUsage | None
    since: float
    """The time from which pods are not in the saved history."""
    unsaved: dict[date, Hours] = field(default_factory=dict)
    has_ended_pods: bool = False
    """Whether some of the unsaved hours are of pods that have ended, and may be deleted at any moment."""

    def used(self, period: Period, day: date, *, saved_only: bool = False) -> Hours:
        """The hours in the period that has this day."""
        start, end = first_day(period, day), next_period(period, day)
        total: Hours = {}
        for days in (self.saved.days if self.saved else {}, {} if saved_only else self.unsaved):
            for each, hours in days.items():
                if start <= each < end:
                    _add(total, hours)
        return total

    def days(self, today: date) -> dict[date, Hours]:
        """The history to save: this month's and the last."""
        days = {*(self.saved.days if self.saved else ()), *self.unsaved}
        return {day: self.used("Day", day) for day in days if day >= last_period("Month", today)}


def why_unknown(limit: QueueLimit, account: str, cluster: Cluster) -> str:
    if cluster.source and QUEUE_USAGES.name in cluster.source.absent:
        return "the CRD of QueueUsage is not installed"
    saved = cluster.all(QUEUE_USAGES).get(usage_name(limit, account))
    return f"QueueUsage {saved.name} is invalid: {saved.error}" if saved and saved.error else ""


def _exempts_none(_: Pod) -> bool:
    return False


def spent_budget(
    limit: QueueLimit,
    account: str,
    wanted: Mapping[str, int],
    cluster: Cluster,
    exempts: Exempts = _exempts_none,
) -> Rejection | None:
    """Why the budget admits no new job that wants these resources."""
    budget = limit.spec.budget
    names = [name for name in budget.hours if name == "pods" or wanted.get(name)] if budget else ()
    if not budget or not names:
        return None
    if cause := why_unknown(limit, account, cluster):
        return Rejection(UNKNOWN, cause)
    today, found = day_of(known_until(cluster)), balances(cluster, exempts)[limit].get(account)
    used = found.used(budget.period, today) if found else {}
    for name in names:
        if used.get(name, 0) >= budget.hours[name]:
            allowed = f"{show_hours(budget.hours[name])} hours of {name} a {budget.period.lower()}"
            resets = midnight(next_period(budget.period, today))
            return Rejection(SPENT, f"{limit.title(account)} {allowed}; it starts again at {resets}")
    return None


def show_hours(hours: float) -> str:
    return f"{hours:.4f}".rstrip("0").rstrip(".")


@cached(SOURCE, QUEUE_USAGES, QUEUE_POLICIES)
def balances(cluster: Cluster, exempts: Exempts) -> Mapping[QueueLimit, Mapping[str, Balance]]:
    """Each account's balance up to the watcher's last heartbeat, so pods that changed since do not matter."""
    until, limits = (
        known_until(cluster),
        {(each.policy.name, each.scope): each for each in budgeted_limits(cluster)},
    )
    found = {
        scope: {
            each.account: Balance(each, each.counted_until)
            for each in cluster.find(USAGES_OF_SCOPE, scope)
            if each.name == usage_name(limit, each.account)
        }
        for scope, limit in limits.items()
    }
    saved_until = {
        scope: max((each.since for each in own.values()), default=0) for scope, own in found.items()
    }
    for run in runs(cluster) if limits else ():
        for scope, account in run.accounts.items():
            limit = limits.get(scope)
            if limit is None or (limit.policy.selects_pods and exempts(run.pod)):
                continue
            if run.is_seen_late and account.endswith(UNLABELLED) and (run.end or 0) <= saved_until[scope]:
                continue  # It is in some history already, perhaps by a label that only its job had.
            balance = found[scope].setdefault(account, Balance(None, limit.policy.created))
            end = until if run.end is None else min(run.end, until)
            start = max(run.start or until, balance.since, until - 62 * DAY_SECONDS)
            balance.has_ended_pods |= run.end is not None and start < end
            rates = {name: each / 1000 if name == "cpu" else each for name, each in run.pod.requests.items()}
            for day, hours in hours_by_day(start, end):
                _add(balance.unsaved.setdefault(day, {}), rates | {"pods": 1}, hours)
    # A daily and a monthly budget on the same accounts share one history.
    return {each: found[each.policy.name, each.scope] for each in budgeted_limits(cluster)}


def _add(total: Hours, more: Mapping[str, float], times: float = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount * times
