"""What `state`, the console, `explain` and `doctor` show of queue limits."""

from collections.abc import Iterator

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.queues.held_jobs import held_at_the_door, held_jobs
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import rules
from moorage.features.queues.policy import QueueLimits
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.usage import Books, usage_by_subject
from moorage.framework.engine import Engine
from moorage.framework.views.explain import NOT_MOORAGE
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.findings import Finding, Inspection, Level
from moorage.framework.views.tables import Row, Table, fullness, gauge


def _queues(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    totals = Books().totals(cluster)
    for rule in rules(cluster):
        for subject, usage in usage_by_subject(rule, totals).items():
            limit = rule.limit
            about = {
                "policy": rule.policy.name,
                "entry": f"limits[{rule.index}]",
                "per": limit.label or limit.per,
                "subject": subject,
            }
            if limit.max_running_jobs is not None:
                yield about | {"of": "running jobs", "usage": gauge(usage.jobs, limit.max_running_jobs)}
            for name, most in limit.resources.items():
                yield about | {"of": name, "usage": gauge(usage.resources.get(name, 0), most, name)}


QUEUES_TABLE = Table("queues", "Queues", "No queue is limited.", _queues, lambda row: -fullness(row))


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
    if why := held_at_the_door(job, engine, cluster):
        summary = f"Moorage holds the job {group.key}: {why}."
        return Explanation(
            subject=key,
            verdict="held",
            summary=summary,
            policies=[QueueLimits.name],
            remedies=[QueueLimits.remedy],
        )
    summary = f"{NOT_MOORAGE}: no limit holds the job, and none of its pods waits."
    first = pod or min(job.pending, key=lambda each: each.name, default=None)
    return first or Explanation(subject=key, verdict="not-moorage", summary=summary)


def check_pod_group_crd(found: Inspection) -> Iterator[Finding]:
    if found.cluster.all(QUEUE_POLICIES) and POD_GROUPS in found.absent:
        message = "PodGroup is not installed, so no QueuePolicy has any effect."
        yield Finding(Level.WARNING, message, "Install Volcano.")
