"""A QueuePolicy's status. Pure."""

from collections.abc import Mapping
from typing import Any

from moorage.cluster.jobs import QUEUES
from moorage.cluster.quantity import format_amount
from moorage.cluster.state import Cluster
from moorage.features.queues.limits import QueueLimit, queue_limits
from moorage.features.queues.records import EVICTIONS_OF_QUEUE, QueuePolicy
from moorage.features.queues.usage import Account, JobAccounting, Usage, usage_by_subject
from moorage.features.queues.victims import spent
from moorage.framework.controller.conditions import Condition, conditions, ready

MAX_SUBJECTS = 100
"""Listed for one limit, the fullest first."""


def policy_status(policy: QueuePolicy, held: int, cluster: Cluster, now: float) -> dict[str, Any]:
    totals = JobAccounting().totals(cluster)
    missing = [name for name in policy.queues or () if name not in cluster.all(QUEUES)]
    note = f"no Queue is named {', '.join(missing)}" if missing else ""
    state: dict[str, Condition] = {"Ready": ready(policy.error, audit=policy.mode == "Audit", note=note)}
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
            for entry in _usage(limit, totals)
        ],
        "evictions": [
            {"queue": queue, "used": spent(queue, budget, cluster, now), "max": budget.max_evictions}
            for queue in queues
        ],
    }


def _usage(limit: QueueLimit, totals: Mapping[Account, Usage]) -> list[dict[str, Any]]:
    spec = limit.spec
    used = usage_by_subject(limit, totals)
    fullest = sorted(used, key=lambda subject: (-used[subject].jobs, subject))[:MAX_SUBJECTS]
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
        }
        for subject in fullest
    ]
