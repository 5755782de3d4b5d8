"""Why a Volcano job is held."""

from collections.abc import Iterator

from moorage.cluster.jobs import JOBS_IN_PHASE, PodGroup
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.jobs import Job
from moorage.features.queues.limits import policies_of
from moorage.features.queues.policy import QueueQuota
from moorage.features.queues.settings import QueueSettings
from moorage.features.queues.usage import JobAccounting
from moorage.features.queues.votes import objection
from moorage.framework.engine import Engine


def held_jobs(cluster: Cluster, engine: Engine) -> Iterator[tuple[PodGroup, Rejection | None]]:
    """Each job of a limited queue, with any limit that holds it. The cluster may change meanwhile."""
    for group in [
        group for phase in ("Pending", "Inqueue", "Running") for group in cluster.find(JOBS_IN_PHASE, phase)
    ]:
        if any(not each.selects_pods for each in policies_of(group.queue, cluster, audit=False)):
            job = Job.of(group, cluster)
            yield group, held_before_enqueue(job, engine, cluster) or _held_at_placement(job, engine, cluster)


def held_before_enqueue(job: Job, engine: Engine, cluster: Cluster) -> Rejection | None:
    group, config = job.group, engine.config
    if group.phase != "Pending" or group.min_resources is None or group.namespace in config.exempt_namespaces:
        return None
    return objection(
        job, (), cluster, JobAccounting(enqueued_for=config.section(QueueSettings).start_timeout)
    )


def _held_at_placement(job: Job, engine: Engine, cluster: Cluster) -> Rejection | None:
    """The queue limit that rules out every node with room for one of the job's waiting pods."""
    if not job.pending or (job.group.phase == "Pending" and job.group.min_resources is not None):
        return None
    attempt = engine.attempt(min(job.pending, key=lambda pod: pod.name), cluster)
    result = attempt.filter(attempt.with_room(cluster.nodes.keys()) or cluster.nodes.keys(), holds=())
    limits = (rejection for policy, rejection in result.rejected if policy == QueueQuota.name)
    return None if result.nodes else next(limits, None)
