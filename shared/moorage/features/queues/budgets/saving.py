"""Saves what each account has used in its QueueUsage."""

import asyncio
from dataclasses import dataclass

from moorage.cluster.state import Cluster
from moorage.features.queues.budgets.balance import Balance, balances, why_unknown
from moorage.features.queues.budgets.history import QUEUE_USAGES, USAGE_RESOURCE, usage_name, usage_spec
from moorage.features.queues.budgets.periods import day_of
from moorage.features.queues.budgets.runs import known_until
from moorage.features.queues.limits import QueueLimit
from moorage.framework.controller.reconciler import Reconciler

INTERVAL_SECONDS = 60
MAX_UNSAVED = 0.01
"""A small budget is saved sooner: once this part of it is unsaved."""


@dataclass
class UsageSaving(Reconciler):
    """The hours and the time that they reach are written together, over the version that they were added to.

    So neither a retry nor a second controller can count an interval twice.
    """

    pause = 1

    async def act(self, cluster: Cluster) -> None:
        until = known_until(cluster)
        due = {
            usage_name(limit, account): (limit, account, balance)
            for limit, accounts in balances(cluster, self.engine.config.exempts).items()
            for account, balance in accounts.items()
            if _is_due(limit, balance, until) and not why_unknown(limit, account, cluster)
        }
        await asyncio.gather(*(self._save(name, *each, until) for name, each in due.items()))

    async def _save(self, name: str, limit: QueueLimit, account: str, balance: Balance, until: float) -> None:
        spec = usage_spec(limit, account, balance.days(day_of(until)), until)
        if balance.saved:
            changes = {"metadata": {"resourceVersion": balance.saved.version}, "spec": spec}
            await self.writer.patch("usage", USAGE_RESOURCE.path("", name), changes)
        else:
            kind = {"apiVersion": USAGE_RESOURCE.api_version, "kind": USAGE_RESOURCE.kind}
            await self.writer.create("usage", QUEUE_USAGES, kind | {"metadata": {"name": name}, "spec": spec})


def _is_due(limit: QueueLimit, balance: Balance, until: float) -> bool:
    if not balance.unsaved or limit.spec.budget is None:
        return False
    budget, today = limit.spec.budget, day_of(until)
    saved, used = balance.used(budget.period, today, saved_only=True), balance.used(budget.period, today)
    is_far_behind = any(
        saved.get(name, 0) < most and used.get(name, 0) >= min(most, saved.get(name, 0) + most * MAX_UNSAVED)
        for name, most in budget.hours.items()
    )
    return is_far_behind or balance.has_ended_pods or until - balance.since >= INTERVAL_SECONDS
