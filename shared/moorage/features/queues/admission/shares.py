"""What a job's pods take under each limit."""

from collections.abc import Sequence

from moorage.cluster.pod import Pod
from moorage.cluster.selector import Selector
from moorage.features.queues.admission.allocation import Shares
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.admission.node_classes import could_land_under
from moorage.features.queues.limits import QueueLimit
from moorage.features.queues.selection.records import ADMITTED_PODS
from moorage.features.queues.usage import requested


def settled_pods(job: QueuedJob) -> list[Pod]:
    """The pods that count where they are. An admitted one that found no node may get another class."""
    admitted = job.cluster.all(ADMITTED_PODS) if job.is_checked else {}
    return [
        pod
        for pod in job.pods
        if job.is_beyond_recall(pod) or (pod.pending and pod.uid in admitted and not pod.unschedulable)
    ]


def affinities(job: QueuedJob, pods: Sequence[Pod]) -> dict[str, Selector]:
    """What these pods were admitted with, by UID."""
    return {pod.uid: _affinity(job, pod) for pod in pods}


def taken_by(job: QueuedJob, pods: Sequence[Pod]) -> Shares:
    under = {limit: [pod for pod in pods if _counts_under(limit, job, pod)] for limit in job.limits}
    return {limit: requested(each) for limit, each in under.items() if each}


def as_running(job: QueuedJob, shares: Shares) -> Shares:
    """An admitted job counts as running even while it has no pod."""
    return {limit: {} for limit in job.limits if not limit.by_class} | shares


def _counts_under(limit: QueueLimit, job: QueuedJob, pod: Pod) -> bool:
    """A pod whose node is not known counts under every class where it could land."""
    if not limit.by_class:
        return True
    if not limit.counts(pod.requests):
        return False
    if node := job.cluster.nodes.get(pod.node):
        return limit.covers_node(node.labels)
    return could_land_under(limit, pod.node_terms, _affinity(job, pod))


def _affinity(job: QueuedJob, pod: Pod) -> Selector:
    admitted = job.cluster.all(ADMITTED_PODS).get(pod.uid)
    return admitted.affinity if admitted else ()
