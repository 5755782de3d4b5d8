"""A QueuePolicy's status, and why each held job is held. Pure."""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.engine.engine import Engine
from moorage.model.cluster import Cluster
from moorage.model.policy import Rejection
from moorage.model.quantity import format_amount
from moorage.model.queues import EVICTIONS_OF_QUEUE, JOBS_IN_PHASE, QUEUES, PodGroup, QueuePolicy
from moorage.policies.queues.jobs import Job
from moorage.policies.queues.ledger import Account, Books, Usage
from moorage.policies.queues.placement import QueueLimits
from moorage.policies.queues.rules import Rule, policies_of, rules
from moorage.policies.queues.victims import spent
from moorage.policies.queues.votes import objection
from moorage_controller.conditions import Condition, conditions, ready

MOST_SUBJECTS = 100
"""Listed for one limit, the fullest first."""


def held_jobs(cluster: Cluster, engine: Engine) -> Iterator[tuple[PodGroup, Rejection | None]]:
    """Each waiting job of a limited queue, with any limit that holds it. The cluster may change meanwhile."""
    books = Books(enqueued_for=engine.config.queues.start_timeout)
    for group in [
        group for phase in ("Pending", "Inqueue", "Running") for group in cluster.find(JOBS_IN_PHASE, phase)
    ]:
        if group.namespace in engine.config.exempt_namespaces or not policies_of(
            group.queue, cluster, audit=False
        ):
            continue
        job = Job.of(group, cluster)
        if group.phase == "Pending" and group.min_resources is not None:
            yield group, objection(job, (), cluster, books)
        elif job.pending:
            yield group, _at_placement(job, cluster, engine)


def policy_status(policy: QueuePolicy, held: int, cluster: Cluster, now: float) -> dict[str, Any]:
    totals = Books().totals(cluster)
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
            entry for rule in rules(cluster) if rule.policy is policy for entry in _usage(rule, totals)
        ],
        "evictions": [
            {"queue": queue, "used": spent(queue, budget, cluster, now), "max": budget.max_evictions}
            for queue in queues
        ],
    }


def _at_placement(job: Job, cluster: Cluster, engine: Engine) -> Rejection | None:
    """The queue limit that rules out every node with room for one of the job's waiting pods."""
    case = engine.case(min(job.pending, key=lambda pod: pod.name), cluster)
    fit = case.fit(case.with_room(cluster.nodes.keys()) or cluster.nodes.keys(), holds=())
    limits = (rejection for policy, rejection in fit.rejected if policy == QueueLimits.name)
    return None if fit.nodes else next(limits, None)


def _usage(rule: Rule, totals: Mapping[Account, Usage]) -> list[dict[str, Any]]:
    limit = rule.limit
    used = {subject: usage for (each, subject), usage in totals.items() if each is rule}
    if limit.per == "Queue":
        used = dict.fromkeys(rule.policy.queues or (), Usage()) | used
    fullest = sorted(used, key=lambda subject: (-used[subject].jobs, subject))[:MOST_SUBJECTS]
    return [
        {
            "limit": rule.index,
            "per": limit.per,
            "subject": subject,
            "runningJobs": used[subject].jobs,
            **({} if limit.max_running_jobs is None else {"maxRunningJobs": limit.max_running_jobs}),
            "resources": [
                {
                    "name": name,
                    "used": format_amount(name, used[subject].resources.get(name, 0)),
                    "max": format_amount(name, most),
                }
                for name, most in limit.resources.items()
            ],
        }
        for subject in fullest
    ]
