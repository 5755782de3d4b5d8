"""Follows a pod's owners up to the one that is its job."""

import re
from collections.abc import Iterator

from moorage.cluster.jobs import POD_GROUPS, PodGroup
from moorage.cluster.kinds import JOBS, PODS, PODS_OF_OWNER, REPLICA_SETS, family
from moorage.cluster.pod import JOB_ANNOTATION, POD_GROUP_LABELS, Owner, Pod
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.cluster.workload import Workload
from moorage.features.queues.owners.kinds import CHILDREN, OWNER_KINDS

VOLCANO = "scheduling.volcano.sh"
LABELLED_GROUP = "pod group"
"""Stands for the kind of a group of ownerless pods that only a label or a field ties together."""
GROUP_LABELS = ("kueue.x-k8s.io/pod-group-name", *POD_GROUP_LABELS)
MAKE_SEPARATE_JOBS = ("CronJob", "ScaledJob")
SIZE_THEIR_OWNER = ("JobSet", "RayCluster")
_AUTOMATIC = re.compile(r"podgroup-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
MAX_DEPTH = 8
"""Owner references can form a circle."""


def job_key(namespace: str, job: Owner) -> str:
    """It has the UID, since names are used again."""
    return f"{namespace}/{job.kind}/{job.name}/{job.uid}"


def as_owner(group: PodGroup) -> Owner:
    return Owner(VOLCANO, "PodGroup", group.name, group.uid)


def is_automatic(pod_group: str) -> bool:
    """Volcano makes such a PodGroup for pods that have none, some time after them. Their owner is the job."""
    return _AUTOMATIC.fullmatch(pod_group) is not None


def watched_owner(namespace: str, owner: Owner, cluster: Cluster) -> Workload | None:
    kind = OWNER_KINDS.get((owner.group, owner.kind))
    found = cluster.get(kind, namespace, owner.name) if kind else None
    return found if found and owner.has_uid(found.uid) else None


def owners_of(pod: Pod, cluster: Cluster) -> tuple[Owner, ...] | None:
    """The pod's owners from the nearest up to its job. None while the watch has yet to show one of them."""
    if pod.job and not is_automatic(name := pod.annotations[JOB_ANNOTATION]):
        group = cluster.all(POD_GROUPS).get(pod.job)
        if group is None and _is_young(pod, cluster):
            return None
        return (as_owner(group) if group else Owner(VOLCANO, "PodGroup", name),)
    chain: list[Owner] = []
    above = pod.owner
    while above and above.kind not in MAKE_SEPARATE_JOBS and len(chain) < MAX_DEPTH:
        is_pod = (above.group, above.kind) == ("", "Pod")  # A Spark driver owns its executors.
        if is_pod:
            driver = cluster.get(PODS, pod.namespace, above.name)
            found: Pod | Workload | None = driver if driver and above.has_uid(driver.uid) else None
        else:
            found = watched_owner(pod.namespace, above, cluster)
        if found is None and (is_pod or (above.group, above.kind) in OWNER_KINDS) and _is_young(pod, cluster):
            return None
        chain.append(Owner(above.group, above.kind, above.name, found.uid if found else above.uid))
        above = found.owner if found else None
    if chain:
        return tuple(chain)
    name = pod.gang or next(filter(None, map(pod.labels.get, GROUP_LABELS)), "")
    return (Owner("", LABELLED_GROUP, name) if name else Owner("", "Pod", pod.name, pod.uid),)


def is_deleted(namespace: str, owner: Owner, cluster: Cluster) -> bool:
    """Whether a built-in owner is gone. Its pods are about to be collected, so they must not start."""
    is_live = cluster.source is not None and cluster.source.live
    is_watched = owner.group in ("apps", "batch") and (owner.group, owner.kind) in OWNER_KINDS
    return is_live and is_watched and watched_owner(namespace, owner, cluster) is None


def sizing_owners(namespace: str, job: Owner, cluster: Cluster) -> Iterator[Workload]:
    """The owners whose roles add up to the job's size. A kind that is not watched has its children's."""
    top = watched_owner(namespace, job, cluster)
    if top:
        yield top
    if job.kind in ("Job", "Pod"):  # They own only pods, and are most of a long line.
        return
    for (_, name), kind in OWNER_KINDS.items():
        if top is None or name in SIZE_THEIR_OWNER:
            children = cluster.find(CHILDREN[kind], family(namespace, job))
            yield from (each for each in children if each.owner and each.owner.has_uid(job.uid))


def pods_below(workload: Workload, cluster: Cluster) -> Iterator[Pod]:
    """Its unfinished pods and those of its Jobs or ReplicaSets, whether a policy selects them or not."""
    key = family(workload.namespace, workload.as_owner)
    children = (each for kind in (JOBS, REPLICA_SETS) for each in cluster.find(CHILDREN[kind], key))
    for owner in (workload, *children):
        yield from cluster.find(PODS_OF_OWNER, family(owner.namespace, owner.as_owner))


def _is_young(pod: Pod, cluster: Cluster) -> bool:
    """Whether some watch may not have reached the pod's creation, whose time is rounded down."""
    source = cluster.source
    return source is not None and source.live and source.current_at < unix_time(pod.created) + 2
