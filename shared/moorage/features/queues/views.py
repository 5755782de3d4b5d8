"""What `state`, the console, `explain` and `doctor` show of queue limits."""

from collections.abc import Iterator

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.pod import Pod
from moorage.cluster.state import Cluster
from moorage.features.queues.held_jobs import held_before_enqueue, held_jobs
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import queue_limits
from moorage.features.queues.policy import QueueQuota
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.features.queues.usage import JobAccounting, usage_by_subject
from moorage.framework.engine import Engine
from moorage.framework.views.explain import NOT_MOORAGE
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.findings import Finding, Inspection, Level
from moorage.framework.views.tables import Row, Table, fullness, gauge


def _queues(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    totals = JobAccounting().totals(cluster)
    for limit in queue_limits(cluster):
        for subject, usage in usage_by_subject(limit, totals).items():
            spec = limit.spec
            about = {
                "policy": limit.policy.name,
                "entry": f"limits[{limit.index}]",
                "per": spec.label or spec.per,
                "subject": subject,
            }
            if spec.max_running_jobs is not None:
                yield about | {"of": "running jobs", "usage": gauge(usage.jobs, spec.max_running_jobs)}
            for name, most in spec.resources.items():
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
    if found.cluster.all(QUEUE_POLICIES) and POD_GROUPS in found.absent:
        message = "PodGroup is not installed, so no QueuePolicy has any effect."
        yield Finding(Level.WARNING, message, "Install Volcano.")
