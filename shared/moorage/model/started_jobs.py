"""Remembers whom a running job was charged to, since its owner can edit all that says so.

Labels, a PodGroup's queue and a pod's PodGroup annotation can change at any time, and a PodGroup can
be deleted before its pods. None of that frees a resource, so none of it may free room under a limit.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from moorage.model.kinds import HOLDS
from moorage.model.pod import JOB_ANNOTATION, Pod
from moorage.model.queues import (
    ADMISSIONS,
    PLACED_PODS_OF_JOB,
    POD_GROUPS,
    PODS_OF_JOB,
    STARTED_JOBS,
    PodGroup,
    StartedJob,
    job_labels,
)

if TYPE_CHECKING:
    from moorage.model.cluster import Cluster


def in_its_job(pod: Pod, old: Pod | None, cluster: "Cluster") -> Pod:
    """A bound pod stays in the job as whose member it was placed."""
    if old is None or old.uid != pod.uid or not pod.node:
        return pod
    placed = old if old.node else _as_filtered(old, cluster)
    return in_job(pod, placed.annotations.get(JOB_ANNOTATION))


def in_job(pod: Pod, name: str | None) -> Pod:
    if not name or name == pod.annotations.get(JOB_ANNOTATION):
        return pod
    return replace(pod, annotations=pod.annotations | {JOB_ANNOTATION: name})


def as_started(key: str, cluster: "Cluster") -> PodGroup | None:
    """A job's PodGroup as it was at its first bound pod, with its pods' labels. None if no pod is bound."""
    if not cluster.find(PLACED_PODS_OF_JOB, key):
        return None
    group = cluster.all(POD_GROUPS).get(key)
    if key in cluster.started_jobs or group is None:
        return cluster.started_jobs.get(key)
    pods = [_as_filtered(pod, cluster) for pod in cluster.find(PODS_OF_JOB, key)]
    admission = cluster.all(ADMISSIONS).get(key)
    voted_on = admission.group.labels if admission and admission.group.is_same(group) else {}
    return replace(group, labels=job_labels(voted_on | group.labels, pods))


def unrecorded(cluster: "Cluster", stamp: int) -> list[StartedJob]:
    """The started jobs whose record is missing, or lacks one of their pods."""
    jobs, recorded = [], cluster.all(STARTED_JOBS)
    for key, group in cluster.started_jobs.items():
        pods = {name: pod.uid for name, pod in cluster.grouped(PLACED_PODS_OF_JOB)[key].items()}
        if key not in recorded or not pods.items() <= recorded[key].pods.items():
            jobs.append(StartedJob(stamp, group, pods))
    return jobs


def _as_filtered(pod: Pod, cluster: "Cluster") -> Pod:
    """A pod can be edited between the filter call and its binding."""
    hold = cluster.all(HOLDS).get(pod.uid)
    return hold.pod if hold else pod
