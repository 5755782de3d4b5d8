"""Sorts the covered pods into jobs."""

from collections.abc import Iterator

from moorage.cluster.jobs import POD_GROUPS
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.rejection import Unseen
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.owners.chain import (
    as_owner,
    is_automatic,
    job_key,
    owners_of,
)
from moorage.features.queues.selection.coverage import policies_of_pod, selecting_policies
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS
from moorage.framework.holds import ATTEMPT_KINDS
from moorage.service.settings import Settings


def queued_jobs(cluster: Cluster, settings: Settings) -> dict[str, QueuedJob]:
    """Every job that a policy with selectors covers, or that has a reservation. By key."""
    reservations = cluster.all(RESERVATIONS)
    jobs = {key: QueuedJob(each.namespace, each.owner, cluster) for key, each in reservations.items()}
    if not selecting_policies(cluster):
        return jobs
    for pod in _unfinished_pods(cluster):
        policies, admitted = policies_of_pod(pod, cluster), cluster.all(ADMITTED_PODS).get(pod.uid)
        if isinstance(policies, Unseen) or not (policies or admitted) or settings.exempts(pod):
            continue
        owners = owners_of(pod, cluster)
        job = jobs.get(admitted.job) if admitted else None
        if job is None and owners and policies:
            job = jobs.setdefault(
                job_key(pod.namespace, owners[-1]), QueuedJob(pod.namespace, owners[-1], cluster)
            )
        if job:
            job.pods.append(pod)
            job.owners[pod.uid], job.selecting[pod.uid] = owners or (), policies
    for group in cluster.all(POD_GROUPS).values():
        if (
            group.phase == "Pending"
            and not is_automatic(group.name)
            and group.namespace not in settings.exempt_namespaces
        ):
            job = QueuedJob(group.namespace, as_owner(group), cluster)
            if job.key not in jobs and job.policies:
                jobs[job.key] = job
    return jobs


def _unfinished_pods(cluster: Cluster) -> Iterator[Pod]:
    """Files never show the pods that are being scheduled, so those come from the filter's records."""
    yield from (pod for pod in cluster.all(PODS).values() if not pod.finished)
    if cluster.source and not cluster.source.live:
        asked = (each.pod for kind in ATTEMPT_KINDS for each in cluster.all(kind).values())
        yield from (pod for pod in asked if not cluster.watched(pod) and not cluster.was_deleted(pod.uid))
