"""What `state`, the console, `explain` and `doctor` show of queue limits."""

import time
from collections.abc import Iterator

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import timestamp
from moorage.features.queues.account_report import AccountReport
from moorage.features.queues.budgets.balance import why_unknown
from moorage.features.queues.budgets.periods import first_day, last_period, midnight, next_period
from moorage.features.queues.held_jobs import held_before_enqueue, held_jobs
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import QueueLimit, queue_limits
from moorage.features.queues.policy import QueueQuota
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.usage import Usage
from moorage.framework.catalog import address_of
from moorage.framework.engine import Engine
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.findings import Finding, Inspection, Level, some
from moorage.framework.views.tables import LINKS, Concern, Row, Table, fullness, gauge
from moorage.framework.views.verdict import NOT_MOORAGE


def _queues(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    accounts = AccountReport(cluster, engine.config, now)
    for limit in queue_limits(cluster):
        for subject, usage in accounts.usage(limit).items():
            yield from (_about(limit, subject) | each for each in _against_limits(limit, usage))


def _usage(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    accounts = AccountReport(cluster, engine.config, now)
    for limit in queue_limits(cluster):
        for subject, usage in accounts.usage(limit).items():
            current = (each | {"from": "", "until": ""} for each in _against_limits(limit, usage))
            yield from (
                _about(limit, subject) | each
                for each in (*current, *_against_budget(limit, subject, accounts))
            )


def _about(limit: QueueLimit, subject: str) -> Row:
    per = limit.spec.label or limit.spec.per
    about = {"policy": limit.policy.name, "entry": f"limits[{limit.index}]", "per": per, "subject": subject}
    return about | {LINKS: {"policy": address_of(limit.policy)}}


def _against_limits(limit: QueueLimit, usage: Usage) -> Iterator[Row]:
    if limit.spec.max_running_jobs is not None:
        yield {"of": "running jobs", "usage": gauge(usage.jobs, limit.spec.max_running_jobs)}
    for name, most in limit.spec.resources.items():
        yield {"of": name, "usage": gauge(usage.resources.get(name, 0), most, name)}


def _against_budget(limit: QueueLimit, subject: str, accounts: AccountReport) -> Iterator[Row]:
    """The last period is there too if anything ran in it, since a chargeback is made once it has ended."""
    if (budget := limit.spec.budget) is None:
        return
    is_unknown = why_unknown(limit, subject, accounts.cluster)
    for day in (accounts.today, last_period(budget.period, accounts.today)):
        used = accounts.balance(limit, subject).used(budget.period, day)
        period = {
            "from": midnight(first_day(budget.period, day)),
            "until": midnight(next_period(budget.period, day)),
        }
        for name, most in budget.hours.items() if used or day == accounts.today else ():
            hours = "unknown" if is_unknown else gauge(round(used.get(name, 0), 4), most)
            yield {"of": f"hours of {name}", "usage": hours} | period


def _is_spent(row: Row) -> bool:
    return bool(row["until"] > timestamp(time.time()) and fullness(row) >= 1)


QUEUES_TABLE = Table(
    "queues",
    "Queues",
    "No queue is limited.",
    _queues,
    lambda row: -fullness(row),
    concern=Concern("Queue limits that are reached", lambda row: fullness(row) >= 1),
)
USAGE_TABLE = Table(
    "usage",
    "Usage and budgets",
    "No account has used anything.",
    _usage,
    lambda row: (row["policy"], row["subject"]),
    concern=Concern("Budgets that are spent", _is_spent),
)


def waiting_jobs(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for group, why in held_jobs(cluster, engine):
        if why:
            yield {"pod": group.key, "obstacle": "job held", "reason": str(why)}


def explain_job(key: str, pod: Pod | None, engine: Engine, cluster: Cluster) -> Explanation | Pod | None:
    """`key` names the pod, or else perhaps a PodGroup. A job that no limit holds is explained by a pod."""
    group = cluster.all(POD_GROUPS).get(pod.job if pod else key)
    if group is None or (pod and not pod.pending):
        return pod
    job = Job.of(group, cluster)
    if why := held_before_enqueue(job, engine, cluster):
        summary = f"Moorage holds the job {group.key}: {why}."
        return Explanation(
            subject=key,
            verdict="held",
            summary=summary,
            policies=[QueueQuota.name],
            remedies=[QueueQuota.remedy],
        )
    summary = f"{NOT_MOORAGE}: no limit holds the job, and none of its pods waits."
    first = pod or min(job.pending, key=lambda each: each.name, default=None)
    return first or Explanation(subject=key, verdict="not-moorage", summary=summary)


def check_pod_group_crd(found: Inspection) -> Iterator[Finding]:
    idle = [name for name, each in found.cluster.all(QUEUE_POLICIES).items() if not each.selects_pods]
    if idle and POD_GROUPS in found.absent:
        message = (
            f"PodGroup is not installed, so a QueuePolicy without selectors has no effect: {some(idle)}."
        )
        yield Finding(
            Level.WARNING, message, "Give it a podSelector or a namespaceSelector, or install Volcano."
        )
