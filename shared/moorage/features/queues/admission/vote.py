"""The vote on a Volcano job that a policy with selectors covers. It is in the same line as any other."""

from moorage.cluster.jobs import POD_GROUPS, PodGroup
from moorage.cluster.rejection import Rejection
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.owners.chain import as_owner, is_automatic
from moorage.features.queues.selection.coverage import Charge, selecting_policies

NOT_YET = Rejection("Moorage's queue-policy worker has not decided on the job yet")


def awaits_its_turn(group: PodGroup, cluster: Cluster) -> Rejection | None:
    watched = cluster.all(POD_GROUPS).get(group.key)
    job = QueuedJob(
        group.namespace, as_owner(watched if watched and watched.is_same(group) else group), cluster
    )
    if known := job.reservation:
        return None if known.admitted_at else Rejection(known.reason, known.detail)
    charge = Charge(group.namespace, group.labels, group.queue)
    enforced = (each for each in selecting_policies(cluster) if each.mode == "Enforce")
    is_covered = not is_automatic(group.name) and any(charge.is_under(each, cluster) for each in enforced)
    return NOT_YET if is_covered else None
