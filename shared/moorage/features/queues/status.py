"""A QueuePolicy's status. Pure."""

from typing import Any

from moorage.cluster.jobs import QUEUES
from moorage.cluster.quantity import format_amount
from moorage.features.queues.account_report import AccountReport
from moorage.features.queues.budgets.balance import show_hours, why_unknown
from moorage.features.queues.budgets.periods import midnight, next_period
from moorage.features.queues.limits import QueueLimit, queue_limits
from moorage.features.queues.records import EVICTIONS_OF_QUEUE, Budget, QueuePolicy
from moorage.features.queues.victims import spent
from moorage.framework.controller.conditions import Condition, conditions, no_webhook, ready

MAX_SUBJECTS = 100
"""Listed for one limit, the fullest first."""


def policy_status(
    policy: QueuePolicy, held: int, accounts: AccountReport, now: float, webhook_problem: str = ""
) -> dict[str, Any]:
    cluster = accounts.cluster
    missing = [name for name in policy.queues or () if name not in cluster.all(QUEUES)]
    note = f"no Queue is named {', '.join(missing)}" if missing else ""
    state: dict[str, Condition] = {"Ready": ready(policy.error, audit=policy.mode == "Audit", note=note)}
    if policy.gates_pods and webhook_problem:
        state["Ready"] = no_webhook(webhook_problem)
    budget = policy.preemption
    queues = (
        sorted(filter(policy.covers, cluster.grouped(EVICTIONS_OF_QUEUE)))
        if budget.max_evictions is not None
        else []
    )
    return {
        "observedGeneration": policy.generation,
        "conditions": conditions(policy, state),
        "heldJobs": held,
        "usage": [
            entry
            for limit in queue_limits(cluster)
            if limit.policy is policy
            for entry in _usage(limit, accounts)
        ],
        "evictions": [
            {"queue": queue, "used": spent(queue, budget, cluster, now), "max": budget.max_evictions}
            for queue in queues
        ],
    }


def _usage(limit: QueueLimit, accounts: AccountReport) -> list[dict[str, Any]]:
    spec, used = limit.spec, accounts.usage(limit)
    fullest = sorted(
        used, key=lambda subject: (-used[subject].jobs, -accounts.part_spent(limit, subject), subject)
    )[:MAX_SUBJECTS]
    return [
        {
            "limit": limit.index,
            "per": spec.per,
            "subject": subject,
            "runningJobs": used[subject].jobs,
            **({} if spec.max_running_jobs is None else {"maxRunningJobs": spec.max_running_jobs}),
            "resources": [
                {
                    "name": name,
                    "used": format_amount(name, used[subject].resources.get(name, 0)),
                    "max": format_amount(name, most),
                }
                for name, most in spec.resources.items()
            ],
            **({"budget": _budget(limit, spec.budget, subject, accounts)} if spec.budget else {}),
        }
        for subject in fullest
    ]


def _budget(limit: QueueLimit, budget: Budget, subject: str, accounts: AccountReport) -> dict[str, Any]:
    """Only what is saved, which changes seldom and cannot be lost."""
    about = {"period": budget.period, "resetsAt": midnight(next_period(budget.period, accounts.today))}
    if cause := why_unknown(limit, subject, accounts.cluster):
        return about | {"unknown": cause}
    used = accounts.balance(limit, subject).used(budget.period, accounts.today, saved_only=True)
    hours = [
        {"name": name} | {key: show_hours(each) for key, each in amounts.items()}
        for name, most in budget.hours.items()
        for amounts in [{"used": used.get(name, 0), "left": max(0, most - used.get(name, 0)), "max": most}]
    ]
    return about | {"hours": hours}
