"""Bounds the time that rules take from a worker, which answers one call at a time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

BURST_SECONDS = 0.1
SHARE = 0.5
"""The share of a worker's time that all rules together may take."""


@dataclass
class _Debt:
    seconds: float = 0
    by_rule: dict[str, float] = field(default_factory=dict)


@dataclass(eq=False)
class TimeBudget:
    """A leaky bucket for each account. The accounts that are in debt share one rate of repayment.

    A bucket, rather than a limit for each call, also bounds Volcano's many small calls, and a thousand
    pending pods under one costly rule. By default no time passes, so nothing is limited.
    """

    cpu_clock: Callable[[], float] = float
    """Rules are charged CPU time, so that a busy machine does not make them look costly."""
    wall_clock: Callable[[], float] = float
    burst: float = BURST_SECONDS
    """How much an account may spend at once."""
    _debts: dict[Hashable, _Debt] = field(default_factory=dict)
    _repaid_at: float = 0

    def repay(self) -> None:
        """Call it before judging a pod. It is not called between nodes, so a call's time has an end."""
        now = self.wall_clock()
        earned, self._repaid_at = (now - self._repaid_at) * SHARE, now
        debts = sorted(self._debts.items(), key=lambda each: each[1].seconds)
        for done, (account, debt) in enumerate(debts):
            paid = min(debt.seconds, earned / (len(debts) - done))
            debt.seconds -= paid
            earned -= paid
            if debt.seconds <= 0:
                del self._debts[account]

    def charge(self, account: Hashable, rule: str, seconds: float) -> None:
        debt = self._debts.setdefault(account, _Debt())
        debt.seconds += seconds
        debt.by_rule[rule] = debt.by_rule.get(rule, 0) + seconds

    def used(self, account: Hashable) -> float:
        """The share of its burst that an account has spent. From 1 up, it may spend no more."""
        debt = self._debts.get(account)
        return debt.seconds / self.burst if debt else 0

    def costliest_rule(self, account: Hashable) -> str:
        by_rule = self._debts[account].by_rule
        return max(by_rule, key=by_rule.__getitem__)
