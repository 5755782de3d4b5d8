"""Remembers whom a running job was charged to, since its owner can edit all that says so.

Labels, a PodGroup's queue and a pod's PodGroup annotation can change at any time, and a PodGroup can
be deleted before its pods. None of that frees a resource, so none of it may free room under a limit.
"""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from moorage.cluster.jobs import PLACED_PODS_OF_JOB, POD_GROUPS, PODS_OF_JOB, PodGroup, job_labels
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import JOB_ANNOTATION, Pod
from moorage.cluster.state import Cluster, Tracker
from moorage.features.queues.records import ADMISSIONS, STARTED_JOBS, StartedJob
from moorage.framework.holds import HOLDS


class StartedJobs(Tracker):
    kinds = (PODS, POD_GROUPS, STARTED_JOBS)

    def __init__(self) -> None:
        self._restoring: Collection[str] = ()
        self.groups: dict[str, PodGroup] = {}
        """The PodGroup of each job with a bound pod, as it was when its first pod was bound."""

    def adjust(self, old: Any, new: Any, cluster: Cluster) -> Any:
        """A bound pod stays in the job as whose member it was placed."""
        if (
            not (isinstance(new, Pod) and new.node and old and old.uid == new.uid)
            or new.key in self._restoring
        ):
            return new
        placed = old if old.node else _as_filtered(old, cluster)
        return in_job(new, placed.annotations.get(JOB_ANNOTATION))

    def changed(self, old: Any, new: Any, cluster: Cluster) -> None:
        if isinstance(new, StartedJob):
            self._restore(new, cluster)
        for each in (old, new):
            if key := each.job if isinstance(each, Pod) else isinstance(each, PodGroup) and each.key:
                if started := as_started(key, cluster):
                    self.groups[key] = started
                else:
                    self.groups.pop(key, None)

    def _restore(self, job: StartedJob, cluster: Cluster) -> None:
        """Undo the edits to a job that were made before this state was loaded."""
        self._restoring = job.pods.keys()
        for pod in list(job.placed(cluster)):
            cluster.put(PODS, pod.key, in_job(pod, job.group.name))
            self.groups[job.group.key] = job.group
        self._restoring = ()


def started_jobs(cluster: Cluster) -> Mapping[str, PodGroup]:
    return cluster.tracker(StartedJobs).groups


def in_job(pod: Pod, name: str | None) -> Pod:
    if not name or name == pod.annotations.get(JOB_ANNOTATION):
        return pod
    return replace(pod, annotations=pod.annotations | {JOB_ANNOTATION: name})


def as_started(key: str, cluster: Cluster) -> PodGroup | None:
    """A job's PodGroup as it was at its first bound pod, with its pods' labels. None if no pod is bound."""
    if not cluster.find(PLACED_PODS_OF_JOB, key):
        return None
    group = cluster.all(POD_GROUPS).get(key)
    if key in started_jobs(cluster) or group is None:
        return started_jobs(cluster).get(key)
    pods = [_as_filtered(pod, cluster) for pod in cluster.find(PODS_OF_JOB, key)]
    admission = cluster.all(ADMISSIONS).get(key)
    voted_on = admission.group.labels if admission and admission.group.is_same(group) else {}
    return replace(group, labels=job_labels(voted_on | group.labels, pods))


def unrecorded(cluster: Cluster, stamp: int) -> list[StartedJob]:
    """The started jobs whose record is missing, or lacks one of their pods."""
    jobs, recorded = [], cluster.all(STARTED_JOBS)
    for key, group in started_jobs(cluster).items():
        pods = {name: pod.uid for name, pod in cluster.grouped(PLACED_PODS_OF_JOB)[key].items()}
        if key not in recorded or not pods.items() <= recorded[key].pods.items():
            jobs.append(StartedJob(stamp, group, pods))
    return jobs


def _as_filtered(pod: Pod, cluster: Cluster) -> Pod:
    """A pod can be edited between the filter call and its binding."""
    hold = cluster.all(HOLDS).get(pod.uid)
    return hold.pod if hold else pod
