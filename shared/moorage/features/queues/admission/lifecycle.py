"""When a job counts as running, as started, as overdue and as over."""

from moorage.cluster.timestamp import unix_time
from moorage.features.queues.admission.members import QueuedJob
from moorage.features.queues.owners.chain import VOLCANO
from moorage.features.queues.owners.kinds import OWNER_KINDS
from moorage.features.queues.selection.coverage import Charge
from moorage.features.queues.selection.records import Reservation

GAP_SECONDS = 10
"""How long a job with no pod keeps its admission, if its owner does not show whether more will come."""
LONGEST_PAUSE_SECONDS = 60


def is_running(job: QueuedJob) -> bool:
    """A job with a pod that Moorage cannot stop counts as admitted, unless it is giving way."""
    known = job.reservation
    if known and known.admitted_at and known.has_started:
        return True
    if known and job.is_checked and (known.has_pods or _is_on_the_same_accounts(job, known)):
        return True
    is_giving_way = known and known.gave_way_at and not known.admitted_at
    return _is_whole(job) if is_giving_way else any(map(job.is_beyond_recall, job.pods))


def has_started(job: QueuedJob) -> bool:
    """A job that ran before Moorage knew of it has started, unless one of its first pods still waits."""
    known = job.reservation
    if (known and known.has_started) or job.has_made_progress or _is_whole(job):
        return True
    if known and known.admitted_at:
        return False
    first = min((unix_time(pod.created) for pod in job.pods if pod.node), default=None)
    return first is not None and all(
        unix_time(pod.created) > first + GAP_SECONDS for pod in job.pods if pod.pending
    )


def can_give_way(job: QueuedJob) -> bool:
    """A bare pod that has passed its gate can be neither held again nor deleted."""
    can_be_held = any(pod.pending and not job.is_beyond_recall(pod) for pod in job.pods)
    return bool(job.workloads or job.missing or can_be_held)


def is_overdue(job: QueuedJob, reservation: Reservation, timeout: float, now: float) -> bool:
    """A pod that its owner makes late, such as a launcher, gets the whole timeout too."""
    if (
        not reservation.admitted_at
        or reservation.has_started
        or not job.enforced_limits
        or not can_give_way(job)
    ):
        return False
    unbound = [unix_time(pod.created) for pod in job.pods if pod.pending]
    if not unbound and job.pods:
        return False
    return now - max(reservation.admitted_at, min(unbound, default=0)) >= timeout


def is_pausing(reservation: Reservation, timeout: float, now: float) -> bool:
    """A job that gave way stays out of line for a while, so that others get the nodes that it has freed."""
    return now - reservation.gave_way_at < min(timeout, LONGEST_PAUSE_SECONDS)


def is_over(job: QueuedJob, reservation: Reservation, now: float) -> bool:
    if not job.policies:
        return True
    if job.pods or job.wants_pods:
        return False
    is_gap_over, owner = now - reservation.empty_since >= GAP_SECONDS, job.owner
    if job.pod_group:
        return job.pod_group.phase == "Completed" or (reservation.has_pods and is_gap_over)
    return (
        is_gap_over
        or owner.kind == "Pod"
        or owner.group == VOLCANO
        or (owner.group, owner.kind) in OWNER_KINDS
    )


def _is_whole(job: QueuedJob) -> bool:
    active = [pod for pod in job.pods if pod.active]
    needed = job.pod_group.min_member if job.pod_group else len(active)
    return sum(bool(pod.node) for pod in active) >= max(1, needed) and not job.missing


def _is_on_the_same_accounts(job: QueuedJob, known: Reservation) -> bool:
    """A PodGroup is admitted before it has pods, and those may bring a label that it lacked."""
    then = Charge.recorded(known)
    return all(job.charge.account(limit) == then.account(limit) for limit in job.limits)
