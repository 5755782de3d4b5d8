"""Every account's usage and balance at one moment, for a policy's status and for `state`."""

from moorage.cluster.state import Cluster
from moorage.features.queues.admission.line import Line
from moorage.features.queues.budgets.balance import Balance, balances
from moorage.features.queues.budgets.periods import day_of
from moorage.features.queues.budgets.runs import known_until
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.usage import JobAccounting, Usage, usage_by_subject
from moorage.framework.config import Config


class AccountReport:
    def __init__(self, cluster: Cluster, config: Config, now: float) -> None:
        self.cluster, self.today = cluster, day_of(known_until(cluster) or now)
        self.line = Line(cluster, config, now)
        selected = {account: usage for account, usage in self.line.accounts.totals.items() if usage.jobs}
        self._totals = {**JobAccounting().totals(cluster), **selected}
        self._balances = balances(cluster, config.exempts)

    def usage(self, limit: QueueLimit) -> dict[str, Usage]:
        """By account. One that has a history is there even if it is idle."""
        return dict.fromkeys(self._balances.get(limit, ()), Usage()) | usage_by_subject(limit, self._totals)

    def balance(self, limit: QueueLimit, account: str) -> Balance:
        return self._balances.get(limit, {}).get(account) or Balance(None, 0)

    def part_spent(self, limit: QueueLimit, account: str) -> float:
        """How much of its most used budget the account has used, where 1 is all."""
        if (budget := limit.spec.budget) is None:
            return 0
        used = self.balance(limit, account).used(budget.period, self.today, saved_only=True)
        return max(used.get(name, 0) / most if most else 1 for name, most in budget.hours.items())
